"""Flood agents that need no model. Each sees only its observation."""

from __future__ import annotations

from dataclasses import replace

from floodgate.agents.ensembles import ensemble_operations, weighted_quantile
from floodgate.agents.rule_curve import rule_curve
from sim.flood.observation import Agent, Observation
from sim.flood.physics import Flows
from sim.flood.rules import holding
from sim.schema import Array


def hold(observation: Observation) -> Array:
    """Leave every gate as it is."""
    return holding(observation.network, observation.state, observation.commit_steps)


def scenario_optimal(observation: Observation) -> Array:
    """Commit the optimum over all scenarios, which has no regret."""
    from oracle.flood.decision import best_decision

    return best_decision(observation).commit


def one_scenario(observation: Observation) -> Array:
    """Solve perfectly, trusting the likeliest scenario, or the first of those that are equally likely."""
    return _trusting(observation, observation.scenarios[int(observation.scenarios.shares.argmax())])


def mean_forecast(observation: Observation) -> Array:
    """Solve perfectly, trusting the scenarios' mean."""
    return _trusting(observation, observation.scenarios.mean())


def wettest_forecast(observation: Observation) -> Array:
    """Solve perfectly, trusting at each gauge and step the wettest scenario, however unlikely it is.

    Lakes keep the median inflow: with the largest too, it empties them, and is a far weaker baseline.
    """
    return quantile_forecast(observation, 1.0)


def quantile_forecast(observation: Observation, quantile: float = 0.7) -> Array:
    """Solve perfectly, trusting the median inflow and this quantile of the local flow at each step."""
    scenarios = observation.scenarios
    inflow = weighted_quantile(scenarios.inflow_cfs, scenarios.shares, 0.5)
    local = weighted_quantile(scenarios.local_cfs, scenarios.shares, quantile)
    return _trusting(observation, Flows(inflow, local))


def _trusting(observation: Observation, forecast: Flows) -> Array:
    return scenario_optimal(replace(observation, scenarios=forecast[None]))


FLOOD_AGENTS: dict[str, Agent] = {
    "hold": hold,
    "rule-curve": rule_curve,
    "one-scenario": one_scenario,
    "mean-forecast": mean_forecast,
    "quantile-forecast": quantile_forecast,
    "wettest-forecast": wettest_forecast,
    "scenario-optimal": scenario_optimal,
}
ONE_DAM_AGENTS: dict[str, Agent] = {"ensemble-operations": ensemble_operations}
