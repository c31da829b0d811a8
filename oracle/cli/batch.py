"""The batch runner of every command: workers, progress, output and exit status."""

from __future__ import annotations

import atexit
import errno
import gc
import io
import json
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias, TypeVar

import click
from pydantic_core import to_json

from oracle.cli.table import format_table, printable
from oracle.errors import SolverError
from sim.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Future
    from types import FrameType

Workers: TypeAlias = int | str
"""A number of processes, or the address of a Dask scheduler."""
Job = TypeVar("Job")
Done = TypeVar("Done")

FAULTS = (InputError, SolverError)
"""The errors that fail one item, and leave the others to go on."""
REFUSED = 2
"""The exit status if anything was refused."""

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_KILLS = [
    number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")
]  # Windows has no SIGHUP
_JOBS_AHEAD = 8  # jobs queued for each worker, so that none idles behind a slow one

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
force_option = click.option("--force", is_flag=True, help="Let an output replace a file of another kind.")


def jobs_option(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--jobs` and `--scheduler`, which both reach it as `jobs`, for `run_jobs`."""

    @click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Work in N processes.")
    @click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster instead.")
    @wraps(command)
    def with_workers(*arguments: Any, jobs: int | None, scheduler: str | None, **options: Any) -> None:
        if jobs and scheduler:
            raise click.UsageError("give --jobs or --scheduler, not both")
        command(*arguments, jobs=scheduler or jobs or 1, **options)

    return with_workers


def run_jobs(
    work: Callable[[Job], Done], jobs: Iterable[Job], workers: Workers = 1, *, in_order: bool = True
) -> Generator[Done, None, None]:
    """Like `map`, but run by `workers`. It reads only a few jobs ahead, so that memory stays flat."""
    if workers == 1:
        yield from map(work, jobs)
        return

    from oracle.cli.workers import started

    pending: deque[Future[Done]] = deque()

    def take() -> Done:
        future = pool.next_done([pending[0]] if in_order else pending)
        pending.remove(future)
        return future.result()

    with started(workers) as pool:
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (len(pending) >= _JOBS_AHEAD * pool.size() or pending[0].done()):
                yield take()
        while pending:
            yield take()


def skip_last_collection() -> None:
    """Python looks for garbage as it exits, which takes a sixth of a short command's time.

    Only for commands that run no user's code, as that might leave a file for the collector to flush.
    """
    atexit.register(gc.freeze)


def defer_parts_of_numpy() -> None:
    """`scipy.sparse` imports every part of NumPy. Let those that no solve needs wait until they are used."""
    for part in "f2py", "fft", "ma", "polynomial", "testing":
        if (name := f"numpy.{part}") not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(import_module("numpy"), part, module)


@contextmanager
def exit_on_fault() -> Iterator[None]:
    """End a command with one line on a fault that concerns all of it, on Ctrl-C, or on a kill."""
    if (output := sys.__stdout__) and output is sys.stdout and isinstance(output.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, Python says nothing of a write that a full disk cuts short.
        buffer = io.BufferedWriter(io.FileIO(output.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, output.encoding, output.errors, line_buffering=True)
    kills: list[signal.Signals] = []
    try:
        with _kills_as_ctrl_c(kills):
            yield
    except FAULTS as fault:
        _end(str(fault))
    except KeyboardInterrupt as stop:
        number = kills[0] if kills else signal.SIGINT
        _end(f"stopped by {number.name if kills else 'Ctrl-C'}", stop, 128 + number)
    except OSError as error:
        if isinstance(error, BrokenPipeError) and not hasattr(error, "__notes__"):
            raise  # no file is lost, so click ends quietly, as a reader that has seen enough expects
        sys.stdout = None  # or Python would fail again at exit, writing what is left
        if error.errno in (errno.EPIPE, *_DISK_FULL) and not error.filename:  # a file's error has its name
            _end(f"standard output: cannot be written: {error.strerror}", error)
        _end(f"cannot go on: {error}", error)


def _end(cause: str, stop: BaseException | None = None, status: int = REFUSED) -> NoReturn:
    """Print the error and exit. The notes on `stop` say which files it kept from being written."""
    click.echo(printable("; ".join([f"error: {cause}", *getattr(stop, "__notes__", ())])), err=True)
    sys.exit(status)


@contextmanager
def _kills_as_ctrl_c(received: list[signal.Signals]) -> Iterator[None]:
    """Treat a plain `kill` as Ctrl-C, so that the command tidies up. Each one is added to `received`."""
    may_catch = threading.current_thread() is threading.main_thread()
    caught = [number for number in _KILLS if may_catch and signal.getsignal(number) == signal.SIG_DFL]

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(signal.Signals(number))
        signal.signal(number, signal.SIG_IGN)  # `timeout` sends it twice
        ctrl_c = signal.getsignal(signal.SIGINT)  # an event loop has its own way to stop
        (ctrl_c if callable(ctrl_c) else signal.default_int_handler)(number, frame)

    for number in caught:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


class Progress:
    """A bar on standard error, shown only on a terminal and only once the work has taken a moment."""

    def __init__(self, unit: str, total: Callable[[], int | None]) -> None:
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=total(), unit=f" {unit}", delay=0.5, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, fault: object, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        with suppress(OSError) if fault else nullcontext():  # a second fault must not hide the first
            sys.stdout.flush()

    def advance(self, count: int = 1) -> None:
        sys.stdout.flush()
        if self._bar is not None:
            self._bar.update(count)

    def echo(self, line: str, *, err: bool = False) -> None:
        """Print a line without tearing the bar."""
        stream = sys.stderr if err else sys.stdout
        if self._bar is not None and stream.isatty():
            self._bar.clear()
        stream.write(f"{line}\n")


class Item(NamedTuple):
    """The result for one input, with any remark for standard error. A field `error` marks a refusal."""

    fields: Mapping[str, Any]
    remark: str | None = None

    @classmethod
    def refused(cls, task_id: object, fault: object) -> Self:
        return cls({"task_id": task_id if isinstance(task_id, str) else None, "error": str(fault)})


class Report:
    """Prints items as JSON lines while they come, or as a table of `columns` at the end."""

    def __init__(self, progress: Progress, columns: Sequence[str], *, as_json: bool) -> None:
        self._progress, self._columns, self._as_json = progress, columns, as_json
        self._rows: list[dict[str, Any]] = []
        self._remarks: set[str] = set()
        self._refused = False

    def add(self, item: Item) -> None:
        if item.remark and item.remark not in self._remarks:
            self._remarks.add(item.remark)
            self._progress.echo(f"note: {printable(item.remark)}", err=True)
        if "error" in item.fields:
            self._refused = True
            self._progress.echo(f"error: {printable(item.fields['error'])}", err=True)
            if self._as_json:
                self._progress.echo(json.dumps(item.fields))
        elif self._as_json:
            self._progress.echo(to_json(item.fields, ensure_ascii=True).decode())
        else:
            cells = {name: item.fields[name] for name in self._columns if name in item.fields}
            self._rows.append({name: len(v) if isinstance(v, list) else v for name, v in cells.items()})

    def finish(self) -> None:
        """Print the table, and exit with status 2 if anything was refused."""
        if self._rows:
            click.echo(
                format_table(self._rows, [c for c in self._columns if any(c in r for r in self._rows)])
            )
        if self._refused:
            sys.exit(REFUSED)
