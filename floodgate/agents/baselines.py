"""The agents without a model, played and graded like any other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from floodgate.agents.archives import archive_agents
from floodgate.agents.flood import FLOOD_AGENTS, ONE_DAM_AGENTS
from floodgate.agents.supply import SUPPLY_AGENTS
from oracle.solution import SomeTask, with_reference
from scoring.grading import grade
from scoring.supply import SupplyGrade
from sim.errors import InputError, unknown
from sim.flood.observation import Agent, play
from sim.flood.task import FloodTask
from sim.kinds import for_kind
from sim.schema import MODES, Mode
from sim.supply import episode
from sim.supply.task import SupplyTask
from sim.tasks import Task


class _Baselines(NamedTuple):
    """The agents of one kind of task."""

    names: Callable[[Any], Iterable[str]]
    play: Callable[[Any, str, Mode], dict[str, Any]]
    modes: tuple[Mode, ...]


def flood_agents(task: FloodTask) -> dict[str, Agent]:
    """The agents that can play the task."""
    return FLOOD_AGENTS | (ONE_DAM_AGENTS if len(task.dams) == 1 else {}) | archive_agents(task)


def _play_flood(task: FloodTask, name: str, mode: Mode) -> dict[str, Any]:
    releases = play(task, mode, flood_agents(task)[name])
    return {"task_id": task.id, "mode": mode, "releases_cfs": task.network.by_dam(releases)}


def _play_supply(task: SupplyTask, name: str, _: Mode) -> dict[str, Any]:
    return episode.play(task, SUPPLY_AGENTS[name]()).submission()


_BY_KIND = {
    "flood": _Baselines(flood_agents, _play_flood, MODES),
    "supply": _Baselines(lambda _: SUPPLY_AGENTS, _play_supply, ("live",)),  # they play day by day
}


def _baselines(task: Task) -> _Baselines:
    return for_kind(_BY_KIND, task, "a baseline")


def baseline_names(task: Task) -> list[str]:
    """The agents that can play the task. A kind of task need not have any."""
    return list(_baselines(task).names(task)) if task.kind in _BY_KIND else []


def play_baseline(task: Task, name: str, mode: Mode = "live") -> dict[str, Any]:
    """The submission of the agent of that name."""
    if name not in baseline_names(task):
        raise InputError(unknown(f"{task.kind} agent", name, baseline_names(task)))
    return _baselines(task).play(task, name, mode)


def baseline_rewards(task: Task) -> dict[Mode, dict[str, float]]:
    """Each agent's reward, in each mode that the task has."""
    rewards = {}
    for mode in _baselines(task).modes:
        with suppress(InputError):
            rewards[mode] = played_rewards(task, mode)
    return rewards


def played_rewards(task: Task, mode: Mode, known: Mapping[str, float] | None = None) -> dict[str, float]:
    """Each agent's reward in one mode. Those whose rewards are `known` do not play again."""
    return {
        name: known[name] if known and name in known else grade(task, play_baseline(task, name, mode)).reward
        for name in baseline_names(task)
    }


def stored_rewards(task: Task, mode: Mode) -> dict[str, float]:
    """The rewards in the task's free-form `meta`, unless the task has changed since they were stored.

    A task from an earlier release has none for the agents that came later.
    """
    stored: Any = (task.meta or {}).get("baselines")
    if task.fresh_reference:
        with suppress(TypeError, KeyError):
            rewards = {name: stored[mode][name] for name in baseline_names(task) if name in stored[mode]}
            if all(0 <= reward <= 1 for reward in rewards.values()):
                return rewards
    return {}


def with_baselines(task: SomeTask) -> SomeTask:
    """The task with its reference and its baselines' rewards. Refuses one that has no mode to play in."""
    task = with_reference(task)
    baselines = {
        mode: {agent: round(reward, 6) for agent, reward in rewards.items()}
        for mode, rewards in baseline_rewards(task).items()
    }
    return task.model_copy(update={"meta": (task.meta or {}) | {"baselines": baselines}})  # type: ignore[return-value]


def supply_grade(task: SupplyTask, name: str) -> SupplyGrade:
    """The grade of the supply agent of that name."""
    return grade(task, play_baseline(task, name))
