"""Convex cost curves as bounded LP variables, one for each straight piece."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sim.schema import Array, Indices


class Segments(NamedTuple):
    """Value i is `anchor[i] + Σ part`, and costs `floor[i] + Σ slope · part`, over the segments that it owns.

    A curve is convex, so an optimum fills the parts outwards from the anchor with no rows to make it.
    The anchor is the curve's cheapest point, so no term of the cost cancels another.
    """

    anchor: Array
    floor: Array
    owner: Indices
    """The value of which each segment is a part. It never falls, and a value's segments rise in order."""
    start: Array
    end: Array
    slope: Array

    @classmethod
    def of(cls, levels: Array, slopes: Array, least: Array) -> Segments:
        """From hinges shaped `(hinge, value)`, for values of at least `least`. Levels come in any order."""
        edges = np.sort(np.where(slopes == 0, np.inf, levels), axis=0)
        edges = np.maximum(np.pad(edges, ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf)), least)
        start, end = edges[:-1], edges[1:]
        slope = np.zeros(start.shape)
        for level, rate in zip(levels, slopes, strict=True):
            slope += np.where((level <= start) == (rate > 0), rate, 0.0)

        # The cheapest point is the first edge beyond which the cost no longer falls.
        turn = np.where((slope >= 0) & np.isfinite(start), start, np.inf).min(axis=0)
        anchor = np.where(np.isfinite(turn), turn, 0.0)
        floor = np.maximum(slopes * (anchor - levels), 0.0).sum(axis=0)
        owner, index = np.nonzero((start < end).T)
        return cls(anchor, floor, owner, start[index, owner], end[index, owner], slope[index, owner])

    def of_values(self, values: Indices) -> tuple[Indices, Indices]:
        """The segments of these values, in their order, and to which of `values` each belongs."""
        first, stop = np.searchsorted(self.owner, [values, values + 1])
        which = np.repeat(np.arange(len(values)), stop - first)
        return np.arange(len(which)) + (stop - np.cumsum(stop - first))[which], which


def parts(value: Array, anchor: Array | float, starts: Array, ends: Array) -> Array:
    """How much of the way from `anchor` to `value` lies in each segment."""
    return np.minimum(np.maximum(value, starts), ends) - np.minimum(np.maximum(anchor, starts), ends)
