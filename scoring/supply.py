"""Grades for supply tasks: the reward against the hindsight bound, and the graders' scores."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from oracle.supply.answers import hindsight_bound, lazy_cost
from oracle.threshold import is_negligible
from scoring.reward import Grade, partial_reward, reward_of
from sim.schema import Array, Flags, Mode
from sim.supply.physics import NOTICEABLE, WaterBalance, total_cost
from sim.supply.task import Grader, SupplyTask
from sim.supply.weather import DEMAND

TALLIES = 10
_BATCH_VALUES = 2**21  # plans are simulated together, in this many transfers at most


@dataclass(frozen=True, kw_only=True, eq=False)
class SupplyGrade(Grade):
    optimum: float
    lazy: float
    score: float | None
    """None if the task has no grader, or the episode is unfinished."""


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
    task: SupplyTask, entries: Sequence[Entry], whole: Iterator[tuple[float, float | None]]
) -> list[SupplyGrade]:
    optimum, lazy = supply_answers(task)
    grades = []
    for transfers, mode, label in entries:
        days = len(transfers)
        cost, points = next(whole) if days == task.horizon else (None, None)
        rho = None if cost is None else rho_of(cost, optimum, lazy)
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
    """Of whole plans, in order."""
    size = max(1, _BATCH_VALUES // (task.horizon * task.network.size**2))
    for first in range(0, len(plans), size):
        days = task.simulate(np.array(plans[first : first + size]))
        costs = total_cost(task.network, days).tolist()
        scores = episode_score(task, days).tolist() if task.grader else [None] * len(costs)
        yield from zip(costs, scores, strict=True)


def rho_of(cost: float, optimum: float, lazy: float) -> float:
    """Regret as a share of no transfers' or, where that is nothing, of the bound itself."""
    scale = max(1.0, optimum) if is_negligible(lazy - optimum, lazy) else lazy - optimum
    return max(0.0, (cost - optimum) / scale)


def episode_score(task: SupplyTask, days: WaterBalance) -> Any:
    """The score of a whole episode, or of a batch of them. None if the task has no grader."""
    counts = tally(days.overflow, days.shortage, task.weather[:, DEMAND], task.climate.drought)
    total = counts.cumsum(-1)[..., -1]  # day by day, to match a running tally to the last digit
    return task.grader and score(task.grader, total)


def tally(overflow: Array, shortage: Array, demand: Array, drought: Flags) -> Array:
    """What the graders count in days shaped `(..., reservoir)`, on a new first axis. Days add up."""
    size, usual = overflow.shape[-1], ~drought
    # Bytes add fastest, and hold any count of reservoirs.
    overflowed, short = (
        (lost > NOTICEABLE).view(np.uint8).sum(-1, np.uint8) for lost in (overflow, shortage)
    )
    counts = np.empty((TALLIES, *short.shape))
    counts[0], counts[1], counts[2] = size, overflowed, short
    counts[3], counts[4], counts[5] = 1, overflowed > 0, short > 0
    counts[6], counts[7] = usual * size, usual * short
    counts[8], counts[9] = drought * demand.sum(-1), drought * shortage.sum(-1)
    return counts


def score(grader: Grader, counts: Array) -> Array:
    """A grader's score, from the sum of an episode's tallies. A pair is one reservoir on one day."""
    pairs, overflowed, short, days, overflow_days, short_days, usual_pairs, usually_short, wanted, unmet = (
        counts
    )
    if grader == "easy":
        return 0.7 * _spared(overflowed, pairs) + 0.3 * _spared(short, pairs)
    if grader == "medium":
        return 0.5 * _spared(overflow_days, days) + 0.5 * _spared(short_days, days)
    outside_drought = _spared(usually_short, usual_pairs)
    return 0.3 * _spared(overflowed, pairs) + 0.3 * outside_drought + 0.4 * _spared(unmet, wanted)


def _spared(part: Array, whole: Array) -> Array:
    """1 less a share. A share of nothing is 0."""
    return np.where(whole > 0, np.maximum(whole - part, 0) / np.where(whole > 0, whole, 1), 1.0)


def supply_answers(task: SupplyTask) -> tuple[float, float]:
    """The optimum and lazy: stored ones if they are this task's, and otherwise solved once."""
    stored = task.fresh_reference
    return (stored.optimum, stored.lazy) if stored else _solved(task)


@cached(LRUCache(10_000), key=lambda task: (task.digest, task.network.key), lock=threading.Lock())
def _solved(task: SupplyTask) -> tuple[float, float]:
    return hindsight_bound(task), lazy_cost(task)
