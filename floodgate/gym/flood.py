"""`FloodGate/Flood-v0`"""

from __future__ import annotations

from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded

from floodgate.episodes import FloodEpisode
from floodgate.gym.actions import read_action
from floodgate.gym.flood_batch import FloodBatch
from floodgate.gym.flood_tasks import FloodTasks, Reward
from floodgate.gym.tasks import Tasks
from sim.errors import InputError
from sim.flood.task import FloodTask


class FloodEnv(gymnasium.Env[Any, Any]):
    """One step is one live decision.

    `task` is a task or its id, or a set's name, a list or `GeneratedTasks`, from which each `reset` draws
    one. An episode's rewards sum to minus the ρ that the task is ranked by: regret's, or the outcome's.
    `reward="regret"` always takes regret's. With `"cost"` they sum to minus the true cost over `lazy`, the
    cost of the task's yardstick, and no LP is solved.
    """

    def __init__(
        self, task: Tasks | None = None, reward: Reward = "ranked", render_mode: None = None
    ) -> None:
        self._tasks = FloodTasks(task, reward)
        self.observation_space, self.action_space = self._tasks.observation_space, self._tasks.action_space
        self._batch: FloodBatch | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        packed = self._tasks.draw(self.np_random)
        self._batch = FloodBatch([packed], self._tasks.format)
        return self._batch.observe()[0], {"task_id": packed.id}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch = self._running()
        if batch.done:
            raise InputError("the episode is over; reset it to play again")
        [reward] = batch.step(read_action(action, self.action_space.shape)[None]).tolist()
        return batch.observe()[0], reward, batch.done, False, _first(batch.final_info()) if batch.done else {}

    @property
    def task(self) -> FloodTask:
        """The task that is being played."""
        [packed] = self._running().packed
        return packed.task or self._tasks.task(packed.index)

    @property
    def episode(self) -> FloodEpisode:
        """A copy of the episode so far, for its full observation, its briefing or its grade. It may solve."""
        task, [releases] = self.task, self._running().releases
        episode, steps = FloodEpisode(task, "live", simulations=0), task.commit_steps("live")
        for step in range(0, releases.shape[1], steps):
            episode.commit(releases[:, step : step + steps])
        return episode

    def submission(self) -> dict[str, Any]:
        """The episode so far, for `floodgate grade`."""
        task, [releases] = self.task, self._running().releases
        made = task.network.by_dam(releases)
        return {"task_id": task.id, "task_digest": task.digest, "mode": "live", "releases_cfs": made}

    def _running(self) -> FloodBatch:
        if self._batch is None:
            raise ResetNeeded("call reset first")
        return self._batch


def _first(info: dict[str, Any]) -> dict[str, Any]:
    return {key: _first(values) if isinstance(values, dict) else values[0] for key, values in info.items()}
