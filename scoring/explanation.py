"""Why an episode got its grade, and what a task turns on."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, TypedDict

import numpy as np
from cachetools import LRUCache, cached

from oracle.errors import InfeasibleError
from oracle.flood.answers import plan_optimum
from oracle.supply.answers import Hindsight, hindsight
from scoring.flood import grade_live, legal_part
from scoring.grading import grade, warn_if_stale
from scoring.reward import Grade
from scoring.supply import supply_answers
from sim.flood.observation import Observation, advance_on_true_flows, decisions, observe
from sim.flood.rules import loosened
from sim.flood.submission import FloodSubmission
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS
from sim.kinds import for_kind, require_kind
from sim.results import Result
from sim.schema import Array
from sim.supply.physics import Costs, costs, costs_by_reservoir
from sim.supply.submission import SupplySubmission
from sim.supply.task import SupplyTask
from sim.tasks import Task, as_task

CACHE_BYTES = 32 * 2**20
MAX_PERIODS = 31  # each takes an LP, so a long supply episode is explained several days at a time
_BATCH_VALUES = 2**21


class Decision(TypedDict):
    """One commit of a flood episode, one day of a flood plan, or a period of a supply episode."""

    kind: str
    """That of the task."""
    first: int
    last: int
    """Its steps, from 0; for supply, its days, from 1."""
    regret: float
    by_dam: dict[str, float]
    """Whose releases lost it. Empty for supply."""
    paid: dict[str, dict[str, float]]
    """By place and kind of cost: how much more than after the oracle's choice."""
    made: Any
    oracle: Any
    """The releases by dam, or the transfers by day, that the agent made and the oracle would have."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation(Result):
    reward: float
    rho: float | None
    violations: list[Any]
    decisions: list[Decision]
    """The legal ones. A plan that breaks a rule has none."""

    @property
    def worst(self) -> Decision | None:
        return max(self.decisions, key=lambda decision: decision["regret"], default=None)


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskExplanation(Result):
    """The prices are those of the plan-mode optimum. Fields of a mode that the task lacks are empty."""

    storage_price: dict[str, list[float]]
    """By dam and step: what 1 af less in the lake, from then on, would save."""
    channel_price: dict[str, list[float]]
    """By gauge and step: what 1 cfs less of uncontrolled flow would save."""
    value_of_perfect_information: list[float]
    value_of_stochastic_solution: list[float]
    """Each for every live decision, along the scenario-optimal agent's episode."""


def explain(task: Task | Mapping[str, Any], submission: Mapping[str, Any]) -> Explanation:
    """Which decision and dam lost how much, who paid, and what the oracle would have done."""
    task = as_task(task)
    graded, explained = for_kind(_EXPLAINERS, task, "an explanation")(task, submission)
    shared = {
        name: graded[name] for name in ("task_id", "task_digest", "mode", "reward", "rho", "violations")
    }
    return Explanation(**shared, decisions=explained)


def explain_task(task: Task | Mapping[str, Any]) -> TaskExplanation:
    """The shadow prices of storage and channel room, and the values of knowing and of hedging."""
    from oracle.flood.analysis import information, shadow_prices
    from oracle.flood.decision import best_decision

    task = require_kind(FloodTask, as_task(task), "explaining a task without an episode")
    network, state = task.network, task.initial_state
    storage, channel, values = {}, {}, []
    try:
        lakes, channels = shadow_prices(observe(task, "plan", state))
    except InfeasibleError:
        if not task.live:
            plan_optimum(task)  # which names the limit in conflict
    else:
        storage = network.by_dam(lakes)
        gauges = zip(network.gauge_ids, channels.tolist(), network.gauge_steps, strict=True)
        channel = {gauge: prices[:steps] for gauge, prices, steps in gauges}
    while task.live and state.step < task.steps:
        observation = observe(task, "live", state)
        values.append(information(observation))
        state = advance_on_true_flows(task, state, best_decision(observation).commit)
    return TaskExplanation(
        task_id=task.id,
        task_digest=task.digest,
        mode="live" if task.live else "plan",
        storage_price=storage,
        channel_price=channel,
        value_of_perfect_information=[value.perfect for value in values],
        value_of_stochastic_solution=[value.stochastic for value in values],
    )


def explain_commit(observation: Observation, commit: Array) -> Decision:
    from oracle.flood.analysis import attribute

    network, step, found = observation.network, observation.state.step, attribute(observation, commit)
    paid: dict[str, dict[str, float]] = {}
    for curve, amounts in found.paid.items():
        places = network.gauge_ids if COST_TERMS[curve].at_gauges else network.dam_ids
        for place, amount in zip(places, amounts.tolist(), strict=True):
            if abs(amount) > 1e-9 * max(1.0, found.regret):
                paid.setdefault(place, {})[curve] = amount
    return Decision(
        kind="flood",
        first=step,
        last=step + commit.shape[1] - 1,
        regret=found.regret,
        by_dam=dict(zip(network.dam_ids, found.by_dam.tolist(), strict=True)),
        paid=paid,
        made=network.by_dam(commit),
        oracle=network.by_dam(found.best_commit),
    )


def _explain_flood(task: FloodTask, submission: Mapping[str, Any]) -> tuple[Grade, list[Decision]]:
    given = FloodSubmission.read(submission, task.id, task.digest)
    releases = given.releases(task.network)
    if given.mode == "plan":
        graded = grade(task, submission)
        return graded, [] if graded.violations else list(_plan_days(task, releases))
    warn_if_stale(task)
    legal_steps, _ = legal_part(task, releases)
    explained = [explain_commit(*made) for made in decisions(task, releases[:, :legal_steps])]
    return grade_live(task, releases, regrets=[each["regret"] for each in explained]), explained


def _plan_days(task: FloodTask, releases: Array) -> Iterator[Decision]:
    """A plan, a day at a time, as a live episode with a perfect forecast. Regrets sum to cost − optimum."""
    state, network = task.initial_state, task.network
    while state.step < task.steps:
        commit = releases[:, state.step : state.step + task.review_steps]
        observation = Observation("plan", network, state, task.truth.after(state.step)[None], commit.shape[1])
        try:
            yield explain_commit(observation, commit)
        except InfeasibleError:
            # The plan leans on the rules' tolerance, which the LP does not have, so lend it some.
            network = loosened(network)
            yield explain_commit(replace(observation, network=network), commit)
        state = advance_on_true_flows(task, state, commit)


def _explain_supply(task: SupplyTask, submission: Mapping[str, Any]) -> tuple[Grade, list[Decision]]:
    return grade(task, submission), list(_supply_periods(task, submission))


def _supply_periods(task: SupplyTask, submission: Mapping[str, Any]) -> Iterator[Decision]:
    """A period's regret is its cost, plus the bound from its end, less the bound from its start."""
    plan = SupplySubmission.read(submission, task.id, task.digest).plan(task.network.size, task.horizon)
    network, played = task.network, task.simulate(plan)
    storage = np.vstack([task.initial_storage, played.storage])
    edges = [*range(0, len(plan), math.ceil(task.horizon / MAX_PERIODS)), len(plan)]
    best = {day: _best_from(task, day, storage[day]) for day in edges}
    # The oracle takes over at each edge in turn, so two neighbours differ by what one period led to.
    taken_over = (np.concatenate([plan[:day], best[day].transfers]) for day in edges)
    paid = np.concatenate(list(_paid_by_plan(task, taken_over)))
    # The least that the episode could still cost at each edge. It never falls, though a bound from a search
    # that was cut short might, so the regrets add up to the grade's.
    spent = np.append(0, costs(network, played).total.cumsum())
    later = [spent[day] + best[day].optimum for day in edges[1:]]
    least = np.maximum.accumulate([supply_answers(task)[0], *later])
    for index, (first, end) in enumerate(pairwise(edges)):
        more = Costs(*(paid[index + 1] - paid[index]))
        rounding = 1e-9 * max(network.cost_floor, 1e-3 * least[-1])
        by_place = {
            f"reservoir {i}": {
                kind: float(extra[i]) for kind, extra in more.by_name().items() if abs(extra[i]) > rounding
            }
            for i in range(network.size)
        }
        yield Decision(
            kind=task.kind,
            first=first + 1,
            last=end,
            regret=float(least[index + 1] - least[index]),
            by_dam={},
            paid={place: kinds for place, kinds in by_place.items() if kinds},
            made=played.transfers[first:end].tolist(),
            oracle=best[first].transfers[: end - first].tolist(),
        )


def _paid_by_plan(task: SupplyTask, plans: Iterator[Array]) -> Iterator[Array]:
    """What each plan pays, `(plan, kind of cost, reservoir)`, in batches that keep the memory small."""
    network = task.network
    while batch := list(islice(plans, max(1, _BATCH_VALUES // (task.horizon * network.size**2)))):
        yield np.stack(costs_by_reservoir(network, task.simulate(np.array(batch))), axis=1).sum(axis=2)


@cached(
    LRUCache(CACHE_BYTES, getsizeof=lambda best: 1024 + best.transfers.nbytes),
    key=lambda task, day, storage: (task.network.key, task.digest, day, storage.tobytes()),
    condition=threading.Condition(),
)
def _best_from(task: SupplyTask, day: int, storage: Array) -> Hindsight:
    """The best from this morning on. Cached, so that explaining as one plays solves each period once."""
    if day == task.horizon:
        return Hindsight(0.0, 0.0, 0.0, np.zeros((0, *task.network.transfer_limit.shape)))
    return hindsight(task, storage, day)


_EXPLAINERS: dict[str, Callable[[Any, Mapping[str, Any]], tuple[Grade, list[Decision]]]] = {
    "flood": _explain_flood,
    "supply": _explain_supply,
}
