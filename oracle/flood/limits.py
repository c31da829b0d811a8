"""The range that an observation leaves to each of the LP's quantities."""

from __future__ import annotations

import numpy as np

from oracle.flood.layout import Layout
from sim.flood.observation import Observation
from sim.flood.rules import ramp_origin
from sim.schema import Array, Indices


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
        high[layout.at("excess")] = 0
    _limit_outlets(layout, observation, low, high)

    limit(layout.at("storage", now - 1, now), state.storage_af[:, None], state.storage_af[:, None])
    limit(layout.at("release", now - network.memory, now), state.past_releases_cfs, state.past_releases_cfs)
    peaks = layout.at("peak")
    low[peaks] = state.peak_cfs[:, None]
    if len(observation.scenarios) > 1:
        # A peak under its first level is free, and a working set would let it fall through the dropped rows.
        low[peaks] = np.maximum(low[peaks], layout.segments.anchor[peaks])
    ramp_from(state.last_release_cfs, now)

    if commit is not None:
        rows, end = slice(None) if dams is None else dams, now + commit.shape[1]
        limit(layout.at("release", now, end), commit, commit, rows)
        changes, changed = layout.at("change", now, end), np.diff(commit, prepend=state.last_release_cfs)
        limit(changes, np.minimum(low[changes], changed), np.maximum(high[changes], changed), rows)
        ramp_from(commit[:, -1:], end, rows)
        high[layout.at("excess", now, end)[rows]] = np.inf
    return low, high


def _limit_outlets(layout: Layout, observation: Observation, low: Array, high: Array) -> None:
    structure = layout.structure
    for where, (dam, line) in zip(layout.at("waiver"), structure.at_hand, strict=True):
        outlets = observation.network.dams[dam].outlets
        binds = outlets and line == outlets.pieces[outlets.piece_at(observation.state.storage_af[dam])]
        low[where], high[where] = 0, 0 if binds else np.inf
    for where, piece in zip(layout.at("fill"), structure.pieces, strict=True):
        low[where], high[where] = piece.least, piece.most
    low[layout.at("reached")], high[layout.at("reached")] = 0, 1


def weather(layout: Layout, observation: Observation) -> Array:
    """Each scenario's inflows and local flows, `(scenario, position)`, and 0 for every other quantity."""
    scenarios, now = observation.scenarios, observation.state.step
    values = np.zeros((len(scenarios), layout.size))
    values[:, layout.at("inflow", now)] = scenarios.inflow_cfs
    values[:, layout.at("local", now)] = scenarios.local_cfs
    return values
