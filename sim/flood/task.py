"""A flood task, as it is stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sim.errors import InputError, unknown
from sim.flood.network import (
    MAX_DAMS,
    MAX_GAUGES,
    MAX_STEPS,
    DamTerms,
    GaugeTerms,
    Network,
    Route,
    StepHours,
    Steps,
)
from sim.flood.physics import Flows, State
from sim.schema import (
    LARGEST,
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
    """Equally likely scenarios for one decision: the s-th series of every place make scenario s."""

    inflow_cfs: Scenarios
    local_cfs: Scenarios = Field(default_factory=dict)


class Live(Schema):
    commit_steps: Annotated[Count, Field(le=LARGEST)]
    forecasts: Many[Forecast] = Field(max_length=MAX_STEPS)


class FloodReference(Schema):
    """Stored answers. Those of a mode that the task does not have are absent."""

    digest: str
    optimum: Cost | None = None
    lazy: Cost | None = None
    releases_cfs: Annotated[dict[str, Series], Field(fail_fast=True)] | None = None
    lazy_regret: Cost | None = None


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
        return self

    def _check_calendar(self) -> None:
        if not 1 / 3600 <= self.step_hours <= YEAR_HOURS:
            raise ValueError(f"step_hours: should be from a second to a year, not {self.step_hours:g} h")
        length = timedelta(hours=self.step_hours * max([self.steps, *self.network.gauge_steps]))
        if length > datetime.max - self.start.replace(tzinfo=None):
            raise ValueError("start: the task would end after the year 9999")

    def _check_forecasts(self, live: Live) -> None:
        starts = range(0, self.steps, live.commit_steps)
        if len(live.forecasts) != len(starts):
            raise ValueError(f"live.forecasts: has {len(live.forecasts)} for {len(starts)} decisions")
        for index, (start, forecast) in enumerate(zip(starts, live.forecasts, strict=True)):
            field = f"live.forecasts[{index}]"
            scenarios = len(next(iter(forecast.inflow_cfs.values()), ()))
            inflows = {dam.id: self.steps - start for dam in self.dams}
            locals_ = {gauge.id: len(gauge.local_cfs) - start for gauge in self.gauges}
            _check_scenarios(f"{field}.inflow_cfs", forecast.inflow_cfs, inflows, scenarios)
            _check_scenarios(f"{field}.local_cfs", forecast.local_cfs, locals_, scenarios)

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
        return stack_scenarios(self.network, 0, inflows, locals_)[0]

    @cached_property
    def scenarios(self) -> tuple[Flows, ...]:
        """Each live decision's forecast, with scenarios on the first axis."""
        if not self.live:
            return ()
        return tuple(
            stack_scenarios(
                self.network,
                index * self.live.commit_steps,
                [forecast.inflow_cfs[dam.id] for dam in self.dams],
                [forecast.local_cfs[gauge.id] for gauge in self.gauges],
            )
            for index, forecast in enumerate(self.live.forecasts)
        )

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
                if not any(getattr(h, side) == getattr(dam, limit) and h.rate for h in dam.storage_cost):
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
        state = self.initial_state
        flows = [
            array for each in (self.truth, *self.scenarios) for array in (each.inflow_cfs, each.local_cfs)
        ]
        commit_steps = self.live.commit_steps if self.live else 0
        return digest_of(
            [self.network.digest, state.storage_af, state.past_releases_cfs, commit_steps, *flows]
        )


def stack_scenarios(
    network: Network, start: int, inflows: Sequence[Sequence[Series]], locals_: Sequence[Sequence[Series]]
) -> Flows:
    """Series from step `start` on, given as `[place][scenario][step]`, with scenarios on the first axis."""
    local = np.zeros((len(inflows[0]), len(locals_), network.costed.shape[1] - start))
    for gauge, series in enumerate(locals_):
        local[:, gauge, : len(series[0])] = series
    return Flows(read_only(np.swapaxes(np.array(inflows), 0, 1)), read_only(local))


def _check_scenarios(
    field: str, given: Mapping[str, tuple[Series, ...]], steps: dict[str, int], scenarios: int
) -> None:
    for name in sorted(given.keys() - steps.keys()):
        raise ValueError(f"{field}: {unknown('id', name, list(steps))}")
    for name, length in steps.items():
        if name not in given:
            raise ValueError(f"{field}.{name}: missing")
        if not 1 <= len(given[name]) <= MAX_SCENARIOS:
            raise ValueError(f"{field}.{name}: has {len(given[name])} scenarios, not 1 to {MAX_SCENARIOS}")
        if len(given[name]) != scenarios:
            raise ValueError(f"{field}.{name}: has {len(given[name])} scenarios, others have {scenarios}")
        for index, series in enumerate(given[name]):
            if len(series) != length:
                raise ValueError(f"{field}.{name}[{index}]: has {len(series)} values, and needs {length}")
