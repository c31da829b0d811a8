"""A convex cost curve as bounded LP variables, one for each straight piece."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from sim.flood.curves import Curve
from sim.schema import Array


@dataclass(frozen=True, eq=False)
class Segments:
    """A value is `anchor + Σ part`, and costs `floor + Σ slope · part`.

    The curve is convex, so an optimum fills the parts outwards from the anchor with no rows to make it.
    The anchor is the curve's cheapest point, so no term of the cost cancels another.
    """

    anchor: float
    floor: float
    edges: list[float]
    """Segment i runs from `edges[i]` to `edges[i + 1]`."""
    slopes: list[float]

    @classmethod
    def of(cls, curve: Curve) -> Segments:
        hinges = [hinge for hinge in curve if hinge.rate]
        levels = sorted({hinge.level for hinge in hinges})

        def cost(value: float) -> float:
            return sum(hinge.rate * max(0.0, hinge.side * (value - hinge.level)) for hinge in hinges)

        def slope(start: float) -> float:
            return sum(h.side * h.rate for h in hinges if (h.level <= start) == (h.side > 0))

        anchor = min(levels, key=cost, default=0.0)
        return cls(anchor, cost(anchor), [-inf, *levels, inf], [slope(start) for start in (-inf, *levels)])

    def bounds(self, low: float, high: float) -> list[list[float]]:
        """Each part's least and most, for a value between `low` and `high`."""
        edges = np.array(self.edges)[:, None]
        bounds: list[list[float]] = parts(np.array([low, high]), self.anchor, edges[:-1], edges[1:]).tolist()
        return bounds


def parts(value: Array, anchor: Array | float, starts: Array, ends: Array) -> Array:
    """How much of the way from `anchor` to `value` lies in each segment."""
    return np.minimum(np.maximum(value, starts), ends) - np.minimum(np.maximum(anchor, starts), ends)
