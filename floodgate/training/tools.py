"""Episodes as classes for TRL's `environment_factory`, which makes a tool of each other public method."""

from __future__ import annotations

from typing import Any, ClassVar

from floodgate.episodes import SIMULATIONS, Episode, start_episode
from floodgate.training.rewards import dense_reward, text_of
from floodgate.training.rows import Tasks, task_finder
from sim.errors import InputError
from sim.schema import Mode


class _Tools:
    _kind: ClassVar[str]

    def __init__(
        self, tasks: Tasks | None = None, *, dense: bool = False, simulations: int = SIMULATIONS
    ) -> None:
        self._find, self._dense, self._simulations = task_finder(tasks), dense, simulations
        self._episode: Episode | None = None

    @property
    def episode(self) -> Episode:
        if self._episode is None:
            raise InputError("call reset first")
        return self._episode

    def reset(self, task_id: str, mode: Mode | None = None, prompt: Any = None, **_: Any) -> str | None:
        """Start the row's task. Returns the briefing, unless the row's prompt already is the briefing."""
        self._episode = None
        task = self._find(task_id)
        if task.kind != self._kind:
            raise InputError(f"{task_id!r} is a {task.kind} task, so it needs {task.kind.title()}Tools")
        self._episode = start_episode(task, mode, simulations=self._simulations)
        briefing = self._episode.briefing()
        told = isinstance(prompt, list) and any(briefing in text_of(message) for message in prompt)
        return None if told else f"\n\n{briefing}"

    def get_reward(self) -> float:
        """The episode's reward, however far it got."""
        grade = self.episode.grade()
        return dense_reward(grade) if self._dense else grade.reward


class FloodTools(_Tools):
    """A flood episode, in plan or live mode."""

    _kind = "flood"

    def simulate(self, releases_cfs: dict[str, list[float]]) -> str:
        """Try releases on the flows you were given, without committing them. Calls are limited.

        Args:
            releases_cfs: For each dam, its releases in cfs from now on. The last is held.

        Returns:
            Broken rules, costs, storage, gauge flows, and the calls left.
        """
        return self.episode.use_tool("simulate", releases_cfs)

    def commit(self, releases_cfs: dict[str, list[float]]) -> str:
        """Make the decision. It is final if legal; if not, the reply says why, and nothing changes.

        Args:
            releases_cfs: For each dam, its release in cfs for each step of the commit.

        Returns:
            The verdict, and the next decision.
        """
        return self.episode.use_tool("commit", releases_cfs)


class SupplyTools(_Tools):
    """A supply episode."""

    _kind = "supply"

    def simulate(self, transfers: list[list[float]]) -> str:
        """Try today's transfers on the mean rain and demand, without making them. Calls are limited.

        Args:
            transfers: The water to move: a row for each sender, a column for each receiver.

        Returns:
            Storage, shortage, overflow, costs, and the calls left.
        """
        return self.episode.use_tool("simulate", transfers)

    def commit(self, transfers: list[list[float]]) -> str:
        """Make today's transfers.

        Args:
            transfers: The water to move: a row for each sender, a column for each receiver.

        Returns:
            The verdict, and the next day.
        """
        return self.episode.use_tool("commit", transfers)
