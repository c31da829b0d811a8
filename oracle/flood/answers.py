"""What grades are measured against: the optimum, the yardstick's cost, and an episode's regrets.

The solver is imported only where it is needed, as a plan is graded from stored answers without it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from oracle.errors import InfeasibleError, UnprovenError
from oracle.threshold import is_negligible
from sim.errors import InputError
from sim.flood.observation import decisions, observe, play
from sim.flood.physics import Outcome, simulate
from sim.flood.rules import breaches, list_violations, tolerance_cfs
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
        answers["hindsight"] = solve_hindsight(task)
    except InputError as refusal:
        refusals.append(refusal)
    if not answers:
        raise refusals[0]
    return FloodReference.model_validate({"digest": task.digest, **answers})


def lazy_cost(task: FloodTask) -> float:
    """The cost of plan mode's yardstick on the true flows, legal or not."""
    return float(_lazy_outcome(task).cost)


def _lazy_outcome(task: FloodTask) -> Outcome:
    return simulate(task.network, task.initial_state, task.truth, task.lazy_releases("plan"))


def plan_optimum(task: FloodTask) -> tuple[float, Array]:
    """The least cost of a legal plan, and the plan. Refuses a task that has none, or nothing to gain."""
    from oracle.flood.decision import best_decision

    try:
        optimum, plan = best_decision(observe(task, "plan", task.initial_state))
    except InfeasibleError:
        from oracle.flood.conflicts import conflict

        raise InputError(conflict(task)) from None
    except UnprovenError as fault:
        raise InputError(f"{fault}, so there is no plan mode: use fewer steps, or concave tables") from None
    lazy = lazy_cost(task)
    if _rounds_to_yardstick(task, plan) or is_negligible(lazy - optimum, lazy):
        raise InputError(_no_gain(task, lazy, optimum))
    return optimum, plan


def _rounds_to_yardstick(task: FloodTask, plan: Array) -> bool:
    """A searched yardstick is in whole cfs, and what its rounding costs is no scale for rewards."""
    near = abs(task.lazy_releases("plan") - plan) <= tolerance_cfs(task.network)
    return task.gives_yardstick("plan") and bool(near.all())


def _no_gain(task: FloodTask, lazy: float, optimum: float) -> str:
    name = _yardstick_name(task, "plan")
    for broken in list_violations(task.network, breaches(task.network, _lazy_outcome(task))):
        return (
            f"{name} is illegal here, as {broken['dam']!r} breaks its {broken['limit']} at step "
            f"{broken['step']}, yet it costs {lazy:.8g} and the best legal plan {optimum:.8g}, so plan mode "
            "has no scale for its rewards: price that limit, or give legal releases as lazy_releases_cfs.plan"
        )
    return (
        f"{name} is already best, so plan mode has nothing to grade: it costs {lazy:.8g} "
        f"and the optimum {optimum:.8g}"
    )


def _yardstick_name(task: FloodTask, mode: Mode) -> str:
    return "the yardstick" if task.gives_yardstick(mode) else "holding"


def solve_lazy_regret(task: FloodTask) -> float:
    """The total regret of live mode's yardstick. Refuses a task in which that is nothing."""
    total = sum(regrets(task, task.lazy_releases("live"), warm=False))
    if is_negligible(total, lazy_cost(task)):
        raise InputError(
            f"{_yardstick_name(task, 'live')} is already best, so live mode has nothing to grade: "
            f"its regret is {total:.3g}"
        )
    return total


def solve_hindsight(task: FloodTask) -> float:
    """The least cost on the true flows, with the storage limits and exact outlets priced, not enforced.

    Where the search cannot prove it, the best proven bound stands for it. Where plan mode's yardstick is the
    best plan but for rounding, its cost does, so that the task has no outcome.
    """
    from oracle.flood.decision import best_decision

    try:
        least, plan = best_decision(
            replace(observe(task, "plan", task.initial_state), mode="live"), exact=True
        )
    except UnprovenError as fault:
        return fault.bound
    return lazy_cost(task) if _rounds_to_yardstick(task, plan) else least


def regrets(task: FloodTask, releases: Array, *, warm: bool = True) -> list[float]:
    """The regret of each live decision that `releases`, shaped `(dam, step)`, covers."""
    from oracle.flood.decision import value_commit

    return [value_commit(*made, warm=warm).regret for made in decisions(task, releases)]
