"""Forecasts cut down to the numbers that a decision turns on.

A gauge matters most while the commit's water passes it, so it keeps its shape until then and little more
than its crests afterwards. A lake only sums its inflow, so a few means will do unless it is near a limit
or its level decides what the outlets pass.

A plan's flows are the truth and its storage limits are rules, so nothing is cut from those.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sim.flood.observation import Observation
from sim.flood.physics import simulate
from sim.flood.rules import holding, tolerance_cfs
from sim.flood.terms import GAUGE_CURVES
from sim.schema import Array

# How far a summary may stray from the forecast. These are about the largest errors with which a solver that
# reads only the text still averages a reward of 0.95: see benchmarks/briefing.py.
GAUGE_ERROR = 0.03  # as a share of the lowest flow that costs anything
LATE_GAUGE_ERROR = 0.5  # the same, once the commit's water has passed the gauge
LAKE_ERROR = 0.35  # as a share of the room to the nearer storage limit
OUTLET_ERROR = 0.005  # of what the outlets pass, as a share of the largest release
LEVEL_ERROR = 0.002  # as a share of how far a moving level moves
SIMULATED_ERROR = 0.03  # as a share of how far a simulated flow moves; its costs are given exactly


class Summary(NamedTuple):
    steps: list[int]
    """The values' steps, with straight lines between them; or, for `means`, the edges of their spans."""
    means: bool
    unit: float
    values: list[list[int]]
    """`[scenario][point]`, in `unit` cfs."""


def summarise(observation: Observation) -> dict[str, Summary]:
    """What comes to each dam, and each gauge that has a cost, if nothing more is released."""
    network, state, commit = observation.network, observation.state, observation.commit_steps
    no_releases = np.zeros((len(network.dams), network.steps - state.step))
    outcome = simulate(
        network, replace(state, storage_af=0 * state.storage_af), observation.scenarios, no_releases
    )
    inflows = np.diff(outcome.storage_af, prepend=0) / network.af_per_cfs
    exact = observation.mode == "plan"
    finest = power_of_ten(min((slack for slack in tolerance_cfs(network).ravel() if slack), default=1.0))

    summaries = {}
    for index, dam in enumerate(network.dams):
        storage, inflow = state.storage_af[index], inflows[:, index]
        room = max(0.0, min(storage - dam.storage_min_af, dam.storage_max_af - storage)) / network.af_per_cfs
        near_limit = room < dam.release_max_cfs * commit
        allowed = np.full(inflow.shape[1], LAKE_ERROR * (room + dam.release_max_cfs * commit))
        allowed[:commit] = 0 if near_limit else LAKE_ERROR * room
        if dam.outlets and (slope := dam.outlets.pieces[dam.outlets.piece_at(storage)].slope):
            allowed = np.minimum(allowed, OUTLET_ERROR * dam.release_max_cfs / slope / network.af_per_cfs)
            near_limit |= dam.outlets.capacity(storage) < dam.release_max_cfs
        unit = power_of_ten((dam.release_max_cfs or np.abs(inflow).max()) / (120 if near_limit else 12))
        summaries[dam.id] = _every_step(inflow, finest) if exact else _span_means(inflow, allowed, unit)
    for index, gauge in enumerate(network.gauges):
        if levels := [abs(h.level_at(state.step)) for name in GAUGE_CURVES for h in getattr(gauge, name)]:
            flow = outcome.flow_cfs[:, index, : network.gauge_steps[index] - state.step]
            scale = min(filter(None, levels), default=np.abs(flow).max()) or 1.0
            passed = commit + max((route.lag for route in network.routes_to[gauge.id]), default=0)
            allowed = scale * np.where(np.arange(flow.shape[1]) < passed, GAUGE_ERROR, LATE_GAUGE_ERROR)
            unit = power_of_ten(scale * GAUGE_ERROR)
            summaries[gauge.id] = _every_step(flow, finest) if exact else _line_segments(flow, allowed, unit)
    return {name: s._replace(steps=[state.step + step for step in s.steps]) for name, s in summaries.items()}


def first_steps_above(observation: Observation, storage_af: Array) -> list[list[int]]:
    """By dam, when its lake first passes `storage_af` with all gates held, in each scenario that does."""
    network, state = observation.network, observation.state
    held = holding(network, state, network.steps - state.step)
    above = simulate(network, state, observation.scenarios, held).storage_af > storage_af[:, None]
    return [(state.step + lake[lake.any(axis=1)].argmax(axis=1)).tolist() for lake in above.swapaxes(0, 1)]


def level_corners(levels: Array, error: float = LEVEL_ERROR) -> list[tuple[int, float]]:
    """A series as the few steps and values between which it runs nearly straight."""
    if not (allowed := error * float(np.ptp(levels))):
        return [(0, levels.item(0))]
    summary = _line_segments(levels[None], np.array(allowed), power_of_ten(allowed))
    return [
        (step, value * summary.unit) for step, value in zip(summary.steps, summary.values[0], strict=True)
    ]


def _every_step(series: Array, unit: float) -> Summary:
    return Summary(list(range(series.shape[1])), False, unit, _in_units(series, unit))


def _line_segments(series: Array, allowed: Array, unit: float) -> Summary:
    """Keep adding the step at which straight lines are furthest off, until all are near enough."""
    flat, positions = series.ravel(), np.arange(series.size).reshape(series.shape)
    kept = sorted({0, series.shape[1] - 1})
    while True:
        corners = positions[:, kept].ravel()  # both ends are kept, so the scenarios can lie end to end
        error = _rms(np.interp(positions, corners, flat[corners]) - series) / allowed
        if error.max() <= 1:
            return Summary(kept, False, unit, _in_units(series[:, kept], unit))
        kept = sorted([*kept, int(error.argmax())])


def _span_means(series: Array, allowed: Array, unit: float) -> Summary:
    """Lengthen each span for as long as its mean keeps the lake's volume near enough."""
    edges = [0]
    for end in range(2, series.shape[1] + 1):
        span = series[:, edges[-1] : end]
        mean = np.add.reduce(span, 1, keepdims=True) / span.shape[1]
        if _rms((span - mean).cumsum(1)).max() > allowed[edges[-1]]:
            edges.append(end - 1)
    edges.append(series.shape[1])
    return Summary(
        edges, True, unit, _in_units(np.add.reduceat(series, edges[:-1], 1) / np.diff(edges), unit)
    )


def _rms(errors: Array) -> Array:
    """The root mean square over the scenarios, at each step."""
    return np.sqrt(np.add.reduce(errors * errors) / len(errors))  # np.mean takes longer than these sums


def power_of_ten(limit: float) -> float:
    """The largest power of ten that does not exceed the limit."""
    return float(10 ** np.floor(np.log10(limit * (1 + 1e-9)))) if limit > 0 else 1.0


def _in_units(values: Array, unit: float) -> list[list[int]]:
    return [list(map(round, row)) for row in (values / unit).tolist()]
