"""`FloodGate/Flood-v0` as a native vector environment: one array step for all episodes on a river."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from floodgate.gym.actions import read_action
from floodgate.gym.flood_batch import FloodBatch
from floodgate.gym.flood_tasks import FloodTasks, Reward, River
from floodgate.gym.tasks import Tasks
from floodgate.gym.vectors import NativeVectorEnv, Seeds, as_final
from sim.schema import Flags


class FloodVectorEnv(NativeVectorEnv):
    """Equals a `SyncVectorEnv` of `FloodEnv`, step for step, in every autoreset mode.

    Episodes that begin together on one river make one batch, so it is quickest when all do.
    """

    def __init__(
        self,
        num_envs: int,
        task: Tasks | None = None,
        reward: Reward = "ranked",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
    ) -> None:
        super().__init__(num_envs, autoreset_mode)
        self._tasks = FloodTasks(task, reward)
        self._set_spaces(self._tasks.observation_space, self._tasks.action_space)
        self._batches: dict[FloodBatch, Any] = {}  # and the environments that each one plays
        self._over = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """One `seed` stands for `seed`, `seed + 1`, and so on. `options["reset_mask"]` picks the episodes."""
        info = self._restart(self._begin_reset(seed, options))
        return self._observe(), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        self._check_can_step(self._over)
        actions = read_action(actions, self.action_space.shape)
        rewards, ended = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        info: dict[str, Any] = {}
        for batch, envs in self._batches.items():
            if not batch.done:
                rewards[envs] = batch.step(actions[envs])
                if batch.done:
                    ended[envs] = True
                    self._report(info, batch.final_info(), envs)
        if self._over.any():
            info |= self._restart(self._over)
        if ended.any() and self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP:
            info = as_final(self._observe(), info, ended) | self._restart(ended)
        else:
            self._over = ended.copy()
        return self._observe(), rewards, ended, np.zeros_like(ended), info

    def _restart(self, chosen: Flags) -> dict[str, Any]:
        drawn = {env: self._tasks.draw(self._generators[env]) for env in np.flatnonzero(chosen).tolist()}
        for batch, envs in list(self._batches.items()):
            if not (kept := ~chosen[envs]).any():
                del self._batches[batch]
            elif not kept.all():
                batch.keep(kept)
                self._batches[batch] = envs[kept]
        by_river: dict[River, list[int]] = defaultdict(list)
        for env, packed in drawn.items():
            by_river[packed.river].append(env)
        for envs in by_river.values():
            self._batches[FloodBatch([drawn[env] for env in envs], self._tasks.format)] = np.array(envs)
        self._over = self._over & ~chosen
        ids = [packed.id for packed in drawn.values()]
        return self._report({}, {"task_id": ids}, np.flatnonzero(chosen)) if ids else {}

    def _observe(self) -> Any:
        if len(self._batches) == 1:
            return next(iter(self._batches)).observe()
        observations = np.empty(self.observation_space.shape or (), np.float32)
        for batch, envs in self._batches.items():
            observations[envs] = batch.observe()
        return observations
