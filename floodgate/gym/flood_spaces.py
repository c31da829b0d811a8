"""A flood decision as the fixed, scaled boxes that a stock learner takes."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from floodgate.episodes import FloodEpisode
from floodgate.episodes.flood_view import outlet_capacity
from floodgate.gym.actions import read_action
from sim.flood.curves import Curve
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.rules import legal_range, ramp_origin
from sim.flood.task import FloodTask
from sim.flood.terms import GAUGE_CURVES
from sim.schema import Array

BOUND = 50.0  # of a scaled observation; a flow this many times its scale is clipped


def action_space(task: FloodTask) -> Box:
    return Box(-1.0, 1.0, (len(task.dams) * min(task.commit_steps("live"), task.steps),), np.float32)


def observation_space(task: FloodTask, task_format: int) -> Box:
    """`task_format` is the newest among the environment's tasks, so that they all share a space."""
    dams, gauges, network = len(task.dams), len(task.gauges), task.network.until(task.horizon(0))
    ahead = dams * network.steps + network.costed.size
    size = 1 + dams * (1 + network.memory) + gauges + 3 * ahead + (dams + ahead) * (task_format > 1)
    return Box(-BOUND, BOUND, (size,), np.float32)


def releases_for(observation: Observation, action: Any, shape: tuple[int, ...] | None) -> Array:
    """For each dam and then each step: −1 is the least legal release, 0 holds, and 1 is the most."""
    network = observation.network
    moves = read_action(action, shape).clip(-1, 1).reshape(len(network.dams), -1, 1).swapaxes(0, 1)
    releases = [ramp_origin(network, observation.state.last_release_cfs)]
    # A last commit that is shorter than the others ignores the rest of the action.
    for move in moves[: observation.commit_steps]:
        last = releases[-1]
        least, most = legal_range(network, last)
        releases.append(last + move * np.where(move < 0, last - least, most - last))
    return np.hstack(releases[1:])


def features(episode: FloodEpisode, task_format: int) -> Any:
    """Progress, storage, past releases, peaks, and the scenarios' least, mean and most by lead time.

    Format 2 adds what each dam can release at its present storage, and the moving levels by lead time.
    """
    network, state = episode.network, episode.state
    low, high = network.limits["storage_min_af"], network.limits["storage_max_af"]
    dam_scale, gauge_scale = _or_one(network.limits["release_max_cfs"]), _gauge_scale(network)
    steps = episode.task.horizon(0)
    gauge_steps = network.costed.shape[1] - network.steps + steps
    inflow, local = np.zeros((3, len(network.dams), steps)), np.zeros((3, len(network.gauges), gauge_steps))
    if not episode.done:
        scenarios = episode.observe().scenarios
        for summary, flows in (inflow, scenarios.inflow_cfs), (local, scenarios.local_cfs):
            if flows.size:
                summary[..., : flows.shape[-1]] = flows.min(0), scenarios.expected(flows), flows.max(0)
    parts = [
        np.array(state.step / network.steps),
        (state.storage_af[:, None] - low) / _or_one(high - low),
        state.past_releases_cfs / dam_scale,
        np.maximum(state.peak_cfs[:, None], 0) / gauge_scale,
        inflow / dam_scale,
        local / gauge_scale,
    ]
    if task_format > 1:
        guides = _moving_levels(
            [d.storage_cost + d.end_storage_cost for d in network.dams], state.step, steps
        )
        controls = _moving_levels([gauge.flow_cost for gauge in network.gauges], state.step, gauge_steps)
        parts += [
            np.minimum(outlet_capacity(network, state.storage_af[:, None]) / dam_scale, 1),
            np.nan_to_num((guides - low) / _or_one(high - low)),
            np.nan_to_num(controls / gauge_scale),
        ]
    return np.clip(np.concatenate(parts, axis=None), -BOUND, BOUND).astype(np.float32)


def _moving_levels(curves: list[Curve], first: int, steps: int) -> Array:
    """`(place, lead time)`: each curve's first level that moves. NaN without one, and past its end."""
    levels = np.full((len(curves), steps), np.nan)
    for row, curve in zip(levels, curves, strict=True):
        ahead = next((h.level[first : first + steps] for h in curve if isinstance(h.level, tuple)), ())
        row[: len(ahead)] = ahead
    return levels


def _gauge_scale(network: Network) -> Array:
    """The lowest flow at which each gauge's costs change at step 0, or else all that the dams release."""
    most = network.limits["release_max_cfs"].sum()
    levels = ([h.level_at(0) for name in GAUGE_CURVES for h in getattr(g, name)] for g in network.gauges)
    lowest = [min((level for level in each if level > 0), default=most) for each in levels]
    return _or_one(np.array(lowest)[:, None])


def _or_one(scale: Array) -> Array:
    return np.where(scale > 0, scale, 1.0)
