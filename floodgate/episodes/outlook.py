"""Forecasts cut down to the numbers that a decision turns on.

A gauge matters most while the commit's water passes it, so it keeps every step until then, and its corners
afterwards. A lake only sums its inflow, so a few means will do unless it is near a level where its costs
change, or its level decides what the outlets pass.

A plan's flows are the truth and its storage limits are rules, so nothing is cut from those.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sim.flood.observation import Observation
from sim.flood.physics import simulate
from sim.flood.rules import holding, tolerance_cfs
from sim.flood.terms import GAUGE_CURVES, DamTerms
from sim.schema import Array

# How far a summary may stray from the forecast. These are about the largest errors with which a solver that
# reads only the text still averages 0.95 against the `solver` yardstick: see benchmarks/briefing.py.
GAUGE_ROUNDING = 0.002  # as a share of the lowest flow that costs anything at any gauge
GAUGE_ERROR = 0.07  # as a share of a gauge's own such flow, once the commit's water has passed it
LAKE_ROUNDING = 0.008  # as a share of the smallest dam's largest release
LAKE_ERROR = 0.1  # as a share of the room to the nearest level at which the lake's costs change
OUTLET_ERROR = 0.005  # of what the outlets pass, as a share of the largest release
HOLD_COARSENESS = 10  # multiplies those five where the yardstick is holding, whose regret is far larger
LEVEL_ERROR = 0.002  # as a share of how far a moving level moves
SIMULATED_ERROR = 0.03  # as a share of how far a simulated flow moves; its costs are given exactly


class Summary(NamedTuple):
    steps: list[int]
    """The values' steps, with straight lines between them; or, for `means`, the edges of their spans."""
    means: bool
    unit: float
    values: list[list[int]]
    """`[scenario][point]`, in `unit` cfs."""
    error: float = 0.0
    """The most by which the straight lines miss any scenario."""


def summarise(observation: Observation, coarseness: float) -> dict[str, Summary]:
    """What comes to each dam, and each gauge that has a cost, if nothing more is released."""
    network, state, commit = observation.network, observation.state, observation.commit_steps
    no_releases = np.zeros((len(network.dams), network.steps - state.step))
    outcome = simulate(
        network, replace(state, storage_af=0 * state.storage_af), observation.scenarios, no_releases
    )
    inflows = np.diff(outcome.storage_af, prepend=0) / network.af_per_cfs
    flows, scales = {}, {}
    for index, gauge in enumerate(network.gauges):
        if levels := [abs(h.level_at(state.step)) for name in GAUGE_CURVES for h in getattr(gauge, name)]:
            flow = flows[gauge.id] = outcome.flow_cfs[:, index, : network.gauge_steps[index] - state.step]
            scales[gauge.id] = coarseness * (min(filter(None, levels), default=np.abs(flow).max()) or 1.0)

    if observation.mode == "plan":
        unit = power_of_ten(min((slack for slack in tolerance_cfs(network).ravel() if slack), default=1.0))
        series = dict(zip(network.dam_ids, inflows.swapaxes(0, 1), strict=True)) | flows
        summaries = {name: _every_step(flow, unit) for name, flow in series.items()}
    else:
        # All lakes share a unit, and so do all gauges, because readers overlook a change of unit.
        largest = [dam.release_max_cfs for dam in network.dams if dam.release_max_cfs]
        unit = power_of_ten(coarseness * LAKE_ROUNDING * min(largest, default=np.abs(inflows).max()))
        summaries = {}
        for index, dam in enumerate(network.dams):
            allowed = coarseness * _lake_errors(observation, dam, state.storage_af[index])
            summaries[dam.id] = _span_means(inflows[:, index], allowed, unit)
        unit = power_of_ten(GAUGE_ROUNDING * min(scales.values(), default=1.0))
        for name, flow in flows.items():
            passed = commit + max((route.lag for route in network.routes_to[name]), default=0)
            summaries[name] = _line_segments(flow, GAUGE_ERROR * scales[name], unit, passed)
    return {name: s._replace(steps=[state.step + step for step in s.steps]) for name, s in summaries.items()}


def _lake_errors(observation: Observation, dam: DamTerms, storage: float) -> Array:
    """How far the lake's volume may stray, in cfs-steps, within a span of inflow that starts at each step."""
    network, step, commit = observation.network, observation.state.step, observation.commit_steps
    limits = dam.storage_min_af, dam.storage_max_af
    levels = np.array([*limits, *(hinge.level_at(step) for hinge in dam.storage_cost)])
    room, reach = np.abs(levels - storage).min() / network.af_per_cfs, dam.release_max_cfs * commit
    allowed = np.full(network.steps - step, LAKE_ERROR * (room + reach))
    allowed[:commit] = LAKE_ERROR * room
    if min(storage - limits[0], limits[1] - storage) < reach * network.af_per_cfs:
        allowed[:commit] = 0
    if dam.outlets and (slope := dam.outlets.pieces[dam.outlets.piece_at(storage)].slope):
        allowed = np.minimum(allowed, OUTLET_ERROR * dam.release_max_cfs / slope / network.af_per_cfs)
        allowed[: commit - 1] = 0  # these steps' inflow sets what the commit's later steps may release
    return allowed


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
    summary = _line_segments(levels[None], allowed, power_of_ten(allowed))
    return [
        (step, value * summary.unit) for step, value in zip(summary.steps, summary.values[0], strict=True)
    ]


def _every_step(series: Array, unit: float) -> Summary:
    return Summary(list(range(series.shape[1])), False, unit, _in_units(series, unit))


def _line_segments(series: Array, allowed: float, unit: float, whole_steps: int = 1) -> Summary:
    """After the first `whole_steps`, keep adding the step at which straight lines are furthest off."""
    flat, positions = series.ravel(), np.arange(series.size).reshape(series.shape)
    last = series.shape[1] - 1
    kept = [*range(min(whole_steps, last)), last]
    while True:
        corners = positions[:, kept].ravel()  # both ends are kept, so the scenarios can lie end to end
        errors = np.interp(positions, corners, flat[corners]) - series
        if (typical := _rms(errors)).max() <= allowed:
            return Summary(kept, False, unit, _in_units(series[:, kept], unit), float(np.abs(errors).max()))
        kept = sorted([*kept, int(typical.argmax())])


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
