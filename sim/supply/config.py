"""A system of reservoirs and its climate, as users write it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sim.errors import InputError, counted
from sim.schema import Amount, Array, Count, Indices, Many, Schema, check_prices, not_a_flag, read_only
from sim.supply.physics import SupplyNetwork
from sim.supply.weather import MONTHS, YEAR_DAYS, Climate, mean_and_sd, month_of

MAX_RESERVOIRS = 200

Seed = Annotated[int, Field(ge=0), BeforeValidator(not_a_flag)]
MonthlyParams = Annotated[dict[int, Many[tuple[Amount, Amount]]], Field(fail_fast=True)]
"""For each month from 1 to 12, each reservoir's daily `(mu, sigma)`."""

_PER_RESERVOIR = (
    "capacities",
    "initial_storage",
    "transfer_cost_matrix",
    "penalty_shortage",
    "penalty_overflow",
)
_MONTHLY = "rain_monthly_params", "demand_monthly_params"


class ReservoirConfig(Schema):
    """Reservoirs, what it costs to run them, and the distributions of their rain and demand."""

    n_reservoirs: Annotated[Count, Field(le=MAX_RESERVOIRS)]
    capacities: Many[Annotated[Amount, Field(gt=0)]]
    initial_storage: Many[Amount]
    transfer_cost_matrix: Many[Many[Amount]]
    penalty_shortage: Many[Amount]
    penalty_overflow: Many[Amount]
    max_transfer_per_pair: Amount
    rain_monthly_params: MonthlyParams | None = None
    demand_monthly_params: MonthlyParams | None = None
    start_day_of_year: Annotated[Count, Field(le=YEAR_DAYS)] | None = None
    drought_start_day: Count | None = None
    drought_end_day: Count | None = None
    drought_rain_scale: Amount = 1.0
    drought_demand_scale: Amount = 1.0
    seed: Seed | None = None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        lists: dict[str, Sized] = {name: getattr(self, name) for name in _PER_RESERVOIR}
        lists |= {f"transfer_cost_matrix[{i}]": row for i, row in enumerate(self.transfer_cost_matrix)}
        for name in _MONTHLY:
            if (table := getattr(self, name)) is None:
                continue
            _check_months(name, table)
            if absent := [str(month) for month in MONTHS if month not in table]:
                raise ValueError(f"{name}: month {', '.join(absent)} is missing")
            lists |= {f"{name}[{month}]": table[month] for month in MONTHS}
        for name, values in lists.items():
            if len(values) != self.n_reservoirs:
                raise ValueError(
                    f"{name}: has {counted(len(values), 'value')} for {self.n_reservoirs} reservoirs"
                )
        for index, (storage, capacity) in enumerate(zip(self.initial_storage, self.capacities, strict=True)):
            if storage > capacity:
                raise ValueError(f"initial_storage[{index}]: {storage:g} is above the capacity, {capacity:g}")
        pumping = {f"transfer_cost_matrix[{i}]": row for i, row in enumerate(self.transfer_cost_matrix)}
        check_prices(
            pumping | {name: getattr(self, name) for name in ("penalty_shortage", "penalty_overflow")}
        )
        start, end = self.drought_start_day, self.drought_end_day
        if (start is None) != (end is None):
            absent_day = "drought_start_day" if start is None else "drought_end_day"
            raise ValueError(f"{absent_day}: missing; a drought needs both its first and its last day")
        if start and end and end < start:
            raise ValueError(f"drought_end_day: {end} is before drought_start_day, {start}")
        return self

    @property
    def cost_matrix_array(self) -> Array:
        return np.array(self.transfer_cost_matrix)

    @cached_property
    def network(self) -> SupplyNetwork:
        pairs = 1 - np.eye(self.n_reservoirs)
        return SupplyNetwork(
            capacity=read_only(self.capacities),
            transfer_limit=read_only(pairs * self.max_transfer_per_pair),
            transfer_price=read_only(pairs * self.cost_matrix_array),
            shortage_price=read_only(self.penalty_shortage),
            overflow_price=read_only(self.penalty_overflow),
        )

    def day_of_year(self, day: Indices) -> Indices:
        """Where in the year, from 1 to 365, each day of the episode falls. Its first day is day 1."""
        return (day + (self.start_day_of_year or 1) - 2) % YEAR_DAYS + 1

    def climate(self, days: int, first_day: int = 1) -> Climate:
        """What is known in advance of `days` days. The episode's first day is day 1."""
        day = np.arange(first_day, first_day + days)
        month = month_of(self.day_of_year(day))
        drought = (day >= (self.drought_start_day or 0)) & (day <= (self.drought_end_day or 0))
        scale = np.where(drought[:, None], [self.drought_rain_scale, self.drought_demand_scale], 1.0)
        mu, sigma, mean, sd = self._monthly_statistics[:, month - 1] * scale[..., None]
        tabled = self.rain_monthly_params is not None, self.demand_monthly_params is not None
        return Climate(month, drought, mu, sigma, mean, sd, tabled)

    @cached_property
    def _monthly_statistics(self) -> Array:
        """Mu, sigma, the mean and the standard deviation, each as `(month, 2, reservoir)`."""
        zeros = dict.fromkeys(MONTHS, ((0.0, 0.0),) * self.n_reservoirs)
        tables = [getattr(self, name) or zeros for name in _MONTHLY]
        mu, sigma = np.moveaxis(np.array([[table[month] for table in tables] for month in MONTHS]), -1, 0)
        return np.array([mu, sigma, *mean_and_sd(mu, sigma)])

    def with_seed(self, seed: int | None) -> Self:
        """The same system under other weather. An agent is handed `with_seed(None)`."""
        return self.model_copy(update={"seed": seed})


def build_monthly_params(
    base_params: Sequence[Sequence[float]], seasonal_multipliers: Mapping[int, float] | None = None
) -> MonthlyParams:
    """A table of months from each reservoir's `(mu, sigma)`, both times the month's multiplier, or 1."""
    multipliers = dict.fromkeys(MONTHS, 1.0) | dict(seasonal_multipliers or {})
    _check_months("seasonal_multipliers", multipliers)
    return {
        month: tuple((mu * by, sigma * by) for mu, sigma in base_params) for month, by in multipliers.items()
    }


def _check_months(field: str, table: Mapping[int, object]) -> None:
    for month in table:
        if month not in MONTHS:
            raise InputError(f"{field}: {month!r} is not a month from 1 to 12")
