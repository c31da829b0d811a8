"""The LP's quantities, and the range that an observation leaves to each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oracle.flood.segments import Segments
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.rules import ramp_origin
from sim.schema import Array, Indices


class Quantity(NamedTuple):
    """A table of the LP, by place and step."""

    curve: str | None
    """The field that prices it. The weather has none: it is data."""
    at_gauges: bool
    steps: range


def quantities(network: Network) -> dict[str, Quantity]:
    """Steps before 0 hold the past. Peaks and end storage are charged once, at the last step."""
    steps, gauge_steps = network.steps, network.costed.shape[1]
    last = range(steps - 1, steps)
    return {
        "release": Quantity("release_cost", False, range(-network.memory, steps)),
        "change": Quantity("change_cost", False, range(steps)),
        "storage": Quantity("storage_cost", False, range(-1, steps)),
        "end_storage": Quantity("end_storage_cost", False, last),
        "flow": Quantity("flow_cost", True, range(gauge_steps)),
        "peak": Quantity("peak_cost", True, last),
        "inflow": Quantity(None, False, range(steps)),
        "local": Quantity(None, True, range(gauge_steps)),
    }


FIRST_STAGE = ("release", "change")
"""Within the commit, these are the same in every scenario."""
WEATHER = ("inflow", "local")


class Layout:
    """Gives every (quantity, place, step) a position in one flat vector, and the segments of its cost."""

    def __init__(self, network: Network) -> None:
        self.quantities = quantities(network)
        self._positions: dict[str, Indices] = {}
        self.segments: dict[str, list[Segments]] = {}
        self.size = 0
        for name, quantity in self.quantities.items():
            places = network.gauges if quantity.at_gauges else network.dams
            curves = [getattr(place, quantity.curve) if quantity.curve else () for place in places]
            self.segments[name] = [Segments.of(curve) for curve in curves]
            shape = len(places), len(quantity.steps)
            self._positions[name] = self.size + np.arange(shape[0] * shape[1]).reshape(shape)
            self.size += shape[0] * shape[1]
        self.leeway = _leeway(self, network)

    def position(self, name: str, place: int, step: int) -> int:
        return self._positions[name].item(place, step - self.quantities[name].steps.start)

    def at(self, name: str, start: int | None = None, stop: int | None = None) -> Indices:
        """The `(place, step)` positions of a quantity, from step `start` until step `stop`."""
        steps = self.quantities[name].steps
        start, stop = steps.start if start is None else start, steps.stop if stop is None else stop
        return self._positions[name][:, start - steps.start : stop - steps.start]


def _leeway(layout: Layout, network: Network) -> Array:
    """How far each quantity commonly lies from one optimum to the next. Only the speed depends on it."""
    leeway = np.full(layout.size, np.inf)
    span = network.limits["release_max_cfs"] - network.limits["release_min_cfs"]
    leeway[layout.at("storage")] = 1 + 3 * span * network.af_per_cfs
    for flows, gauge in zip(layout.at("flow"), network.gauge_ids, strict=True):
        routed = (sum(r.weights) * span.item(network.place[r.source]) for r in network.routes_to[gauge])
        leeway[flows] = 1 + sum(routed) / 4
    return leeway


def limits(
    layout: Layout, observation: Observation, commit: Array | None = None, dams: Indices | None = None
) -> tuple[Array, Array]:
    """The least and the most of every quantity, by position. The past has both equal.

    A given `commit` is data too, for `dams` or by default for all: the limits bind only the steps after it.
    """
    network, state = observation.network, observation.state
    rule, now = network.limits, state.step
    low, high = np.full(layout.size, -np.inf), np.full(layout.size, np.inf)

    def limit(where: Indices, least: Array, most: Array, rows: Indices | slice = slice(None)) -> None:
        low[where[rows]], high[where[rows]] = least[rows], most[rows]

    def ramp_from(last: Array, step: int, rows: Indices | slice = slice(None)) -> None:
        overshoot = last - ramp_origin(network, last)
        ramp = -rule["ramp_down_cfs"] - overshoot, rule["ramp_up_cfs"] - overshoot
        limit(layout.at("change", step, step + 1), *ramp, rows)

    limit(layout.at("release"), rule["release_min_cfs"], rule["release_max_cfs"])
    limit(layout.at("change"), -rule["ramp_down_cfs"], rule["ramp_up_cfs"])
    if observation.mode == "plan":
        # A lake that starts a rounding error beyond a limit is at that limit.
        start, floor, brim = state.storage_af[:, None], rule["storage_min_af"], rule["storage_max_af"]
        at = np.isclose(start, np.clip(start, floor, brim), rtol=1e-11, atol=0)
        limit(
            layout.at("storage"),
            *np.where(at, [np.minimum(floor, start), np.maximum(brim, start)], [floor, brim]),
        )

    limit(layout.at("storage", now - 1, now), state.storage_af[:, None], state.storage_af[:, None])
    limit(layout.at("release", now - network.memory, now), state.past_releases_cfs, state.past_releases_cfs)
    low[layout.at("peak")] = state.peak_cfs[:, None]
    ramp_from(state.last_release_cfs, now)

    if commit is not None:
        rows, end = slice(None) if dams is None else dams, now + commit.shape[1]
        limit(layout.at("release", now, end), commit, commit, rows)
        changes, changed = layout.at("change", now, end), np.diff(commit, prepend=state.last_release_cfs)
        limit(changes, np.minimum(low[changes], changed), np.maximum(high[changes], changed), rows)
        ramp_from(commit[:, -1:], end, rows)
    return low, high


def weather(layout: Layout, observation: Observation) -> Array:
    """Each scenario's inflows and local flows, `(scenario, position)`, and 0 for every other quantity."""
    scenarios, now = observation.scenarios, observation.state.step
    values = np.zeros((len(scenarios), layout.size))
    values[:, layout.at("inflow", now)] = scenarios.inflow_cfs
    values[:, layout.at("local", now)] = scenarios.local_cfs
    return values
