"""Dams and gauges in an engineer's terms: pools, outlets, flood stages, ratings and travel times."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from floodgate.basins.lookups import Outlets, Pairs, Table, look_up, paired
from floodgate.basins.metric import Measured
from floodgate.basins.prices import DamPrices, GaugePrices
from floodgate.basins.seasons import RuleCurve, SeasonalFlow, level_at, lowest
from floodgate.basins.sources import DamSeries, GaugeSeries, NwsId, UsgsId
from sim.errors import InputError, located
from sim.flood.task import YEAR_HOURS
from sim.schema import LARGEST, Amount, Array, Count, Name, Number, Schema

Stage = Literal["action", "minor", "moderate", "major"]
STAGES: tuple[Stage, ...] = ("action", "minor", "moderate", "major")


class Site(Measured):
    """A dam or a gauge, and the reach below it."""

    id: Name
    name: Name | None = None
    flows_into: Name | None = None
    """The next dam or gauge downstream."""
    travel_hours: Annotated[Amount, Field(le=YEAR_HOURS)] = 0
    spread_hours: Amount = 0
    """The water arrives evenly over `travel_hours` ± this."""
    muskingum_x: Annotated[Amount, Field(le=0.5)] | None = None
    """Makes it a Muskingum reach, whose K is `travel_hours`."""
    subreaches: Annotated[Count, Field(le=100)] = 1
    """Into how many equal parts a Muskingum reach is divided."""
    origins: dict[Name, Name] = Field(default_factory=dict, fail_fast=True)
    """Where each figure comes from, by its field, for whoever reads the file."""

    @model_validator(mode="after")
    def _reach_is_whole(self) -> Self:
        if self.flows_into is None and self.travel_hours:
            raise ValueError("travel_hours: is the time to flows_into, which is missing")
        if self.spread_hours > self.travel_hours:
            raise ValueError("spread_hours: is more than travel_hours, so water would arrive before it left")
        if self.spread_hours and self.muskingum_x is not None:
            raise ValueError("takes spread_hours or muskingum_x, not both")
        if self.subreaches > 1 and self.muskingum_x is None:
            raise ValueError("subreaches: divide a Muskingum reach, and muskingum_x is missing")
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


def _check_order(levels: dict[str, float], unit: str = "") -> None:
    for low, high in pairwise(levels):
        if levels[low] > levels[high]:
            low, high = (f"{name} ({levels[name]:.12g}{unit and ' '}{unit})" for name in (low, high))
            raise ValueError(f"{low} is above {high}")


def _stages_rise(stages: dict[Stage, float]) -> dict[Stage, float]:
    _check_order({stage: stages[stage] for stage in STAGES if stage in stages})
    return stages


_RISING = Field(fail_fast=True), AfterValidator(_stages_rise)


class OperatingLimits(Measured):
    """Limits that operators try to keep. Passing one has a price, and breaks no rule."""

    release_min_cfs: SeasonalFlow | None = None
    release_max_cfs: SeasonalFlow | None = None
    ramp_up_cfs_per_hour: Amount | None = None
    ramp_down_cfs_per_hour: Amount | None = None
    storage_min_af: Number | None = None
    storage_max_af: Number | None = None

    def _check(self) -> None:
        for limit, unit in ("release", "cfs"), ("storage", "af"):
            pair = {name: getattr(self, name) for name in (f"{limit}_min_{unit}", f"{limit}_max_{unit}")}
            _check_order({name: lowest(level) for name, level in pair.items() if level is not None}, unit)


class BasinDam(Site):
    """Its own limits are physical, and so are rules. Those under `operating` are priced."""

    pools_af: Pools | None = None
    pools_ft: Pools | None = None
    elevation_ft_af: Table | None = None
    release_min_cfs: Amount = 0
    release_max_cfs: Amount = LARGEST
    """By default, only the outlets limit it."""
    ramp_up_cfs_per_hour: Amount | None = None
    ramp_down_cfs_per_hour: Amount | None = None
    rule_curve_af: RuleCurve | None = None
    rule_curve_ft: RuleCurve | None = None
    outlets_af_cfs: Outlets | None = None
    outlets_ft_cfs: Outlets | None = None
    operating: OperatingLimits = OperatingLimits()
    prices: DamPrices | None = None
    cwms: DamSeries | None = None

    def _check(self) -> None:
        if (self.pools_af is None) == (self.pools_ft is None):
            raise ValueError("needs exactly one of pools_af and pools_ft")
        for in_feet in "pools_ft", "rule_curve_ft", "outlets_ft_cfs":
            if getattr(self, in_feet) and not self.elevation_ft_af:
                raise ValueError(f"{in_feet}: needs the table elevation_ft_af")
            if getattr(self, in_feet) and getattr(self, in_af := in_feet.replace("_ft", "_af")):
                raise ValueError(f"takes {in_feet} or {in_af}, not both")
        _check_order(
            {"release_min_cfs": self.release_min_cfs, "release_max_cfs": self.release_max_cfs}, "cfs"
        )
        if self.release_max_cfs == LARGEST and not self.outlets:
            raise ValueError("needs release_max_cfs or an outlet table, or it could release any amount")
        with located("pools_ft"):
            _ = self.pools
        with located("rule_curve_ft" if self.rule_curve_ft else "rule_curve_af"):
            for day, storage in self.rule_curve.items():
                # Pools that are given as elevations were rounded to whole acre-feet.
                if not self.pools["min"] - 0.5 <= storage <= self.pools["flood_top"] + 0.5:
                    raise InputError(f"{day}: is outside the pools from min to flood_top")
        if self.largest_release < self.release_min_cfs:
            raise ValueError(f"release_min_cfs: the outlets pass only {self.largest_release:.9g} cfs")

    @cached_property
    def pools(self) -> dict[str, float]:
        """Every level of `Pools`, in acre-feet."""
        if self.pools_af:
            return self.pools_af.levels
        assert self.pools_ft and self.elevation_ft_af
        return {name: round(look_up(self.elevation_ft_af, ft)) for name, ft in self.pools_ft.levels.items()}

    @property
    def stated_bottom(self) -> float | None:
        """The bottom of the flood pool, unless it is left to follow the guide."""
        given = self.pools_af or self.pools_ft
        return self.pools["flood_bottom"] if given and given.flood_bottom is not None else None

    @cached_property
    def rule_curve(self) -> dict[str, float]:
        """The guide through the year, in acre-feet; empty if it has no seasons."""
        in_feet = (self.rule_curve_ft or {}).items()
        return self.rule_curve_af or {
            day: round(look_up(self.elevation_ft_af or (), ft)) for day, ft in in_feet
        }

    @cached_property
    def outlets(self) -> Pairs:
        """The most that can be released, by storage; empty if nothing says."""
        if not self.outlets_ft_cfs:
            return self.outlets_af_cfs or ()
        (feet, storage), (levels, flows) = np.array(self.elevation_ft_af).T, np.array(self.outlets_ft_cfs).T
        bends = np.union1d(feet, np.clip(levels, feet[0], feet[-1]))
        return paired(np.interp(bends, feet, storage), np.interp(bends, levels, flows))

    @cached_property
    def largest_release(self) -> float:
        """The limit, or what the outlets pass with the lake at its highest if that is less."""
        if not self.outlets:
            return self.release_max_cfs
        return min(self.release_max_cfs, math.floor(np.interp(self.pools["max"], *np.array(self.outlets).T)))

    def guides(self, times: Sequence[datetime]) -> tuple[Array, Array]:
        """The guide and the bottom of the flood pool at each time, or one of each if they do not move."""
        if not (self.rule_curve and times):
            return np.array([self.pools["guide"]]), np.array([self.pools["flood_bottom"]])
        # A summer pool may reach the top, yet a flood pool's shares need some room.
        guide = np.minimum(level_at(self.rule_curve, times), self.pools["flood_top"] - 1)
        guide = np.maximum(guide, self.pools["min"])
        return guide, guide if self.stated_bottom is None else np.maximum(guide, self.stated_bottom)

    def pools_at(self, time: datetime) -> dict[str, float]:
        """`pools`, with the guide where the rule curve is at that time."""
        guide, bottom = self.guides([time])
        return self.pools | {"guide": guide.item(), "flood_bottom": bottom.item()}

    def flood_pool(self, share: float | Array, times: Sequence[datetime]) -> Array:
        """The storage at which this share of the flood pool is full."""
        return (1 - share) * self.guides(times)[1] + share * self.pools["flood_top"]


class BasinGauge(Site):
    control_cfs: SeasonalFlow | None = None
    """The flow that the dams are run to stay under; by default the lowest flood stage."""
    min_flow_cfs: SeasonalFlow | None = None
    """The flow that the dams are run to stay over."""
    stages_ft: Annotated[dict[Stage, Number], *_RISING] = Field(default_factory=dict)
    stages_cfs: Annotated[dict[Stage, Amount], *_RISING] = Field(default_factory=dict)
    rating_ft_cfs: Table | None = None
    damage_weight: Amount = 1
    """Multiplies the prices of the flood stages, for a place with more to lose."""
    prices: GaugePrices | None = None
    usgs: UsgsId | None = None
    usgs_series: Name | None = None
    nws: NwsId | None = None
    cwms: GaugeSeries | None = None

    def _check(self) -> None:
        if self.stages_ft and self.stages_cfs:
            raise ValueError("takes stages_ft or stages_cfs, not both")
        if self.stages_ft and not self.rating_ft_cfs:
            raise ValueError("stages_ft: needs the table rating_ft_cfs")
        with located("stages_ft"):
            if not self.stages and self.control_cfs is None:
                raise ValueError("needs control_cfs or flood stages, or no flow would cost anything")
        _check_order(
            {"min_flow_cfs": lowest(self.min_flow_cfs or 0), "the control flow": self.control}, "cfs"
        )

    @cached_property
    def stages(self) -> dict[str, float]:
        """The flow at each flood stage, lowest first."""
        rating = self.rating_ft_cfs or ()
        flows = self.stages_cfs or {stage: round(look_up(rating, ft)) for stage, ft in self.stages_ft.items()}
        return {stage: flows[stage] for stage in STAGES if stage in flows}

    @property
    def control(self) -> float:
        """The control flow, at its lowest if it has seasons."""
        return min(self.stages.values()) if self.control_cfs is None else lowest(self.control_cfs)
