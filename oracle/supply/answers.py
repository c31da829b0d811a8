"""What supply grades are measured against: the hindsight bound, and the cost of no transfers.

The solver is imported only where it is needed, as an episode is graded from stored answers without it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim.results import Result
from sim.schema import Array
from sim.supply.physics import total_cost
from sim.supply.task import SupplyReference, SupplyTask

_ROUNDING = 1 + 1e-9


@dataclass(frozen=True, kw_only=True, eq=False)
class SupplySolution(Result):
    """A task's answers. Its transfers make it a submission."""

    OPTIONAL = ("exact",)

    optimum: float
    """The LP's cost, which no policy beats."""
    lazy: float
    replayed: float
    """The simulated cost of the LP's plan."""
    exact: float | None = None
    """The least simulated cost of any plan, if it was asked for."""
    transfers: list[list[list[float]]]
    """The plan that costs `exact` if that is given, and otherwise the LP's."""


def solve_supply(task: SupplyTask, *, exact: bool = False) -> SupplySolution:
    from oracle.supply.plans import best_plan, exact_plan

    known = task.network, task.initial_storage, task.weather
    optimum, plan = best_plan(*known)
    replayed = least = simulated_cost(task, plan)
    if exact and replayed > optimum * _ROUNDING:
        plan = exact_plan(*known).transfers
        least = simulated_cost(task, plan)
    return SupplySolution(
        task_id=task.id,
        task_digest=task.digest,
        mode="plan",
        optimum=optimum,
        lazy=lazy_cost(task),
        replayed=replayed,
        exact=least if exact else None,
        transfers=plan.tolist(),
    )


def supply_reference(task: SupplyTask, solved: SupplySolution | None = None) -> SupplyReference:
    """The LP's answers, reusing those of `solved`."""
    if solved is None or solved.exact is not None:
        solved = solve_supply(task)
    answers = {name: solved[name] for name in ("optimum", "lazy", "replayed", "transfers")}
    return SupplyReference(digest=task.digest, **answers)


def hindsight_bound(task: SupplyTask) -> float:
    from oracle.supply.plans import best_plan

    return best_plan(task.network, task.initial_storage, task.weather).cost


def lazy_cost(task: SupplyTask) -> float:
    size = task.network.size
    return simulated_cost(task, np.broadcast_to(0.0, (task.horizon, size, size)))


def simulated_cost(task: SupplyTask, plan: Array) -> float:
    return float(total_cost(task.network, task.simulate(plan)))
