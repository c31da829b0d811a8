"""A flood decision as the fixed, scaled boxes that a stock learner takes."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from floodgate.episodes import FloodEpisode
from floodgate.gym.actions import read_action
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.rules import legal_range, ramp_origin
from sim.flood.task import FloodTask
from sim.schema import Array

BOUND = 50.0  # of a scaled observation; a flow this many times its scale is clipped


def action_space(task: FloodTask) -> Box:
    return Box(-1.0, 1.0, (len(task.dams) * min(task.commit_steps("live"), task.steps),), np.float32)


def observation_space(task: FloodTask) -> Box:
    dams, gauges, network = len(task.dams), len(task.gauges), task.network
    size = 1 + dams * (1 + network.memory) + gauges + 3 * (dams * task.steps + network.costed.size)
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


def features(episode: FloodEpisode) -> Any:
    """Progress, storage, past releases, peaks, and the scenarios' least, mean and most by lead time."""
    network, state = episode.network, episode.state
    low, high = network.limits["storage_min_af"], network.limits["storage_max_af"]
    dam_scale, gauge_scale = _or_one(network.limits["release_max_cfs"]), _gauge_scale(network)
    inflow, local = np.zeros((3, len(network.dams), network.steps)), np.zeros((3, *network.costed.shape))
    if not episode.done:
        scenarios = episode.observe().scenarios
        for summary, flows in (inflow, scenarios.inflow_cfs), (local, scenarios.local_cfs):
            summary[..., : flows.shape[-1]] = flows.min(axis=0), flows.mean(axis=0), flows.max(axis=0)
    parts = (
        np.array(state.step / network.steps),
        (state.storage_af[:, None] - low) / _or_one(high - low),
        state.past_releases_cfs / dam_scale,
        np.maximum(state.peak_cfs[:, None], 0) / gauge_scale,
        inflow / dam_scale,
        local / gauge_scale,
    )
    return np.clip(np.concatenate(parts, axis=None), -BOUND, BOUND).astype(np.float32)


def _gauge_scale(network: Network) -> Array:
    """The lowest flow at which each gauge's costs change, or else all that the dams can release."""
    most = network.limits["release_max_cfs"].sum()
    levels = ([h.level for h in (*g.flow_cost, *g.peak_cost) if h.level > 0] for g in network.gauges)
    return _or_one(np.array([min(each, default=most) for each in levels])[:, None])


def _or_one(scale: Array) -> Array:
    return np.where(scale > 0, scale, 1.0)
