"""What a fetched record lacks, and what its user can do about it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from floodgate.basins.lookups import Pairs, looked_up
from floodgate.basins.sites import BasinDam, BasinGauge
from floodgate.records.curation.water import Water
from floodgate.records.series import HOUR, Series, spans, when
from sim.errors import counted
from sim.schema import Array

MAX_SUGGESTED_FILL_HOURS = 48  # a straight line across a longer gap could miss a whole flood


class Omission(NamedTuple):
    what: str
    why: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.what}: {self.why.rstrip('.?')}. {self.remedy}"


def level_table(place: BasinDam | BasinGauge) -> Pairs | None:
    """Return the table that turns a place's level into its storage or flow."""
    return place.elevation_ft_af if isinstance(place, BasinDam) else place.rating_ft_cfs


def gap_omissions(water: Water) -> Iterator[Omission]:
    """Describe each release, storage and gauge flow that has empty steps. Other gaps follow from these."""
    for dam in water.basin.dams:
        yield from _gaps(water, dam, "release_cfs")
        if (dam.id, "storage_af") in water.columns:
            yield from _gaps(water, dam, "storage_af", "elevation_ft", "elevation_ft_af")
        else:
            yield from _gaps(water, dam, "inflow_cfs")
    for gauge in water.basin.gauges:
        yield from _gaps(water, gauge, "flow_cfs", "stage_ft", "rating_ft_cfs")


def _gaps(
    water: Water, place: BasinDam | BasinGauge, quantity: str, level: str = "", table_field: str = ""
) -> Iterator[Omission]:
    """Yield one omission if the column has gaps. `level` names the series that it can be derived from."""
    empty = np.isnan(water.values(place.id, quantity)[: water.steps])
    if not empty.any():
        return
    gaps = water.edges[np.array(spans(empty))]
    steps = counted(empty.sum(), "step")
    what = f"{place.id}_{quantity}, in {steps} from {when(gaps[0, 0])} to {when(gaps[-1, 1])}"
    own, levels = (water.measured.get((place.id, name)) for name in (quantity, level))
    sources = [own.series] if own else []
    if levels:
        table, series = level_table(place), levels.series
        unrated = np.isnan(looked_up(table, series.values)) if table else np.ones(len(series), bool)
        in_gap = np.searchsorted(gaps.ravel(), series.begins, "right") % 2 == 1
        if (feet := series.values[unrated & in_gap]).size:
            yield Omission(
                what,
                f"{table_field} does not cover its levels of {feet.min():.1f} to {feet.max():.1f} ft",
                f"Extend {table_field} in the --basin file, or name a source of {place.id}_{quantity} there",
            )
            return
        sources += [series.through(table)] if table else []
    hours = max(min((_hours_to_fill(series, gap) for series in sources), default=math.inf) for gap in gaps)
    remedy = "Name another source in the --basin file"
    if hours <= MAX_SUGGESTED_FILL_HOURS:
        why = f"its source has a gap of {hours:g} h"
        yield Omission(what, why, f"Fill it with --fill-hours {math.ceil(hours)}, or {remedy.lower()}")
    else:
        yield Omission(what, "no source has values then", remedy)


def _hours_to_fill(series: Series, period: Array) -> float:
    """Return the length of the series' longest gap in a period, or infinity if the series ends there."""
    begin, end = period
    if not len(series) or begin < series.begins[0] or end > series.ends[-1]:
        return math.inf
    overlapping = (series.gaps[:, 0] < end) & (series.gaps[:, 1] > begin)
    return float(series.gaps[overlapping, 2].max(initial=0)) / HOUR
