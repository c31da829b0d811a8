"""Where a trainer's tasks come from, and the way from a row's id back to its task."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from floodgate.generator import GeneratedTasks
from sim.errors import InputError, unknown
from sim.io.files import PathLike
from sim.tasks import MAX_TASKS, ShippedTasks, Task, TaskFile, as_task, parse_task, task_path

Tasks: TypeAlias = PathLike | Iterable[Task | Mapping[str, Any]]
"""A task file or shipped set, a `GeneratedTasks`, or tasks themselves, such as a loaded dataset's rows."""

_parse = lru_cache(maxsize=128)(parse_task)  # shared, as a trainer makes an environment for every rollout
_shipped = cache(ShippedTasks)


def each_task(tasks: Tasks) -> Iterable[Task]:
    if isinstance(tasks, GeneratedTasks) and len(tasks) > MAX_TASKS:
        raise InputError(
            f"tasks: the generator has {len(tasks):,}, too many to list: give it a size, or take a slice"
        )
    return TaskFile(tasks) if isinstance(tasks, str | os.PathLike) else map(as_task, tasks)


class TaskFinder:
    """Finds a task by its id, among `tasks` or by default the shipped sets."""

    def __init__(self, tasks: Tasks | None) -> None:
        self._find: Callable[[str], Task]
        if tasks is None or isinstance(tasks, str | os.PathLike):
            self._find = partial(_in_file, _shipped() if tasks is None else _task_file(tasks))
        elif isinstance(tasks, GeneratedTasks):
            self._find = partial(_generated, tasks)
        else:
            self._find = partial(_listed, {task.id: task for task in map(as_task, tasks)})

    def __call__(self, task_id: str, digest: str | None = None) -> Task:
        """Generators with different seeds give the same ids, so only a row's `digest` tells them apart."""
        task = self._find(task_id)
        if digest and digest != task.digest:
            raise InputError(f"the row was made from another task with the id {task_id!r}")
        return task


def _in_file(file: TaskFile | ShippedTasks, task_id: str) -> Task:
    return _parse(file.find(task_id))


@lru_cache(maxsize=128)
def _generated(tasks: GeneratedTasks, task_id: str) -> Task:
    match = re.fullmatch(rf"{re.escape(tasks.prefix)}(0|[1-9][0-9]{{0,12}})", task_id)
    if not match or int(match[1]) >= len(tasks):
        raise InputError(
            f"unknown task {task_id!r}: the generator's ids run from {tasks.prefix}0 to "
            f"{tasks.prefix}{len(tasks) - 1}"
        )
    return tasks[int(match[1])]


def _listed(by_id: Mapping[str, Task], task_id: str) -> Task:
    if task_id not in by_id:
        raise InputError(unknown("task", task_id, list(by_id)))
    return by_id[task_id]


def _task_file(tasks: PathLike) -> TaskFile:
    status = Path(task_path(tasks)).stat()
    return _cached_task_file(os.fspath(tasks), (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4)
def _cached_task_file(tasks: str, version: tuple[int, ...]) -> TaskFile:
    """`version` is only part of the cache's key, so that a file that has changed is opened again."""
    return TaskFile(tasks)
