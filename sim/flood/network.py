"""The part of a flood task that no weather changes: limits, cost curves and routes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from sim.errors import unknown
from sim.flood.curves import Curve, Curves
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

DAM_LIMITS = (
    "storage_min_af",
    "storage_max_af",
    "release_min_cfs",
    "release_max_cfs",
    "ramp_up_cfs",
    "ramp_down_cfs",
)
DAM_CURVES = ("storage_cost", "end_storage_cost", "release_cost", "change_cost")
GAUGE_CURVES = ("flow_cost", "peak_cost")

_ROUNDING = 1e-9  # lets weights such as 0.1 + 0.2 + 0.7 sum to 1

StepHours = Annotated[Number, Field(gt=0)]
Steps = Annotated[Count, Field(le=MAX_STEPS)]


class DamTerms(Schema):
    """What a dam may do, and what it pays."""

    id: Name
    storage_min_af: Number
    storage_max_af: Number
    release_min_cfs: Amount
    release_max_cfs: Amount
    ramp_up_cfs: Amount
    ramp_down_cfs: Amount
    storage_cost: Curve = ()
    end_storage_cost: Curve = ()
    release_cost: Curve = ()
    change_cost: Curve = ()

    @model_validator(mode="after")
    def _limits_are_ordered(self) -> Self:
        for low, high in ("storage_min_af", "storage_max_af"), ("release_min_cfs", "release_max_cfs"):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} ({getattr(self, low):g}) is above {high} ({getattr(self, high):g})")
        return self


class GaugeTerms(Schema):
    """What high water costs at a gauge."""

    id: Name
    flow_cost: Curve = ()
    peak_cost: Curve = ()

    @field_validator("peak_cost")
    @classmethod
    def _only_rises(cls, curve: Curve) -> Curve:
        if any(hinge.side < 0 for hinge in curve):
            raise ValueError("takes 'above' hinges only")
        return curve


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
    """Dams, gauges and routes over a horizon. Tasks with equal networks share one compiled LP."""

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
                    f"gauges[{index}].local_cfs: has {steps} values, and needs at least {self.steps + lag} "
                    f"({self.steps} steps, and {lag} for the last release to arrive)"
                )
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

    def _check_no_loop(self) -> None:
        try:
            _ = self.upstream_first
        except CycleError as error:
            raise ValueError(f"routes: the dams form a loop: {' → '.join(error.args[1])}") from None

    def _check_rates(self) -> None:
        rates = {
            f"{kind}[{index}].{name}": [hinge.rate for hinge in getattr(place, name)]
            for kind, places, names in (
                ("dams", self.dams, DAM_CURVES),
                ("gauges", self.gauges, GAUGE_CURVES),
            )
            for index, place in enumerate(places)
            for name in names
        }
        check_prices(rates)

    def _check_size(self) -> None:
        hinges = sum(len(getattr(dam, name)) for dam in self.dams for name in DAM_CURVES)
        hinges += sum(len(gauge.flow_cost) for gauge in self.gauges)
        weights = sum(len(route.weights) for route in self.routes)
        terms = max([self.steps, *self.gauge_steps]) * (len(self.place) + hinges + weights)
        if terms > MAX_TERMS:
            raise ValueError(
                f"steps: the task is too large: steps × (dams + gauges + hinges + route weights) is "
                f"{terms:,}, and the limit is {MAX_TERMS:,}"
            )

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
        of_dams = {name: Curves([getattr(dam, name) for dam in self.dams]) for name in DAM_CURVES}
        return of_dams | {name: Curves([getattr(g, name) for g in self.gauges]) for name in GAUGE_CURVES}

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
        for places, names in (self.dams, DAM_CURVES), (self.gauges, GAUGE_CURVES):
            for place in places:
                for name in names:
                    yield [(hinge.side, hinge.level, hinge.rate) for hinge in getattr(place, name)]
        for route in self.routes:
            yield from (route.source, route.to, route.weights)

    def by_dam(self, values: Array) -> dict[str, list[float]]:
        """A `(dam, step)` array as it stands in files."""
        return dict(zip(self.dam_ids, values.tolist(), strict=True))
