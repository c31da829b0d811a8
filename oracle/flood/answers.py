"""What grades are measured against: the optimum, holding's cost, and an episode's regrets.

The solver is imported only where it is needed, as a plan is graded from stored answers without it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from oracle.errors import InfeasibleError
from oracle.threshold import is_negligible
from sim.errors import InputError
from sim.flood.curves import Hinge
from sim.flood.network import DAM_CURVES
from sim.flood.observation import decisions, observe, play
from sim.flood.physics import simulate
from sim.flood.rules import holding
from sim.flood.task import FloodReference, FloodTask
from sim.results import Result
from sim.schema import Array, Mode


@dataclass(frozen=True, kw_only=True, eq=False)
class FloodSolution(Result):
    """A mode's answers. Its releases make it a submission that gets the full reward."""

    OPTIONAL = ("optimum", "lazy", "lazy_regret")

    optimum: float | None = None
    lazy: float | None = None
    lazy_regret: float | None = None
    releases_cfs: dict[str, list[float]]


def solve_flood(task: FloodTask, mode: Mode) -> FloodSolution:
    task.commit_steps(mode)
    if mode == "plan":
        optimum, plan = plan_optimum(task)
        answers = {"optimum": optimum, "lazy": lazy_cost(task)}
    else:
        from oracle.flood.decision import best_decision

        answers = {"lazy_regret": solve_lazy_regret(task)}
        plan = play(task, mode, lambda observation: best_decision(observation).commit)
    releases = task.network.by_dam(plan)
    return FloodSolution(
        task_id=task.id, task_digest=task.digest, mode=mode, releases_cfs=releases, **answers
    )


def flood_reference(task: FloodTask, solved: FloodSolution | None = None) -> FloodReference:
    """The answers of every mode that the task has, reusing those of `solved`. Refuses a task with none."""
    answers: dict[str, object] = {}
    refusals = []
    try:
        plan = solved if solved is not None and solved.mode == "plan" else solve_flood(task, "plan")
        answers |= {"optimum": plan.optimum, "lazy": plan.lazy, "releases_cfs": plan.releases_cfs}
    except InputError as refusal:
        refusals.append(refusal)
    try:
        answers["lazy_regret"] = (solved and solved.lazy_regret) or solve_lazy_regret(task)
    except InputError as refusal:
        refusals.append(refusal)
    if not answers:
        raise refusals[0]
    return FloodReference.model_validate({"digest": task.digest, **answers})


def held_releases(task: FloodTask) -> Array:
    """The plan of doing nothing: each dam's last past release, throughout."""
    return holding(task.network, task.initial_state, task.steps)


def lazy_cost(task: FloodTask) -> float:
    return float(simulate(task.network, task.initial_state, task.truth, held_releases(task)).cost)


def plan_optimum(task: FloodTask) -> tuple[float, Array]:
    """The least cost of a legal plan, and the plan. Refuses a task that has none, or nothing to gain."""
    from oracle.flood.decision import best_decision

    try:
        optimum, plan = best_decision(observe(task, "plan", task.initial_state))
    except InfeasibleError:
        raise InputError(_conflict(task)) from None
    lazy = lazy_cost(task)
    if is_negligible(lazy - optimum, lazy):
        raise InputError(
            f"doing nothing is already best, so plan mode has nothing to grade: holding costs {lazy:.8g} "
            f"and the optimum {optimum:.8g}"
        )
    return optimum, plan


def solve_lazy_regret(task: FloodTask) -> float:
    """The total regret of always holding. Refuses a task in which that is nothing."""
    total = sum(regrets(task, held_releases(task), warm=False))
    if is_negligible(total, lazy_cost(task)):
        raise InputError(
            "doing nothing is already best, so live mode has nothing to grade: "
            f"holding's regret is {total:.3g}"
        )
    return total


def regrets(task: FloodTask, releases: Array, *, warm: bool = True) -> list[float]:
    """The regret of each live decision that `releases`, shaped `(dam, step)`, covers."""
    from oracle.flood.decision import value_commit

    return [value_commit(*made, warm=warm).regret for made in decisions(task, releases)]


def _conflict(task: FloodTask) -> str:
    """Name the storage limit that cannot be kept, from the plan that strays least beyond them all.

    No other limit can conflict, as holding keeps the release and ramp limits.
    """
    from oracle.flood.decision import best_decision

    network = task.network
    free = dict.fromkeys(DAM_CURVES, ())
    dams = []
    for dam in network.dams:
        beyond = Hinge(below=dam.storage_min_af, rate=1), Hinge(above=dam.storage_max_af, rate=1)
        dams.append(dam.model_copy(update=free | {"storage_cost": beyond}))
    gauges = [{"id": gauge} for gauge in network.gauge_ids]
    elastic = network.model_copy(update={"dams": dams, "gauges": gauges})
    # Live mode is the one in which storage limits are prices and not rules.
    plan = best_decision(
        replace(observe(task, "plan", task.initial_state), mode="live", network=elastic)
    ).commit
    outcome = simulate(elastic, task.initial_state, task.truth, plan)
    excess = outcome.costs["storage_cost"]
    index, step = divmod(int(excess.argmax()), task.steps)
    dam = network.dams[index]
    if outcome.storage_af[index, step] > dam.storage_max_af:
        limit, against = "storage_max_af", "release_max_cfs and ramp_up_cfs let too little out"
    else:
        limit, against = "storage_min_af", "release_min_cfs and ramp_down_cfs let too much out"
    return (
        f"dams[{index}].{limit}: no plan is legal: {dam.id!r} cannot keep its {limit} "
        f"({getattr(dam, limit):.12g}), as {against}; the nearest plan misses it by "
        f"{excess[index, step]:.6g} af at step {step}"
    )
