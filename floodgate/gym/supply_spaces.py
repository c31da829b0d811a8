"""A supply task as a learner sees it: flat observations and actions, for one episode or a batch."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from floodgate.gym.actions import read_action
from sim.errors import InputError
from sim.schema import Array
from sim.supply.physics import WaterBalance, repeat
from sim.supply.task import SupplyTask
from sim.supply.weather import YEAR_DAYS


class SupplySpaces:
    """An action has one number for each pair i < j: the share of the limit to move, from j to i if negative.

    Pumping both ways at once never helps, so every move worth making has an action, and 0 moves nothing.
    """

    def __init__(self, task: SupplyTask, count: int | None = None) -> None:
        network, size, day = task.network, task.network.size, np.arange(task.horizon + 1)
        if size < 2:
            raise InputError(f"task: {task.id!r} has one reservoir, so there is nothing to decide")

        first, second = np.triu_indices(size, 1)
        self._pair = np.zeros((size, size), np.intp)
        self._pair[first, second] = self._pair[second, first] = range(len(first))
        self._reach = np.triu(network.transfer_limit) - np.tril(network.transfer_limit)
        self._capacities: Any = np.tile(network.capacity, 4).astype(np.float32)
        if count:
            self._reach, self._capacities = repeat(self._reach, count), repeat(self._capacities, count)
        self.action = Box(-1, 1, (len(first),), np.float32)

        # Each day's observation, with blanks for what is not known in advance.
        self._climate = climate = task.config.climate(len(day))
        self._capacity, self._expected = network.capacity, slice(4 * size, 6 * size)
        angle = 2 * np.pi * (task.config.day_of_year(day + 1) - 1) / YEAR_DAYS
        expected = self._as_shares(climate.mean)
        dates = climate.drought, day / task.horizon, np.sin(angle), np.cos(angle)
        self._calendar = np.column_stack([np.zeros((len(day), 4 * size)), expected, *dates]).astype(
            np.float32
        )
        low = np.zeros(self._calendar.shape[1], np.float32)
        low[-2:] = -1
        self._least_rain = -1 if task.format > 1 else 0  # format 2 allows a negative net inflow
        low[size : 2 * size] = low[4 * size : 5 * size] = self._least_rain
        self.observation = Box(low, np.ones_like(low))

    def observe(self, days: Any, last: WaterBalance, rain: Array, demand: Array) -> Any:
        """The observation after `days` days, of which the `last` brought this `rain` and `demand`."""
        shares = np.concatenate([last.storage, rain, last.overflow, last.shortage], -1, dtype=np.float32)
        shares /= self._capacities
        shares.clip(self._least_rain, 1, out=shares)
        observation = self._calendar.take(days, axis=0)
        observation[..., : shares.shape[-1]] = np.ascontiguousarray(shares)
        if not all(self._climate.tabled):
            observation[..., self._expected] = self._as_shares(self._climate.expected(days, rain, demand))
        return observation

    def _as_shares(self, weather: Array) -> Array:
        """Rain and then demand on one axis, as shares of capacity."""
        return (weather / self._capacity).clip(-1, 1).reshape(*weather.shape[:-2], -1)

    def transfers(self, action: Any) -> Array:
        """An action as transfers, `(..., from, to)`, in Fortran order. The day's step clips them."""
        shares = read_action(action, (*self._reach.shape[:-2], *self.action.shape))
        transfers = shares.T.take(self._pair, axis=0).T
        transfers *= self._reach
        return transfers
