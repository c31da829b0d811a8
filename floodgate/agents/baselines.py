"""The agents without a model, played and graded like any other."""

from __future__ import annotations

from contextlib import suppress

from floodgate.agents.flood import FLOOD_AGENTS
from scoring.grading import grade
from sim.errors import InputError
from sim.flood.observation import play
from sim.schema import MODES, Mode
from sim.tasks import Task


def baseline_rewards(task: Task) -> dict[Mode, dict[str, float]]:
    """Each agent's reward, in each mode that the task has."""
    rewards = {}
    for mode in MODES:
        with suppress(InputError):
            rewards[mode] = {name: _reward(task, mode, name) for name in FLOOD_AGENTS}
    return rewards


def _reward(task: Task, mode: Mode, name: str) -> float:
    releases = task.network.by_dam(play(task, mode, FLOOD_AGENTS[name]))
    return grade(task, {"mode": mode, "releases_cfs": releases}).reward
