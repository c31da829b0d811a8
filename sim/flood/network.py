"""The part of a flood task that no weather changes: limits, cost curves and routes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sim.errors import counted, unknown
from sim.flood.curves import Curve, Curves
from sim.flood.terms import DAM_CURVES, DAM_LIMITS, GAUGE_CURVES, DamTerms, GaugeTerms
from sim.schema import (
    Amount,
    Array,
    Count,
    Flags,
    Many,
    Name,
    Number,
    Schema,
    check_prices,
    digest_of,
    read_only,
)

AF_PER_CFS_HOUR = 3600 / 43560

MAX_DAMS = 200
MAX_GAUGES = 500
MAX_STEPS = 10_000
MAX_LAGS = 1_000
MAX_TERMS = 5_000_000  # steps × (places + hinges + route weights): about the size of one scenario's LP

# Format 1's digest lists these curves by position, empty or not. Any other counts by name, and only if used.
_CURVES_OF_FORMAT_1 = (
    "storage_cost",
    "end_storage_cost",
    "release_cost",
    "change_cost",
    "flow_cost",
    "peak_cost",
)

_ROUNDING = 1e-9  # lets weights such as 0.1 + 0.2 + 0.7 sum to 1

StepHours = Annotated[Number, Field(gt=0)]
Steps = Annotated[Count, Field(le=MAX_STEPS)]


class Route(Schema):
    """The share of a dam's release that reaches a gauge or dam 0, 1, 2… steps later."""

    source: Name = Field(alias="from")
    to: Name
    weights: Many[Amount] = Field(min_length=1, max_length=MAX_LAGS)

    @field_validator("weights")
    @classmethod
    def _makes_no_water(cls, weights: tuple[float, ...]) -> tuple[float, ...]:
        if sum(weights) > 1 + _ROUNDING:
            raise ValueError(f"sum to {sum(weights):.10g}, which is more than 1")
        return weights

    @property
    def lag(self) -> int:
        """The most steps that any of the water takes."""
        return max((lag for lag, weight in enumerate(self.weights) if weight), default=0)


class Network(Schema):
    """Dams, gauges and routes over a horizon."""

    step_hours: StepHours
    steps: Steps
    dams: tuple[DamTerms, ...] = Field(min_length=1, max_length=MAX_DAMS)
    gauges: tuple[GaugeTerms, ...] = Field(max_length=MAX_GAUGES)
    gauge_steps: tuple[Count, ...]
    """For how many steps each gauge is costed."""
    routes: tuple[Route, ...]

    @model_validator(mode="after")
    def _is_a_river(self) -> Self:
        for name, count in Counter(self.dam_ids + self.gauge_ids).items():
            if count > 1:
                raise ValueError(f"id: {name!r} names more than one dam or gauge")
        self._check_routes()
        self._check_no_loop()
        self._check_size()
        self._check_rates()
        for index, (gauge, steps) in enumerate(zip(self.gauges, self.gauge_steps, strict=True)):
            lag = max((route.lag for route in self.routes_to[gauge.id]), default=0)
            if steps < self.steps + lag:
                raise ValueError(
                    f"gauges[{index}].local_cfs: has {counted(steps, 'value')}, and needs at least "
                    f"{self.steps + lag} ({self.steps} steps, and {lag} for the last release to arrive)"
                )
        self._check_levels()
        return self

    def _check_routes(self) -> None:
        seen = set()
        passed_on = dict.fromkeys(self.dam_ids, 0.0)
        for index, route in enumerate(self.routes):
            if route.source not in passed_on:
                raise ValueError(f"routes[{index}].from: {unknown('dam', route.source, self.dam_ids)}")
            if route.to not in self.place:
                raise ValueError(f"routes[{index}].to: {unknown('dam or gauge', route.to, list(self.place))}")
            if (route.source, route.to) in seen:
                raise ValueError(f"routes[{index}]: a second route from {route.source!r} to {route.to!r}")
            seen.add((route.source, route.to))
            if route.to in passed_on:
                passed_on[route.source] += sum(route.weights)
                if passed_on[route.source] > 1 + _ROUNDING:
                    raise ValueError(f"routes[{index}]: {route.source!r} sends the same water to two dams")

    def _check_levels(self) -> None:
        steps = dict.fromkeys(self.dam_ids, self.steps) | dict(
            zip(self.gauge_ids, self.gauge_steps, strict=True)
        )
        for field, place, _, curve in self.each_curve():
            for index, hinge in enumerate(curve):
                if isinstance(hinge.level, tuple) and len(hinge.level) != steps[place]:
                    cause = f"has {counted(len(hinge.level), 'value')} for {steps[place]} steps"
                    raise ValueError(f"{field}[{index}].{hinge.side_name}: {cause}")

    def _check_no_loop(self) -> None:
        try:
            _ = self.upstream_first
        except CycleError as error:
            raise ValueError(f"routes: the dams form a loop: {' → '.join(error.args[1])}") from None

    def _check_rates(self) -> None:
        check_prices({field: [hinge.rate for hinge in curve] for field, _, _, curve in self.each_curve()})

    def _check_size(self) -> None:
        hinges = sum(len(curve) for _, _, name, curve in self.each_curve() if name != "peak_cost")
        hinges += sum(len(dam.outlets.pieces) for dam in self.dams if dam.outlets)
        weights = sum(len(route.weights) for route in self.routes)
        terms = max([self.steps, *self.gauge_steps]) * (len(self.place) + hinges + weights)
        if terms > MAX_TERMS:
            raise ValueError(
                f"steps: the task is too large: steps × (dams + gauges + hinges + route weights) is "
                f"{terms:,}, and the limit is {MAX_TERMS:,}"
            )

    def each_curve(self) -> Iterator[tuple[str, str, str, Curve]]:
        """Every curve of every place: where it stands in a file, the place's id, its name, and itself."""
        for kind, places, names in ("dams", self.dams, DAM_CURVES), ("gauges", self.gauges, GAUGE_CURVES):
            for index, place in enumerate(places):
                for name in names:
                    yield f"{kind}[{index}].{name}", place.id, name, getattr(place, name)

    def until(self, steps: int) -> Network:
        """The network as if the horizon ended after `steps` steps. Each gauge keeps its tail."""
        if (fewer := self.steps - steps) <= 0:
            return self
        shorter = self.unchecked_copy(
            steps=steps,
            dams=tuple(dam.without_last(fewer) for dam in self.dams),
            gauges=tuple(gauge.without_last(fewer) for gauge in self.gauges),
            gauge_steps=tuple(each - fewer for each in self.gauge_steps),
        )
        vars(shorter)["key"] = f"{self.key} until {steps}"  # or every decision would hash every level again
        return shorter

    @cached_property
    def dam_ids(self) -> tuple[str, ...]:
        return tuple(dam.id for dam in self.dams)

    @cached_property
    def gauge_ids(self) -> tuple[str, ...]:
        return tuple(gauge.id for gauge in self.gauges)

    @cached_property
    def place(self) -> dict[str, int]:
        """Each id's row in arrays that hold the dams and then the gauges."""
        return {name: index for index, name in enumerate(self.dam_ids + self.gauge_ids)}

    @cached_property
    def routes_to(self) -> dict[str, list[Route]]:
        routes: dict[str, list[Route]] = {name: [] for name in self.place}
        for route in self.routes:
            routes[route.to].append(route)
        return routes

    @cached_property
    def upstream_first(self) -> list[str]:
        """The dams' ids, each after every dam that feeds it."""
        feeders = {dam: [route.source for route in self.routes_to[dam]] for dam in self.dam_ids}
        return list(TopologicalSorter(feeders).static_order())

    @cached_property
    def memory(self) -> int:
        """How many past releases still matter: those on their way, and the last one for its ramp."""
        return max([1, *(route.lag for route in self.routes)])

    @cached_property
    def costed(self) -> Flags:
        """`(gauge, step)`: whether the gauge is costed then. Gauges may stop at different steps."""
        costed = np.arange(max(self.gauge_steps, default=self.steps)) < np.array(self.gauge_steps)[:, None]
        costed.flags.writeable = False
        return costed

    @property
    def af_per_cfs(self) -> float:
        """The volume of 1 cfs flowing for one step."""
        return self.step_hours * AF_PER_CFS_HOUR

    @cached_property
    def limits(self) -> dict[str, Array]:
        """Each limit by its field's name, as a `(dam, 1)` column."""
        return {name: read_only([[getattr(dam, name)] for dam in self.dams]) for name in DAM_LIMITS}

    @cached_property
    def curves(self) -> dict[str, Curves]:
        """Each cost curve by its field's name."""
        of_dams = {name: Curves([getattr(dam, name) for dam in self.dams], self.steps) for name in DAM_CURVES}
        steps = self.costed.shape[1]
        return of_dams | {
            name: Curves([getattr(g, name) for g in self.gauges], steps) for name in GAUGE_CURVES
        }

    @cached_property
    def digest(self) -> str:
        return digest_of(self._values())

    @cached_property
    def key(self) -> str:
        """For caches: as `digest`, but to the last bit."""
        return digest_of(self._values(), exact=True)

    def _values(self) -> Iterator[Any]:
        yield self.step_hours, self.steps, len(self.dams), *self.gauge_steps
        yield from self.place
        yield from self.limits.values()
        curves = list(self.each_curve())
        for _, _, name, curve in curves:
            if name in _CURVES_OF_FORMAT_1:
                yield [(hinge.side, hinge.level_at(0), hinge.rate) for hinge in curve]
        for route in self.routes:
            yield from (route.source, route.to, route.weights)
        for field, _, name, curve in curves:
            for index, hinge in enumerate(curve):
                if hinge.moves or name not in _CURVES_OF_FORMAT_1:
                    yield from (f"{field}[{index}]", hinge.side, hinge.level, hinge.rate)
        for dam in self.dams:
            if dam.outlets:
                yield from (f"outlets of {dam.id}", dam.outlets.storage_af_cfs)

    def by_dam(self, values: Array) -> dict[str, list[float]]:
        """A `(dam, step)` array as it stands in files."""
        return dict(zip(self.dam_ids, values.tolist(), strict=True))
