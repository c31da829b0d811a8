"""One supply episode, day by day. Every interface that plays one comes through here."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from sim.errors import InputError
from sim.supply.observation import Agent, Observation
from sim.supply.physics import Outcome, costs, step
from sim.supply.submission import refuse_nan, square
from sim.supply.task import SupplyTask
from sim.supply.weather import DEMAND, RAIN


class DayCost(NamedTuple):
    transfer: float
    shortage: float
    overflow: float


class Episode:
    """It knows the future, so hand an agent only `observe()` and `config`."""

    def __init__(self, task: SupplyTask) -> None:
        self.task, self.config = task, task.config.with_seed(None)
        self._network, self._weather = task.network, task.weather
        self._climate = task.config.climate(task.horizon + 1)  # the last observation is of the day after
        self.reset()

    def reset(self) -> None:
        """Go back to the first morning."""
        nothing = np.zeros(self._network.size)
        self.history: list[Outcome] = []
        self.last = Outcome(np.diag(nothing), self.task.initial_storage, nothing, nothing)
        self.rain = self.demand = nothing  # yesterday's, like `last`
        self.cost = 0.0

    @property
    def days(self) -> int:
        """How many have been played."""
        return len(self.history)

    @property
    def done(self) -> bool:
        return len(self.history) == len(self._weather)

    def observe(self) -> Observation:
        days, last, capacity = len(self.history), self.last, self._network.capacity
        return Observation(
            day=days + 1,
            month=self._climate.month.item(days),
            storage=last.storage.tolist(),
            capacity=capacity.tolist(),
            storage_pct=(last.storage / capacity).tolist(),
            recent_rain=self.rain.tolist(),
            forecast_demand=self._climate.mu[days, DEMAND].tolist(),
            overflow_last_step=last.overflow.tolist(),
            shortage_last_step=last.shortage.tolist(),
            episode_step=days,
            drought_active=self._climate.drought.item(days),
        )

    def step(self, transfers: Any) -> DayCost:
        """Play a day with `transfers[from][to]`. If they are refused, nothing changes."""
        network, day = self._network, len(self.history)
        if day == len(self._weather):
            raise InputError(f"the episode ended after day {day}; reset it to play again")
        asked, rain, demand = (
            square(transfers, network.size),
            self._weather[day, RAIN],
            self._weather[day, DEMAND],
        )
        today = step(network, self.last.storage, asked, rain, demand)
        cost = DayCost(*map(float, costs(network, today)))
        if cost.transfer != cost.transfer:  # any NaN ends up here, which saves a search for one
            refuse_nan(asked)
        self.history.append(today)
        self.last, self.rain, self.demand = today, rain, demand
        self.cost += sum(cost)
        return cost

    def submission(self) -> dict[str, Any]:
        """The days so far, with the transfers as they were really made."""
        transfers = [day.transfers.tolist() for day in self.history]
        return {"task_id": self.task.id, "mode": "live", "transfers": transfers}


def play(task: SupplyTask, agent: Agent) -> Episode:
    """An agent's whole episode."""
    episode = Episode(task)
    while not episode.done:
        episode.step(agent(episode.observe(), episode.config).transfers)
    return episode
