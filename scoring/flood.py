"""Grades for flood tasks, in plan and live mode."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from oracle.flood import answers
from oracle.threshold import is_negligible
from scoring.reward import Grade, partial_reward, reward_of
from sim.errors import InputError
from sim.flood.physics import Outcome, simulate
from sim.flood.rules import (
    Violation,
    breaches,
    commit_violations,
    list_violations,
    missing,
    ramp_origin,
    release_excess,
)
from sim.flood.task import FloodReference, FloodTask
from sim.schema import Array, Flags, Mode

_BATCH_VALUES = 2**15  # plans are simulated in batches that fit the processor's cache


@dataclass(frozen=True, kw_only=True, eq=False)
class PlanGrade(Grade):
    optimum: float
    lazy: float


@dataclass(frozen=True, kw_only=True, eq=False)
class LiveGrade(Grade):
    regrets: list[float]
    """One for each legal decision."""
    lazy_regret: float
    breaches: list[Violation]
    """Storage limits and outlets that were exceeded. In live mode they are priced, and break no rule."""
    hindsight: float
    """The least cost on the true flows."""
    outcome_rho: float | None
    outcome_reward: float | None
    """These two grade what happened to the river, luck included, and not the decisions."""


def grade_plans(task: FloodTask, plans: Sequence[Array], ids: Sequence[Any]) -> list[PlanGrade]:
    """Grade plans, each `(dam, step)` with NaN for what is missing."""
    network, (optimum, lazy) = task.network, plan_answers(task)
    size, grades = max(1, _BATCH_VALUES // (len(network.place) * task.steps)), []
    for first in range(0, len(plans), size):
        releases = np.array(plans[first : first + size])
        absent = missing(releases)
        with np.errstate(over="ignore", invalid="ignore"):
            outcome = _simulate(task, releases)
            excess = release_excess(network, task.initial_state.last_release_cfs, releases)
            excess |= breaches(network, outcome)
        broken = reduce(np.logical_or, excess.values(), absent).mean(axis=(1, 2)).tolist()
        costs = np.where(absent.any(axis=(1, 2)), np.nan, outcome.cost).tolist()
        for index, (cost, share) in enumerate(zip(costs, broken, strict=True)):
            rho = None if share else max(0.0, (cost - optimum) / (lazy - optimum))
            violations = _plan_violations(task, excess, absent, index) if share else []
            grade = PlanGrade(
                task_id=task.id,
                task_digest=task.digest,
                mode="plan",
                id=ids[first + index],
                reward=partial_reward(1 - share) if rho is None else reward_of(rho),
                rho=rho,
                cost=cost if math.isfinite(cost) else None,
                violations=violations,
                optimum=optimum,
                lazy=lazy,
            )
            grades.append(grade)
    return grades


def _plan_violations(task: FloodTask, excess: dict[str, Array], absent: Flags, index: int) -> list[Violation]:
    """List what one plan of a batch breaks. A value that is missing breaks no other rule."""
    own = {limit: np.where(absent[index], 0.0, amount[index]) for limit, amount in excess.items()}
    return list_violations(task.network, own | {"missing": absent[index].astype(float)})


def grade_live(
    task: FloodTask, releases: Array, label: Any = None, regrets: list[float] | None = None
) -> LiveGrade:
    """Grade an episode's releases, `(dam, step)`. A caller that already has the `regrets` may pass them."""
    legal_steps, violations = legal_part(task, releases)
    network, yardstick = task.network, lazy_regret(task)
    if regrets is None:
        regrets = answers.regrets(task, releases[:, :legal_steps])
    rho = None if violations else sum(regrets) / yardstick
    with np.errstate(over="ignore", invalid="ignore"):
        outcome = _simulate(task, releases)
    cost, (least, lazy) = float(outcome.cost), outcome_scale(task)
    reward = partial_reward(len(regrets) / len(task.scenarios)) if rho is None else reward_of(rho)
    outcome_rho = outcome_reward = None
    if not is_negligible(lazy - least, lazy):
        outcome_rho = None if violations else max(0.0, (cost - least) / (lazy - least))
        outcome_reward = reward if outcome_rho is None else reward_of(outcome_rho)
    exceeded = {limit: amount[:, :legal_steps] for limit, amount in breaches(network, outcome).items()}
    return LiveGrade(
        task_id=task.id,
        task_digest=task.digest,
        mode="live",
        id=label,
        reward=reward,
        rho=rho,
        cost=cost if math.isfinite(cost) and np.isfinite(releases).all() else None,
        violations=violations,
        regrets=regrets,
        lazy_regret=yardstick,
        breaches=list_violations(network, exceeded),
        hindsight=least,
        outcome_rho=outcome_rho,
        outcome_reward=outcome_reward,
    )


def legal_part(task: FloodTask, releases: Array) -> tuple[int, list[Violation]]:
    """How many steps come before the first illegal commit, at which the episode ends, and its faults."""
    network, last, commit_steps = task.network, task.initial_state.last_release_cfs, task.commit_steps("live")
    if (ramp_origin(network, releases) == releases).all() and not commit_violations(
        network, 0, last, releases
    ):
        return task.steps, []  # no ramp is measured from a limit, so one look at the whole is enough
    for step in range(0, task.steps, commit_steps):
        commit = releases[:, step : step + commit_steps]
        if violations := commit_violations(network, step, last, commit):
            return step, violations
        last = commit[:, -1:]
    return task.steps, []


def _simulate(task: FloodTask, releases: Array) -> Outcome:
    """On the true flows. What is missing counts as 0 for the dams below."""
    return simulate(task.network, task.initial_state, task.truth, np.where(missing(releases), 0.0, releases))


def plan_answers(task: FloodTask) -> tuple[float, float]:
    """The optimum and lazy: stored ones if they are this task's, and otherwise solved once."""
    stored = _reference(task)
    optimum, lazy = stored.optimum, stored.lazy
    if optimum is None or lazy is None or is_negligible(lazy - optimum, lazy):
        optimum, lazy = _solved(task, "plan")
    return optimum, lazy


def lazy_regret(task: FloodTask) -> float:
    """The total regret of live mode's yardstick: the stored one if it is this task's, or else solved once."""
    stored = _reference(task)
    if stored.lazy_regret is None or is_negligible(stored.lazy_regret, stored.lazy or 0.0):
        return _solved(task, "live")[0]
    return stored.lazy_regret


@cached(LRUCache(10_000), key=lambda task: (task.digest, task.network.key), lock=threading.Lock())
def _solved_scale(task: FloodTask) -> tuple[float, float]:
    return answers.solve_hindsight(task), answers.lazy_cost(task)


def outcome_scale(task: FloodTask) -> tuple[float, float]:
    """The costs at which the outcome's ρ is 0 and 1: hindsight's, and that of plan mode's yardstick."""
    stored = _reference(task)
    if stored.hindsight is None:
        return _solved_scale(task)
    return stored.hindsight, answers.lazy_cost(task) if stored.lazy is None else stored.lazy


def _reference(task: FloodTask) -> FloodReference:
    return task.fresh_reference or FloodReference(digest=task.digest)


def _solved(task: FloodTask, mode: Mode) -> tuple[float, ...]:
    found = _answers_or_refusal(task, mode)
    if isinstance(found, str):
        raise InputError(found)
    return found


@cached(LRUCache(10_000), key=lambda task, mode: (task.digest, task.network.key, mode), lock=threading.Lock())
def _answers_or_refusal(task: FloodTask, mode: Mode) -> tuple[float, ...] | str:
    """A refusal is remembered too, as it takes the same solves."""
    try:
        if mode == "live":
            return (answers.solve_lazy_regret(task),)
        return answers.plan_optimum(task)[0], answers.lazy_cost(task)
    except InputError as refusal:
        return str(refusal)
