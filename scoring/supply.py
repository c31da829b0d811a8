"""Grades for supply tasks: the reward against the hindsight bound, and the graders' scores."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from oracle.supply.answers import hindsight
from oracle.threshold import is_negligible
from scoring.reward import Grade, partial_reward, reward_of
from sim.schema import Array, Flags, Mode
from sim.supply.physics import WaterBalance, total_cost
from sim.supply.task import Grader, SupplyTask
from sim.supply.weather import DEMAND, RAIN, withdrawals

_BATCH_VALUES = 2**21  # plans are simulated together, in this many transfers at most


@dataclass(frozen=True, kw_only=True, eq=False)
class SupplyGrade(Grade):
    optimum: float
    lazy: float
    score: float | None
    """None if the task has no grader, or the episode is unfinished."""


class Tally(NamedTuple):
    """What the graders count. A pair is one reservoir on one day."""

    pairs: Any
    overflow_pairs: Any
    shortage_pairs: Any
    days: Any
    overflow_days: Any
    shortage_days: Any
    pairs_outside_drought: Any
    shortage_pairs_outside_drought: Any
    drought_demand: Any
    drought_shortage: Any


class Entry(NamedTuple):
    """A submission that has been read."""

    transfers: Array
    """`(day, from, to)`, for the days that were played."""
    mode: Mode
    id: Any = None


def grade_supply(task: SupplyTask, entries: Sequence[Entry]) -> list[SupplyGrade]:
    plans = [entry.transfers for entry in entries if len(entry.transfers) == task.horizon]
    return _grades(task, entries, _costs_and_scores(task, plans))


def grade_played(task: SupplyTask, days: WaterBalance) -> SupplyGrade:
    """Grade a whole episode that the simulator has just played, without playing it again."""
    points = float(episode_score(task, days)) if task.grader else None
    cost = float(total_cost(task.network, days))
    return _grades(task, [Entry(days.transfers, "live")], iter([(cost, points)]))[0]


def _grades(
    task: SupplyTask, entries: Sequence[Entry], finished: Iterator[tuple[float, float | None]]
) -> list[SupplyGrade]:
    """Grade the entries. `finished` yields the cost and score of each one that reaches the horizon."""
    optimum, lazy = supply_answers(task)
    grades = []
    for transfers, mode, label in entries:
        days = len(transfers)
        cost, points = next(finished) if days == task.horizon else (None, None)
        rho = None if cost is None else rho_of(cost, optimum, lazy, task.network.cost_floor)
        grade = SupplyGrade(
            task_id=task.id,
            task_digest=task.digest,
            mode=mode,
            id=label,
            reward=partial_reward(days / task.horizon) if rho is None else reward_of(rho),
            rho=rho,
            cost=cost,
            violations=[{"day": days + 1, "limit": "missing", "amount": None}] if cost is None else [],
            optimum=optimum,
            lazy=lazy,
            score=points,
        )
        grades.append(grade)
    return grades


def _costs_and_scores(task: SupplyTask, plans: list[Array]) -> Iterator[tuple[float, float | None]]:
    """Yield each whole plan's cost and score, in order."""
    size = max(1, _BATCH_VALUES // (task.horizon * task.network.size**2))
    for first in range(0, len(plans), size):
        days = task.simulate(np.array(plans[first : first + size]))
        costs = total_cost(task.network, days).tolist()
        scores = episode_score(task, days).tolist() if task.grader else [None] * len(costs)
        yield from zip(costs, scores, strict=True)


def rho_of(cost: float, optimum: float, lazy: float, cost_floor: float) -> float:
    """Regret as a share of the regret of no transfers or, where that is nothing, of the bound itself."""
    nothing_to_gain = is_negligible((lazy - optimum) / cost_floor, lazy / cost_floor)
    scale = max(cost_floor, optimum) if nothing_to_gain else lazy - optimum
    return max(0.0, (cost - optimum) / scale)


def episode_score(task: SupplyTask, days: WaterBalance) -> Any:
    """The score of a whole episode, or of a batch of them. None if the task has no grader."""
    rain, demand = task.weather[:, RAIN], task.weather[:, DEMAND]
    counts = tally(days, rain, demand, task.climate.drought, task.network.noticeable)
    total = counts.cumsum(-1)[..., -1]  # day by day, to match a running tally to the last digit
    return task.grader and score(task.grader, total)


def tally(days: WaterBalance, rain: Array, demand: Array, drought: Flags, noticeable: Array) -> Array:
    """Each day's `Tally`, with its fields on a new first axis. An episode's tally is the sum of its days'."""
    size, no_drought = days.overflow.shape[-1], ~drought
    # Bytes add fastest, and hold any count of reservoirs.
    overflowed, short = (
        (lost > noticeable).view(np.uint8).sum(-1, np.uint8) for lost in (days.overflow, days.shortage)
    )
    counts = Tally(
        pairs=size,
        overflow_pairs=overflowed,
        shortage_pairs=short,
        days=1,
        overflow_days=overflowed > 0,
        shortage_days=short > 0,
        pairs_outside_drought=no_drought * size,
        shortage_pairs_outside_drought=no_drought * short,
        drought_demand=drought * withdrawals(rain, demand).sum(-1),
        drought_shortage=drought * days.shortage.sum(-1),
    )
    stacked = np.empty((len(counts), *short.shape))
    for index, count in enumerate(counts):
        stacked[index] = count
    return stacked


def score(grader: Grader, counts: Array) -> Array:
    """A grader's score, from the sum of an episode's tallies."""
    total = Tally(*counts)
    no_overflow = _spared(total.overflow_pairs, total.pairs)
    if grader == "easy":
        return 0.7 * no_overflow + 0.3 * _spared(total.shortage_pairs, total.pairs)
    if grader == "medium":
        return 0.5 * _spared(total.overflow_days, total.days) + 0.5 * _spared(total.shortage_days, total.days)
    outside_drought = _spared(total.shortage_pairs_outside_drought, total.pairs_outside_drought)
    in_drought = _spared(total.drought_shortage, total.drought_demand)
    return 0.3 * no_overflow + 0.3 * outside_drought + 0.4 * in_drought


def _spared(part: Array, whole: Array) -> Array:
    """The share of the `whole` that is not in `part`, or 1 if the whole is nothing."""
    return np.where(whole > 0, np.maximum(whole - part, 0) / np.where(whole > 0, whole, 1), 1.0)


def supply_answers(task: SupplyTask) -> tuple[float, float]:
    """The optimum and lazy: stored ones if they are this task's, and otherwise solved once."""
    stored = task.fresh_reference
    return (stored.optimum, stored.lazy) if stored else _solved(task)


@cached(LRUCache(10_000), key=lambda task: (task.digest, task.network.key), lock=threading.Lock())
def _solved(task: SupplyTask) -> tuple[float, float]:
    found = hindsight(task)
    return found.optimum, found.lazy
