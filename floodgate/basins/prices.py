"""What high water and full lakes cost. Prices are by the day, so they mean the same at any step."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from floodgate.basins.metric import Measured
from sim.flood.curves import MAX_HINGES
from sim.schema import Amount, Many, Schema


class FlowPrices(Schema):
    """For each cfs above a gauge's control flow and above each flood stage. The prices add up."""

    control: Amount = 0
    action: Amount = 0
    minor: Amount = 0
    moderate: Amount = 0
    major: Amount = 0


# Pairs of (share of the flood pool, price of each acre-foot above it). The prices add up.
PoolPrices = Annotated[Many[tuple[Amount, Amount]], Field(max_length=MAX_HINGES)]
Days = Annotated[Amount, Field(le=366)]

ASSUMED_END_ABOVE_GUIDE = 0.12
ASSUMED_END_FLOOD_POOL: PoolPrices = ((0, 0.02), (0.25, 0.02), (0.5, 0.04), (0.75, 0.06))


class GaugePrices(Measured):
    """A gauge's own prices. Each one that is given replaces the basin's."""

    flow_per_cfs_day: FlowPrices | None = None
    peak_per_cfs: FlowPrices | None = None
    below_min_flow_per_cfs_day: Amount | None = None


class DamPrices(Measured):
    """A dam's own prices. Each one that is given replaces the basin's."""

    flood_pool_per_af_day: PoolPrices | None = None
    below_guide_per_af_day: Amount | None = None
    end_above_guide_per_af: Amount | None = None
    end_below_guide_per_af: Amount | None = None
    end_flood_pool_per_af: PoolPrices | None = None
    end_refill_days: Days | None = None
    change_per_cfs: Amount | None = None
    operating_release_per_cfs_day: Amount | None = None
    operating_ramp_per_cfs: Amount | None = None
    operating_storage_per_af_day: Amount | None = None


class Prices(Measured):
    flow_per_cfs_day: FlowPrices = FlowPrices(control=4, action=0.08, minor=0.4, moderate=0.8, major=1.6)
    peak_per_cfs: FlowPrices = FlowPrices(control=4, minor=1, moderate=2, major=4)
    below_min_flow_per_cfs_day: Amount = 4
    flood_pool_per_af_day: PoolPrices = ((0, 0.004), (0.5, 0.004), (0.75, 0.008), (1, 0.8))
    below_guide_per_af_day: Amount = 0.016
    end_below_guide_per_af: Amount = 0.12
    end_above_guide_per_af: Amount | None = None
    """Unless this or the next is given, both are fitted to the record, or assumed if that is short."""
    end_flood_pool_per_af: PoolPrices | None = None
    end_refill_days: Days = 0
    """Where the guide is rising, the last two count from where it will be this long after the end."""
    change_per_cfs: Amount = 0.04
    operating_release_per_cfs_day: Amount = 4
    """This and the next two are charged beyond a dam's operating limits."""
    operating_ramp_per_cfs: Amount = 1
    operating_storage_per_af_day: Amount = 2

    @property
    def states_end(self) -> bool:
        return self.end_above_guide_per_af is not None or self.end_flood_pool_per_af is not None

    @property
    def end_above_guide(self) -> float:
        return ASSUMED_END_ABOVE_GUIDE if self.end_above_guide_per_af is None else self.end_above_guide_per_af

    @property
    def end_flood_pool(self) -> PoolPrices:
        return ASSUMED_END_FLOOD_POOL if self.end_flood_pool_per_af is None else self.end_flood_pool_per_af

    def overridden(self, own: DamPrices | GaugePrices | None) -> Prices:
        return (
            self.unchecked_copy(**{name: price for name, price in own if price is not None}) if own else self
        )
