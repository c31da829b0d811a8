"""The calendar, and rain and demand. A weather is an array `(day, 2, reservoir)`: rain, then demand."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim.schema import Array, Flags, Indices

RAIN, DEMAND = 0, 1
MONTHS = range(1, 13)

_MONTH_OF_DAY = np.repeat(MONTHS, [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


def month_of(day: Indices) -> Indices:
    """Day 1 is 1 January, and every year has 365 days."""
    return _MONTH_OF_DAY[(day - 1) % len(_MONTH_OF_DAY)]


@dataclass(frozen=True, eq=False)
class Climate:
    """What is known of some days in advance. `mu` and `sigma` are shaped as a weather, droughts included."""

    month: Indices
    drought: Flags
    mu: Array
    sigma: Array

    def draw(self, rng: np.random.Generator, out: Array | None = None) -> Array:
        """One weather. It is drawn day after day, so a longer horizon begins like a shorter one."""
        weather = rng.standard_normal(self.mu.shape, out=out)
        weather *= self.sigma
        weather += self.mu
        return np.maximum(weather, 0.0, out=weather)
