"""The one reader of submissions and their tasks, whatever form they come in.

They may be JSON, a run, or a CSV plan; in a file, gzipped or not, or in a pipe.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sim.errors import InputError
from sim.io.documents import Document
from sim.io.files import STANDARD_INPUT, InMemory, PathLike, reading, without_bom
from sim.runs import read_submissions
from sim.schema import Mode
from sim.tasks import ShippedTasks, Task, TaskFile, known_tasks, parse_task

_MAX_PIPED_BYTES = 256 * 2**20
_JSON_OPENING = re.compile(rb"\s*(\[\s*)?(\{|]|$)")  # a CSV's title may start with a bracket too


class Entry(NamedTuple):
    """A submission that has not been parsed yet, so that a worker can do that."""

    task_id: str | None
    document: Document


def open_submissions(
    path: PathLike, tasks: PathLike | None = None, task_ids: Sequence[str] = (), mode: Mode | None = None
) -> tuple[Iterator[Entry], TaskFile | ShippedTasks]:
    """The submissions, and where their tasks are: in `tasks`, else in a run's own set, else shipped."""
    given = cache(lambda: known_tasks(tasks or None))  # a CSV plan needs them early, and they are read once
    entries, tasks_of_run = read_entries(
        path, lambda task_id: parse_task(given().find(task_id)), task_ids, mode
    )
    return entries, TaskFile(tasks_of_run) if tasks_of_run and not tasks else given()


def read_entries(
    path: PathLike, load_task: Callable[[str], Task], task_ids: Sequence[str] = (), mode: Mode | None = None
) -> tuple[Iterator[Entry], str | None]:
    """The submissions to `task_ids`, or all if none is given. For a run, also the tasks it was made on.

    A CSV plan names neither its task nor its mode, so it needs one id, and may be given a mode.
    """
    if task_ids and not (isinstance(path, InMemory) or Path(path).is_file() or Path(path).is_dir()):
        path = _hold_in_memory(path)
    if is_csv_plan(path, task_named=bool(task_ids)):
        from sim.flood.csv_plans import plan_document

        if len(task_ids) != 1:
            raise InputError(f"{path}: a CSV plan does not name its task, so it needs --task ID, once")
        return iter([Entry(task_ids[0], plan_document(path, load_task(task_ids[0]), mode or "plan"))]), None
    if mode:
        raise InputError(f"{path}: --mode is for a CSV plan, with --task ID; JSON names its own mode")
    # Read as JSON Lines, a picture would get an error for each of its thousands of lines.
    opening = _opening(path) if isinstance(path, InMemory) or Path(path).is_file() else b""
    if b"\0" in opening and not _JSON_OPENING.match(opening):
        raise InputError(f"{path}: is not UTF-8 text, so it holds no JSON submission")
    documents, tasks_of_run = read_submissions(path)
    entries = (Entry(document.peek("task_id"), document) for document in documents)
    return (_only_to(task_ids, entries, path) if task_ids else entries), tasks_of_run


def is_csv_plan(path: PathLike, *, task_named: bool) -> bool:
    """The name tells, if it can. If not, a file given for a task is CSV unless it starts as JSON does."""
    name = str(path).lower().removesuffix(".gz")
    if Path(path).is_dir() or name.endswith((".json", ".jsonl")):
        return False
    if name.endswith((".csv", ".tsv", ".xlsx")):
        return True
    return task_named and not _JSON_OPENING.match(_opening(path))


def _opening(path: PathLike) -> bytes:
    with reading(path) as file:
        return without_bom(file.read(4096))


def task_document(tasks: TaskFile | ShippedTasks, task_id: str | None) -> Document | str:
    """The task, for a worker to parse, or else what is wrong with the id."""
    try:
        return "missing, or not a string" if task_id is None else tasks.find(task_id)
    except InputError as fault:
        return str(fault)


def _hold_in_memory(pipe: PathLike) -> InMemory:
    """A pipe can be read only once, and its start must be looked at before its reader is chosen."""
    with reading(pipe) as file:
        content = file.read(_MAX_PIPED_BYTES + 1)
    if len(content) > _MAX_PIPED_BYTES:
        raise InputError(f"{pipe}: with --task, a pipe has a limit of {_MAX_PIPED_BYTES >> 20} MiB")
    return InMemory("standard input" if pipe == STANDARD_INPUT else str(pipe), content)


def _only_to(task_ids: Sequence[str], entries: Iterator[Entry], path: PathLike) -> Iterator[Entry]:
    """A submission whose task cannot be read is kept, as it may be one of those that were asked for."""
    found = False
    for task_id, document in entries:
        if task_id is None or task_id in task_ids:
            found = True
            yield Entry(task_ids[0] if len(task_ids) == 1 else task_id, document)
    if not found:
        raise InputError(f"{path}: holds no submission to {' or '.join(map(repr, task_ids))}")
