"""Narrow drawn forecasts until the dams can pass them, for tasks whose yardstick is holding.

Storage beyond a limit is so dear that one scenario in which holding overtops a dam swamps the scale of the
reward. Narrowing uses the true flows, so it is never applied to forecasts that were really issued.
"""

from __future__ import annotations

import numpy as np

from sim.flood.physics import hold, simulate
from sim.flood.rules import ramp_origin
from sim.flood.task import FloodTask
from sim.schema import Array

MIN_SHARE = 1 / 4  # errors narrowed to less than this share would give the truth away


def within_design_flood(task: FloodTask) -> FloodTask:
    """Narrow each lake's forecast errors until its dam can pass every scenario.

    All of a lake's errors shrink by one factor, so the truth keeps its rank in every step and every volume.
    A lake that has an issued forecast at any decision is left alone. The task must have no look-ahead.
    """
    shares = passable_share(task)
    issued = {place for times in (task.meta or {}).get("forecasts_issued", ()) for place in times}
    is_drawn = np.array([dam.id not in issued for dam in task.dams])
    narrowed = np.flatnonzero(is_drawn & (shares >= MIN_SHARE) & (shares < 1))
    if not task.live or not narrowed.size:
        return task
    forecasts = []
    for forecast, scenarios in zip(task.live.forecasts, task.scenarios, strict=True):
        inflows = dict(forecast.inflow_cfs)
        for dam in narrowed:
            flows = scenarios.inflow_cfs[:, dam]
            truth = task.truth.inflow_cfs[dam, -flows.shape[1] :]
            error = np.trunc(0.99 * shares[dam] * (flows - truth))  # whole cfs, and clear of the limit
            inflows[task.dams[dam].id] = (truth + error + 0.0).tolist()
        forecasts.append(dict(forecast, inflow_cfs=inflows))
    return task.model_copy(update={"live": {"commit_steps": task.live.commit_steps, "forecasts": forecasts}})


def passable_share(task: FloodTask) -> Array:
    """For each lake, the share of its forecast errors at which no scenario forces it past a storage limit.

    The gates are held until the end of each commit, as in the episode that sets the reward's scale, and then
    opened or shut as fast as they go. The share is 0 where even the true flows get past a limit that way.
    """
    network, state, limits = task.network, task.initial_state, task.network.limits
    last = ramp_origin(network, state.last_release_cfs)
    held = simulate(network, state, task.truth, hold(last, task.steps)).storage_af
    shares = np.ones(len(task.dams))
    for scenarios in task.scenarios:
        start = task.steps - scenarios.inflow_cfs.shape[-1]
        moves = np.maximum(
            0, np.arange(task.steps - start) + 1 - (task.live.commit_steps if task.live else 0)
        )
        wetter = np.cumsum(scenarios.inflow_cfs - task.truth.inflow_cfs[:, start:], axis=-1)
        for side, storage, release, ramp in (
            (1, "storage_max_af", "release_max_cfs", "ramp_up_cfs"),
            (-1, "storage_min_af", "release_min_cfs", "ramp_down_cfs"),
        ):
            relief = np.cumsum(np.minimum(side * (limits[release] - last), moves * limits[ramp]), axis=-1)
            room = side * (limits[storage] - held[:, start:]) / network.af_per_cfs + relief
            worst = np.maximum((side * wetter).max(axis=0), 1e-9)
            shares = np.minimum(shares, (room / worst).min(axis=1))
    return np.maximum(shares, 0)
