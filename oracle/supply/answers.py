"""What supply grades are measured against: the hindsight bound, and the cost of no transfers.

The solver is imported only where it is needed, as an episode is graded from stored answers without it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oracle.supply.limits import node_limit
from sim.results import Result
from sim.schema import Array
from sim.supply.physics import simulate, total_cost
from sim.supply.task import SupplyReference, SupplyTask, falls_short


@dataclass(frozen=True, kw_only=True, eq=False)
class SupplySolution(Result):
    """A task's answers. Its transfers make it a submission."""

    OPTIONAL = ("exact",)

    optimum: float
    """The hindsight bound, which no policy beats."""
    lazy: float
    replayed: float
    """The simulated cost of the best plan found. It is above `optimum` only if the MILP was cut short."""
    exact: float | None = None
    """The least simulated cost of any plan, if it was asked for."""
    transfers: list[list[list[float]]]
    """The plan that costs `exact` if that is given, and otherwise `replayed`."""


class Hindsight(NamedTuple):
    """The best that can be done from some morning on, with the weather known."""

    optimum: float
    lazy: float
    replayed: float
    transfers: Array


def hindsight(
    task: SupplyTask, storage: Array | None = None, day: int = 0, *, exact: bool = False
) -> Hindsight:
    """Solve the days after the first `day`, from `storage`. If `exact`, the MILP has no limit of nodes.

    The LP may ration or spill early, which the simulator cannot. Where its plan therefore costs more than
    it promised, the MILP raises the bound.
    """
    from oracle.supply.plans import best_plan, exact_plan

    network, weather = task.network, task.weather[day:]
    start = task.initial_storage if storage is None else storage

    def cost_of(transfers: Array) -> float:
        return float(total_cost(network, simulate(network, start, transfers, weather)))

    optimum, plan = best_plan(network, start, weather)
    no_transfers = np.zeros_like(plan)
    lazy, replayed = cost_of(no_transfers), cost_of(plan)
    if not falls_short(optimum, replayed, lazy):
        return Hindsight(optimum, lazy, replayed, plan)

    plans, nodes = [no_transfers, plan], node_limit(network.size, len(weather))
    if nodes or exact:
        found = exact_plan(network, start, weather, None if exact else nodes)
        optimum, plans = max(optimum, found.cost), [*plans, found.transfers]
    replayed, plan = min(((cost_of(each), each) for each in plans), key=lambda priced: priced[0])
    is_proven = replayed - optimum <= 1e-8 * replayed  # the gap at which HiGHS stops
    return Hindsight(replayed if is_proven else optimum, lazy, replayed, plan)


def solve_supply(task: SupplyTask, *, exact: bool = False) -> SupplySolution:
    best = found = hindsight(task)
    if exact and falls_short(found.optimum, found.replayed, found.lazy):
        best = hindsight(task, exact=True)
    return SupplySolution(
        task_id=task.id,
        task_digest=task.digest,
        mode="plan",
        optimum=found.optimum,
        lazy=found.lazy,
        replayed=found.replayed,
        exact=best.replayed if exact else None,
        transfers=best.transfers.tolist(),
    )


def supply_reference(task: SupplyTask, solved: SupplySolution | None = None) -> SupplyReference:
    """The answers to store, reusing those of `solved` unless its plan comes from a longer search."""
    if solved is None or solved.exact not in (None, solved.replayed):
        solved = solve_supply(task)
    answers = {name: solved[name] for name in ("optimum", "lazy", "replayed", "transfers")}
    if falls_short(solved.optimum, solved.replayed, solved.lazy):
        answers["node_limit"] = node_limit(task.network.size, task.horizon)
    return SupplyReference(digest=task.digest, **answers)
