"""Supply episodes from Python, under the names that the reservoir-water-env benchmark uses."""

from floodgate.supply.env import ReservoirEnv, Reward
from sim.supply.config import ReservoirConfig, build_monthly_params
from sim.supply.observation import Action, Observation
from sim.supply.task import SupplyTask

__all__ = [
    "Action",
    "Observation",
    "ReservoirConfig",
    "ReservoirEnv",
    "Reward",
    "SupplyTask",
    "build_monthly_params",
]
