"""Checking a task's stored answers against a solve from cold and against the simulator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from oracle.solution import with_reference
from scoring.grading import grade
from sim.errors import InputError
from sim.kinds import for_kind
from sim.tasks import Task, as_task

_ANSWERS = ("optimum", "lazy", "lazy_regret", "hindsight")
_ADDED_LATER = ("hindsight",)  # an older reference lacks these, and is not wrong for that
_SAME = 1e-8  # a hundredth of the precision that rewards promise, and far above the solver's rounding


class _Reference(NamedTuple):
    """How to read the reference of one kind of task."""

    plan: str
    """The field that holds the best plan."""
    plan_cost: str
    """The field that holds that plan's cost."""
    cost_floor: Callable[[Any], float]
    """From the task, the size below which costs are compared by their difference and not their ratio."""


_REFERENCES = {
    "flood": _Reference("releases_cfs", "optimum", lambda task: 1.0),
    "supply": _Reference("transfers", "replayed", lambda task: task.network.cost_floor),
}


def verify(task: Task | Mapping[str, Any]) -> list[str]:
    """Each way in which the task's reference is wrong. The list is empty if it is right."""
    task = as_task(task)
    if task.reference is None:
        return ["reference: missing"]
    if task.reference.digest != task.digest:
        return ["reference.digest: is not the task's, so the task has changed since it was solved"]
    fresh, differences = with_reference(task), []
    for name in _ANSWERS:
        stored, solved = getattr(task.reference, name, None), getattr(fresh.reference, name, None)
        if not (stored is None and name in _ADDED_LATER) and not _same(task, stored, solved):
            differences.append(f"reference.{name}: is {_shown(stored)}, but solves to {_shown(solved)}")
    return differences + list(_plan_differences(task, fresh))


def _plan_differences(task: Task, fresh: Task) -> Iterator[str]:
    """Optimal plans may tie, so the stored one need not be the one found now: only as good."""
    field, answer, _ = for_kind(_REFERENCES, task, "verifying")
    plan, best = getattr(task.reference, field), getattr(fresh.reference, field)
    if plan is None:
        if best is not None:
            yield f"reference.{field}: missing"
        return
    try:
        replayed = grade(fresh, {field: plan})
    except InputError as fault:
        yield f"reference.{fault}"
        return
    if replayed.violations:
        yield f"reference.{field}: breaks a rule: {replayed.violations[0]}"
    elif not _same(task, replayed.cost, claimed := getattr(task.reference, answer)):
        yield f"reference.{field}: replays to {_shown(replayed.cost)}, but {answer} is {_shown(claimed)}"
    elif (
        answer == "replayed"
        and not _same(task, claimed, least := getattr(fresh.reference, answer))
        and claimed > least
    ):
        yield f"reference.{field}: replays to {_shown(claimed)}, but the best plan to {_shown(least)}"


def _same(task: Task, stored: float | None, solved: float | None) -> bool:
    if stored is None or solved is None:
        return stored is solved
    floor = for_kind(_REFERENCES, task, "verifying").cost_floor(task)
    return bool(np.isclose(stored, solved, rtol=_SAME, atol=_SAME * floor))


def _shown(value: float | None) -> str:
    return "nothing" if value is None else f"{value:.12g}"
