"""`FloodGate/Supply-v0` as a native vector environment: one array step for all episodes."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from floodgate.gym.supply import DEFAULT_TASK, Setting, SupplyEnv, Weather, final_info, supply_tasks
from floodgate.gym.tasks import Tasks
from floodgate.gym.vectors import NativeVectorEnv, Seeds, as_final
from scoring.supply import Tally, score, supply_answers, tally
from sim.schema import Flags
from sim.supply.physics import WaterBalance, costs, step
from sim.supply.weather import DEMAND, RAIN
from sim.tasks import Task


def make_vector(
    num_envs: int,
    task: Tasks = DEFAULT_TASK,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **options: Any,
) -> VectorEnv[Any, Any, Any]:
    """The native environment for one task. Several have their own climates and calendars, so step in turn."""
    tasks = supply_tasks(task)
    if len(tasks) == 1 or num_envs < 1:  # the native one refuses that number
        return SupplyVectorEnv(num_envs, tasks[0], autoreset_mode=autoreset_mode, **options)
    return SyncVectorEnv([partial(SupplyEnv, tasks, **options)] * num_envs, autoreset_mode=autoreset_mode)


class SupplyVectorEnv(NativeVectorEnv):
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
        super().__init__(num_envs, autoreset_mode)
        self._setting = setting = Setting(task, weather, grade, num_envs)
        self._network = setting.task.network.repeated(num_envs)
        self._set_spaces(setting.spaces.observation, setting.spaces.action)

        # Episodes on the task's own weather share one copy of it.
        own, envs = setting.task.weather, np.arange(num_envs)
        self._weather = np.empty((num_envs, *own.shape)) if setting.fresh else own[None]
        self._first_row = envs * len(own) * setting.fresh
        self._days, self._cost = np.zeros(num_envs, np.intp), np.zeros(num_envs)
        self._tallies = np.zeros((len(Tally._fields), num_envs))
        self._rain, self._demand, *volumes = (
            np.zeros((num_envs, own.shape[-1]), order="F") for _ in range(5)
        )
        self._last = WaterBalance(np.empty(0), *volumes)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """One `seed` stands for `seed`, `seed + 1`, and so on. `options["reset_mask"]` picks the episodes."""
        self._restart(self._begin_reset(seed, options, draws=self._setting.fresh))
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        task, mode = self._setting.task, self.metadata["autoreset_mode"]
        over = self._days == task.horizon
        self._check_can_step(over)
        transfers = self._setting.spaces.transfers(actions)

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
                info = as_final(self._observe(), info, ended)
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
        return self._report({}, final_info(task, self._cost[ended], scores, answers), ended)
