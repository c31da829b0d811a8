"""Agents that need no model."""

from floodgate.agents.baselines import baseline_rewards
from floodgate.agents.flood import FLOOD_AGENTS

__all__ = ["FLOOD_AGENTS", "baseline_rewards"]
