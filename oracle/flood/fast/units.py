"""The units in which HiGHS counts a decision's quantities. They change the time that it takes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oracle.flood.fast.template import Cut
from oracle.flood.layout import Layout
from oracle.highs import Units
from sim.flood.observation import Observation
from sim.schema import Array, Indices

# A storage sums many releases, so it strays furthest and means least. A peak moves every step's flow.
_SIZES = {"storage": 4, "end_storage": 4, "peak": 1 / 8}
_COMMIT = 1 / 16


class Scale(NamedTuple):
    unit: float
    """The cfs that HiGHS is to count as 1. Its tolerances are absolute, and suit rivers of ordinary size."""
    ranked: bool
    """Whether each quantity has its own. That needs spare digits, and pays only with several scenarios."""


def scale_of(observation: Observation) -> Scale:
    sizes = observation.state.storage_af, observation.scenarios.inflow_cfs, observation.scenarios.local_cfs
    largest = max(np.abs(each).max(initial=0) for each in sizes) or 1.0
    gates = observation.network.limits["release_max_cfs"]
    smallest, unit = gates.min(where=gates > 0, initial=largest), 1.0
    if smallest < 1 / 4 or largest > 2**32:
        middle = max(math.sqrt(smallest * largest) / 2**12, largest / 2**32)
        unit = 16.0 ** round(math.log(middle, 16))  # a power of two loses no digits
    has_spare_digits = smallest >= 4 * unit and gates.max() <= 2**20 * unit and largest <= 2**25 * unit
    return Scale(unit, len(observation.scenarios) > 1 and has_spare_digits)


def units_of(observation: Observation, layout: Layout, cut: Cut) -> Units:
    """A unit for each of the cut's free quantities and rows.

    The dual simplex mends first what is furthest out of bounds. Mending an early step upsets the later ones,
    so the commit and the early steps get small units, and go first.
    """
    unit, ranked = scale_of(observation)
    if not ranked:
        return Units(np.full(len(cut.free), unit), np.full(len(cut.low), unit))

    def at(steps: Indices) -> Array:
        return unit * np.minimum(steps + 1, 24) / 8

    sizes = np.ones(layout.size)
    for name, size in _SIZES.items():
        sizes[layout.at(name)] = size
    columns = at(cut.free_steps) * sizes[cut.free]
    columns[: cut.first_free] *= _COMMIT
    return Units(columns, at(cut.row_steps), ranked=True)
