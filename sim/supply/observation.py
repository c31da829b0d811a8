"""What an agent knows at the start of a day, and what it answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self, TypeAlias

from pydantic import BaseModel, ConfigDict

from sim.supply.config import ReservoirConfig
from sim.supply.physics import NOTICEABLE


class Observation(BaseModel):
    """The start of a day. Each list has one value for each reservoir, and none tells of future weather."""

    model_config = ConfigDict(defer_build=True)

    day: int
    """From 1. It does not start again with a new year."""
    month: int
    storage: list[float]
    capacity: list[float]
    storage_pct: list[float]
    """From 0 to 1."""
    recent_rain: list[float]
    """Yesterday's."""
    forecast_demand: list[float]
    """The mean of the normal distribution that today's demand is drawn from, any drought included."""
    overflow_last_step: list[float]
    shortage_last_step: list[float]
    episode_step: int
    """How many days have been played."""
    drought_active: bool

    def to_prompt(self) -> str:
        """A status report in words."""
        drought = "A drought is under way." if self.drought_active else "There is no drought."
        reservoirs = map(self._report, range(len(self.storage)))
        return "\n".join([f"Day {self.day}, month {self.month}. {drought}", *reservoirs])

    def _report(self, i: int) -> str:
        text = (
            f"Reservoir {i} holds {self.storage[i]:.4g} of {self.capacity[i]:.4g} "
            f"({self.storage_pct[i]:.0%}) and expects a demand of {self.forecast_demand[i]:.4g} today."
        )
        if not self.episode_step:
            return text
        losses = ("overflowed", self.overflow_last_step[i]), ("fell short", self.shortage_last_step[i])
        lost = "".join(f" and {verb} by {amount:.4g}" for verb, amount in losses if amount > NOTICEABLE)
        return f"{text} Yesterday it got {self.recent_rain[i]:.4g} of rain{lost}."


class Action(BaseModel):
    """`transfers[i][j]` is the water to move from reservoir i to j. What cannot be moved is clipped."""

    model_config = ConfigDict(defer_build=True, extra="forbid")

    transfers: list[list[float]]

    @classmethod
    def zeros(cls, n: int) -> Self:
        return cls(transfers=[[0.0] * n] * n)


Agent: TypeAlias = Callable[[Observation, ReservoirConfig], Action]
"""Answers an observation. The config that it is handed has no seed."""
