"""Each reach's own runoff, and the flows that it adds up to downstream.

A gauge's local flow goes on to the next gauge or lake, so it is part of that place's flow too. What a place
has beyond that is its own runoff. Nothing passes a dam, as releases are the agent's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.routing import routes_from
from sim.flood.physics import hold
from sim.schema import Array


class Reaches:
    """How uncontrolled water runs between places. By default they are a basin's dams and then its gauges."""

    def __init__(self, basin: Basin, step_hours: float, places: Sequence[str] | None = None) -> None:
        row = {name: index for index, name in enumerate(places or basin.places)}
        self._above: dict[int, dict[int, tuple[float, ...]]] = {index: {} for index in row.values()}
        for gauge in (gauge for gauge in basin.gauges if gauge.id in row):
            if route := next((r for r in routes_from(basin, gauge, step_hours) if r.to in row), None):
                self._above[row[route.to]][row[gauge.id]] = route.weights
        self._upstream_first = list(TopologicalSorter(self._above).static_order())
        self.memory = max((len(w) - 1 for above in self._above.values() for w in above.values()), default=0)
        """The most steps that water takes from one place to the next."""

    def runoff(self, flows: Sequence[Array]) -> Array:
        """Split each place's flow into `(place, step)` of runoff. A short series keeps its last runoff."""
        steps = max(map(len, flows))
        runoff, extended = np.zeros((2, len(flows), steps))
        for place in self._upstream_first:
            flow, arriving = flows[place], self._arriving(extended, place)
            runoff[place] = hold(flow - arriving[: len(flow)], steps)
            extended[place] = np.append(flow, (runoff[place] + arriving)[len(flow) :])
        return runoff

    def flows(self, runoff: Array, past: Array | None = None) -> Array:
        """Route `(..., place, step)` of runoff downstream, after the `(place, step)` flows of the `past`."""
        return self._routed(lambda place, _: runoff[..., place, :], runoff.shape, past)

    def nearest_flows(self, wanted: Array, least: Array, most: Array, past: Array) -> Array:
        """Come as near to the `wanted` flows as is possible with runoff between `least` and `most`."""

        def runoff(place: int, arriving: Array) -> Array:
            return np.clip(wanted[..., place, :] - arriving, least[..., place, :], most[..., place, :])

        return self._routed(runoff, wanted.shape, past)

    def _routed(
        self, runoff: Callable[[int, Array], Array], shape: tuple[int, ...], past: Array | None
    ) -> Array:
        """Work down the river. `runoff` gives a place's own from its row and the water that arrives there."""
        known = 0 if past is None else min(self.memory, past.shape[-1])
        flows = np.zeros((*shape[:-1], known + shape[-1]))
        if past is not None and known:
            flows[..., :known] = past[:, -known:]
        for place in self._upstream_first:
            arriving = self._arriving(flows, place)[..., known:]
            flows[..., place, known:] = runoff(place, arriving) + arriving
        return flows[..., known:]

    def _arriving(self, flows: Array, place: int) -> Array:
        """What reaches a place from the gauges just above it, which had their first flow long before."""
        steps = np.arange(flows.shape[-1])
        arriving = np.zeros((*flows.shape[:-2], len(steps)))
        for gauge, weights in self._above[place].items():
            for lag in np.flatnonzero(weights):
                arriving += weights[lag] * flows[..., gauge, np.maximum(steps - lag, 0)]
        return arriving
