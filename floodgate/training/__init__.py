"""For trainers: tasks as prompts, a reward function for completions, and environments with tools.

They fit TRL's `GRPOTrainer`, and need neither it nor PyTorch.
"""

from floodgate.training.rewards import PlanReward, dense_reward
from floodgate.training.rows import prompts
from floodgate.training.tools import FloodTools, SupplyTools

__all__ = ["FloodTools", "PlanReward", "SupplyTools", "dense_reward", "prompts"]
