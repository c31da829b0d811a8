"""From submissions to grades, for every kind of task. Every interface comes through here."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from oracle.errors import SolverError
from scoring.flood import grade_live, grade_plans
from scoring.reward import Grade
from scoring.supply import Entry, SupplyGrade, grade_supply
from sim.errors import InputError
from sim.flood.submission import FloodSubmission
from sim.flood.task import FloodTask
from sim.kinds import for_kind
from sim.supply.submission import SupplySubmission
from sim.supply.task import SupplyTask
from sim.tasks import Task, as_task

Fault = InputError | SolverError


@overload
def grade(task: SupplyTask, submission: Mapping[str, Any]) -> SupplyGrade: ...
@overload
def grade(task: Task | Mapping[str, Any], submission: Mapping[str, Any]) -> Grade: ...
def grade(task: Task | Mapping[str, Any], submission: Mapping[str, Any]) -> Grade:
    """Grade one submission, whose `task_id` may be left out. Raises `InputError` if it is refused."""
    task = as_task(task)
    warn_if_stale(task)
    [result] = grade_each(task, [submission])
    if isinstance(result, Exception):
        raise result
    return result


def grade_each(
    task: Task | Mapping[str, Any], submissions: Sequence[Mapping[str, Any]]
) -> list[Grade | Fault]:
    """Grade many submissions to one task at once. A refused one has its error in place of a grade."""
    task = as_task(task)
    return for_kind(GRADERS, task, "grading")(task, submissions)


def warn_if_stale(task: Task) -> None:
    if remark := stale_reference(task):
        warnings.warn(remark, stacklevel=3)


def stale_reference(task: Task) -> str | None:
    """What to tell the user if the task's stored answers cannot be used."""
    if task.reference is None or task.fresh_reference:
        return None
    changed = task.reference.digest != task.digest
    cause = "has changed since it was solved" if changed else "has an optimum that its plan does not reach"
    return (
        f"reference: stale, as {task.id!r} {cause}; solving it again "
        "(`floodgate solve --out` stores the new answers)"
    )


def _grade_floods(task: FloodTask, submissions: Sequence[Mapping[str, Any]]) -> list[Grade | Fault]:
    results: dict[int, Grade | Fault] = {}
    plans, labels = {}, []
    for index, fields in enumerate(submissions):
        try:
            submission = FloodSubmission.read(fields, task.id, task.digest)
            releases = submission.releases(task.network)
            if submission.mode == "live":
                results[index] = grade_live(task, releases, submission.id)
            else:
                plans[index] = releases
                labels.append(submission.id)
        except (InputError, SolverError) as fault:
            results[index] = fault
    try:
        results |= zip(plans, grade_plans(task, list(plans.values()), labels) if plans else [], strict=True)
    except (InputError, SolverError) as fault:
        results |= dict.fromkeys(plans, fault)
    return [results[index] for index in range(len(submissions))]


def _grade_supplies(task: SupplyTask, submissions: Sequence[Mapping[str, Any]]) -> list[Grade | Fault]:
    results: dict[int, Grade | Fault] = {}
    entries = {}
    for index, fields in enumerate(submissions):
        try:
            submission = SupplySubmission.read(fields, task.id, task.digest)
            plan = submission.plan(task.network.size, task.horizon)
            entries[index] = Entry(plan, submission.mode, submission.id)
        except InputError as fault:
            results[index] = fault
    try:
        results |= zip(entries, grade_supply(task, list(entries.values())) if entries else [], strict=True)
    except (InputError, SolverError) as fault:
        results |= dict.fromkeys(entries, fault)
    return [results[index] for index in range(len(submissions))]


GRADERS: dict[str, Callable[[Any, Sequence[Mapping[str, Any]]], list[Grade | Fault]]] = {
    "flood": _grade_floods,
    "supply": _grade_supplies,
}
