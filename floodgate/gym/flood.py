"""`FloodGate/Flood-v0`"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import gymnasium
from gymnasium.error import ResetNeeded

from floodgate.episodes import FloodEpisode
from floodgate.generator import GeneratedTasks
from floodgate.gym.flood_spaces import action_space, features, observation_space, releases_for
from oracle.flood.answers import lazy_cost
from scoring.flood import lazy_regret
from sim.errors import InputError
from sim.flood.physics import simulate
from sim.flood.task import FloodTask
from sim.kinds import require_kind
from sim.tasks import Task, as_task, load_task, load_tasks


class FloodEnv(gymnasium.Env[Any, Any]):
    """One step is one live decision.

    `task` is a shipped id or a task, or a list or `GeneratedTasks` from which each `reset` draws one. With
    `reward="regret"` an episode's rewards sum to −ρ; with `"cost"`, to minus its true cost over `lazy`,
    the cost of the task's yardstick.
    """

    def __init__(
        self,
        task: str | Task | Sequence[str | Task] | None = None,
        reward: Literal["regret", "cost"] = "regret",
        render_mode: None = None,
    ) -> None:
        if reward not in ("regret", "cost"):
            raise InputError(f"reward: should be 'regret' or 'cost', not {reward!r}")
        given = (
            load_tasks("flood-v1-sample")
            if task is None
            else [task]
            if isinstance(task, str | Task | Mapping)
            else task
        )
        lazy = given.of_one_shape("flood") if isinstance(given, GeneratedTasks) else None
        known = [_live_flood(each) for each in (lazy[:1] if lazy else given)]
        self._tasks: Sequence[Task] = lazy or known
        self._by_regret = reward == "regret"
        self._format = max((each.format for each in known), default=1)
        spaces = [(observation_space(each, self._format), action_space(each)) for each in known]
        if not spaces or any(each != spaces[0] for each in spaces):
            raise InputError(
                "task: give at least one, all with the same numbers of dams, gauges and steps ahead"
            )
        self.observation_space, self.action_space = spaces[0]
        self._episode: FloodEpisode | None = None

    @property
    def episode(self) -> FloodEpisode:
        """The engine's episode, for its full observation, its briefing or its submission."""
        if self._episode is None:
            raise ResetNeeded("call reset first")
        return self._episode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        task = _live_flood(self._tasks[int(self.np_random.integers(len(self._tasks)))])
        self._episode = FloodEpisode(task, "live", simulations=0)
        self._scale = lazy_regret(task) if self._by_regret else max(1.0, lazy_cost(task))
        return features(self._episode, self._format), {"task_id": task.id}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episode, before = self.episode, self.episode.state
        commit = releases_for(episode.observe(), action, self.action_space.shape)
        episode.commit(commit)
        if self._by_regret:
            loss = episode.regrets()[-1]
        elif episode.done:  # the end also pays for the peaks, the storage left, and the water on its way
            truth = episode.task.truth.after(before.step)
            loss = float(simulate(episode.network, before, truth, commit).cost) - before.cost
        else:
            loss = episode.state.cost - before.cost
        info: dict[str, Any] = {}
        if episode.done:
            info["grade"] = episode.grade().to_dict() if self._by_regret else _GradeOnDemand(episode)
        return features(episode, self._format), -loss / self._scale, episode.done, False, info

    def submission(self) -> dict[str, Any]:
        """The episode so far, for `floodgate grade`."""
        return self.episode.submission()


class _GradeOnDemand(Mapping[str, Any]):
    """A grade that is worked out when first read, as its LPs are just what the cost reward avoids."""

    def __init__(self, episode: FloodEpisode) -> None:
        self._episode = episode

    def __getitem__(self, name: str) -> Any:
        return self._episode.grade()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._episode.grade())

    def __len__(self) -> int:
        return len(self._episode.grade())


def _live_flood(task: str | Task) -> FloodTask:
    task = load_task(task) if isinstance(task, str) else as_task(task)
    return require_kind(FloodTask, task, "FloodGate/Flood-v0")
