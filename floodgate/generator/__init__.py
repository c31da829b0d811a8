"""Unlimited seeded tasks."""

from floodgate.generator.rivers import random_basin
from floodgate.generator.seeds import new_seed
from floodgate.generator.source import GeneratedTasks

__all__ = ["GeneratedTasks", "new_seed", "random_basin"]
