"""A river basin in an engineer's terms: pools, outlets, flood stages, ratings and travel times."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from floodgate.builder.forecasts import ForecastErrors
from floodgate.builder.prices import Prices
from floodgate.builder.provenance import Label
from sim.documents import read_documents
from sim.errors import InputError, located, unknown
from sim.files import PathLike
from sim.flood.network import MOST_DAMS, MOST_GAUGES
from sim.schema import Amount, Format, Name, Number, Schema

Stage = Literal["action", "minor", "moderate", "major"]
STAGES: tuple[Stage, ...] = ("action", "minor", "moderate", "major")

Pairs = tuple[tuple[Number, Number], ...]


def _rises(table: Pairs) -> Pairs:
    for before, after in pairwise(table):
        if after[0] <= before[0] or after[1] <= before[1]:
            raise ValueError(f"both columns should rise, but {list(after)} follows {list(before)}")
    return table


Table = Annotated[Pairs, Field(min_length=2, max_length=100_000), AfterValidator(_rises)]


def look_up(table: Pairs, feet: float) -> float:
    """The storage or flow at a level. A table is never extended by guesswork."""
    if not table[0][0] <= feet <= table[-1][0]:
        raise InputError(f"{feet:g} ft is outside the table ({table[0][0]:g} to {table[-1][0]:g} ft)")
    return float(np.interp(feet, *np.array(table).T))


class Place(Schema):
    """A dam or a gauge, and the reach below it."""

    id: Name
    name: Name | None = None
    flows_into: Name | None = None
    """The next dam or gauge downstream."""
    travel_hours: Amount = 0
    spread_hours: Amount = 0
    """The water arrives evenly over `travel_hours` ± this."""

    @model_validator(mode="after")
    def _reach_is_whole(self) -> Self:
        if self.flows_into is None and self.travel_hours:
            raise ValueError("travel_hours: is the time to flows_into, which is missing")
        if self.spread_hours > self.travel_hours:
            raise ValueError("spread_hours: is more than travel_hours, so water would arrive before it left")
        return self


class Pools(Schema):
    """A lake's levels from the bottom up, as storages or as elevations."""

    min: Number
    guide: Number
    """Where the lake is kept in the flood season."""
    flood_bottom: Number | None = None
    """By default the guide."""
    flood_top: Number
    max: Number | None = None
    """The top of the surcharge; by default there is none."""

    @cached_property
    def levels(self) -> dict[str, float]:
        return {
            "min": self.min,
            "guide": self.guide,
            "flood_bottom": self.guide if self.flood_bottom is None else self.flood_bottom,
            "flood_top": self.flood_top,
            "max": self.flood_top if self.max is None else self.max,
        }

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        _check_order(self.levels)
        if self.levels["flood_bottom"] == self.flood_top:
            raise ValueError("flood_top: leaves no flood pool")
        return self


def _check_order(levels: dict[str, float]) -> None:
    for low, high in pairwise(levels):
        if levels[low] > levels[high]:
            raise ValueError(f"{low} ({levels[low]:.12g}) is above {high} ({levels[high]:.12g})")


class BasinDam(Place):
    pools_af: Pools | None = None
    pools_ft: Pools | None = None
    elevation_ft_af: Table | None = None
    release_min_cfs: Amount = 0
    release_max_cfs: Amount
    ramp_up_cfs_per_hour: Amount | None = None
    ramp_down_cfs_per_hour: Amount | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.pools_af is None) == (self.pools_ft is None):
            raise ValueError("needs exactly one of pools_af and pools_ft")
        if self.pools_ft and not self.elevation_ft_af:
            raise ValueError("pools_ft: needs the table elevation_ft_af")
        _check_order({"release_min_cfs": self.release_min_cfs, "release_max_cfs": self.release_max_cfs})
        with located("pools_ft"):
            _ = self.pools
        return self

    @cached_property
    def pools(self) -> dict[str, float]:
        """Every level of `Pools`, in acre-feet."""
        if self.pools_af:
            return self.pools_af.levels
        assert self.pools_ft and self.elevation_ft_af
        return {name: round(look_up(self.elevation_ft_af, ft)) for name, ft in self.pools_ft.levels.items()}

    def flood_pool(self, share: float) -> float:
        """The storage at which this share of the flood pool is full."""
        return (1 - share) * self.pools["flood_bottom"] + share * self.pools["flood_top"]


class BasinGauge(Place):
    control_cfs: Amount | None = None
    """The flow that the dams are run to stay under; by default the lowest flood stage."""
    stages_ft: dict[Stage, Number] = Field(default_factory=dict)
    stages_cfs: dict[Stage, Amount] = Field(default_factory=dict)
    rating_ft_cfs: Table | None = None
    damage_weight: Amount = 1
    """Multiplies the prices of the flood stages, for a place with more to lose."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.stages_ft and self.stages_cfs:
            raise ValueError("takes stages_ft or stages_cfs, not both")
        if self.stages_ft and not self.rating_ft_cfs:
            raise ValueError("stages_ft: needs the table rating_ft_cfs")
        given: dict[Stage, float] = self.stages_ft or self.stages_cfs
        _check_order({stage: given[stage] for stage in STAGES if stage in given})
        with located("stages_ft"):
            if not self.stages and self.control_cfs is None:
                raise ValueError("needs control_cfs or flood stages, or no flow would cost anything")
        return self

    @cached_property
    def stages(self) -> dict[str, float]:
        """The flow at each flood stage, lowest first."""
        rating = self.rating_ft_cfs or ()
        flows = self.stages_cfs or {stage: round(look_up(rating, ft)) for stage, ft in self.stages_ft.items()}
        return {stage: flows[stage] for stage in STAGES if stage in flows}

    @property
    def control(self) -> float:
        return min(self.stages.values()) if self.control_cfs is None else self.control_cfs


class Basin(Schema):
    format: Format = 1
    id: Annotated[Name, Field(max_length=100)]
    name: Name | None = None
    dams: tuple[BasinDam, ...] = Field(min_length=1, max_length=MOST_DAMS)
    gauges: tuple[BasinGauge, ...] = Field(min_length=1, max_length=MOST_GAUGES)
    prices: Prices = Prices()
    forecast_errors: ForecastErrors = ForecastErrors()
    notes: dict[Label, str] = Field(default_factory=dict)
    """What boards say of a record with each label, in place of the standard sentence."""

    @model_validator(mode="after")
    def _is_a_river(self) -> Self:
        # A record's columns are matched without regard to case.
        for name, count in Counter(place.id.lower() for place in self.dams + self.gauges).items():
            if count > 1:
                raise ValueError(f"id: {name!r} names more than one dam or gauge")
        for field, places in ("dams", self.dams), ("gauges", self.gauges):
            for index, place in enumerate(places):
                if place.flows_into is not None and place.flows_into not in self.places:
                    cause = unknown("dam or gauge", place.flows_into, list(self.places))
                    raise ValueError(f"{field}[{index}].flows_into: {cause}")
        try:
            TopologicalSorter({p.id: [p.flows_into] for p in self.places.values()}).prepare()
        except CycleError as error:
            loop = " → ".join(reversed(error.args[1]))
            raise ValueError(f"flows_into: the river runs in a loop: {loop}") from None
        for index, dam in enumerate(self.dams):
            if dam.flows_into is None:
                raise ValueError(f"dams[{index}].flows_into: missing: name the next dam or gauge downstream")
        return self

    @cached_property
    def places(self) -> dict[str, Place]:
        return {place.id: place for place in self.dams + self.gauges}

    def travel(self, place: Place) -> Iterator[tuple[str, float, float]]:
        """Every dam and gauge below `place`, in order: its id, the hours to it, and their spread."""
        hours = spread = 0.0
        while place.flows_into is not None:
            hours, spread = hours + place.travel_hours, math.hypot(spread, place.spread_hours)
            place = self.places[place.flows_into]
            yield place.id, hours, spread


def load_basin(path: PathLike) -> Basin:
    document, *others = read_documents(path)
    with located(path):
        fields = document.parse()
        if others:
            raise InputError(f"line {others[0].line}: a basin file holds one JSON object, and no more")
        return Basin.model_validate(fields)
