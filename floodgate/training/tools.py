"""Episodes as classes for TRL's `environment_factory`, which makes a tool of each other public method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from floodgate.episodes import SIMULATIONS, Episode, FloodEpisode, SupplyEpisode, start_episode
from floodgate.episodes.scoring_terms import outcome_at_stake
from floodgate.episodes.tools import DESCRIPTIONS, arguments_schema
from floodgate.training.decisions import judged_regrets
from floodgate.training.rewards import dense_reward, text_of
from floodgate.training.sources import TaskFinder, Tasks
from scoring.flood import LiveGrade
from scoring.grading import grade
from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.kinds import require_kind
from sim.schema import Mode
from sim.supply.task import SupplyTask
from sim.tasks import Task

_Method = TypeVar("_Method", bound=Callable[..., str])


def _tool_of(episode: type[Episode]) -> Callable[[_Method], _Method]:
    """Give a method the docstring from which TRL builds the tool's description and schema."""

    def document(method: _Method) -> _Method:
        name, arguments = method.__name__, arguments_schema(episode.answer_field)["properties"]
        description = episode.describe_simulate() if name == "simulate" else DESCRIPTIONS[name]
        lines = (f"\n    {argument}: {schema['description']}" for argument, schema in arguments.items())
        method.__doc__ = f"{description}\n\nArgs:{''.join(lines)}"
        return method

    return document


class _NotStarted(InputError, AttributeError):
    """Some versions of TRL find the tools by reading every attribute, and pass over only this kind."""


class _Tools(ABC):
    _task_class: ClassVar[type[Task]]

    def __init__(
        self, tasks: Tasks | None = None, *, dense: bool = False, simulations: int = SIMULATIONS
    ) -> None:
        self._find, self._dense, self._simulations = TaskFinder(tasks), dense, simulations
        self._episode: Episode | None = None

    @property
    def episode(self) -> Episode:
        if self._episode is None:
            raise _NotStarted("call reset first")
        return self._episode

    def reset(self, task_id: str, mode: Mode | None = None, prompt: Any = None, **columns: Any) -> str | None:
        """Start the row's task. Returns the briefing, unless the row's prompt already is the briefing."""
        self._episode = None
        task = require_kind(
            self._task_class, self._find(task_id, columns.get("task_digest")), type(self).__name__
        )
        self._episode = start_episode(task, mode, simulations=self._simulations)
        briefing = self._episode.briefing()
        briefed = isinstance(prompt, list) and any(briefing in text_of(message) for message in prompt)
        return None if briefed else f"\n\n{briefing}"

    def get_reward(self) -> float:
        """The episode's reward, however far it got."""
        return self._dense_reward() if self._dense else self.episode.reward()

    @abstractmethod
    def _dense_reward(self) -> float: ...


class FloodTools(_Tools):
    """A flood episode, in plan or live mode."""

    _task_class = FloodTask

    @_tool_of(FloodEpisode)
    def simulate(self, releases_cfs: dict[str, list[float]]) -> str:
        return self.episode.use_tool("simulate", releases_cfs)

    @_tool_of(FloodEpisode)
    def commit(self, releases_cfs: dict[str, list[float]]) -> str:
        return self.episode.use_tool("commit", releases_cfs)

    def _dense_reward(self) -> float:
        task, so_far = self.episode.task, self.episode.grade()
        assert isinstance(task, FloodTask)
        if isinstance(so_far, LiveGrade) and (stake := outcome_at_stake(task)):
            made = np.array([*self.episode.submission()["releases_cfs"].values()])
            losses = judged_regrets(task, made) if so_far.rho is None else []
            so_far = replace(so_far, rho=so_far.outcome_rho, regrets=losses, lazy_regret=stake)
        return dense_reward(so_far)


class SupplyTools(_Tools):
    """A supply episode."""

    _task_class = SupplyTask

    @_tool_of(SupplyEpisode)
    def simulate(self, transfers: list[list[float]], days: int = 1) -> str:
        return self.episode.use_tool("simulate", transfers, days=days)

    @_tool_of(SupplyEpisode)
    def commit(self, transfers: list[list[float]], days: int = 1) -> str:
        return self.episode.use_tool("commit", transfers, days=days)

    def _dense_reward(self) -> float:
        """An unfinished episode's partial reward shrinks with the ρ of moving nothing from there on."""
        episode = self.episode
        if (so_far := episode.grade()).rho is not None or not episode.decision:
            return dense_reward(so_far)
        made = np.array(episode.submission()["transfers"])
        whole = np.pad(made, [(0, episode.decisions - episode.decision), (0, 0), (0, 0)])
        return so_far.reward / (1 + (grade(episode.task, {"transfers": whole.tolist()}).rho or 0.0))
