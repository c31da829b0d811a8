"""A dam's outlet table as tasks carry it: in a few points, as each one adds a row a step to every LP."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from floodgate.basins.lookups import Pairs, paired
from floodgate.basins.sites import BasinDam
from sim.schema import Array

MAX_POINTS = 8
MAX_CANDIDATES = 64
CLOSE_ENOUGH = 0.01  # the mean relative error at which no more points are added
OVERSTATING = 10  # passing more than a dam can counts as this many times worse than passing less


def task_outlets(dam: BasinDam, passed: Pairs = ()) -> Pairs:
    """The table between the storage limits, up to the largest release. Empty if it never binds.

    `passed` has pairs of a storage and a release that was made there, both rising. The result passes all of
    them, and is above the dam's own table only to do so.
    """
    if not dam.outlets:
        return ()
    storages, flows = np.array(dam.outlets).T
    low, high, most = dam.pools["min"], dam.pools["max"], dam.largest_release
    if np.interp(low, storages, flows) >= most:
        return ()
    if flows[-1] >= most:  # the table ends where it reaches the largest release
        last = int(np.argmax(flows >= most))
        reached = np.interp(most, flows[last - 1 : last + 1], storages[last - 1 : last + 1])
        high = min(high, round(float(reached), 6))
    bends = np.union1d([low, high], storages[(storages > low) & (storages < high)])
    capacity = np.clip(np.interp(bends, storages, flows), dam.release_min_cfs, most)
    table = paired(bends, capacity.round(6))
    passes_all = all(flow <= np.interp(at, bends, capacity) + 1e-3 for at, flow in passed)
    if passes_all and len(table) <= MAX_POINTS:
        return table
    return _thinned(table, tuple(passed), dam.release_min_cfs)


@lru_cache(maxsize=256)
def _thinned(table: Pairs, passed: Pairs, least: float) -> Pairs:
    """Start from the table's two ends, and keep adding the point that brings the fit closest to it."""
    storages, flows = np.array(table).T
    at, released = np.array(passed or [(storages[0], 0)]).T
    at = np.clip(at, storages[0], storages[-1])
    grid = np.linspace(storages[0], storages[-1], 200)
    shown = np.append(0, released)[np.searchsorted(at, grid, side="right")]
    target = np.maximum(np.maximum(np.interp(grid, storages, flows), shown), 1)

    def fit(knots: Array) -> Array:
        """Lower each straight piece until it is under the table, then raise it until it passes the record."""
        line = np.interp(knots, storages, flows)
        line *= _factors(knots, line, storages, flows, np.minimum)
        line = np.minimum.accumulate(np.floor(line.round(6))[::-1])[::-1]
        line = np.maximum(line, np.append(least, released)[np.searchsorted(at, knots, side="right")])
        line = np.maximum(line, max(least, 1))
        line *= _factors(knots, line, at, released, np.maximum)
        return np.maximum.accumulate(np.ceil(line.round(6)))

    def error(knots: Array) -> float:
        miss = np.interp(grid, knots, fit(knots)) / target - 1
        return round(float(np.maximum(OVERSTATING * miss, -miss).mean()), 6)

    candidates = np.union1d(storages, at)[1:-1]
    candidates = np.floor(candidates[:: len(candidates) // MAX_CANDIDATES + 1])
    candidates, knots = candidates[candidates > storages[0]], storages[[0, -1]]
    while len(knots) < MAX_POINTS and (now := error(knots)) > CLOSE_ENOUGH:
        best = min((np.union1d(knots, [each]) for each in candidates), key=error, default=knots)
        if error(best) >= now:
            break
        knots = best
    return paired(knots, fit(knots))


def _factors(knots: Array, line: Array, storages: Array, flows: Array, extreme: np.ufunc) -> Array:
    """What to multiply each knot by, so that the pieces on both sides of it clear these points."""
    piece = np.clip(np.searchsorted(knots, storages, side="right") - 1, 0, len(knots) - 2)
    ratios = np.maximum(flows, 1e-9) / np.maximum(np.interp(storages, knots, line), 1e-9)
    factors = np.ones(len(knots))
    for end in piece, piece + 1:
        extreme.at(factors, end, ratios)
    return factors
