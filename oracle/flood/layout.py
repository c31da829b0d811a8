"""The LP's quantities, and where each stands in one flat vector."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oracle.flood.segments import Segments
from oracle.flood.structure import Structure
from sim.flood.observation import Observation
from sim.flood.terms import COST_TERMS
from sim.schema import Indices

FIRST_STAGE = ("release", "change")
"""Within the commit, these are the same in every scenario."""
WEATHER = ("inflow", "local")
BINARY = ("reached",)


class Quantity(NamedTuple):
    """A table of the LP, by place and step."""

    places: int
    steps: range


def quantities(structure: Structure, steps: range, committed: range) -> dict[str, Quantity]:
    """Those of a decision that covers `steps`. Earlier steps hold what is kept of the past."""
    dams, gauges = structure.dams, len(structure.tails)
    gauge_steps = range(steps.start, steps.stop + max(structure.tails, default=0))
    priced = {
        term.quantity: Quantity(
            gauges if term.at_gauges else dams,
            steps[-1:] if term.once else gauge_steps if term.at_gauges else steps,
        )
        for term in COST_TERMS.values()
    }
    return priced | {
        "release": Quantity(dams, range(steps.start - structure.memory, steps.stop)),
        "storage": Quantity(dams, range(steps.start - 1, steps.stop)),
        "inflow": Quantity(dams, steps),
        "local": Quantity(gauges, gauge_steps),
        "waiver": Quantity(len(structure.at_hand), committed),
        "fill": Quantity(len(structure.pieces), steps),
        "reached": Quantity(len(structure.kinks), steps),
    }


class Layout:
    """Gives every (quantity, place, step) of a decision a position, and the segments of its cost."""

    def __init__(self, observation: Observation, structure: Structure) -> None:
        network, now = observation.network, observation.state.step
        self.structure = structure
        self.steps, self.committed = range(now, network.steps), range(now, now + observation.commit_steps)
        self.quantities = quantities(structure, self.steps, self.committed)
        self._positions: dict[str, Indices] = {}
        self.size = 0
        for name, (places, steps) in self.quantities.items():
            self._positions[name] = self.size + np.arange(places * len(steps)).reshape(places, len(steps))
            self.size += places * len(steps)

        hinges = max(len(curves.slopes) for curves in network.curves.values())
        (levels, slopes), least = np.zeros((2, hinges, self.size)), np.full(self.size, -np.inf)
        for name, term in COST_TERMS.items():
            curves, first = network.curves[name], network.steps - 1 if term.once else now
            charged = self.at(term.quantity, first)
            levels[: len(curves.slopes), charged] = curves.levels(first, charged.shape[1])
            slopes[: len(curves.slopes), charged] = curves.slopes
        least[self.at("excess")] = 0
        self.segments = Segments.of(levels, slopes, least)

    def position(self, name: str, place: int, step: int) -> int:
        return self._positions[name].item(place, self.quantities[name].steps.index(step))

    def at(self, name: str, start: int | None = None, stop: int | None = None) -> Indices:
        """The `(place, step)` positions of a quantity, from step `start` until step `stop`."""
        steps = self.quantities[name].steps
        start, stop = steps.start if start is None else start, steps.stop if stop is None else stop
        return self._positions[name][:, start - steps.start : stop - steps.start]
