"""How code that differs by the kind of task is chosen.

A layer that serves several kinds keeps one table by the kind's name, and looks a task up with `for_kind`. A
feature of one kind begins with `require_kind`. Neither has a default: any other kind gets the same refusal.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Protocol, TypeVar, get_args

from pydantic import BaseModel

from sim.errors import InputError


class HasKind(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def kind(self) -> str: ...


Entry = TypeVar("Entry")
SomeTask = TypeVar("SomeTask", bound=BaseModel)


def kind_name(task_class: type[BaseModel]) -> str:
    """The one value that the class allows in its field `kind`."""
    return str(*get_args(task_class.model_fields["kind"].annotation))


def for_kind(table: Mapping[str, Entry], task: HasKind, feature: str) -> Entry:
    """The table's entry for the task. `feature` names what the table is for, as in "a plot"."""
    if task.kind not in table:
        raise _refusal(task, feature, table)
    return table[task.kind]


def require_kind(task_class: type[SomeTask], task: HasKind, feature: str) -> SomeTask:
    """The task, if it is of that class."""
    if not isinstance(task, task_class):
        raise _refusal(task, feature, [kind_name(task_class)])
    return task


def _refusal(task: HasKind, feature: str, kinds: Iterable[str]) -> InputError:
    return InputError(f"{task.id!r} is a {task.kind} task, and {feature} needs a {' or '.join(kinds)} task")
