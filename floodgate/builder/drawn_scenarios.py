"""Forecast scenarios drawn around the true flows, among which the truth is just one more member.

The truth and each scenario lie at their own independent error from a common centre, which nobody sees. An
error is the sum of the revisions still to come, one for each step (Heath and Jackson's martingale model of
forecast evolution), so each forecast holds all that the earlier ones knew. Errors move a flood in time as
well as in size, so no scenario shows when the crest really comes. They go on each reach's own runoff and
travel downstream with it, so every scenario is a flood that the river could carry.

Sets pin their digests, so the draws must be the same everywhere. They use `RandomState`, the only stream
that NumPy promises to keep, and no matrix product or factorisation, whose rounding depends on the BLAS.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from floodgate.basins.forecast_errors import ForecastErrors
from floodgate.builder.runoff import Reaches
from sim.flood.physics import hold
from sim.schema import Array, digest_of

RECORD_MULTIPLE = 2  # a catchment can yield about this many times its largest recorded flow

# These multiples of a flood's own crest are drawn from a range, as a fixed one would give the crest away.
HEADROOM = (1.3, 2.0)  # the least room above the crest, which matters if the flood is scaled past the record
UNKNOWN_RECORD = (1.0, 3.0)  # stands in for the record where there is none

MIN_RUNOFF_SHARE = 1 / 8  # of a reach's drawn runoff, which it keeps however wet the reaches above it are
TRICKLE_SHARE = 1 / 4000  # of the ceiling; errors of smaller flows no longer shrink with the flow
NO_FLOW_CFS = 0.001  # a bound that rounds to zero, and can still be divided by


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Draws scenarios for some places. Without `reaches`, no water runs from one of them to another."""

    errors: ForecastErrors
    step_hours: float
    scenarios: int
    reaches: Reaches | None = None

    def draw(
        self,
        truth: Sequence[Array],
        decisions: Sequence[int],
        leads: int,
        key: str,
        record: Sequence[Array] | None = None,
    ) -> list[Array]:
        """Draw `(scenario, place, step)` for each decision's step, for up to `leads` steps from there.

        `truth` and `record` have a series for each place, and the record may have NaN for its gaps. The
        draws depend on the true flows as well as on `key`, so an agent who knows the key cannot repeat them.
        """
        flows = side_by_side(truth)
        rng = np.random.RandomState(np.random.PCG64(int(digest_of([key, flows]), 16)))
        runoff = self._runoff(truth)
        places, steps = runoff.shape
        runoff_bounds = _Bounds.around(runoff, None if record is None else self._runoff(record), rng)
        flow_bounds = _Bounds.around(flows, None if record is None else side_by_side(record), rng)
        correlation = self.errors.place_correlation

        forecasts = []
        for start, errors in zip(
            decisions, self._errors(rng, places + 2, decisions, leads, steps), strict=True
        ):
            misses = (errors[1:] - errors[0])[..., : steps - start]  # the first member is the truth
            own, shared, timing = misses[:, :-2], misses[:, -2:-1], misses[:, -1]
            times = start + np.arange(misses.shape[-1]) + timing * self.errors.timing_hours / self.step_hours
            shifted = np.stack([np.interp(times, np.arange(steps), series) for series in runoff], axis=1)
            log_error = math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own
            scenarios = runoff_bounds.with_error(shifted, log_error)
            if reaches := self.reaches:
                past = flows[:, :start]
                wanted = flow_bounds.with_error(
                    reaches.flows(shifted, past), _routed_error(reaches, shifted, log_error, past)
                )
                # Where the ceilings disagree, keeping the water comes first.
                least = np.where(shifted > 0, MIN_RUNOFF_SHARE * scenarios, runoff_bounds.floor)
                scenarios = reaches.nearest_flows(wanted, least, runoff_bounds.ceiling, past)
            forecasts.append(scenarios)
        return forecasts

    def _runoff(self, flows: Sequence[Array]) -> Array:
        return self.reaches.runoff(flows) if self.reaches else side_by_side(flows)

    def _errors(
        self, rng: np.random.RandomState, series: int, decisions: Sequence[int], leads: int, steps: int
    ) -> Array:
        """Draw independent series of errors, as `(decision, member, series, lead)`.

        The error for a step, seen from `lead` steps before it, is the sum of the revisions made at that
        lead and at every shorter one. Every step makes a revision, not only those with a decision: otherwise
        the scenarios would have kinks at the later decisions, from which the centre's error could be read.
        """
        step_days = self.step_hours / 24
        sizes = np.sqrt(np.diff(self.errors.variance((np.arange(leads) + 0.5) * step_days), prepend=0))
        shape = (steps, 1 + self.scenarios, series)

        # Two autoregressions in a row, both of variance 1, make a revision as smooth as a hydrograph.
        decay = math.exp(-step_days / self.errors.correlation_days)
        renewal, norm = 1 - decay**2, math.sqrt(1 + decay**2)
        rough = rng.standard_normal(shape)  # by the step at which the revision is made
        smooth = (rough + decay * rng.standard_normal(shape)) / norm

        total = np.zeros((steps + leads, *shape[1:]))  # by the step that is forecast
        errors = np.empty((len(decisions), *shape[1:], leads))
        for lead, size in enumerate(sizes):
            if size > 0:
                total[lead:steps] += size * smooth
                rough = decay * rough[:-1] + math.sqrt(renewal) * rng.standard_normal(rough[:-1].shape)
                smooth = decay * smooth[:-1] + renewal / norm * rough
            errors[..., lead] = total[np.add(decisions, lead)]
        return errors


def _routed_error(reaches: Reaches, runoff: Array, log_error: Array, past: Array) -> Array:
    """Average the reaches' errors in ln(flow) at each place, by the share of its water that each one brings.

    Adding up the reaches' drawn runoff would not do. A sum of skewed errors is too wet more often than too
    dry, so the truth would rank low at every gauge that has another above it. Water that passed a gauge
    before the decision has no error.
    """
    water = np.abs(runoff) + NO_FLOW_CFS
    routed: Array = reaches.flows(water * log_error, np.zeros_like(past)) / reaches.flows(water, np.abs(past))
    return routed


def side_by_side(series: Sequence[Array]) -> Array:
    """Stack series of unequal lengths as `(place, step)`, holding each at its last value."""
    steps = max(map(len, series))
    return np.array([hold(each, steps) for each in series])


@dataclass(frozen=True, eq=False)
class _Bounds:
    """The least and the most that each place's flow can be, both as `(place, 1)`."""

    floor: Array
    ceiling: Array

    @classmethod
    def around(cls, truth: Array, record: Array | None, rng: np.random.RandomState) -> Self:
        """The floor is zero, unless the true flow is negative at some step: then the reach can lose water."""
        crest, deepest_loss = _largest(truth), _largest(-truth)
        headroom = rng.uniform(*HEADROOM, crest.shape)
        largest = crest * rng.uniform(*UNKNOWN_RECORD, crest.shape) if record is None else _largest(record)
        return cls(-headroom * deepest_loss, np.maximum(RECORD_MULTIPLE * largest, headroom * crest))

    def with_error(self, flows: Array, log_error: Array) -> Array:
        """Multiply ordinary flows by exp(`log_error`), with less effect the nearer they come to a bound.

        The error is added on a scale that is logarithmic in the middle, linear through zero, and infinite at
        the bounds. The scale rises throughout, so the order of the members is that of their errors.
        """
        trickle = np.maximum(TRICKLE_SHARE * (self.ceiling - self.floor), 1.0)
        # A shift in time can carry a sum past the bounds.
        flows = np.clip(flows, 0.99 * self.floor, 0.99 * self.ceiling)
        unbounded = flows / np.sqrt(1 - self._share_of_bound(flows) ** 2)
        moved = trickle * np.sinh(np.arcsinh(unbounded / trickle) + log_error)
        bounded: Array = moved / np.sqrt(1 + self._share_of_bound(moved) ** 2)
        return bounded

    def _share_of_bound(self, flows: Array) -> Array:
        return flows / np.where(flows < 0, self.floor, self.ceiling)


def _largest(series: Array) -> Array:
    largest: Array = np.nanmax(series, axis=1, keepdims=True, initial=NO_FLOW_CFS)
    return largest
