"""Prices that differ from place to place, so that no one way of hedging serves. All are assumed.

One more cfs through a gauge is worth releasing while the chance that it floods is under the ratio of what the
water costs to keep to what the flood costs. Some gauges are drawn as farmland, where that ratio is high and
it pays to risk a flood, and some as towns, where it does not.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.prices import DamPrices, FlowPrices, GaugePrices

Range: TypeAlias = tuple[float, float]


class PriceRanges(NamedTuple):
    kept_per_af: Range
    """At the end, just above the guide. A cfs for a day is about 2 af."""
    pool_shares: tuple[float, ...]
    kept_rise: Range
    """What each of those shares of the flood pool adds, as a multiple of the first price."""
    change_per_cfs: Range
    farmland_per_cfs_day: Range
    town_per_cfs_day: Range
    """These two are charged above the control flow."""
    stages: tuple[str, ...]
    peak_stages: tuple[str, ...]
    stage_rise: Range
    """What each of those stages adds, likewise."""


# Where water has one price and gates move freely, each step can be settled alone, by filling the gauges'
# room. Here water's worth depends on how the storm ends, and a move must pay for itself over days.
COUPLED = PriceRanges(
    kept_per_af=(0.1, 0.3),
    pool_shares=(0.125, 0.25, 0.375, 0.5, 0.625, 0.75),
    kept_rise=(0.6, 1.2),
    change_per_cfs=(0.8, 2),
    farmland_per_cfs_day=(0.7, 1.4),
    town_per_cfs_day=(3, 6),
    stages=("action", "minor", "moderate", "major"),
    peak_stages=("control", "minor"),
    stage_rise=(0.4, 1.1),
)
# A forecast that is too low costs little on farmland, and so would teach little.
ALL_TOWNS = PriceRanges(
    kept_per_af=(0.25, 0.6),
    pool_shares=(0.5,),
    kept_rise=(0.15, 0.6),
    change_per_cfs=(0.02, 0.1),
    farmland_per_cfs_day=(5, 11),
    town_per_cfs_day=(5, 11),
    stages=("moderate",),
    peak_stages=("minor",),
    stage_rise=(0.3, 1),
)


def with_drawn_prices(basin: Basin, rng: np.random.Generator, ranges: PriceRanges = COUPLED) -> Basin:
    """The basin with new prices at every dam and gauge. About half of its gauges are towns."""
    is_town = rng.permutation(np.arange(len(basin.gauges)) + rng.integers(2)) % 2 == 0
    dams = [
        dam.model_copy(update={"prices": _dam_prices(rng, ranges, dam.prices or DamPrices())})
        for dam in basin.dams
    ]
    gauges = [
        gauge.model_copy(update={"prices": _gauge_prices(rng, ranges, town), "damage_weight": 1})
        for gauge, town in zip(basin.gauges, is_town, strict=True)
    ]
    return basin.with_places([*dams, *gauges])


def _dam_prices(rng: np.random.Generator, ranges: PriceRanges, own: DamPrices) -> DamPrices:
    """Only the prices of its operating limits stay as they were."""
    kept = _drawn(rng, ranges.kept_per_af)
    return own.unchecked_copy(
        end_above_guide_per_af=kept,
        end_below_guide_per_af=kept,
        end_flood_pool_per_af=tuple((at, _drawn(rng, ranges.kept_rise, kept)) for at in ranges.pool_shares),
        flood_pool_per_af_day=((0, _drawn(rng, (0.005, 0.03))), (1, _drawn(rng, (0.3, 1)))),
        below_guide_per_af_day=_drawn(rng, (0.01, 0.05)),
        change_per_cfs=_drawn(rng, ranges.change_per_cfs),
    )


def _gauge_prices(rng: np.random.Generator, ranges: PriceRanges, is_town: bool) -> GaugePrices:
    flood = _drawn(rng, ranges.town_per_cfs_day if is_town else ranges.farmland_per_cfs_day)
    flow, peak = (
        {stage: _drawn(rng, ranges.stage_rise, flood) for stage in stages}
        for stages in (ranges.stages, ranges.peak_stages)
    )
    return GaugePrices(flow_per_cfs_day=FlowPrices(control=flood, **flow), peak_per_cfs=FlowPrices(**peak))


def _drawn(rng: np.random.Generator, between: Range, times: float = 1.0) -> float:
    """Evenly in proportion, and to two digits."""
    low, high = between
    return float(f"{times * low * (high / low) ** rng.random():.2g}")
