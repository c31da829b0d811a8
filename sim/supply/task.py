"""A supply task, as it is stored."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_serializer, model_validator

from sim.errors import counted
from sim.schema import (
    Amount,
    Array,
    Cost,
    Count,
    Many,
    Meta,
    Name,
    Schema,
    Series,
    TaskFormat,
    digest_of,
    read_only,
)
from sim.supply.config import ReservoirConfig
from sim.supply.physics import SupplyNetwork, WaterBalance, simulate
from sim.supply.weather import DEMAND, RAIN, Climate

MAX_DAYS = 36_500
MAX_TRANSFERS = 20_000_000  # of a whole plan: days × reservoirs²

Grader = Literal["easy", "medium", "hard"]


def falls_short(optimum: float, replayed: float, lazy: float) -> bool:
    """Whether a plan that costs `replayed` misses the bound by enough to show in a reward."""
    return replayed - optimum > max(1e-7 * (lazy - optimum), 1e-12 * lazy)


class SupplyReference(Schema):
    """Stored answers: the bound, the cost of no transfers, and the best plan with its simulated cost."""

    digest: str
    optimum: Cost
    lazy: Cost
    replayed: Cost | None = None
    node_limit: Annotated[int, Field(strict=True, ge=0)] | None = None
    """Given if the MILP's search stopped at this many nodes, with `optimum` still under `replayed`."""
    transfers: Many[Many[Series]] | None = None

    @property
    def is_tight(self) -> bool:
        """Whether `optimum` is as high as a solve would prove. Release 0.1 stored the LP's bound alone."""
        if self.replayed is None:
            return False
        return self.node_limit is not None or not falls_short(self.optimum, self.replayed, self.lazy)


class SupplyTask(Schema):
    """Reservoirs to run through one weather, which is given, or else drawn from `config.seed`."""

    format: TaskFormat
    kind: Literal["supply"]
    id: Name
    horizon: Annotated[Count, Field(le=MAX_DAYS)]
    config: ReservoirConfig
    grader: Grader | None = None
    rain: Many[Series] | None = None
    demand: Many[Many[Amount]] | None = None
    meta: Meta | None = None
    reference: SupplyReference | None = None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        size = self.config.n_reservoirs
        if self.horizon * size**2 > MAX_TRANSFERS:
            raise ValueError(f"horizon: days × reservoirs² is above the limit of {MAX_TRANSFERS:,}")
        for name, days in ("rain", self.rain), ("demand", self.demand):
            if days is None and getattr(self.config, table := f"{name}_monthly_params") is None:
                raise ValueError(
                    f"config.{table}: missing, and needed to draw the {name}, which is not given"
                )
            if days is None and self.config.seed is None:
                raise ValueError(f"config.seed: missing, and needed to draw the {name}, which is not given")
            if days is not None and len(days) != self.horizon:
                raise ValueError(f"{name}: has {counted(len(days), 'day')} for a horizon of {self.horizon}")
            for index, amounts in enumerate(days or ()):
                if len(amounts) != size:
                    raise ValueError(
                        f"{name}[{index}]: has {counted(len(amounts), 'value')} for {size} reservoirs"
                    )
        if self.format == 1 and (addition := next(self._additions(), None)):
            raise ValueError(f"format: should be 2, as the task has {addition}")
        return self

    def _additions(self) -> Iterator[str]:
        """What the task uses that format 1 lacks."""
        if self.config.start_day_of_year is not None:
            yield "config.start_day_of_year"
        if self.config.rain_monthly_params is None or self.config.demand_monthly_params is None:
            yield "a series without its monthly table"
        for day, amounts in enumerate(self.rain or ()):
            if min(amounts) < 0:
                yield f"a negative inflow in rain[{day}]"

    @field_serializer("format")
    def _written_format(self, given: int) -> int:
        """A reference's `node_limit` is of format 2, and solving may add one to a task of format 1."""
        return 2 if self.reference and self.reference.node_limit is not None else given

    def __repr__(self) -> str:
        return f"SupplyTask({self.id!r}, reservoirs={self.config.n_reservoirs}, horizon={self.horizon})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from sim.display import task_card

        config = self.config
        drought = config.drought_start_day and f"days {config.drought_start_day} to {config.drought_end_day}"
        facts = {"days": self.horizon, "capacities": config.capacities, "drought": drought}
        return task_card(f"Supply task {self.id}", self.meta, facts | {"grader": self.grader})

    @property
    def network(self) -> SupplyNetwork:
        return self.config.network

    @property
    def initial_storage(self) -> Array:
        return np.array(self.config.initial_storage)

    @cached_property
    def climate(self) -> Climate:
        return self.config.climate(self.horizon)

    @cached_property
    def weather(self) -> Array:
        """The rain and demand that really come, `(day, 2, reservoir)`."""
        if self.rain is not None and self.demand is not None:
            return read_only(np.stack([self.rain, self.demand], axis=1))
        weather = self.climate.draw(np.random.default_rng(self.config.seed))
        for series, given in (RAIN, self.rain), (DEMAND, self.demand):
            if given is not None:
                weather[:, series] = given
        return read_only(weather)

    def with_draws(self) -> Self:
        """The task with its weather written out, so that it no longer depends on NumPy's generator."""
        if self.rain is not None and self.demand is not None:
            return self
        return self.model_copy(update=_series(self.weather))

    def with_weather(self, weather: Array) -> Self:
        """The same system under another weather, to which the stored answers do not apply."""
        fields = {
            name: getattr(self, name) for name in ("format", "kind", "id", "horizon", "config", "grader")
        }
        return self.model_validate(fields | _series(weather))

    def simulate(self, transfers: Array) -> WaterBalance:
        """Run plans, `(..., day, from, to)`, from the first day on."""
        return simulate(self.network, self.initial_storage, transfers, self.weather)

    @property
    def fresh_reference(self) -> SupplyReference | None:
        """The stored answers, unless the task has changed since they were found, or their bound is loose."""
        stored = self.reference
        return stored if stored and stored.digest == self.digest and stored.is_tight else None

    @cached_property
    def digest(self) -> str:
        """A fingerprint of all that decides a grade."""
        scoring = self.grader or "", self.climate.drought
        return digest_of(["supply", self.network.digest, self.initial_storage, self.weather, *scoring])


def _series(weather: Array) -> dict[str, object]:
    return {"rain": weather[:, RAIN].tolist(), "demand": weather[:, DEMAND].tolist()}
