"""What else the LP tells: where a regret comes from, and what room and knowledge are worth."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oracle.flood.decision import best_decision, two_stage_optimum, value_commit
from oracle.flood.fast.spillways import minimise_exactly
from oracle.flood.fast.stage import stage_of
from oracle.highs import Bounds, minimise
from sim.flood.observation import Observation
from sim.flood.terms import COST_TERMS
from sim.schema import Array, Indices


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


def attribute(observation: Observation, commit: Array) -> Attribution:
    """Split a commit's regret by who caused it, and by who pays it.

    The dams are held to their commits one after another, and each is charged the rise in the least cost.
    Dams share a river, so the order matters: the charge is the mean of one order and its reverse.
    """
    stage, count = stage_of(observation), len(commit)
    best = two_stage_optimum(stage, observation)

    def holding(dams: Indices) -> Bounds:
        return stage.two_stage_bounds(observation, commit, dams)

    given, by_dam = (
        minimise_exactly(stage, observation, holding(np.arange(count)), best.basis),
        np.zeros(count),
    )
    for order in np.arange(count), np.arange(count)[::-1]:
        optima = [best]
        for length in range(1, count):
            optima.append(minimise(stage.two_stage, holding(order[:length]), optima[-1].basis))
        # Between the two ends a spillway's binaries are relaxed, to save time, so a cost may fall short.
        totals = np.clip([each.objective for each in (*optima, given)], best.objective, given.objective)
        by_dam[order] += np.diff(totals) / len(observation.scenarios) / 2

    paid = {
        curve: stage.paid(given, term.quantity) - stage.paid(best, term.quantity)
        for curve, term in COST_TERMS.items()
    }
    best_commit = stage.read(best, "release")[0, :, : observation.commit_steps] + 0.0
    return Attribution(max(0.0, float(by_dam.sum())), np.maximum(by_dam, 0.0), paid, best_commit)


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
