"""Choosing the one submission that a plot or a page shows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from floodgate.runs import Run, load_run
from scoring.inputs import Entry, open_submissions
from sim.errors import InputError, located
from sim.io.files import PathLike
from sim.runs import INDEX, index_path, read_document
from sim.schema import Mode
from sim.tasks import Task, parse_task


def read_submission(
    path: PathLike,
    tasks: PathLike | None = None,
    task_id: str | None = None,
    mode: Mode | None = None,
    label: str | None = None,
) -> tuple[Task, dict[str, Any]]:
    """The one submission of a file or run, or its one to `task_id`, and its task."""
    entries, known = open_submissions(path, tasks, [task_id] if task_id else [], mode)
    return only_submission(path, entries, lambda name: parse_task(known.find(name)), label)


def only_submission(
    path: PathLike, entries: Iterable[Entry], load_task: Callable[[str], Task], label: str | None = None
) -> tuple[Task, dict[str, Any]]:
    """Refuse any but exactly one. A `label` picks by the field `id`, which in a run is the repeat."""
    chosen = [entry for entry in entries if label is None or _label(entry) == label]
    if not chosen:
        raise InputError(f"{path}: holds no submission" + (f" whose id is {label!r}" if label else ""))
    task_id, document = chosen[0]
    with located(document):
        fields = document.parse()
    if len(chosen) > 1:
        one_task = all(entry.task_id == task_id for entry in chosen)
        hint = f"to {task_id!r}; keep one, or plot one with --id" if one_task else "in all; choose a task"
        raise InputError(f"{path}: holds {len(chosen):,} submissions {hint}")
    with located(document), located("task_id"):
        if task_id is None:
            raise InputError("missing" if fields.get("task_id") is None else "should be a string")
        return load_task(task_id), fields


def run_at(path: PathLike) -> Run | None:
    """The run, if the submissions at `path` are a run's."""
    file = index_path(path)
    is_run = file.name == INDEX and file.is_file() and read_document(file).peek("kind") == "run"
    return load_run(file) if is_run else None


def _label(entry: Entry) -> str | None:
    try:
        return str(entry.document.parse().get("id"))
    except InputError:
        return None
