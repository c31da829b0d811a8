"""Every number behind the reconstruction. data/SOURCE.md gives the source and standing of each."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Literal, NamedTuple


def at(month: int, day: int, hour: int = 0) -> datetime:
    return datetime(2025, month, day, hour, tzinfo=UTC)


FIRST, END = at(1, 1), at(7, 1)
STEP_HOURS = 6


class Catchment(NamedTuple):
    """The land that drains to a dam, or to a gauge and to no dam or gauge above it."""

    area_mi2: float
    hours_to_peak: float
    slow_share: float
    """The share of its runoff that drains through the soil over the following week."""


CATCHMENTS = {
    "wolf_creek": Catchment(5789, 30, 0.3),
    "dale_hollow": Catchment(935, 18, 0.3),
    "center_hill": Catchment(2174, 24, 0.3),
    "percy_priest": Catchment(865, 15, 0.2),
    "burkesville": Catchment(261, 9, 0.15),
    "celina": Catchment(322, 12, 0.15),
    "carthage": Catchment(1209, 24, 0.3),
    "nashville": Catchment(1301, 30, 0.3),
}
SLOW_DAYS = 5
LOCAL_SPREAD = 0.75  # a flood wave flattens: it arrives over its travel time ± this share of it
BASE_CFS_PER_MI2 = ((FIRST, 1.0), (at(2, 1), 1.4), (at(4, 1), 1.4), (END, 0.3))
MAX_RUNOFF = 0.95  # the largest share of the rain that can run off


class Rain(NamedTuple):
    start: datetime
    hours: int
    inches: tuple[float, ...]
    """The rain on each catchment, in the order of `CATCHMENTS`."""


class Flood(NamedTuple):
    name: str
    start: datetime
    end: datetime
    rains: tuple[Rain, ...]
    gates_shut: dict[str, tuple[datetime, datetime]]
    """From the flood's start until then, a dam keeps the release that it had."""


FEBRUARY = Flood(
    "February",
    at(2, 10),
    at(2, 28),
    (
        Rain(at(2, 11, 12), 24, (1.0, 1.0, 0.8, 1.0, 1.0, 1.0, 1.0, 1.0)),
        Rain(at(2, 12, 12), 18, (1.3, 1.5, 2.2, 1.5, 1.2, 1.2, 1.5, 1.3)),
        Rain(at(2, 15), 18, (1.0, 2.0, 0.0, 1.5, 5.0, 5.0, 4.5, 2.5)),
        Rain(at(2, 15, 18), 18, (3.2, 2.8, 1.7, 2.0, 0.3, 0.3, 0.3, 2.0)),
    ),
    {
        "wolf_creek": (at(2, 12, 12), at(2, 17)),
        "dale_hollow": (at(2, 13), at(2, 19)),
        "center_hill": (at(2, 14, 6), at(2, 17, 18)),
        "percy_priest": (at(2, 14, 6), at(2, 18, 12)),
    },
)
APRIL = Flood(
    "April",
    at(4, 1),
    at(4, 19),
    (
        Rain(at(4, 3, 6), 24, (2.0, 1.5, 0.4, 1.5, 1.5, 1.5, 1.3, 3.9)),
        Rain(at(4, 4, 12), 18, (1.5, 1.0, 0.4, 1.5, 3.3, 3.3, 2.2, 0.4)),
        Rain(at(4, 5, 12), 18, (0.5, 0.5, 0.2, 0.7, 0.3, 0.3, 0.5, 1.8)),
        Rain(at(4, 6, 6), 12, (0.5, 1.5, 3.1, 0.3, 0.2, 0.2, 0.5, 0.2)),
    ),
    {
        "wolf_creek": (at(4, 2, 12), at(4, 7)),
        "dale_hollow": (at(4, 3), at(4, 8)),
        "center_hill": (at(4, 4, 6), at(4, 8)),
        "percy_priest": (at(4, 3), at(4, 8)),
    },
)
FLOODS = (FEBRUARY, APRIL)

# Outside the two floods nothing is known, so showers are drawn at random.
SHOWER_EVERY_DAYS = 5
SHOWER_INCHES = 0.8
SHOWER_RUNOFF = ((FIRST, 0.4), (at(4, 1), 0.4), (END, 0.15))
DRY_DAYS_BEFORE_FLOOD = 12
RAIN_SCATTER = 0.25  # the standard deviation of ln(rain), from step to step and place to place


class Operation(NamedTuple):
    target_ft: tuple[tuple[datetime, float], ...]
    most_cfs: tuple[tuple[float, float], ...]
    """The largest release by elevation: the turbines, and the spillway too when the lake is high."""


OPERATIONS = {
    "wolf_creek": Operation(
        ((at(2, 20), 708), (at(3, 20), 722), (at(4, 20), 722), (at(5, 15), 723)),
        ((731, 24_000), (736, 35_000)),
    ),
    "dale_hollow": Operation(
        ((at(2, 20), 638.5), (at(3, 20), 648), (at(4, 20), 648), (at(5, 15), 651)), ((651, 6_000),)
    ),
    "center_hill": Operation(
        ((at(2, 20), 631.5), (at(3, 20), 642.4), (at(4, 20), 642.4), (at(5, 15), 648)), ((648, 12_400),)
    ),
    "percy_priest": Operation(
        ((at(3, 15), 483), (at(4, 1), 485), (at(4, 20), 487), (at(5, 15), 490)),
        ((486, 4_600), (488.5, 11_000)),
    ),
}
DRAWDOWN_DAYS = 5

Measure = Literal["highest", "volume", "at"]


class Anchor(NamedTuple):
    """A figure to set the reconstruction against."""

    column: str
    measure: Measure
    start: datetime
    end: datetime
    value: float
    label: Literal["real", "derived", "assumed"]
    fits: tuple[str, ...] = ()
    """The catchments whose runoff is calibrated to it. The other anchors are checks."""

    @property
    def flood(self) -> Flood:
        return next(flood for flood in FLOODS if flood.start <= self.start <= flood.end)


_FEB, _APR = (FEBRUARY.start, FEBRUARY.end), (APRIL.start, APRIL.end)

# Upstream first, as each fit rests on those before it.
ANCHORS = (
    Anchor("wolf_creek_elevation_ft", "at", at(2, 21), at(2, 21), 736, "derived", ("wolf_creek",)),
    Anchor("dale_hollow_elevation_ft", "highest", *_FEB, 650, "real", ("dale_hollow",)),
    Anchor("center_hill_inflow_cfs", "volume", at(2, 12), at(2, 21), 350_000, "derived", ("center_hill",)),
    Anchor("percy_priest_elevation_ft", "highest", *_FEB, 493, "assumed", ("percy_priest",)),
    Anchor("celina_flow_cfs", "highest", *_FEB, 61_000, "assumed", ("burkesville", "celina")),
    Anchor("carthage_flow_cfs", "highest", *_FEB, 87_000, "assumed", ("carthage",)),
    Anchor("nashville_stage_ft", "highest", *_FEB, 39, "assumed", ("nashville",)),
    Anchor("center_hill_inflow_cfs", "highest", at(2, 12), at(2, 15), 41_000, "derived"),
    Anchor("center_hill_inflow_cfs", "highest", at(2, 16), at(2, 19), 30_000, "derived"),
    Anchor("center_hill_elevation_ft", "highest", *_FEB, 647.2, "real"),
    Anchor("percy_priest_elevation_ft", "at", at(2, 21, 18), at(2, 21, 18), 488.5, "real"),
    Anchor("percy_priest_release_cfs", "at", at(2, 19, 18), at(2, 19, 18), 11_000, "real"),
    Anchor("nashville_stage_ft", "at", at(2, 19, 18), at(2, 19, 18), 30.7, "real"),
    Anchor("wolf_creek_elevation_ft", "highest", *_APR, 733, "assumed", ("wolf_creek",)),
    Anchor("dale_hollow_elevation_ft", "highest", *_APR, 653, "assumed", ("dale_hollow",)),
    Anchor("center_hill_inflow_cfs", "volume", at(4, 3), at(4, 12), 225_000, "derived", ("center_hill",)),
    Anchor("percy_priest_elevation_ft", "highest", *_APR, 493, "assumed", ("percy_priest",)),
    Anchor("celina_flow_cfs", "highest", *_APR, 46_000, "assumed", ("burkesville", "celina")),
    Anchor("carthage_flow_cfs", "highest", *_APR, 68_000, "assumed", ("carthage",)),
    Anchor("nashville_stage_ft", "highest", *_APR, 35, "assumed", ("nashville",)),
    Anchor("center_hill_inflow_cfs", "highest", *_APR, 43_000, "derived"),
    Anchor("center_hill_elevation_ft", "highest", *_APR, 650.91, "real"),
    Anchor("percy_priest_elevation_ft", "at", at(4, 4, 18), at(4, 4, 18), 487, "real"),
    Anchor("nashville_stage_ft", "at", at(4, 18), at(4, 18), 22.17, "real"),
)
