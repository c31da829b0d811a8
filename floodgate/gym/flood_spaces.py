"""A flood decision as the fixed, scaled boxes that a stock learner takes. Leading axes are episodes."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from floodgate.episodes.flood_view import outlet_capacity
from sim.flood.curves import Curve
from sim.flood.network import Network
from sim.flood.physics import State
from sim.flood.rules import legal_range, ramp_origin
from sim.flood.task import FloodTask
from sim.flood.terms import GAUGE_CURVES
from sim.schema import Array

BOUND = 50.0  # of a scaled observation; a flow this many times its scale is clipped

# The bands in which an observation tells each price: fifths of a lake, and multiples of a gauge's scale.
_FILLS, _FLOODS = np.linspace(0, 1, 6), np.array([0, 1, 1.5, 2, 3])


def action_space(task: FloodTask) -> Box:
    return Box(-1.0, 1.0, (len(task.dams) * min(task.commit_steps("live"), task.steps),), np.float32)


def releases_for(network: Network, state: State, actions: Array, steps: int) -> Array:
    """For each dam and then each step: −1 is the least legal release, 0 holds, and 1 is the most."""
    moves = actions.clip(-1, 1).reshape(*state.storage_af.shape, -1, 1)
    releases = [ramp_origin(network, state.last_release_cfs)]
    for step in range(steps):  # a last commit that is shorter than the others ignores the rest of the action
        last, move = releases[-1], moves[..., step, :]
        least, most = legal_range(network, last)
        releases.append(last + move * np.where(move < 0, last - least, most - last))
    return np.concatenate(releases[1:], axis=-1)


def outlooks(task: FloodTask, task_format: int) -> Any:
    """Each decision's observation, and the end's, with blanks for what depends on the releases.

    `task_format` is the newest among the environment's tasks, so that they all share a space.
    """
    network, steps = task.network, task.horizon(0)
    starts = np.array([*range(0, task.steps, task.commit_steps("live")), task.steps])
    dams, gauges, gauge_steps = len(task.dams), len(task.gauges), network.costed.shape[1] - task.steps + steps
    inflow, local = np.zeros((len(starts), 3, dams, steps)), np.zeros((len(starts), 3, gauges, gauge_steps))
    for decision, scenarios in enumerate(task.scenarios):
        for summary, flows in (
            (inflow[decision], scenarios.inflow_cfs),
            (local[decision], scenarios.local_cfs),
        ):
            if flows.size:
                summary[..., : flows.shape[-1]] = flows.min(0), scenarios.expected(flows), flows.max(0)
    scale = gauge_scale(network)
    blanks = np.zeros((len(starts), dams * (1 + network.memory) + gauges))
    parts = [starts / task.steps, blanks, inflow / _dam_scale(network), local / scale]
    if task_format > 1:
        guides = _moving_levels([d.storage_cost + d.end_storage_cost for d in network.dams], starts, steps)
        controls = _moving_levels([gauge.flow_cost for gauge in network.gauges], starts, gauge_steps)
        parts += [
            np.nan_to_num(_fill(network, guides)),
            np.nan_to_num(controls / scale),
            np.tile(_prices(network, scale), (len(starts), 1)),
            blanks[:, :dams],
        ]
    return _side_by_side(parts)


def fill_in(observations: Any, network: Network, state: State, scale: Array, task_format: int) -> None:
    """Fill the blanks of outlooks: storage, past releases, peaks, and in format 2 what the outlets pass."""
    storage, dam_scale = state.storage_af[..., None], _dam_scale(network)
    peaks = np.maximum(state.peak_cfs[..., None], 0) / scale
    known = _side_by_side([_fill(network, storage), state.past_releases_cfs / dam_scale, peaks])
    observations[:, 1 : 1 + known.shape[1]] = known
    if task_format > 1:
        passing = outlet_capacity(network, storage) / dam_scale
        observations[:, -len(network.dams) :] = passing[..., 0].clip(-BOUND, 1)


def gauge_scale(network: Network) -> Array:
    """The lowest flow at which each gauge's costs change at step 0, or else all that the dams release."""
    most = network.limits["release_max_cfs"].sum()
    levels = ([h.level_at(0) for name in GAUGE_CURVES for h in getattr(g, name)] for g in network.gauges)
    lowest = [min((level for level in each if level > 0), default=most) for each in levels]
    return _or_one(np.array(lowest)[:, None])


def _moving_levels(curves: list[Curve], starts: Any, steps: int) -> Array:
    """`(start, place, lead time)`: each curve's first level that moves. NaN without one, and past its end."""
    levels = np.full((len(curves), starts[-1] + steps), np.nan)
    for row, curve in zip(levels, curves, strict=True):
        moving = next((hinge.level for hinge in curve if isinstance(hinge.level, tuple)), ())
        row[: len(moving)] = moving
    return levels[:, starts[:, None] + np.arange(steps)].swapaxes(0, 1)


def _prices(network: Network, scale: Array) -> Array:
    """What one more cfs for a step costs in each band of each curve, compressed by asinh."""
    low, high = network.limits["storage_min_af"], network.limits["storage_max_af"]
    storages, most = low + _FILLS * _or_one(high - low), _dam_scale(network)
    bands = {
        "storage_cost": storages,
        "end_storage_cost": storages,
        "release_cost": _FILLS * most,
        "change_cost": most * [-1, 0, 1],
        "outlet_cost": most * [0, 1],
        "flow_cost": _FLOODS * scale,
        "peak_cost": _FLOODS * scale,
    }
    prices = []
    for name, edges in bands.items():
        step = network.steps - 1 if name == "end_storage_cost" else 0
        costs = network.curves[name](edges.T[..., None], step)[..., 0].T
        prices.append(np.diff(costs) / np.diff(edges) * (network.af_per_cfs if edges is storages else 1))
    return np.arcsinh(np.concatenate(prices, axis=None))


def _side_by_side(parts: list[Array]) -> Any:
    rows = np.hstack([part.reshape(len(part), -1) for part in parts])
    return rows.clip(-BOUND, BOUND).astype(np.float32)


def _fill(network: Network, storage: Array) -> Array:
    low, high = network.limits["storage_min_af"], network.limits["storage_max_af"]
    return (storage - low) / _or_one(high - low)


def _dam_scale(network: Network) -> Array:
    return _or_one(network.limits["release_max_cfs"])


def _or_one(scale: Array) -> Array:
    return np.where(scale > 0, scale, 1.0)
