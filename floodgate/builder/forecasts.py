"""Forecast scenarios among which the truth is just one more member.

The truth and each scenario lie at their own independent error from a common centre, which nobody sees. An
error is the sum of the revisions still to come, one a step (Heath and Jackson's martingale model of
forecast evolution), so each forecast holds all that the earlier ones knew. Errors move a flood in time as
well as in size, so no scenario shows when the crest really comes.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from floodgate.basins.forecast_errors import ForecastErrors
from sim.flood.physics import hold, simulate
from sim.flood.rules import ramp_origin
from sim.flood.task import FloodTask
from sim.schema import Array, digest_of

NARROWEST = 1 / 4  # errors narrowed to less than this share would give the truth away


def draw_forecasts(
    truth: Array,
    errors: ForecastErrors,
    step_hours: float,
    commit_steps: int,
    steps: int,
    scenarios: int,
    key: str,
) -> list[Array]:
    """For each decision, `(scenario, place, step)` from that decision on, given `truth` as `(place, step)`.

    The draws depend on `key` and on the true flows, so knowing the key does not let an agent repeat them.
    """
    rng = np.random.default_rng(int(digest_of([key, truth]), 16))
    places, length = truth.shape
    scale = _Scale(truth, rng)
    scaled, times = scale.of(truth), np.arange(length)
    rows = np.arange(places)[:, None] * length

    forecasts = []
    error = np.zeros(
        (1 + scenarios, places + 2, length)
    )  # the truth's first; at each place, all, and in time
    for start, revision in _revisions(errors, step_hours, commit_steps, steps, length):
        error[..., start:] += rng.standard_normal((1 + scenarios, places + 2, length - start)) @ revision
        miss = error[1:, :, start:] - error[:1, :, start:]
        own, shared, timing = miss[:, :places], miss[:, -2:-1], miss[:, -1:]
        when = np.clip(times[start:] + timing * errors.timing_hours / step_hours, 0, length - 1)
        shifted = np.interp(rows + when, np.arange(scaled.size), scaled.ravel())
        size = np.sqrt(errors.place_correlation) * shared + np.sqrt(1 - errors.place_correlation) * own
        forecasts.append(scale.flow(shifted + size))
    return forecasts[::-1]


def side_by_side(series: list[Array]) -> Array:
    """Series of unequal lengths as one `(place, step)` array, each held at its last value."""
    length = max(map(len, series))
    return np.array([hold(each, length) for each in series])


def within_design_flood(task: FloodTask) -> FloodTask:
    """The task, with each lake's forecast errors narrowed until its dam can pass every scenario.

    A dam is built for the greatest flood that its catchment can give, so a scenario that overtops it whatever
    the gates do is not a possible one. Left in, its price would swamp every other decision. All of a lake's
    errors shrink by one factor, so the truth keeps its rank in every step and in every volume.
    """
    shares = passable_share(task)
    narrowed = np.flatnonzero((shares >= NARROWEST) & (shares < 1))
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
        forecasts.append({"inflow_cfs": inflows, "local_cfs": forecast.local_cfs})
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


@lru_cache(maxsize=4)
def _revisions(
    errors: ForecastErrors, step_hours: float, commit_steps: int, steps: int, length: int
) -> list[tuple[int, Array]]:
    """From the last decision back: its step, and the matrix that turns white noise into its revision.

    That revision is the sum of one for each step until the next decision. A single one would leave a kink in
    every scenario at the next decision's step, from which the centre's error could be read.
    """
    times = np.arange(length)
    apart = np.abs(times[:, None] - times) * step_hours / 24 / errors.correlation_days
    alike = (1 + apart) * np.exp(-apart)  # Matérn 3/2: as smooth as a hydrograph
    by_lead = np.sqrt(np.diff(errors.variance((times + 0.5) * step_hours / 24), prepend=0))
    size = np.tril(by_lead[times[:, None] - times])  # [step that is forecast, step of the revision]

    def factor(count: int, revisions: int) -> Array:
        sizes = size[:count, :revisions]
        return np.linalg.cholesky(alike[:count, :count] * (sizes @ sizes.T) + 1e-10 * np.eye(count)).T

    *starts, last = range(0, steps, commit_steps)
    usual = factor(length, commit_steps)
    earlier = [(start, usual[: length - start, : length - start]) for start in reversed(starts)]
    return [(last, factor(length - last, length)), *earlier]


class _Scale:
    """The scale on which errors add: ln(flow), but linear through zero and beyond a great flood.

    So zero and negative flows have errors too, and a wet scenario is not twenty times the crest.
    """

    def __init__(self, truth: Array, rng: np.random.Generator) -> None:
        crest = np.maximum(np.abs(truth).max(axis=1, keepdims=True), 1.0)
        self.great = crest * 3 ** rng.random(
            crest.shape
        )  # random, or the scenarios' bend would give the crest away
        self.trickle = np.maximum(self.great / 1000, 1.0)

    def of(self, flow: Array) -> Array:
        return np.arcsinh(np.sinh(flow / self.great) * self.great / self.trickle)

    def flow(self, scaled: Array) -> Array:
        return np.arcsinh(np.sinh(scaled) * self.trickle / self.great) * self.great
