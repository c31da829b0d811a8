"""Prices that differ from place to place, so that no one way of hedging serves.

One more cfs through a gauge is worth releasing while the chance that it floods is under the ratio of what the
water costs to keep to what the flood costs. Some gauges are drawn as farmland, where that ratio is high and
it pays to risk a flood, and some as towns, where it does not. All the numbers are assumed.
"""

from __future__ import annotations

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.prices import DamPrices, FlowPrices, GaugePrices

KEPT_PER_AF = (0.25, 0.6)  # at the end, just above the guide; a cfs for a day is about 2 af
FARMLAND_PER_CFS_DAY = (1.0, 1.8)
TOWN_PER_CFS_DAY = (5.0, 11.0)


def with_drawn_prices(basin: Basin, rng: np.random.Generator, *, all_towns: bool = False) -> Basin:
    """The basin with new prices at every dam and gauge. By default about half of its gauges are towns."""
    is_town = rng.permutation(np.arange(len(basin.gauges)) + rng.integers(2)) % 2 == 0
    dams = [
        dam.model_copy(update={"prices": _dam_prices(rng, dam.prices or DamPrices())}) for dam in basin.dams
    ]
    gauges = [
        gauge.model_copy(update={"prices": _gauge_prices(rng, town or all_towns), "damage_weight": 1})
        for gauge, town in zip(basin.gauges, is_town, strict=True)
    ]
    return basin.model_copy(update={"dams": dams, "gauges": gauges})


def _dam_prices(rng: np.random.Generator, own: DamPrices) -> DamPrices:
    """Only the prices of its operating limits stay as they were."""
    kept = _drawn(rng, *KEPT_PER_AF)
    return own.unchecked_copy(
        end_above_guide_per_af=kept,
        end_below_guide_per_af=kept,
        end_flood_pool_per_af=((0.5, _drawn(rng, 0.15 * kept, 0.6 * kept)),),
        flood_pool_per_af_day=((0, _drawn(rng, 0.005, 0.03)), (1, _drawn(rng, 0.3, 1))),
        below_guide_per_af_day=_drawn(rng, 0.01, 0.05),
        change_per_cfs=_drawn(rng, 0.02, 0.1),
    )


def _gauge_prices(rng: np.random.Generator, is_town: bool) -> GaugePrices:
    flood = _drawn(rng, *(TOWN_PER_CFS_DAY if is_town else FARMLAND_PER_CFS_DAY))
    return GaugePrices(
        flow_per_cfs_day=FlowPrices(control=flood, moderate=_drawn(rng, 0.3 * flood, flood)),
        peak_per_cfs=FlowPrices(minor=_drawn(rng, 0.3 * flood, flood)),
    )


def _drawn(rng: np.random.Generator, low: float, high: float) -> float:
    """Evenly in proportion, and to two digits."""
    return float(f"{low * (high / low) ** rng.random():.2g}")
