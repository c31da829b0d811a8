"""Tasks as dataset rows, and from a row back to its task."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from floodgate.episodes import start_episode
from sim.errors import InputError, unknown
from sim.io.files import PathLike
from sim.schema import Mode
from sim.tasks import ShippedTasks, Task, TaskFile, as_task, parse_task, task_path

Tasks: TypeAlias = PathLike | Iterable[Task | Mapping[str, Any]]
"""A task file or shipped set, or tasks themselves, such as the rows of a loaded dataset."""

_parse = lru_cache(maxsize=128)(parse_task)  # shared, as a trainer makes an environment for every rollout
_shipped = cache(ShippedTasks)


def prompts(tasks: Tasks, mode: Mode | None = None) -> list[dict[str, Any]]:
    """A row for each task: its briefing as a chat `prompt`, its `task_id` and its `mode`."""
    each = TaskFile(tasks) if isinstance(tasks, str | os.PathLike) else map(as_task, tasks)
    episodes = (start_episode(task, mode) for task in each)
    return [
        {"prompt": [{"role": "user", "content": e.briefing()}], "task_id": e.task.id, "mode": e.mode}
        for e in episodes
    ]


def task_finder(tasks: Tasks | None) -> Callable[[str], Task]:
    """Return a function that finds a task by its id, among `tasks` or by default the shipped sets."""
    if tasks is None or isinstance(tasks, str | os.PathLike):
        file = _shipped() if tasks is None else _task_file(tasks)
        return lambda task_id: _parse(file.find(task_id))
    by_id = {task.id: task for task in map(as_task, tasks)}

    def find(task_id: str) -> Task:
        if task_id not in by_id:
            raise InputError(unknown("task", task_id, list(by_id)))
        return by_id[task_id]

    return find


def _task_file(tasks: PathLike) -> TaskFile:
    status = Path(task_path(tasks)).stat()
    return _cached_task_file(os.fspath(tasks), (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4)
def _cached_task_file(tasks: str, version: tuple[int, ...]) -> TaskFile:
    """`version` is only part of the cache's key, so that a file that has changed is opened again."""
    return TaskFile(tasks)
