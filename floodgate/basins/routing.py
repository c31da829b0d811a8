"""How a dam's release travels down the river, as the share of it that arrives in each later step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from floodgate.basins.basin import Basin
from floodgate.basins.sites import BasinDam, Site
from sim.errors import InputError
from sim.flood.network import MAX_LAGS, Route
from sim.schema import Array


def routes_from(basin: Basin, source: Site, step_hours: float) -> Iterator[Route]:
    """Yield a route from a dam or gauge to each place below it, stopping at the next dam."""
    reaches: list[Site] = [source]
    for place, hours, spread in basin.travel(source):
        weights = _weights(reaches, step_hours) if hours + spread <= (MAX_LAGS - 1) * step_hours else ()
        if not 0 < len(weights) <= MAX_LAGS:
            raise InputError(f"travel_hours: {source.id} to {place} takes more than {MAX_LAGS - 1} steps")
        yield Route.model_validate({"from": source.id, "to": place, "weights": weights})
        if isinstance(basin.places[place], BasinDam):
            return
        reaches.append(basin.places[place])


def _weights(reaches: Sequence[Site], step_hours: float) -> tuple[float, ...]:
    """Routing is linear, so the reaches' order is free: the plain delays are added up, and come first."""
    plain = [reach for reach in reaches if reach.muskingum_x is None]
    lag = sum(reach.travel_hours for reach in plain) / step_hours
    arrived = _arrived(lag, reduce(math.hypot, (reach.spread_hours for reach in plain), 0.0) / step_hours)
    for reach in reaches:
        if reach.muskingum_x is not None and reach.travel_hours:
            weights = muskingum_weights(reach.travel_hours / step_hours / reach.subreaches, reach.muskingum_x)
            arrived = np.pad(arrived, (0, MAX_LAGS + 1 - len(arrived)), "edge")
            for _ in range(reach.subreaches):
                arrived = np.convolve(arrived, weights)[: len(arrived)].round(12)
    return _rounded(arrived) if arrived[-1].round(2) == 1 else ()


def arrival_weights(lag: float, spread: float = 0.0) -> tuple[float, ...]:
    """The share of a step's release that arrives in each step, if delays are even over lag ± spread."""
    return _rounded(_arrived(lag, spread))


def _arrived(lag: float, spread: float) -> Array:
    """The running total of those shares."""
    delays = lag + spread * (np.arange(200) - 99.5) / 100
    steps = np.arange(math.ceil(lag + spread) + 1)
    return np.asarray(np.clip(steps[:, None] + 1 - delays, 0, 1).mean(axis=1))


def _rounded(arrived: Array) -> tuple[float, ...]:
    """Rounding the running total loses no water, and drops the slivers that would only enlarge the LP."""
    return tuple(np.trim_zeros(np.diff(arrived.round(2), prepend=0).round(2), "b").tolist())


def muskingum_weights(k: float, x: float) -> Array:
    """What leaves a Muskingum reach in each step after one unit enters it. `k` is in steps.

    The textbook's coefficients turn negative where a step is shorter than 2kx or longer than 2k(1 − x). In
    the first case, whole steps of `k` become a plain delay, which keeps the wave's mean delay and its
    variance. In the second, the wave is spread no more than the steps make necessary.
    """
    variance, delay = k * k * (1 - 2 * x), 0
    while k - variance / k > 1:
        k, delay = k - 1, delay + 1
    two_kx = min(k - variance / k, 2 * k - 1)
    now, before, kept = np.array([1 - two_kx, 1 + two_kx, 2 * k - two_kx - 1]) / (2 * k - two_kx + 1)
    return np.concatenate([np.zeros(delay), [now], (before + kept * now) * kept ** np.arange(MAX_LAGS)])
