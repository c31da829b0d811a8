"""The figures of the generator's weather, and the catchments on which its rain falls."""

from __future__ import annotations

from functools import cache
from itertools import takewhile

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.sites import BasinDam
from sim.io.files import shipped_data
from sim.schema import Schema

CLIMATE_FILE = "weather.json"


class Catchment(Schema):
    """The land that drains to one dam or gauge, and to none above it."""

    size_cfs: float
    """The flow that a steady unit of runoff gives."""
    quick_days: float
    """How long storm water stays in each of the two stores that it passes."""
    slow_share: float
    """The share of the runoff that goes through the ground instead."""
    ceiling_cfs: float
    """No storm gives more."""

    def scaled(self, factor: float) -> Catchment:
        return self.unchecked_copy(size_cfs=factor * self.size_cfs, ceiling_cfs=factor * self.ceiling_cfs)


class Climate(Schema):
    """`python -m floodgate.generator.fitting` finds these. The air's moisture is a standard normal."""

    dry_below: float
    rain_power: float
    """Rain is the moisture above `dry_below`, to this power."""
    storm_days: float
    """How long the moisture takes to forget its value."""
    near_correlation: float
    reach_hours: float
    """Two places' moisture correlates as `near_correlation`, falling off over this much travel time."""
    soil_days: float
    soil_rain: float
    """Half the rain runs off once the soil has had this much a step, over about `soil_days`."""
    slow_days: float
    known_share: float
    skill_days: float
    """A forecast knows `known_share` of the next weather's variance, falling off over this lead."""
    spell_moisture: float
    """The moisture at the height of a wet spell, such that tasks have the record's floods."""
    catchments: dict[str, Catchment]
    """The Cumberland's."""


@cache
def fitted_climate() -> Climate:
    return Climate.model_validate_json((shipped_data() / CLIMATE_FILE).read_bytes())


# Other basins borrow the catchments of a middling lake and a middling gauge.
_LAKE, _GAUGE = "center_hill", "carthage"
_LAKE_ROOM_AF = 1_042_000  # from its guide to the top of its flood pool
_RIVER, _RIVER_CONTROL_CFS = ("burkesville", "celina", "carthage", "nashville"), 90_000
_LEAST_OWN_SHARE = 0.2


def catchments_of(basin: Basin, climate: Climate) -> list[Catchment]:
    """One for each dam, and then for each gauge.

    A basin file has no areas, so a catchment is measured by what was built for it: a lake's by its flood
    storage, and a gauge's by its control flow.
    """
    fitted = climate.catchments
    if basin.places.keys() == fitted.keys():
        return [fitted[name] for name in basin.places]
    lakes = [(dam.pools["flood_top"] - dam.pools["guide"]) / _LAKE_ROOM_AF for dam in basin.dams]
    whole_river = sum(fitted[name].size_cfs for name in _RIVER) / fitted[_GAUGE].size_cfs
    gauges = [whole_river * flow / _RIVER_CONTROL_CFS for flow in _own_control_flows(basin)]
    return [*map(fitted[_LAKE].scaled, lakes), *map(fitted[_GAUGE].scaled, gauges)]


def _own_control_flows(basin: Basin) -> list[float]:
    """Each gauge's control flow, less the part that the gauges just above it take up.

    More of a river's land lies behind dams near its head, so a gauge with no other above it counts for less.
    """
    below = {
        gauge.id: [
            gauge.id,
            *takewhile(
                lambda name: not isinstance(basin.places[name], BasinDam),
                (name for name, _, _ in basin.travel(gauge)),
            ),
        ]
        for gauge in basin.gauges
    }
    above = {name: sum(name in reach for reach in below.values()) for name in below}
    total = {g.id: g.control * (1 + above[g.id] / above[below[g.id][-1]]) / 2 for g in basin.gauges}
    brought = [sum(total[g.id] for g in basin.gauges if g.flows_into == name) for name in total]
    flows = np.array(list(total.values()))
    return list(np.maximum(flows - brought, _LEAST_OWN_SHARE * flows).tolist())
