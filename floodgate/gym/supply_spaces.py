"""A supply task as a learner sees it: flat observations and actions. Alone, or in a batch of `count`."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from floodgate.gym.actions import read_action
from sim.errors import InputError
from sim.schema import Array
from sim.supply.physics import WaterBalance, repeat
from sim.supply.task import SupplyTask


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
        climate, angle = task.config.climate(len(day)), 2 * np.pi * day / 365
        expected = np.minimum(climate.mu / network.capacity, 1).reshape(len(day), -1)
        dates = climate.drought, day / task.horizon, np.sin(angle), np.cos(angle)
        self._calendar = np.column_stack([np.zeros((len(day), 4 * size)), expected, *dates]).astype(
            np.float32
        )
        low = np.zeros(self._calendar.shape[1], np.float32)
        low[-2:] = -1
        self.observation = Box(low, np.ones_like(low))

    def observe(self, days: Any, last: WaterBalance, rain: Array) -> Any:
        """After `days` days, of which the `last` brought `rain`. Volumes are shares of capacity, up to 1."""
        shares = np.concatenate([last.storage, rain, last.overflow, last.shortage], -1, dtype=np.float32)
        shares /= self._capacities
        observation = self._calendar.take(days, axis=0)
        observation[..., : shares.shape[-1]] = np.ascontiguousarray(shares.clip(0, 1, out=shares))
        return observation

    def transfers(self, action: Any) -> Array:
        """`(..., from, to)`, in Fortran order. The day's step clips them to what can be moved."""
        shares = read_action(action, (*self._reach.shape[:-2], *self.action.shape))
        transfers = shares.T.take(self._pair, axis=0).T
        transfers *= self._reach
        return transfers
