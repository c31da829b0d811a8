"""What an environment takes as `task=`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, TypeAlias, TypeVar

from floodgate.generator import GeneratedTasks
from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.kinds import require_kind
from sim.supply.task import SupplyTask
from sim.tasks import ShippedTasks, Task, as_task, load_tasks, parse_task, task_path

OneTask: TypeAlias = str | Task | Mapping[str, Any]
Tasks: TypeAlias = OneTask | PathLike[str] | Iterable[OneTask] | GeneratedTasks
"""A task or its id, a set's name or file, a list of tasks or ids, or a generator."""

_Kind = TypeVar("_Kind", FloodTask, SupplyTask)


def listed_tasks(given: Tasks, kind: type[_Kind], environment: str) -> list[_Kind]:
    """The tasks that `given` stands for. Callers take `GeneratedTasks` aside first, as it may be endless."""
    shipped = ShippedTasks()
    tasks: Iterable[OneTask]
    if isinstance(given, str):
        tasks = _named(given, shipped)
    elif isinstance(given, PathLike):
        tasks = load_tasks(given)
    else:
        tasks = [given] if isinstance(given, Task | Mapping) or not isinstance(given, Iterable) else given
    found = [parse_task(shipped.find(each)) if isinstance(each, str) else as_task(each) for each in tasks]
    if not found:
        raise InputError("task: give at least one")
    return [require_kind(kind, each, environment) for each in found]


def _named(name: str, shipped: ShippedTasks) -> list[Task]:
    try:
        path = task_path(name)
    except InputError as no_set:
        try:
            return [parse_task(shipped.find(name))]
        except InputError as no_task:
            raise InputError(f"task: {no_task} And {no_set}") from None
    return load_tasks(path)
