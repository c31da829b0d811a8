"""Agents that need no model."""

from floodgate.agents.baselines import baseline_rewards
from floodgate.agents.flood import FLOOD_AGENTS, ONE_DAM_AGENTS
from floodgate.agents.supply import SUPPLY_AGENTS

__all__ = ["FLOOD_AGENTS", "ONE_DAM_AGENTS", "SUPPLY_AGENTS", "baseline_rewards"]
