"""The levels that an operator works to, read from a task's prices."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from sim.flood.curves import Curve
from sim.flood.terms import DamTerms, GaugeTerms, PlaceTerms
from sim.schema import Array

DAMAGE_BEGINS = 0.1  # the share of a gauge's steepest price that marks its control flow

Place = TypeVar("Place", bound=PlaceTerms)


def guide_storage(dam: DamTerms, step: int = 0) -> float:
    """The lowest storage from which water is charged for, or else the highest at which a lack of it is."""
    hinges = [
        (hinge.side, hinge.level_at(step)) for hinge in dam.storage_cost + dam.end_storage_cost if hinge.rate
    ]
    inside = [(side, level) for side, level in hinges if dam.storage_min_af <= level < dam.storage_max_af]
    too_low = [level for side, level in inside if side < 0 and level > dam.storage_min_af]
    too_high = [level for side, level in inside if side > 0]
    return min(too_high, default=max(too_low, default=(dam.storage_min_af + dam.storage_max_af) / 2))


def flood_pool_top(dam: DamTerms, step: int = 0) -> float:
    """The highest level in the pool's upper half at which the price of storage jumps, or else the limit."""
    halfway = (guide_storage(dam, step) + dam.storage_max_af) / 2
    hinges = [(hinge.level_at(step), hinge.rate) for hinge in dam.storage_cost if hinge.side > 0]
    upper = [(level, rate) for level, rate in hinges if halfway <= level < dam.storage_max_af]
    jumps = [level for level, rate in upper if rate >= 10 * sum(r for below, r in upper if below < level)]
    return max(jumps, default=dam.storage_max_af)


def control_flow(gauge: GaugeTerms, step: int = 0) -> float:
    """The flow from which a gauge's damage starts in earnest. It is infinite if the gauge has no damage."""
    for curve in gauge.flow_cost, gauge.peak_cost:
        hinges = sorted(
            (hinge.level_at(step), hinge.rate) for hinge in curve if hinge.side > 0 and hinge.rate
        )
        if hinges:
            levels, prices = np.array(hinges)[:, 0], np.cumsum(np.array(hinges)[:, 1])
            return float(levels[np.argmax(prices >= DAMAGE_BEGINS * prices[-1])])
    return np.inf


class OperatingLimits(NamedTuple):
    """The releases at each step, and the ramps, that a dam tries to keep to. Without one, it is infinite."""

    least: Array
    most: Array
    ramp_up: float
    ramp_down: float

    def within_ramps(self, last: Array, wanted: Array) -> Array:
        return np.minimum(np.maximum(wanted, last - self.ramp_down), last + self.ramp_up)

    @property
    def exist(self) -> bool:
        return any(np.isfinite(limit).any() for limit in self)


def operating_limits(dam: DamTerms, steps: range, af_per_cfs: float) -> OperatingLimits:
    """A price on releases marks a limit only if it is above the least price of keeping that water."""
    kept = [hinge for hinge in dam.end_storage_cost if hinge.side > 0]
    keeping = min(kept, key=lambda hinge: hinge.level_at(-1)).rate * af_per_cfs if kept else 0.0
    steep = tuple(hinge for hinge in dam.release_cost if hinge.rate > keeping)

    def nearest(curve: Curve, side: int, step: int) -> float:
        """A hinge at 0 is a price on every release or every move of the gates, and so is no limit."""
        hinges = (hinge for hinge in curve if hinge.side == side and hinge.rate and hinge.level != 0)
        return side * min((side * hinge.level_at(step) for hinge in hinges), default=np.inf)

    least, most = (np.array([nearest(steep, side, step) for step in steps]) for side in (-1, 1))
    up, down = (max(0.0, side * nearest(dam.change_cost, side, steps[0])) for side in (1, -1))
    return OperatingLimits(least, most, up, down)


def over_steps(level: Callable[[Place, int], float], place: Place, steps: range) -> Array:
    """One of the levels above, at each of these steps."""
    if place.moving_curves:
        return np.array([level(place, step) for step in steps])
    return np.full(len(steps), level(place, 0))
