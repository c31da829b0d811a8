"""What else the LP tells: where a regret comes from, and what room and knowledge are worth."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oracle.flood.decision import best_decision, mean_cost, two_stage_optimum, value_commit
from oracle.flood.fast.compiled import stage_of
from oracle.highs import Optimum, minimise
from sim.flood.observation import Observation
from sim.flood.physics import simulate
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

    def held(dams: Indices, start: Optimum) -> Optimum:
        return minimise(stage.two_stage, stage.two_stage_bounds(observation, commit, dams), start.basis)

    given, by_dam = held(np.arange(count), best), np.zeros(count)
    for order in np.arange(count), np.arange(count)[::-1]:
        optima = [best]
        for length in range(1, count):
            optima.append(held(order[:length], optima[-1]))
        by_dam[order] += np.diff([mean_cost(stage, observation, o.objective) for o in (*optima, given)]) / 2

    plans = np.array([stage.plans(given), stage.plans(best)])
    costs = simulate(observation.network, observation.state, observation.scenarios, plans).costs
    paid = {curve: (cost[0] - cost[1]).sum(axis=-1).mean(axis=0) for curve, cost in costs.items()}
    regret = max(0.0, float(by_dam.sum()))
    return Attribution(
        regret, np.maximum(by_dam, 0.0), paid, plans[1, 0, :, : observation.commit_steps] + 0.0
    )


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
    knowing = float(np.mean([best_decision(each).value for each in alone]))
    return Information(max(0.0, valuation.least - knowing), valuation.regret)
