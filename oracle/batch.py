"""The batch runner of every command: workers, progress, output and exit status."""

from __future__ import annotations

import json
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, TypeVar

import click
from pydantic_core import to_json

from oracle.errors import SolverError
from oracle.table import format_table, printable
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

_AHEAD = 8  # jobs for each worker, so that none idles behind a slow one

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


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


def run_jobs(work: Callable[[Job], Done], jobs: Iterable[Job], workers: Workers = 1) -> Iterator[Done]:
    """`map`, on `workers`. It reads only a few jobs ahead, so memory does not grow with their number."""
    if workers == 1:
        yield from map(work, jobs)
        return

    from oracle.workers import started

    with started(workers) as pool:
        pending: deque[Future[Done]] = deque()
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (len(pending) >= _AHEAD * pool.size() or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def exit_on_fault() -> Iterator[None]:
    """End a command with a message and status 2 on a fault that concerns all of it."""
    try:
        yield
    except FAULTS as fault:
        click.echo(f"error: {printable(str(fault))}", err=True)
        sys.exit(REFUSED)
    except BrokenPipeError:
        raise  # click ends quietly, as a reader that has seen enough expects
    except OSError as error:
        click.echo(f"error: cannot go on: {printable(str(error))}", err=True)
        sys.stdout = None  # or Python would fail again at exit, writing what is left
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
        sys.stdout.flush()
        if self._bar is not None:
            self._bar.close()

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
