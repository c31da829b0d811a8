"""The agents without a model, played and graded like any other."""

from __future__ import annotations

from contextlib import suppress

from floodgate.agents.flood import FLOOD_AGENTS
from floodgate.agents.supply import SUPPLY_AGENTS
from scoring.grading import grade
from scoring.supply import SupplyGrade
from sim.errors import InputError
from sim.flood.observation import play
from sim.flood.task import FloodTask
from sim.schema import MODES, Mode
from sim.supply import episode
from sim.supply.task import SupplyTask
from sim.tasks import Task


def baseline_rewards(task: Task) -> dict[Mode, dict[str, float]]:
    """Each agent's reward, in each mode that the task has. Supply agents play day by day, which is live."""
    if isinstance(task, SupplyTask):
        return {"live": {name: supply_grade(task, name).reward for name in SUPPLY_AGENTS}}
    rewards = {}
    for mode in MODES:
        with suppress(InputError):
            rewards[mode] = {name: _reward(task, mode, name) for name in FLOOD_AGENTS}
    return rewards


def supply_grade(task: SupplyTask, name: str) -> SupplyGrade:
    """The grade of the supply agent of that name."""
    return grade(task, episode.play(task, SUPPLY_AGENTS[name]()).submission())


def _reward(task: FloodTask, mode: Mode, name: str) -> float:
    releases = task.network.by_dam(play(task, mode, FLOOD_AGENTS[name]))
    return grade(task, {"mode": mode, "releases_cfs": releases}).reward
