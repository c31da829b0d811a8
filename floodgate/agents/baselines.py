"""The agents without a model, played and graded like any other."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from floodgate.agents.flood import FLOOD_AGENTS
from floodgate.agents.supply import SUPPLY_AGENTS
from scoring.grading import grade
from scoring.supply import SupplyGrade
from sim.errors import InputError, unknown
from sim.flood.observation import play
from sim.schema import MODES, Mode
from sim.supply import episode
from sim.supply.task import SupplyTask
from sim.tasks import Task


def play_baseline(task: Task, name: str, mode: Mode = "live") -> dict[str, Any]:
    """The submission of the agent of that name."""
    if name not in _agents(task):
        raise InputError(unknown(f"{task.kind} agent", name, _agents(task)))
    if isinstance(task, SupplyTask):
        return episode.play(task, SUPPLY_AGENTS[name]()).submission()
    releases = play(task, mode, FLOOD_AGENTS[name])
    return {"task_id": task.id, "mode": mode, "releases_cfs": task.network.by_dam(releases)}


def baseline_rewards(task: Task) -> dict[Mode, dict[str, float]]:
    """Each agent's reward, in each mode that the task has. Supply agents play day by day, which is live."""
    if isinstance(task, SupplyTask):
        return {"live": played_rewards(task, "live")}
    rewards = {}
    for mode in MODES:
        with suppress(InputError):
            rewards[mode] = played_rewards(task, mode)
    return rewards


def played_rewards(task: Task, mode: Mode) -> dict[str, float]:
    """Each agent's reward in one mode."""
    return {name: grade(task, play_baseline(task, name, mode)).reward for name in _agents(task)}


def stored_rewards(task: Task, mode: Mode) -> dict[str, float] | None:
    """Those in the task's free-form `meta`, if every agent has one and the task has not changed since."""
    stored: Any = (task.meta or {}).get("baselines")
    if task.fresh_reference:
        with suppress(TypeError, KeyError):
            rewards = {name: stored[mode][name] for name in _agents(task)}
            if all(0 <= reward <= 1 for reward in rewards.values()):
                return rewards
    return None


def supply_grade(task: SupplyTask, name: str) -> SupplyGrade:
    """The grade of the supply agent of that name."""
    return grade(task, play_baseline(task, name))


def _agents(task: Task) -> list[str]:
    return list(SUPPLY_AGENTS if isinstance(task, SupplyTask) else FLOOD_AGENTS)
