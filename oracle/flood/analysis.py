"""What else the LP tells: where a regret comes from, and what room and knowledge are worth."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oracle.flood.decision import best_decision, solve_in_turn, two_stage_optimum, value_commit
from oracle.flood.fast.spillways import minimise_exactly
from oracle.flood.fast.stage import Stage, stage_of
from oracle.flood.fast.working import first_vertex, solve
from oracle.highs import minimise
from sim.flood.observation import Observation
from sim.flood.terms import COST_TERMS
from sim.schema import Array, Indices

MAX_GROUPS = 4


class Attribution(NamedTuple):
    regret: float
    by_dam: Array
    """`(dam,)`: whose releases lost it. None is negative, and they sum to the regret."""
    paid: dict[str, Array]
    """By curve, `(dam or gauge,)`: how much more each pays than under the best commit. Sums likewise."""
    best_commit: Array


class Information(NamedTuple):
    perfect: float
    """What knowing the scenario before the commit would save: the expected value of perfect information."""
    stochastic: float
    """What hedging saves over the best commit for the mean forecast: the value of the stochastic solution."""


class _Point(NamedTuple):
    """An optimum of a stage's `two_stage`."""

    objective: float
    values: Array
    duals: Array


def attribute(observation: Observation, commit: Array) -> Attribution:
    """Split a commit's regret by who caused it, and by who pays it.

    The dams are held to their commits one after another, and each is charged the rise in the least cost.
    Dams share a river, so the order matters: the charge is the mean of one order and its reverse. Each step
    takes an LP, so many dams are held in groups, whose members share the rise by their marginal costs.
    """
    stage, dams = stage_of(observation), np.arange(len(commit))
    groups = np.array_split(dams, min(len(dams), MAX_GROUPS))
    # Letting each group go, and then holding each again, passes through both orders.
    holds = [dams[group[0] :] for group in groups] + [dams[: group[0]] for group in groups]
    optima = _live_optima if observation.mode == "live" else _plan_optima
    path = list(optima(stage, observation, commit, holds))
    given, best = path[0], path[len(groups)]

    by_dam = np.zeros(len(commit))
    for index, (group, ends) in enumerate(zip(groups * 2, pairwise([*path, given]), strict=True)):
        tight, loose = ends if index < len(groups) else ends[::-1]
        most, least = np.clip([tight.objective, loose.objective], best.objective, given.objective)
        by_dam[group] += (most - least) / len(observation.scenarios) / 2 * _shares(stage, tight, loose, group)

    more = stage.two_stage.cost * (given.values - best.values)
    paid = {curve: stage.expected(more, term.quantity).sum(axis=1) for curve, term in COST_TERMS.items()}
    best_commit = stage.read(best.values, "release")[0, :, : observation.commit_steps] + 0.0
    return Attribution(max(0.0, float(by_dam.sum())), np.maximum(by_dam, 0.0), paid, best_commit)


def _live_optima(
    stage: Stage, observation: Observation, commit: Array, holds: list[Indices]
) -> Iterator[_Point]:
    """The optimum with each set of dams held to the commit."""
    scenarios = solve_in_turn(stage, observation, commit)
    vertex, working = first_vertex(stage, stage.two_stage_bounds(observation), scenarios)
    for held in holds:
        bounds = stage.two_stage_bounds(observation, commit, held)
        vertex, working, optimum = solve(stage, bounds, vertex, working)
        yield _Point(vertex.objective, working.values(optimum), working.duals(optimum))


def _plan_optima(
    stage: Stage, observation: Observation, commit: Array, holds: list[Indices]
) -> Iterator[_Point]:
    """Likewise. With only some held, a spillway's binaries are relaxed, so a cost may fall short."""
    start = None
    for held in holds:
        bounds = stage.two_stage_bounds(observation, commit, held)
        if 0 < len(held) < len(commit):
            optimum = minimise(stage.two_stage, bounds, start)
        else:
            optimum = minimise_exactly(stage, observation, bounds, start)
        start = optimum.basis
        yield _Point(optimum.objective, optimum.values, optimum.duals)


def _shares(stage: Stage, tight: _Point, loose: _Point, dams: Indices) -> Array:
    """Each dam's share of what holding them all costs: how far it was moved, times its marginal cost."""
    marginal = stage.two_stage.cost - tight.duals @ stage.two_stage.matrix
    losses = stage.expected(marginal * (tight.values - loose.values), "release")
    own = np.maximum(losses[dams, : len(stage.layout.committed)].sum(axis=1), 0.0)
    return own / own.sum() if own.any() else np.full(len(dams), 1 / len(dams))


def shadow_prices(observation: Observation) -> tuple[Array, Array]:
    """For a plan: the worth of 1 af of room in each lake, and of 1 cfs in each channel, `(place, step)`."""
    stage = stage_of(observation)
    optimum = two_stage_optimum(stage, observation)
    storage = stage.marginal_costs(optimum, "inflow") / observation.network.af_per_cfs
    return storage, stage.marginal_costs(optimum, "local")


def information(observation: Observation) -> Information:
    scenarios = observation.scenarios
    for_the_mean = best_decision(replace(observation, scenarios=scenarios.mean()[None])).commit
    valuation = value_commit(observation, for_the_mean, warm=False)
    alone = (replace(observation, scenarios=scenarios[index][None]) for index in range(len(scenarios)))
    knowing = float(scenarios.shares @ [best_decision(each).value for each in alone])
    return Information(max(0.0, valuation.least - knowing), valuation.regret)
