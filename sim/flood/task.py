"""A flood task, as it is stored."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sim.errors import InputError, counted
from sim.flood.live import Live, check_ids, stack_scenarios
from sim.flood.network import (
    MAX_DAMS,
    MAX_GAUGES,
    Network,
    Route,
    StepHours,
    Steps,
)
from sim.flood.physics import Flows, State
from sim.flood.rules import commit_violations, holding
from sim.flood.terms import DamTerms, GaugeTerms
from sim.schema import (
    MODES,
    Array,
    Cost,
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

MAX_GAUGE_STEPS = 12_000
MAX_ROUTES = MAX_DAMS * (MAX_GAUGES + 1)
YEAR_HOURS = 366 * 24

Releases = Annotated[dict[str, Series], Field(fail_fast=True)]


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
                cause = f"has {counted(len(dam.inflow_cfs), 'value')} for {self.steps} steps"
                raise ValueError(f"dams[{index}].inflow_cfs: {cause}")
        if self.live:
            self.live.check(self.network)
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
        check_ids(field, given, self.network.dam_ids)
        for dam, series in given.items():
            if len(series) != self.steps:
                raise ValueError(f"{field}.{dam}: has {counted(len(series), 'value')} for {self.steps} steps")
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
        return self.live.horizon(self.network, step) if self.live else self.steps

    def gives_yardstick(self, mode: Mode) -> bool:
        """Whether the task states this mode's yardstick. If it does not, the yardstick is holding."""
        return getattr(self.lazy_releases_cfs, mode, None) is not None

    def lazy_releases(self, mode: Mode) -> Array:
        """`(dam, step)`: the yardstick's releases, which stand for ρ = 1. By default they are holding."""
        if (given := getattr(self.lazy_releases_cfs, mode, None)) is None:
            return holding(self.network, self.initial_state, self.steps)
        return np.array([given[dam] for dam in self.network.dam_ids])

    @property
    def review_steps(self) -> int:
        """How many steps are explained together: a live commit's, or else about a day's."""
        return self.live.commit_steps if self.live else max(1, round(24 / self.step_hours))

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
            if self.gives_yardstick(mode):
                yield from (f"lazy_releases_cfs {mode}", self.lazy_releases(mode))
