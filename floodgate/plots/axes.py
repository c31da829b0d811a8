"""Ticks and reference levels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from floodgate.plots.panels import GREY, SMALL
from floodgate.review.places import Place
from sim.schema import Array
from sim.units import US, Measure


def short(value: float) -> str:
    """12k for 12,000."""
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= size:
            return f"{value / size:.5g}{suffix}"
    return f"{value:z.5g}"


def date_ticks(start: datetime, days: float, most: float) -> dict[float, str]:
    """By days from `start`. They begin at its first round hour or midnight, in its own offset."""
    least = 24 * days / most
    apart = next((hours for hours in (1, 2, 3, 6, 12) if hours >= least), 24 * math.ceil(least / 24))
    first = -(start.hour + start.minute / 60) % min(apart, 24)
    times = {
        hours / 24: start + timedelta(hours=hours) for hours in np.arange(first, 24 * days + 1e-6, apart)
    }
    form = "%b\n%H:%M" if apart < 24 else "%b\n%Y" if days > 200 else "%b"
    return {day: f"{time.day} {time:{form}}" for day, time in times.items()}


def day_ticks(first: int, end: int, most: float) -> dict[float, str]:
    """By days played."""
    days = [day for day in _ticks(first, end, int(most * 1.5)).tolist() if day.is_integer()]
    return {day: f"day {day:.0f}" if day == days[0] else f"{day:.0f}" for day in days}


def with_margins(low: float, high: float) -> tuple[float, float]:
    margin = 0.08 * (high - low if high - low > 1e-6 * abs(high) else abs(high) or 1.0)
    return low - margin * (1 if low else 0.25), high + margin


def amount_axis(
    axes: Axes,
    shown: Iterable[Array | float],
    place: Place | None = None,
    unit: Measure = US.flow,
    level: Measure = US.level,
) -> tuple[float, float]:
    """Fit the y axis to what is `shown`. A place with a rating gets its levels on the right.

    What is drawn is in cfs or acre-feet. Only the ticks are in `unit` and `level`.
    """
    values = np.concatenate([np.ravel(each) for each in shown])
    low, high = with_margins(float(np.nanmin(values)), float(np.nanmax(values)))
    most = 4 if axes.bbox.height > axes.figure.dpi else 3  # an inch
    ticks = _ticks(low / unit.size, high / unit.size, most)
    axes.set_yticks(ticks * unit.size, [short(tick) for tick in ticks])
    if place and place.rating is not None:
        levels, amounts = (place.rating / [level.size, 1]).T
        ends = np.interp([low, high], amounts, levels)
        at = _ticks(ends[0], ends[1], most - 1) if ends[0] < ends[1] else np.empty(0)
        heights = np.interp(at, levels, amounts)
        apart = np.diff(heights, prepend=-np.inf) > 0.09 * (high - low)
        # Minor ticks cost a fraction of what a second axes would.
        axes.yaxis.remove_overlapping_locs = False
        axes.tick_params("y", which="minor", left=False, labelleft=False, right=True, labelright=True)
        axes.set_yticks(heights[apart], [f"{each:g} {level.label}" for each in at[apart]], minor=True)
    axes.set_ylim(low, high)
    return low, high


def name_levels(axes: Axes, levels: Mapping[str, float]) -> None:
    """Write each name just above its level, in the order given, unless it would cover another."""
    low, high = axes.get_ylim()
    taken: list[float] = []
    line = 0.115 * axes.figure.dpi / axes.bbox.height  # the height of a name, as a share of the axes'
    for name, level in levels.items():
        height = (level - low) / (high - low)
        if 0 <= height <= 0.97 and all(abs(height - other) > line for other in taken):
            taken.append(height)
            where = {"transform": axes.transAxes, "ha": "right", "zorder": 5}
            axes.text(0.995, height + 0.015, name, size=SMALL, color=GREY, **where)  # type: ignore[arg-type]


def most_ticks(axes: Axes) -> float:
    return float(axes.bbox.width / axes.figure.dpi / 0.53)


def _ticks(low: float, high: float, most: int = 4) -> Array:
    ticks = np.array(ticker.MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    return ticks[(low <= ticks) & (ticks <= high)]
