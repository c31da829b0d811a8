"""What the native vector environments share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim.errors import InputError, counted
from sim.schema import Flags

Seeds = int | Sequence[int | None] | None


class NativeVectorEnv(VectorEnv[Any, Any, Any]):
    """Seeds, masks and refuses as a `SyncVectorEnv` does."""

    def __init__(self, num_envs: int, autoreset_mode: AutoresetMode | str) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs: should be at least 1, not {num_envs}")
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self._generators: dict[int, np.random.Generator] = {}
        self._started = False

    def _set_spaces(self, observation: Box, action: Box) -> None:
        self.single_observation_space, self.single_action_space = observation, action
        self.observation_space = batch_space(observation, self.num_envs)
        self.action_space = batch_space(action, self.num_envs)

    def _begin_reset(self, seed: Seeds, options: dict[str, Any] | None, *, draws: bool = True) -> Flags:
        """Say which episodes to reset, and seed their generators if the environment `draws` anything."""
        count = self.num_envs
        seeds = (
            range(seed, seed + count) if isinstance(seed, int) else [None] * count if seed is None else seed
        )
        if len(seeds) != count:
            raise InputError(f"seed: has {counted(len(seeds), 'value')} for {count} environments")
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if chosen.shape != (count,) or chosen.dtype != bool:
            raise InputError(f"reset_mask: should be {count} booleans")
        if not (self._started or chosen.all()):
            raise ResetNeeded("reset every environment before resetting some")
        if draws:
            self._generators |= {
                env: seeding.np_random(seeds[env])[0]
                for env in np.flatnonzero(chosen).tolist()
                if seeds[env] is not None or not self._started
            }
        self._started = True
        return chosen

    def _check_can_step(self, over: Flags) -> None:
        if not self._started:
            raise ResetNeeded("call reset first")
        if self.metadata["autoreset_mode"] == AutoresetMode.DISABLED and over.any():
            raise InputError(f"the episode of environment {over.argmax()} has ended; reset it to play again")

    def _report(self, info: dict[str, Any], fields: dict[str, Any], envs: Any) -> dict[str, Any]:
        """Add these environments' values to `info`, in Gymnasium's vector form, with a mask under `_key`."""
        for key, values in fields.items():
            if isinstance(values, dict):
                self._report(info.setdefault(key, {}), values, envs)
            elif not isinstance(values, list) or isinstance(values[0], float):
                info.setdefault(key, np.zeros(self.num_envs))[envs] = values
            elif isinstance(values[0], dict):  # grades, whose LPs take far longer than Gymnasium's own way
                for env, value in zip(envs, values, strict=True):
                    self._add_info(info, {key: value}, env)
            else:
                info.setdefault(key, np.full(self.num_envs, None))[envs] = np.fromiter(values, object)
            info.setdefault(f"_{key}", np.zeros(self.num_envs, bool))[envs] = True
        return info


def as_final(observations: Any, info: dict[str, Any], ended: Flags) -> dict[str, Any]:
    """The `info` of a step that resets its episodes at once, and so must hand over how they ended."""
    final = np.full(len(ended), None, object)
    for env, observation in zip(np.flatnonzero(ended), observations[ended], strict=True):
        final[env] = observation
    return {"final_obs": final, "_final_obs": ended.copy(), "final_info": info, "_final_info": ended.copy()}
