"""A chart as the data from which `static/charts.js` draws it, in the units that people see."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from floodgate.plots.axes import with_margins
from floodgate.plots.charts import Chart, Series
from sim.schema import Array

_MOST_TICKS = 4.5


def chart_data(chart: Chart) -> dict[str, Any]:
    """Every series has a value, or None, for each step of the timeline and for its end."""
    timeline, size = chart.timeline, chart.unit.size
    low, high = with_margins(*chart.extent())
    decimals = 5 - math.floor(math.log10((high - low) / size))

    def on_timeline(series: Series, values: Array, decimals: int = decimals) -> list[float | None]:
        before = series.first - timeline.first
        listed = [None] * before + [v if math.isfinite(v) else None for v in values.round(decimals).tolist()]
        return (listed + [None] * (timeline.end - timeline.first + 1))[: timeline.end - timeline.first + 1]

    def described(series: Series) -> dict[str, Any]:
        told = series.mark._asdict() | {
            "symbol": series.symbol,
            "values": on_timeline(series, series.values / size),
        }
        if series.floor is not None:
            told["floor"] = on_timeline(series, series.floor / size)
        elif series.mark.label and chart.place and chart.place.rating is not None:
            told["heights"] = on_timeline(series, chart.place.feet(series.values) / chart.level_unit.size, 1)
        return told

    # Areas lie lowest, and the lines that have names on top.
    layered = sorted(chart.series, key=lambda series: (series.floor is None, bool(series.mark.label)))
    return {
        "first": timeline.first,
        "times": [timeline.label(step) for step in range(timeline.first, timeline.end + 1)],
        "ticks": list(timeline.ticks(_MOST_TICKS).items()),
        "offset": chart.offset,
        "held": chart.timing == "held",
        "unit": chart.unit.label,
        "heightUnit": chart.level_unit.label,
        "range": [low / size, high / size],
        "series": [described(series) for series in layered],
        "levels": [mark._asdict() | {"at": level / size} for level, mark in chart.levels],
        "moments": [mark._asdict() | {"at": step} for step, mark in chart.moments.items()],
        "zones": [
            [z.low / size, z.high / size if np.isfinite(z.high) else None, z.colour] for z in chart.zones
        ],
        "spans": chart.spans,
    }
