"""Flood agents that need no model. Each sees only its observation."""

from __future__ import annotations

from dataclasses import replace

from floodgate.agents.rule_curve import rule_curve
from sim.flood.observation import Agent, Observation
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
    """Solve perfectly, trusting the first scenario."""
    return scenario_optimal(replace(observation, scenarios=observation.scenarios[:1]))


def mean_forecast(observation: Observation) -> Array:
    """Solve perfectly, trusting the scenarios' mean."""
    return scenario_optimal(replace(observation, scenarios=observation.scenarios.mean()[None]))


FLOOD_AGENTS: dict[str, Agent] = {
    "hold": hold,
    "rule-curve": rule_curve,
    "one-scenario": one_scenario,
    "mean-forecast": mean_forecast,
    "scenario-optimal": scenario_optimal,
}
