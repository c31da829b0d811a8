"""All that the LP's rows may depend on. Prices, levels, limits and weather are not among it."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sim.flood.observation import Observation
from sim.flood.outlets import Line, Outlets


class Feeder(NamedTuple):
    dam: int
    lag: int
    weight: float


class Ceiling(NamedTuple):
    """A straight line over a dam's storage that its release should not pass."""

    dam: int
    line: Line


class Piece(NamedTuple):
    """A piece of an outlet table that is not concave. Storage fills it from `least` to `most`."""

    dam: int
    line: Line
    least: float
    most: float
    kink_below: int | None
    kink_above: int | None
    """The kinks between which its concave stretch lies."""


class Kink(NamedTuple):
    """A storage above which a table grows steeper, as it does at a spillway's crest."""

    dam: int
    storage: float


class Structure(NamedTuple):
    """Observations with equal structures share one compiled model."""

    af_per_cfs: float
    dams: int
    memory: int
    feeders: tuple[tuple[Feeder, ...], ...]
    """For each dam, and then each gauge."""
    tails: tuple[int, ...]
    """For how many steps each gauge is costed after the last release."""
    peaked: tuple[int, ...]
    """The gauges whose peaks are priced."""
    hulls: tuple[Ceiling, ...]
    at_hand: tuple[Ceiling, ...]
    """The pieces under a hull, of which the one at hand binds a live commit."""
    pieces: tuple[Piece, ...]
    kinks: tuple[Kink, ...]
    """These two stand in place of a hull where the outlets are exact."""

    @classmethod
    def of(cls, observation: Observation, *, exact: bool = False) -> Structure:
        """Outlets are always `exact` in plan mode."""
        network = observation.network
        hulls: list[Ceiling] = []
        at_hand: list[Ceiling] = []
        pieces: list[Piece] = []
        kinks: list[Kink] = []
        for dam, outlets in enumerate(each.outlets for each in network.dams):
            if outlets is None:
                continue
            if (exact or observation.mode == "plan") and not outlets.is_concave:
                _add_pieces(pieces, kinks, dam, outlets, _depth(observation, dam, outlets))
            else:
                hulls += (Ceiling(dam, line) for line in outlets.hull)
                at_hand += (Ceiling(dam, line) for line in outlets.pieces if line not in outlets.hull)
        feeders = (
            tuple(
                Feeder(network.place[route.source], lag, weight)
                for route in network.routes_to[place]
                for lag, weight in enumerate(route.weights)
                if weight
            )
            for place in network.place
        )
        return cls(
            network.af_per_cfs,
            len(network.dams),
            network.memory,
            tuple(feeders),
            tuple(steps - network.steps for steps in network.gauge_steps),
            tuple(index for index, gauge in enumerate(network.gauges) if gauge.peak_cost),
            tuple(hulls),
            tuple(at_hand),
            tuple(pieces),
            tuple(kinks),
        )


def _add_pieces(pieces: list[Piece], kinks: list[Kink], dam: int, outlets: Outlets, depth: float) -> None:
    lines = outlets.pieces
    steeper = [index for index in range(1, len(lines)) if lines[index].slope > lines[index - 1].slope]
    for index, (line, above) in enumerate(pairwise(lines)):
        passed = sum(kink <= index for kink in steeper)
        kink_below = len(kinks) + passed - 1 if passed else None
        kink_above = len(kinks) + passed if passed < len(steeper) else None
        pieces.append(
            Piece(dam, line, 0.0 if index else -depth, above.start - line.start, kink_below, kink_above)
        )
    kinks += (Kink(dam, lines[index].start) for index in steeper)


def _depth(observation: Observation, dam: int, outlets: Outlets) -> float:
    """How far below its table a lake can fall, rounded up so that like tasks share a structure."""
    network, start = observation.network, observation.state.storage_af[dam]
    if observation.mode == "plan":
        lowest = min(start, network.dams[dam].storage_min_af)
    else:
        gain = observation.scenarios.inflow_cfs[:, dam] - network.dams[dam].release_max_cfs
        lowest = start + np.cumsum(gain, axis=-1).min(initial=0) * network.af_per_cfs
    depth = outlets.pieces[0].start - lowest
    return 2.0 ** math.ceil(math.log2(depth)) if depth > 0 else 0.0
