"""A flood task, as it is stored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sim.errors import InputError, unknown
from sim.flood.network import (
    MAX_DAMS,
    MAX_GAUGES,
    MAX_STEPS,
    Network,
    Route,
    StepHours,
    Steps,
)
from sim.flood.physics import Flows, State
from sim.flood.rules import commit_violations, holding
from sim.flood.terms import DamTerms, GaugeTerms
from sim.schema import (
    LARGEST,
    MODES,
    Array,
    Cost,
    Count,
    Many,
    Meta,
    Mode,
    Name,
    Number,
    Schema,
    Series,
    TaskFormat,
    digest_of,
    read_only,
)

MAX_SCENARIOS = 1_000
MAX_GAUGE_STEPS = 12_000
MAX_ROUTES = MAX_DAMS * (MAX_GAUGES + 1)
YEAR_HOURS = 366 * 24

Releases = Annotated[dict[str, Series], Field(fail_fast=True)]
Scenarios = Annotated[dict[str, Many[Series]], Field(fail_fast=True)]


class Dam(DamTerms):
    storage_af: Number
    past_releases_cfs: Series = Field(min_length=1)
    inflow_cfs: Series
    meta: Meta | None = None

    @model_validator(mode="after")
    def _starts_within_limits(self) -> Self:
        if not self.release_min_cfs <= self.past_releases_cfs[-1] <= self.release_max_cfs:
            raise ValueError(
                f"past_releases_cfs: the last one ({self.past_releases_cfs[-1]:g}) is outside the release "
                f"limits ({self.release_min_cfs:g} to {self.release_max_cfs:g})"
            )
        return self


class Gauge(GaugeTerms):
    local_cfs: Series = Field(min_length=1, max_length=MAX_GAUGE_STEPS)
    meta: Meta | None = None


class Forecast(Schema):
    """The scenarios for one decision: the s-th series of every place make scenario s."""

    inflow_cfs: Scenarios
    local_cfs: Scenarios = Field(default_factory=dict)
    probabilities: Many[Annotated[Number, Field(gt=0)]] | None = None
    """By default the scenarios are equally likely."""

    @field_validator("probabilities")
    @classmethod
    def _sum_to_one(cls, probabilities: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if probabilities is not None and abs(sum(probabilities) - 1) > 1e-6 + 1e-12:
            raise ValueError(f"sum to {sum(probabilities):.10g}, not 1")
        return probabilities


class Live(Schema):
    commit_steps: Annotated[Count, Field(le=LARGEST)]
    lookahead_steps: Annotated[Count, Field(le=LARGEST)] | None = None
    """Each decision is valued as if the task ended this many steps after its start."""
    forecasts: Many[Forecast] = Field(max_length=MAX_STEPS)


class Yardstick(Schema):
    """For each mode, the releases that stand for ρ = 1. A mode without any has holding."""

    plan: Releases | None = None
    live: Releases | None = None


class FloodReference(Schema):
    """Stored answers. Those of a mode that the task does not have are absent."""

    digest: str
    optimum: Cost | None = None
    lazy: Cost | None = None
    releases_cfs: Releases | None = None
    lazy_regret: Cost | None = None
    hindsight: Cost | None = None
    """The least cost on the true flows, under live mode's rules."""


class FloodTask(Schema):
    """Dams to run through one storm."""

    format: TaskFormat
    kind: Literal["flood"]
    id: Name
    start: datetime
    step_hours: StepHours
    steps: Steps
    dams: Many[Dam] = Field(max_length=MAX_DAMS)
    gauges: Many[Gauge] = Field((), max_length=MAX_GAUGES)
    routes: Many[Route] = Field((), max_length=MAX_ROUTES)
    live: Live | None = None
    lazy_releases_cfs: Yardstick | None = None
    meta: Meta | None = None
    reference: FloodReference | None = None

    @field_validator("start", mode="before")
    @classmethod
    def _has_offset(cls, value: object) -> datetime:
        if isinstance(value, datetime) and value.tzinfo is None:
            return value.replace(tzinfo=UTC)  # as Arrow, and so `datasets`, hands back a time with an offset
        start = datetime.fromisoformat(value) if isinstance(value, str) else value
        if not isinstance(start, datetime) or start.utcoffset() is None:
            raise ValueError("should be an ISO time with its offset, such as 2025-02-13T00:00:00-06:00")
        return start

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        _ = self.network  # building it checks the ids and routes
        self._check_calendar()
        for index, dam in enumerate(self.dams):
            if len(dam.inflow_cfs) != self.steps:
                raise ValueError(
                    f"dams[{index}].inflow_cfs: has {len(dam.inflow_cfs)} values for {self.steps} steps"
                )
        if self.live:
            self._check_forecasts(self.live)
        for mode in MODES:
            self._check_yardstick(mode)
        if self.format == 1 and (addition := next(self._additions(), None)):
            raise ValueError(f"format: should be 2, as the task has {addition}")
        return self

    def _additions(self) -> Iterator[str]:
        """What the task uses that format 1 lacks."""
        if any(place.moving_curves for place in (*self.dams, *self.gauges)):
            yield "moving levels"
        if any(dam.outlets for dam in self.dams):
            yield "outlets"
        if self.live and any(forecast.probabilities for forecast in self.live.forecasts):
            yield "probabilities"
        if self.live and self.live.lookahead_steps:
            yield "lookahead_steps"
        if self.lazy_releases_cfs:
            yield "lazy_releases_cfs"

    def _check_yardstick(self, mode: Mode) -> None:
        if (given := getattr(self.lazy_releases_cfs, mode, None)) is None:
            return
        field = f"lazy_releases_cfs.{mode}"
        _check_ids(field, given, self.network.dam_ids)
        for dam, series in given.items():
            if len(series) != self.steps:
                raise ValueError(f"{field}.{dam}: has {len(series)} values for {self.steps} steps")
        last = self.initial_state.last_release_cfs
        for fault in commit_violations(self.network, 0, last, self.lazy_releases(mode)):
            where = f"{field}.{fault['dam']}[{fault['step']}]"
            raise ValueError(f"{where}: breaks {fault['limit']} by {fault['amount']:.6g} cfs")

    def _check_calendar(self) -> None:
        if not 1 / 3600 <= self.step_hours <= YEAR_HOURS:
            raise ValueError(f"step_hours: should be from a second to a year, not {self.step_hours:g} h")
        length = timedelta(hours=self.step_hours * max([self.steps, *self.network.gauge_steps]))
        if length > datetime.max - self.start.replace(tzinfo=None):
            raise ValueError("start: the task would end after the year 9999")

    def _check_forecasts(self, live: Live) -> None:
        if live.lookahead_steps and live.lookahead_steps < live.commit_steps:
            raise ValueError(
                f"live.lookahead_steps: is {live.lookahead_steps}, and should be at least commit_steps "
                f"({live.commit_steps})"
            )
        starts = range(0, self.steps, live.commit_steps)
        if len(live.forecasts) != len(starts):
            raise ValueError(f"live.forecasts: has {len(live.forecasts)} for {len(starts)} decisions")
        for index, (start, forecast) in enumerate(zip(starts, live.forecasts, strict=True)):
            field = f"live.forecasts[{index}]"
            scenarios = len(next(iter(forecast.inflow_cfs.values()), ()))
            steps = self.horizon(start) - start
            inflows = dict.fromkeys(self.network.dam_ids, steps)
            locals_ = {gauge.id: steps + len(gauge.local_cfs) - self.steps for gauge in self.gauges}
            _check_scenarios(f"{field}.inflow_cfs", forecast.inflow_cfs, inflows, scenarios)
            _check_scenarios(f"{field}.local_cfs", forecast.local_cfs, locals_, scenarios)
            if forecast.probabilities and len(forecast.probabilities) != scenarios:
                raise ValueError(
                    f"{field}.probabilities: has {len(forecast.probabilities)} for {scenarios} scenarios"
                )

    def __repr__(self) -> str:
        return f"FloodTask({self.id!r}, dams={len(self.dams)}, gauges={len(self.gauges)}, steps={self.steps})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from sim.display import task_card

        live = self.live and f"{len(self.live.forecasts)} decisions, of {self.live.commit_steps} steps"
        when = {"start": self.start, "horizon": f"{self.steps} steps of {self.step_hours:g} h", "live": live}
        places = {"dams": self.network.dam_ids, "gauges": self.network.gauge_ids}
        return task_card(f"Flood task {self.id}", self.meta, when | places)

    @cached_property
    def network(self) -> Network:
        # Rebuilt from the terms alone, so that it carries nothing of the true flows.
        return Network(
            step_hours=self.step_hours,
            steps=self.steps,
            dams=tuple(DamTerms(**{f: getattr(dam, f) for f in DamTerms.model_fields}) for dam in self.dams),
            gauges=tuple(
                GaugeTerms(**{f: getattr(gauge, f) for f in GaugeTerms.model_fields}) for gauge in self.gauges
            ),
            gauge_steps=tuple(len(gauge.local_cfs) for gauge in self.gauges),
            routes=self.routes,
        )

    @cached_property
    def initial_state(self) -> State:
        ages = range(self.network.memory, 0, -1)
        past = [dam.past_releases_cfs for dam in self.dams]
        return State(
            step=0,
            storage_af=read_only([dam.storage_af for dam in self.dams]),
            past_releases_cfs=read_only(
                [[series[-min(age, len(series))] for age in ages] for series in past]
            ),
            peak_cfs=read_only([-np.inf] * len(self.gauges)),
        )

    @cached_property
    def truth(self) -> Flows:
        """The flows that really happen."""
        inflows, locals_ = [[dam.inflow_cfs] for dam in self.dams], [[g.local_cfs] for g in self.gauges]
        return stack_scenarios(inflows, locals_)[0]

    @cached_property
    def scenarios(self) -> tuple[Flows, ...]:
        """Each live decision's forecast, with scenarios on the first axis."""
        if not self.live:
            return ()
        return tuple(
            stack_scenarios(
                [forecast.inflow_cfs[dam.id] for dam in self.dams],
                [forecast.local_cfs[gauge.id] for gauge in self.gauges],
                forecast.probabilities,
            )
            for forecast in self.live.forecasts
        )

    def horizon(self, step: int) -> int:
        """After how many steps the task ends for the live decision at `step`."""
        lookahead = self.live and self.live.lookahead_steps
        return min(self.steps, step + lookahead) if lookahead else self.steps

    def lazy_releases(self, mode: Mode) -> Array:
        """`(dam, step)`: the yardstick's releases, which stand for ρ = 1. By default they are holding."""
        if (given := getattr(self.lazy_releases_cfs, mode, None)) is None:
            return holding(self.network, self.initial_state, self.steps)
        return np.array([given[dam] for dam in self.network.dam_ids])

    def commit_steps(self, mode: Mode) -> int:
        """How many steps one decision commits. Refuses a mode that the task cannot be played in."""
        if mode == "plan":
            return self.steps
        if mode != "live":
            raise InputError(f"mode: should be 'plan' or 'live', not {mode!r}")
        if not self.live:
            raise InputError("live: the task has no forecasts, so it has plan mode only")
        if self._unpriced_limit:
            raise InputError(self._unpriced_limit)
        return self.live.commit_steps

    @cached_property
    def _unpriced_limit(self) -> str | None:
        for index, dam in enumerate(self.dams):
            for side, limit in ("below", "storage_min_af"), ("above", "storage_max_af"):
                levels = (hinge.level for hinge in dam.storage_cost if hinge.side_name == side and hinge.rate)
                if not any(np.all(np.equal(level, getattr(dam, limit))) for level in levels):
                    return (
                        f"dams[{index}].storage_cost: live mode prices the storage limits, so {dam.id!r} "
                        f"needs a hinge {side!r} its {limit} ({getattr(dam, limit):.12g}) with a rate above 0"
                    )
        return None

    @property
    def fresh_reference(self) -> FloodReference | None:
        """The stored answers, unless the task has changed since they were found."""
        return self.reference if self.reference and self.reference.digest == self.digest else None

    @cached_property
    def digest(self) -> str:
        """A fingerprint of all that decides a grade."""
        return digest_of(self._values())

    def _values(self) -> Iterator[Any]:
        state = self.initial_state
        yield from (self.network.digest, state.storage_af, state.past_releases_cfs)
        yield self.live.commit_steps if self.live else 0
        for flows in self.truth, *self.scenarios:
            yield from (flows.inflow_cfs, flows.local_cfs)
        # Additions count by name and only where they are used, so that no earlier digest moves.
        if self.live and self.live.lookahead_steps:
            yield from ("lookahead_steps", self.live.lookahead_steps)
        for index, forecast in enumerate(self.live.forecasts if self.live else ()):
            if forecast.probabilities:
                yield from (f"probabilities {index}", forecast.probabilities)
        for mode in MODES:
            if getattr(self.lazy_releases_cfs, mode, None) is not None:
                yield from (f"lazy_releases_cfs {mode}", self.lazy_releases(mode))


def stack_scenarios(
    inflows: Sequence[Sequence[Series]],
    locals_: Sequence[Sequence[Series]],
    probabilities: Sequence[float] | None = None,
) -> Flows:
    """Series given as `[place][scenario][step]`, as arrays with the scenarios on the first axis."""
    inflow = read_only(np.swapaxes(np.array(inflows), 0, 1))
    steps = max((len(series[0]) for series in locals_), default=inflow.shape[-1])
    local = np.zeros((len(inflow), len(locals_), steps))
    for gauge, series in enumerate(locals_):
        local[:, gauge, : len(series[0])] = series
    shares = None if probabilities is None else read_only(np.divide(probabilities, sum(probabilities)))
    return Flows(inflow, read_only(local), shares)


def _check_ids(field: str, given: Mapping[str, object], ids: Sequence[str]) -> None:
    for name in sorted(given.keys() - set(ids)):
        raise ValueError(f"{field}: {unknown('id', name, ids)}")
    for name in ids:
        if name not in given:
            raise ValueError(f"{field}.{name}: missing")


def _check_scenarios(
    field: str, given: Mapping[str, tuple[Series, ...]], steps: dict[str, int], scenarios: int
) -> None:
    _check_ids(field, given, list(steps))
    for name, length in steps.items():
        if not 1 <= len(given[name]) <= MAX_SCENARIOS:
            raise ValueError(f"{field}.{name}: has {len(given[name])} scenarios, not 1 to {MAX_SCENARIOS}")
        if len(given[name]) != scenarios:
            raise ValueError(f"{field}.{name}: has {len(given[name])} scenarios, others have {scenarios}")
        for index, series in enumerate(given[name]):
            if len(series) != length:
                raise ValueError(f"{field}.{name}[{index}]: has {len(series)} values, and needs {length}")
