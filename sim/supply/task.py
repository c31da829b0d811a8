"""A supply task, as it is stored."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sim.schema import (
    Amount,
    Array,
    Cost,
    Count,
    Format,
    Many,
    Meta,
    Name,
    Schema,
    Series,
    digest_of,
    read_only,
)
from sim.supply.config import ReservoirConfig
from sim.supply.physics import SupplyNetwork, WaterBalance, simulate
from sim.supply.weather import DEMAND, RAIN, Climate

MAX_DAYS = 36_500
MAX_TRANSFERS = 20_000_000  # of a whole plan: days × reservoirs²

Grader = Literal["easy", "medium", "hard"]
Amounts = Many[Many[Amount]]


class SupplyReference(Schema):
    """Stored answers: the bound, the cost of no transfers, and the LP's plan with its simulated cost."""

    digest: str
    optimum: Cost
    lazy: Cost
    replayed: Cost | None = None
    transfers: Many[Many[Series]] | None = None


class SupplyTask(Schema):
    """Reservoirs to run through one weather, which is given, or else drawn from `config.seed`."""

    format: Format
    kind: Literal["supply"]
    id: Name
    horizon: Annotated[Count, Field(le=MAX_DAYS)]
    config: ReservoirConfig
    grader: Grader | None = None
    rain: Amounts | None = None
    demand: Amounts | None = None
    meta: Meta | None = None
    reference: SupplyReference | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        size = self.config.n_reservoirs
        if self.horizon * size**2 > MAX_TRANSFERS:
            raise ValueError(f"horizon: days × reservoirs² is above the limit of {MAX_TRANSFERS:,}")
        for name, days in ("rain", self.rain), ("demand", self.demand):
            if days is None and self.config.seed is None:
                raise ValueError(f"config.seed: missing, and needed to draw the {name}, which is not given")
            if days is not None and len(days) != self.horizon:
                raise ValueError(f"{name}: has {len(days)} days for a horizon of {self.horizon}")
            for index, amounts in enumerate(days or ()):
                if len(amounts) != size:
                    raise ValueError(f"{name}[{index}]: has {len(amounts)} values for {size} reservoirs")
        return self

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
        """The stored answers, unless the task has changed since they were found."""
        return self.reference if self.reference and self.reference.digest == self.digest else None

    @cached_property
    def digest(self) -> str:
        """A fingerprint of all that decides a grade."""
        scoring = self.grader or "", self.climate.drought
        return digest_of(["supply", self.network.digest, self.initial_storage, self.weather, *scoring])


def _series(weather: Array) -> dict[str, object]:
    return {"rain": weather[:, RAIN].tolist(), "demand": weather[:, DEMAND].tolist()}
