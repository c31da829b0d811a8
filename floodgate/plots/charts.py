"""A chart is what one panel of a scene shows, as data. It is drawn here, and on the room's pages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from floodgate.plots.axes import amount_axis, date_ticks, day_ticks, most_ticks, name_levels
from floodgate.plots.panels import Mark, Panel
from floodgate.review.places import Place, written
from sim.schema import Array
from sim.units import US, Measure

_NO_UNIT = Measure("", "", 1)


class Timeline(NamedTuple):
    """The steps from `first` to before `end`. Without a `start`, they are days that have only numbers."""

    first: int
    end: int
    start: datetime | None = None
    step_hours: float = 24.0

    @property
    def step_days(self) -> float:
        return self.step_hours / 24

    def label(self, step: int) -> str:
        if self.start is None:
            return f"day {step}"
        return written(self.start + timedelta(hours=step * self.step_hours))

    def ticks(self, most: float) -> dict[float, str]:
        """Their labels, by their places in steps."""
        if self.start is None:
            return day_ticks(self.first, self.end, most)
        days, start = self.step_days, self.start + timedelta(hours=self.first * self.step_hours)
        ticks = date_ticks(start, (self.end - self.first) * days, most)
        return {self.first + day / days: label for day, label in ticks.items()}

    def draw(self, axes: Axes) -> None:
        """For x in days from step 0."""
        ticks = self.ticks(most_ticks(axes))
        axes.set_xticks([step * self.step_days for step in ticks], list(ticks.values()))
        axes.set_xlim(self.first * self.step_days, self.end * self.step_days)


class Series(NamedTuple):
    mark: Mark
    values: Array
    first: int = 0
    """The step of its first value."""
    floor: Array | None = None
    """The lower edge of an area."""
    fits: bool = True
    """Whether the chart is made tall enough for it."""
    symbol: str = ""
    """`^` or `v` draws it as that symbol, above or below the rest, wherever it is not 0."""

    def between(self, first: int, end: int) -> Series:
        kept = slice(max(0, first - self.first), max(0, end - self.first))
        floor = None if self.floor is None else self.floor[kept]
        return self._replace(values=self.values[kept], first=max(first, self.first), floor=floor)


class Tint(NamedTuple):
    """A band of amounts, or of steps."""

    low: float
    high: float
    colour: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Chart:
    title: str
    quantity: str
    unit: Measure = _NO_UNIT
    """The chart holds cfs and acre-feet, and is labelled in this."""
    timeline: Timeline
    timing: Literal["mean", "held", "instant"]
    """Whether a value is a step's mean, is held through the step, or is that of the step's start."""
    series: Sequence[Series]
    reaches: Sequence[float] = ()
    """Amounts that it shows, whatever the series do."""
    frames: Sequence[float] = ()
    """Amounts of which it shows the nearest above the series, and the nearest below."""
    levels: Sequence[tuple[float, Mark]] = ()
    """Each is named by its mark. Where names would collide, the earlier one stands."""
    zones: Sequence[Tint] = ()
    spans: Sequence[Tint] = ()
    moments: Mapping[int, Mark] = field(default_factory=dict)
    place: Place | None = None
    level_unit: Measure = US.level
    """That of the place's elevations or stages."""

    @property
    def caption(self) -> str:
        return ", ".join(filter(None, (self.quantity, self.unit.label)))

    @property
    def offset(self) -> float:
        """Where in its step a value is drawn."""
        return 0.5 if self.timing == "mean" else 0.0

    def between(self, first: int, end: int) -> Chart:
        timeline = self.timeline._replace(first=max(0, first), end=min(end, self.timeline.end))
        end = timeline.end + (self.timing == "instant")
        return replace(self, timeline=timeline, series=[s.between(timeline.first, end) for s in self.series])

    def extent(self) -> tuple[float, float]:
        """The least and the most that it has to show."""
        fitted = [edge for s in self.series if s.fits for edge in (s.values, s.floor) if edge is not None]
        amounts = np.concatenate([self.reaches, *fitted])
        least, most = float(np.nanmin(amounts)), float(np.nanmax(amounts))
        below = max((level for level in self.frames if level <= least), default=least)
        return below, min((level for level in self.frames if level >= most), default=most)

    def panel(self) -> Panel:
        return Panel(self.title, self._draw, self.caption)

    def _draw(self, axes: Axes) -> None:
        low, high = amount_axis(axes, self.extent(), self.place, self.unit, self.level_unit)
        days = self.timeline.step_days
        for series in self.series:
            self._draw_series(axes, series, {"^": high, "v": low}.get(series.symbol, 0.0))
        for zone in (zone for zone in self.zones if zone.low < high):
            axes.axhspan(zone.low, min(zone.high, high), color=zone.colour, linewidth=0, zorder=0)
        for span in self.spans:
            axes.axvspan(span.low * days, span.high * days, color=span.colour, alpha=0.6, lw=0, zorder=0.5)
        for step, mark in self.moments.items():
            axes.axvline(step * days, zorder=1.6, **mark.line)
        for level, mark in self.levels:
            if mark.width and low <= level <= high:
                axes.axhline(level, zorder=1.5, **mark.line)
        name_levels(axes, {mark.label: level for level, mark in self.levels if mark.label})
        self.timeline.draw(axes)

    def _draw_series(self, axes: Axes, series: Series, edge: float) -> None:
        mark, values = series.mark, series.values
        edges = (series.first + np.arange(len(values) + 1) + self.offset) * self.timeline.step_days
        area: dict[str, Any] = {"color": mark.colour, "linewidth": 0, "zorder": 1.2}
        line: dict[str, Any] = mark.line | {"label": mark.label, "zorder": 2 if mark.label else 1.4}
        if series.symbol:
            days = edges[:-1][values != 0]
            axes.plot(days, np.full(len(days), edge), series.symbol, color=mark.colour, ms=3.5, clip_on=False)
        elif self.timing == "held" and len(values):
            axes.stairs(
                values, edges, baseline=series.floor, fill=not mark.width, **(line if mark.width else area)
            )
        elif series.floor is not None:
            axes.fill_between(edges[:-1], series.floor, values, **area)
        else:
            axes.plot(edges[:-1], values, **line)
