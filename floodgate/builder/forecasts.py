"""Forecast scenarios among which the truth is just one more member.

The truth and each scenario lie at their own independent error from a common centre, which nobody sees. An
error is the sum of the revisions still to come, one a decision (Heath and Jackson's martingale model of
forecast evolution), so each forecast holds all that the earlier ones knew. Errors move a flood in time as
well as in size, so no scenario shows when the crest really comes.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field

from sim.flood.physics import hold
from sim.schema import Amount, Array, Schema, digest_of

Days = Annotated[Amount, Field(gt=0)]
LogSpread = Annotated[Amount, Field(gt=0, le=3)]


class ForecastErrors(Schema):
    """How wrong a forecast is. The first four defaults are fitted to real ensembles (docs/forecasts.md)."""

    first_log_sd: LogSpread = 0.22
    """The standard deviation of ln(flow) at no lead."""
    last_log_sd: LogSpread = 0.9
    """The same at a very long lead."""
    growth_days: Days = 12
    """The variance covers 63% of the way from the first to the last in this time."""
    correlation_days: Days = 1.5
    """Revisions for times this far apart are correlated 0.74."""
    place_correlation: Annotated[Amount, Field(le=1)] = 0.7
    timing_hours: Annotated[Amount, Field(le=240)] = 18
    """The standard deviation of the timing, for each unit of that of ln(flow)."""

    def variance(self, lead_days: Array) -> Array:
        growth = max(0.0, self.last_log_sd**2 - self.first_log_sd**2)
        return self.first_log_sd**2 - growth * np.expm1(-lead_days / self.growth_days)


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


@lru_cache(maxsize=4)
def _revisions(
    errors: ForecastErrors, step_hours: float, commit_steps: int, steps: int, length: int
) -> list[tuple[int, Array]]:
    """From the last decision back: its step, and the matrix that turns white noise into its revision."""
    days = np.arange(length) * step_hours / 24
    apart = np.abs(days[:, None] - days) / errors.correlation_days
    smooth = np.linalg.cholesky((1 + apart) * np.exp(-apart) + 1e-9 * np.eye(length)).T  # Matérn 3/2
    variance = errors.variance(days + step_hours / 48)
    revisions, later = [], np.zeros(length)
    for start in reversed(range(0, steps, commit_steps)):
        count = length - start
        added = np.maximum(0, variance[:count] - later[start:])
        revisions.append((start, smooth[:count, :count] * np.sqrt(added)))
        later[start:] = variance[:count]
    return revisions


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
