"""The batch runner of every command: workers, progress, output and exit status."""

from __future__ import annotations

import json
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self, TypeVar

import click
from pydantic_core import to_json

from oracle.errors import SolverError
from oracle.table import format_table, printable
from sim.errors import InputError

Job = TypeVar("Job")
Done = TypeVar("Done")

FAULTS = (InputError, SolverError)
"""What fails one item, and leaves the others to go on."""
REFUSED = 2

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 1024), default=1, metavar="N", help="Work in N processes."
)


def run_jobs(work: Callable[[Job], Done], jobs: Iterable[Job], workers: int = 1) -> Iterator[Done]:
    """`map`, in `workers` processes. It reads only a few jobs ahead, so memory does not grow with them."""
    if workers == 1:
        yield from map(work, jobs)
        return

    import multiprocessing
    import signal
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    # A forked copy of a process that has run HiGHS could inherit its locks. Ctrl-C is the parent's business.
    spawn, ignore_interrupts = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(workers, spawn, signal.signal, ignore_interrupts)
    pending: deque[Future[Done]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (len(pending) >= 4 * workers or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise SolverError("a worker process died, perhaps for lack of memory; try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def exit_on_fault() -> Iterator[None]:
    """End a command with a message and status 2 on a fault that concerns all of it."""
    try:
        yield
    except FAULTS as fault:
        click.echo(f"error: {printable(str(fault))}", err=True)
        sys.exit(REFUSED)


class Progress:
    """A bar on standard error, shown only on a terminal and only once the work has taken a moment."""

    def __init__(self, unit: str, total: Callable[[], int | None]) -> None:
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=total(), unit=f" {unit}", delay=0.5, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(count)

    def echo(self, line: str, *, err: bool = False) -> None:
        """Print a line without tearing the bar."""
        stream = sys.stderr if err else sys.stdout
        if self._bar is not None and stream.isatty():
            self._bar.clear()
        click.echo(line, stream)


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
