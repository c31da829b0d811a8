"""`FloodGate/Supply-v0` as a native vector environment: one array step for all episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from floodgate.gym.supply import DEFAULT_TASK, Setting, Weather, final_info
from scoring.supply import Tally, score, supply_answers, tally
from sim.errors import InputError
from sim.schema import Flags
from sim.supply.physics import WaterBalance, costs, step
from sim.supply.weather import DEMAND, RAIN
from sim.tasks import Task


class SupplyVectorEnv(VectorEnv[Any, Any, Any]):
    """Equals a `SyncVectorEnv` of `SupplyEnv`, step for step, in every autoreset mode.

    Its arrays are in Fortran order, so that NumPy's inner loops run over the episodes.
    """

    def __init__(
        self,
        num_envs: int,
        task: str | Task = DEFAULT_TASK,
        weather: Weather = "task",
        grade: bool | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
    ) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs: should be at least 1, not {num_envs}")
        self._setting = setting = Setting(task, weather, grade, num_envs)
        self._network = setting.task.network.repeated(num_envs)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_observation_space = setting.spaces.observation
        self.single_action_space = setting.spaces.action
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        # Episodes on the task's own weather share one copy of it.
        own, envs = setting.task.weather, np.arange(num_envs)
        self._weather = np.empty((num_envs, *own.shape)) if setting.fresh else own[None]
        self._first_row = envs * len(own) * setting.fresh
        self._generators: dict[int, np.random.Generator] = {}
        self._started = False
        self._days, self._cost = np.zeros(num_envs, np.intp), np.zeros(num_envs)
        self._tallies = np.zeros((len(Tally._fields), num_envs))
        self._rain, self._demand, *volumes = (
            np.zeros((num_envs, own.shape[-1]), order="F") for _ in range(5)
        )
        self._last = WaterBalance(np.empty(0), *volumes)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """One `seed` stands for `seed`, `seed + 1`, and so on. `options["reset_mask"]` picks the episodes."""
        count = self.num_envs
        seeds = (
            range(seed, seed + count) if isinstance(seed, int) else [None] * count if seed is None else seed
        )
        if len(seeds) != count:
            raise InputError(f"seed: has {len(seeds)} values for {count} environments")
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if chosen.shape != (count,) or chosen.dtype != bool:
            raise InputError(f"reset_mask: should be {count} booleans")
        if not (self._started or chosen.all()):
            raise ResetNeeded("reset every environment before resetting some")
        if self._setting.fresh:
            self._generators |= {
                env: seeding.np_random(seeds[env])[0]
                for env in np.flatnonzero(chosen).tolist()
                if seeds[env] is not None or not self._started
            }
        self._started = True
        self._restart(chosen)
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        task, mode = self._setting.task, self.metadata["autoreset_mode"]
        if not self._started:
            raise ResetNeeded("call reset first")
        transfers = self._setting.spaces.transfers(actions)
        over = self._days == task.horizon
        if mode == AutoresetMode.DISABLED and over.any():
            raise InputError(f"the episode of environment {over.argmax()} has ended; reset it to play again")

        # Episodes that are over play their last day again, which their restart then wipes out.
        day = self._days - over
        rows = self._weather.reshape(-1, *self._weather.shape[2:])
        weather = np.asfortranarray(rows.take(self._first_row + day, axis=0).swapaxes(1, 2))
        self._rain, self._demand = weather[..., RAIN], weather[..., DEMAND]
        self._last = last = step(self._network, self._last.storage, transfers, self._rain, self._demand)
        cost = costs(self._network, last).total
        self._days, self._cost = day + 1, self._cost + cost
        if task.grader:
            drought = task.climate.drought.take(day)
            self._tallies += tally(last, self._rain, self._demand, drought, task.network.noticeable)
        if over.any():
            cost[over] = 0
            self._restart(over)

        ended, info = self._days == task.horizon, {}
        if ended.any():
            info = self._final_info(ended)
            if mode == AutoresetMode.SAME_STEP:
                final = np.full(self.num_envs, None, object)
                for env, observation in zip(np.flatnonzero(ended), self._observe()[ended], strict=True):
                    final[env] = observation
                info = {
                    "final_obs": final,
                    "_final_obs": ended.copy(),
                    "final_info": info,
                    "_final_info": ended.copy(),
                }
                self._restart(ended)
        return self._observe(), -cost, ended, np.zeros_like(ended), info

    def _restart(self, chosen: Flags) -> None:
        task = self._setting.task
        for values in self._days, self._cost, self._tallies.T, self._rain, self._demand, *self._last[2:]:
            values[chosen] = 0
        self._last.storage[chosen] = task.initial_storage
        if self._setting.fresh:
            for env in np.flatnonzero(chosen).tolist():
                task.climate.draw(self._generators[env], out=self._weather[env])

    def _observe(self) -> Any:
        return self._setting.spaces.observe(self._days, self._last, self._rain, self._demand)

    def _final_info(self, ended: Flags) -> dict[str, Any]:
        setting, task, answers = self._setting, self._setting.task, None
        if setting.graded:
            tasks = map(task.with_weather, self._weather[ended]) if setting.fresh else [task]
            optimum, lazy = np.transpose([supply_answers(each) for each in tasks])
            answers = optimum, lazy
        scores = score(task.grader, self._tallies[:, ended]) if task.grader else None
        return _spread(final_info(task, self._cost[ended], scores, answers), ended)


def _spread(info: dict[str, Any], ended: Flags) -> dict[str, Any]:
    """Put `info` in Gymnasium's vector form: a value for every environment, and a mask under `_key`."""
    spread: dict[str, Any] = {}
    for key, value in info.items():
        if isinstance(value, dict):
            spread[key] = _spread(value, ended)
        else:
            spread[key] = np.zeros(len(ended))
            spread[key][ended] = value
        spread[f"_{key}"] = ended.copy()
    return spread
