"""The batch runner of every command: workers, progress, output and exit status."""

from __future__ import annotations

# Python starts with `_signal` loaded, while `signal` would add to the grader's start.
import _signal  # type: ignore[import-not-found]
import errno
import io
import json
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias, TypeVar

import click
from pydantic_core import to_json

from oracle.cli.table import format_table, printable
from oracle.errors import SolverError
from sim.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Future

Workers: TypeAlias = int | str
"""A number of processes, or the address of a Dask scheduler."""
Job = TypeVar("Job")
Done = TypeVar("Done")

FAULTS = (InputError, SolverError)
"""What fails one item, and leaves the others to go on."""
REFUSED = 2

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_KILLS = [name for name in ("SIGTERM", "SIGHUP") if hasattr(_signal, name)]
_AHEAD = 8  # jobs for each worker, so that none idles behind a slow one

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
    """`map`, on `workers`. It reads only a few jobs ahead, so memory does not grow with their number."""
    if workers == 1:
        yield from map(work, jobs)
        return

    from concurrent.futures import as_completed

    from oracle.cli.workers import started

    pending: deque[Future[Done]] = deque()

    def take() -> Done:
        future = pending[0] if in_order else next(as_completed(pending))
        pending.remove(future)
        return future.result()

    with started(workers) as pool:
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (len(pending) >= _AHEAD * pool.size() or pending[0].done()):
                yield take()
        while pending:
            yield take()


@contextmanager
def exit_on_fault() -> Iterator[None]:
    """End a command with one line on a fault that concerns all of it, on Ctrl-C, or on a kill."""
    if (output := sys.__stdout__) and output is sys.stdout and isinstance(output.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, Python says nothing of a write that a full disk cuts short.
        buffer = io.BufferedWriter(io.FileIO(output.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, output.encoding, output.errors, line_buffering=True)
    kills: list[str] = []
    try:
        with _kills_as_ctrl_c(kills):
            yield
    except FAULTS as fault:
        _end(str(fault))
    except KeyboardInterrupt as stop:
        name = kills[0] if kills else "SIGINT"
        _end(f"stopped by {name if kills else 'Ctrl-C'}", stop, 128 + getattr(_signal, name))
    except OSError as error:
        if isinstance(error, BrokenPipeError) and not hasattr(error, "__notes__"):
            raise  # no file is lost, so click ends quietly, as a reader that has seen enough expects
        sys.stdout = None  # or Python would fail again at exit, writing what is left
        if error.errno in (errno.EPIPE, *_NO_ROOM) and not error.filename:  # files name themselves
            _end(f"standard output: cannot be written: {error.strerror}", error)
        _end(f"cannot go on: {error}", error)


def _end(cause: str, stop: BaseException | None = None, status: int = REFUSED) -> NoReturn:
    """The notes that `sim.io.files` puts on an exception say which files it kept from being written."""
    click.echo(printable("; ".join([f"error: {cause}", *getattr(stop, "__notes__", ())])), err=True)
    sys.exit(status)


@contextmanager
def _kills_as_ctrl_c(received: list[str]) -> Iterator[None]:
    """So that a plain `kill` lets a command tidy up."""
    names = {getattr(_signal, name): name for name in _KILLS}
    in_charge = threading.current_thread() is threading.main_thread()
    caught = [number for number in names if in_charge and _signal.getsignal(number) == _signal.SIG_DFL]

    def stop(number: int, frame: object) -> None:
        received.append(names[number])
        _signal.signal(number, _signal.SIG_IGN)  # `timeout` sends it twice
        ctrl_c = _signal.getsignal(_signal.SIGINT)  # an event loop has its own way to stop
        (ctrl_c if callable(ctrl_c) else _signal.default_int_handler)(number, frame)

    for number in caught:
        _signal.signal(number, stop)
    try:
        yield
    finally:
        for number in caught:
            _signal.signal(number, _signal.SIG_DFL)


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
    """One input's fate: its fields, of which `error` marks a refusal, and any remark for standard error."""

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
