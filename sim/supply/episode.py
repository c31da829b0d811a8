"""One supply episode, day by day. Every interface that plays one comes through here."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from sim.errors import InputError
from sim.schema import Array
from sim.supply.observation import Agent, Observation
from sim.supply.physics import Costs, WaterBalance, costs, step
from sim.supply.submission import refuse_nan, square
from sim.supply.task import SupplyTask
from sim.supply.weather import DEMAND, RAIN


class SupplySimulation:
    """An episode in progress. It knows the future, so hand an agent only `observe()` and `config`."""

    def __init__(self, task: SupplyTask) -> None:
        self.task, self.config = task, task.config.with_seed(None)
        self._network, self._weather = task.network, task.weather
        self._climate = task.config.climate(task.horizon + 1)  # the last observation is of the day after
        self.reset()

    def reset(self) -> None:
        """Go back to the first morning."""
        nothing = np.zeros(self._network.size)
        self.history: list[WaterBalance] = []
        self.last = WaterBalance(np.diag(nothing), self.task.initial_storage, nothing, nothing)
        self.rain = self.demand = nothing  # yesterday's, like `last`
        self.cost = 0.0

    @property
    def days(self) -> int:
        """How many days have been played."""
        return len(self.history)

    @property
    def done(self) -> bool:
        return len(self.history) == len(self._weather)

    def expected_weather(self, days: int) -> Array:
        """The weather to expect over the next `days` days, today first, as far as the horizon."""
        ahead = slice(self.days, min(self.days + days, self.task.horizon))
        return self._climate.expected(ahead, self.rain, self.demand)

    def observe(self) -> Observation:
        days, last, capacity = len(self.history), self.last, self._network.capacity
        return Observation(
            day=days + 1,
            month=self._climate.month.item(days),
            storage=last.storage.tolist(),
            capacity=capacity.tolist(),
            storage_pct=(last.storage / capacity).tolist(),
            recent_rain=self.rain.tolist(),
            forecast_demand=self._climate.expected(days, self.rain, self.demand)[DEMAND].tolist(),
            overflow_last_step=last.overflow.tolist(),
            shortage_last_step=last.shortage.tolist(),
            episode_step=days,
            drought_active=self._climate.drought.item(days),
        )

    def step(self, transfers: Any) -> Costs:
        """Play a day with `transfers[from][to]`. If they are refused, nothing changes."""
        network, day = self._network, len(self.history)
        if day == len(self._weather):
            raise InputError(f"the episode ended after day {day}; reset it to play again")
        asked, weather = square(transfers, network.size), self._weather[day]
        rain, demand = weather[RAIN], weather[DEMAND]
        today = step(network, self.last.storage, asked, rain, demand)
        cost = Costs(*map(float, costs(network, today)))
        if cost.transfer != cost.transfer:  # any NaN ends up here, which saves a search for one
            refuse_nan(asked)
        self.history.append(today)
        self.last, self.rain, self.demand = today, rain, demand
        self.cost += cost.total
        return cost

    def play(self, agent: Agent) -> Self:
        """Let an agent play the days that remain."""
        while not self.done:
            action = agent(self.observe(), self.config)
            self.step(getattr(action, "transfers", action))
        return self

    def outcome(self) -> WaterBalance:
        """The days so far, stacked on the first axis. At least one must have been played."""
        return WaterBalance(*map(np.array, zip(*self.history, strict=True)))

    def submission(self) -> dict[str, Any]:
        """The days so far, with the transfers as they were really made."""
        transfers = [day.transfers.tolist() for day in self.history]
        return {
            "task_id": self.task.id,
            "task_digest": self.task.digest,
            "mode": "live",
            "transfers": transfers,
        }


def play(task: SupplyTask, agent: Agent) -> SupplySimulation:
    """An agent's whole episode."""
    return SupplySimulation(task).play(agent)
