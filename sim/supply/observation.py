"""What an agent knows at the start of a day, and what it answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict

from sim.supply.config import ReservoirConfig
from sim.supply.physics import noticeable_loss

# The server writes this on every step, and % is faster than an f-string.
_TODAY = "Reservoir %d holds %.4g of %.4g (%.0f%%) and expects a demand of %.4g today."


class Observation(BaseModel):
    """The start of a day. Each list has one value for each reservoir, and none tells of future weather."""

    model_config = ConfigDict(defer_build=True)

    day: int
    """The day of the episode, from 1. It does not start again with a new year."""
    month: int
    storage: list[float]
    capacity: list[float]
    storage_pct: list[float]
    """Storage as a share of capacity, from 0 to 1."""
    recent_rain: list[float]
    """Yesterday's rain."""
    forecast_demand: list[float]
    """Today's mean demand, any drought included. Without a monthly table, it is yesterday's demand."""
    overflow_last_step: list[float]
    shortage_last_step: list[float]
    episode_step: int
    """How many days have been played."""
    drought_active: bool

    def to_prompt(self) -> str:
        """A status report in words."""
        drought = "A drought is under way." if self.drought_active else "There is no drought."
        lines = [f"Day {self.day}, month {self.month}. {drought}"]
        now = self.storage, self.capacity, self.storage_pct, self.forecast_demand
        yesterday = self.recent_rain, self.overflow_last_step, self.shortage_last_step
        for i, (storage, capacity, share, demand, rain, overflow, shortage, noticeable) in enumerate(
            zip(*now, *yesterday, noticeable_loss(np.array(self.capacity)).tolist(), strict=True)
        ):
            line = _TODAY % (i, storage, capacity, 100 * share, demand)
            if self.episode_step:
                overflowed = f" and overflowed by {overflow:.4g}" if overflow > noticeable else ""
                short = f" and fell short by {shortage:.4g}" if shortage > noticeable else ""
                line = f"{line} Yesterday it got {rain:.4g} of rain{overflowed}{short}."
            lines.append(line)
        return "\n".join(lines)


class Action(BaseModel):
    """`transfers[i][j]` is the water to move from reservoir i to j. What cannot be moved is clipped."""

    model_config = ConfigDict(defer_build=True, extra="forbid")

    transfers: list[list[float]]

    @classmethod
    def zeros(cls, n: int) -> Self:
        return cls(transfers=[[0.0] * n] * n)


Agent: TypeAlias = Callable[[Observation, ReservoirConfig], Action]
"""Answers an observation. The config that it is handed has no seed."""
