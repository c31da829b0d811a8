"""The one episode engine, under every interface that lets an agent play."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from floodgate.episodes.base import MAX_REFUSALS, PROMPT_VERSION, SIMULATIONS, Episode, Turn
from floodgate.episodes.flood import FloodEpisode
from floodgate.episodes.flood_view import read_observation
from floodgate.episodes.supply import SupplyEpisode
from sim.kinds import for_kind
from sim.schema import Mode
from sim.tasks import Task, as_task, load_task

__all__ = [
    "MAX_REFUSALS",
    "PROMPT_VERSION",
    "SIMULATIONS",
    "Episode",
    "FloodEpisode",
    "SupplyEpisode",
    "Turn",
    "read_observation",
    "start_episode",
]

EPISODES: dict[str, type[Episode]] = {"flood": FloodEpisode, "supply": SupplyEpisode}


def start_episode(
    task: Task | Mapping[str, Any] | str, mode: Mode | None = None, *, simulations: int = SIMULATIONS
) -> Episode:
    """Begin a task, or the shipped task of that id. The mode is live unless the task has no forecasts."""
    task = load_task(task) if isinstance(task, str) else as_task(task)
    return for_kind(EPISODES, task, "an episode").start(task, mode, simulations)
