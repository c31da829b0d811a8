"""For trainers: tasks as prompts and demonstrations, rewards for completions, and environments with tools.

They fit TRL's trainers, and need neither it nor PyTorch.
"""

from floodgate.training.rewards import DecisionReward, PlanReward, dense_reward
from floodgate.training.rows import demonstrations, prompts
from floodgate.training.tools import FloodTools, SupplyTools

__all__ = [
    "DecisionReward",
    "FloodTools",
    "PlanReward",
    "SupplyTools",
    "demonstrations",
    "dense_reward",
    "prompts",
]
