"""The calendar, and rain and demand. A weather is an array `(day, 2, reservoir)`: rain, then demand."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim.schema import Array, Flags, Indices

RAIN, DEMAND = 0, 1
MONTHS = range(1, 13)
YEAR_DAYS = 365

_MONTH_OF_DAY = np.repeat(MONTHS, [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_erfc = np.vectorize(math.erfc, otypes=[float])


def month_of(day_of_year: Indices) -> Indices:
    """Day 1 is 1 January, and every year has 365 days."""
    return _MONTH_OF_DAY[(day_of_year - 1) % YEAR_DAYS]


def normal_cdf(z: Array) -> Array:
    return np.asarray(_erfc(-z / math.sqrt(2)) / 2)


def mean_and_sd(mu: Array, sigma: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of `max(0, Normal(mu, sigma))`. The cut lifts the mean above mu."""
    z = np.clip(np.divide(mu, sigma, out=np.full_like(mu, np.inf), where=sigma > 0), 0, 40)
    positive, density = normal_cdf(z), np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    mean = mu * positive + sigma * density
    variance = (mu**2 + sigma**2) * positive + mu * sigma * density - mean**2
    return mean, np.sqrt(np.maximum(variance, 0))


def withdrawals(rain: Array, demand: Array) -> Array:
    """All that is asked of a reservoir. A negative net inflow draws on it just as its demand does."""
    return demand - np.minimum(rain, 0)


@dataclass(frozen=True, eq=False)
class Climate:
    """What is known of some days in advance. The amounts are shaped as a weather, droughts included."""

    month: Indices
    drought: Flags
    mu: Array
    sigma: Array
    """The parameters of the normal distribution, before its draws are cut off at 0."""
    mean: Array
    sd: Array
    """The mean and standard deviation of the amounts that really come."""
    tabled: tuple[bool, bool]
    """Whether the rain and the demand have monthly tables. The amounts of a series without one are 0."""

    def expected(self, days: Any, rain: Array, demand: Array) -> Array:
        """The weather to expect on the `days` (any index), given yesterday's `rain` and `demand`.

        It is the mean. A series without a table is expected to repeat yesterday, as no more is known of it.
        """
        mean: Array = self.mean[days]
        if all(self.tabled):
            return mean
        return np.where(np.array(self.tabled)[:, None], mean, np.stack([rain, demand], axis=-2))

    def draw(self, rng: np.random.Generator, out: Array | None = None) -> Array:
        """One weather. It is drawn day after day, so a longer horizon begins like a shorter one."""
        weather = rng.standard_normal(self.mu.shape, out=out)
        weather *= self.sigma
        weather += self.mu
        return np.maximum(weather, 0.0, out=weather)
