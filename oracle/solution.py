"""Solving a task of any kind, and the answers stored with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar, overload

from oracle.flood.answers import FloodSolution, flood_reference, solve_flood
from oracle.supply.answers import SupplySolution, solve_supply, supply_reference
from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.kinds import for_kind
from sim.schema import MODES, Mode
from sim.supply.task import SupplyTask
from sim.tasks import Task, as_task

Solution: TypeAlias = FloodSolution | SupplySolution
SomeTask = TypeVar("SomeTask", bound=Task)


class Solver(NamedTuple):
    solve: Callable[[Any, Mode, bool], Solution]
    """From a task, a mode, and whether to be exact."""
    reference: Callable[[Any, Any], object]
    """From a task, and a solution of it if one is at hand."""


SOLVERS = {
    "flood": Solver(lambda task, mode, exact: solve_flood(task, mode), flood_reference),
    "supply": Solver(lambda task, mode, exact: solve_supply(task, exact=exact), supply_reference),
}


@overload
def solve(task: FloodTask, mode: Mode = "plan", *, exact: bool = False) -> FloodSolution: ...
@overload
def solve(task: SupplyTask, mode: Mode = "plan", *, exact: bool = False) -> SupplySolution: ...
@overload
def solve(task: Mapping[str, Any], mode: Mode = "plan", *, exact: bool = False) -> Solution: ...
def solve(task: Task | Mapping[str, Any], mode: Mode = "plan", *, exact: bool = False) -> Solution:
    """Solve a task afresh, whatever its reference says. The solution is also a submission.

    A supply task has one solution in both modes, to which `exact` adds the MILP. Floods need none.
    """
    task = as_task(task)
    if mode not in MODES:
        raise InputError(f"mode: should be 'plan' or 'live', not {mode!r}")
    return for_kind(SOLVERS, task, "solving").solve(task, mode, exact)


def with_reference(task: SomeTask, solved: Solution | None = None) -> SomeTask:
    """The task with its answers stored, for every mode that it has. `solved` saves solving one again."""
    meta = task.meta
    if meta and task.reference and not task.fresh_reference:
        # The baselines' rewards are trusted beside a fresh reference, and these are another task's.
        meta = {key: value for key, value in meta.items() if key != "baselines"}
    reference = for_kind(SOLVERS, task, "solving").reference(task, solved)
    return task.model_copy(update={"reference": reference, "meta": meta})  # type: ignore[return-value]
