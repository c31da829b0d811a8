"""Hydrographs: gauges against their flood stages, lakes against their pools, and releases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from floodgate.plots.axes import amount_axis, date_axis, name_levels
from floodgate.plots.panels import BLUE, GREY, PALE, RED, Mark, Panel
from floodgate.review import places
from floodgate.review.places import STAGES, Place
from floodgate.review.traces import Trace, flood_trace
from sim.errors import InputError, unknown
from sim.flood.observation import Observation
from sim.flood.physics import hold, simulate
from sim.flood.task import FloodTask
from sim.schema import Array

SO_FAR = Mark("so far", BLUE, width=2.0)
MEAN = Mark("forecast mean", BLUE, (3, 1.5), 1.4)
FAN = Mark("scenarios", "#c4e0f2", width=0)
INFLOW = Mark("uncontrolled flow", PALE, width=0)
COMMIT = Mark("this decision", "#cfe9dd", width=0)

_STAGE_TINTS = dict(zip(STAGES, ("#fffbe0", "#ffeec2", "#fdd9b5", "#f5bfb0"), strict=True))
_POOL_NAMES = {
    "max": "upper limit",
    "flood_top": "top of flood pool",
    "guide": "guide",
    "min": "lower limit",
}
_MAX_SCENARIOS_DRAWN = 12


class Outlook(NamedTuple):
    """What some releases would lead to in each scenario of a decision."""

    observation: Observation
    trace: Trace
    cost: float
    """The mean over the scenarios, with the past included."""


def outlook(observation: Observation, commit: Array) -> Outlook:
    """The last release of the commit is held to the end."""
    network, state, scenarios = observation.network, observation.state, observation.scenarios
    releases = hold(commit, network.steps - state.step)
    outcome = simulate(network, state, scenarios, np.array([releases] * len(scenarios)))
    flow = np.where(network.costed[:, state.step :], outcome.flow_cfs, np.nan)
    return Outlook(observation, Trace(releases, outcome.storage_af, flow), float(outcome.cost.mean()))


@dataclass(frozen=True)
class FloodScene:
    """What the hydrographs of a flood show. With an outlook, that is nothing of the true future."""

    task: FloodTask
    traces: Sequence[tuple[Mark, Trace]]
    ahead: Outlook | None = None
    only: Sequence[str] = ()
    """The ids of the places to show, if not all."""

    @classmethod
    def of_decision(cls, task: FloodTask, past: Array, ahead: Outlook) -> FloodScene:
        return cls(task, [(SO_FAR, flood_trace(task, past))] if past.size else [], ahead)

    @property
    def legend(self) -> list[Mark]:
        ahead = []
        if self.ahead:
            is_live = self.ahead.observation.mode == "live"
            ahead = [MEAN, FAN, COMMIT] if is_live else [MEAN._replace(label="planned")]
        return [*(mark for mark, _ in self.traces), *ahead, INFLOW]

    def groups(self) -> dict[str, list[Panel]]:
        """The panels, by heading."""
        for place in self.only:
            if place not in self.task.network.place:
                raise InputError(unknown("dam or gauge", place, list(self.task.network.place)))
        gauges, lakes = places.gauges(self.task), places.lakes(self.task)
        groups = {
            "Gauges": self._panels(gauges, self._gauge, "flow, cfs"),
            "Lakes": self._panels(lakes, self._lake, "storage, ac-ft"),
            "Releases": self._panels(lakes, self._release, "release, cfs"),
        }
        return {heading: panels for heading, panels in groups.items() if panels}

    def _panels(self, these: list[Place], draw: Callable[[Place, int, Axes], None], unit: str) -> list[Panel]:
        chosen = [(row, place) for row, place in enumerate(these) if not self.only or place.id in self.only]
        return [Panel(place.name, partial(draw, place, row), unit) for row, place in chosen]

    def _gauge(self, place: Place, row: int, axes: Axes) -> None:
        steps = self.task.network.gauge_steps[row]
        shown = [self._uncontrolled(axes, "local_cfs", row, steps)]
        for mark, trace in self.traces:
            flow = trace.flow_cfs[row, :steps]
            axes.plot(self._days(0, len(flow), 0.5), flow, **mark.line)
            shown.append(flow)
        if self.ahead:
            fan = self.ahead.trace.flow_cfs[:, row, : steps - self._now]
            fan = self._joined(fan, [trace.flow_cfs[row, -1] for _, trace in self.traces])
            shown.append(_fan(axes, self._days(steps - fan.shape[1], steps, 0.5), fan))
        lowest = sorted(place.levels.values())[:1]
        _, high = amount_axis(axes, [0.0, *shown, *(1.08 * level for level in lowest)], place)
        stages = {name: place.levels[name] for name in STAGES if place.levels.get(name, high) < high}
        for name, level in stages.items():
            axes.axhspan(level, high, color=_STAGE_TINTS[name], linewidth=0, zorder=0)
        if "control" in place.levels:
            axes.axhline(place.levels["control"], color=RED, linewidth=0.8, zorder=1.5)
        name_levels(axes, {name: place.levels[name] for name in ("control", *stages) if name in place.levels})
        self._time(axes)

    def _lake(self, place: Place, row: int, axes: Axes) -> None:
        start, levels = self.task.dams[row].storage_af, place.levels
        shown = [np.array([start])]
        for mark, trace in self.traces:
            shown.append(np.append(start, trace.storage_af[row]))
            axes.plot(self._days(0, len(shown[-1])), shown[-1], **mark.line)
        if self.ahead:
            fan = self._joined(
                self.ahead.trace.storage_af[:, row], [self.ahead.observation.state.storage_af[row]]
            )
            shown.append(_fan(axes, self._days(self._now, self.task.steps + 1), fan))
        least, most = min(each.min() for each in shown), max(each.max() for each in shown)
        below = max((level for level in levels.values() if level <= least), default=least)
        above = min((level for level in levels.values() if level >= most), default=most)
        low, high = amount_axis(axes, [below, above], place)
        if "flood_top" in levels:
            bottom = levels.get("flood_bottom", levels.get("guide", levels["flood_top"]))
            axes.axhspan(bottom, levels["flood_top"], color=_STAGE_TINTS["action"], linewidth=0, zorder=0)
            axes.axhspan(
                levels["flood_top"], levels["max"], color=_STAGE_TINTS["moderate"], linewidth=0, zorder=0
            )
        for name, level in levels.items():
            if low <= level <= high:
                colour = RED if name in ("min", "max") else GREY
                axes.axhline(level, color=colour, linewidth=0.8 if colour == RED else 0.4, zorder=1.5)
        name_levels(axes, {label: levels[name] for name, label in _POOL_NAMES.items() if name in levels})
        self._time(axes)

    def _release(self, place: Place, row: int, axes: Axes) -> None:
        shown = [self._uncontrolled(axes, "inflow_cfs", row, self.task.steps)]
        series = [(mark, 0, trace.releases_cfs[row]) for mark, trace in self.traces]
        series += [(MEAN, self._now, self.ahead.trace.releases_cfs[row])] if self.ahead else []
        for mark, first, releases in series:
            if len(releases):
                edges = self._days(first, first + len(releases) + 1)
                axes.plot(edges, np.append(releases, releases[-1]), drawstyle="steps-post", **mark.line)
                shown.append(releases)
        most = self.task.dams[row].release_max_cfs
        if amount_axis(axes, [0.0, *shown])[1] >= most:
            axes.axhline(most, color=RED, linewidth=0.8, zorder=1.5)
            name_levels(axes, {"release limit": most})
        self._time(axes)

    def _uncontrolled(self, axes: Axes, field: str, row: int, steps: int) -> Array:
        """The true flow as far as it is known, and then the forecast's mean."""
        flow: Array = getattr(self.task.truth, field)[row, :steps]
        if self.ahead:
            expected = getattr(self.ahead.observation.scenarios, field)[:, row].mean(axis=0)
            flow = np.append(flow[: self._now], expected)[:steps]
        axes.fill_between(
            self._days(0, steps, 0.5), flow, color=INFLOW.colour, alpha=0.8, linewidth=0, zorder=1.2
        )
        return flow

    def _time(self, axes: Axes) -> None:
        if self.ahead and self.ahead.observation.mode == "live":
            now, end = self._days(self._now, self._now + self.ahead.observation.commit_steps + 1)[[0, -1]]
            axes.axvspan(now, end, color=COMMIT.colour, alpha=0.6, linewidth=0, zorder=0.5)
            axes.axvline(now, color=GREY, linewidth=0.7, zorder=1.6)
        date_axis(axes, self.task.start, self.task.network.costed.shape[1] * self.task.step_hours / 24)

    @property
    def _now(self) -> int:
        return self.ahead.observation.state.step if self.ahead else 0

    def _days(self, first: int, end: int, within: float = 0.0) -> Array:
        return (np.arange(first, end) + within) * self.task.step_hours / 24

    @staticmethod
    def _joined(fan: Array, before: list[float]) -> Array:
        """The scenarios, each beginning with the last value that is known."""
        return np.hstack([np.tile(before, (len(fan), 1)), fan])


def _fan(axes: Axes, days: Array, fan: Array) -> Array:
    if len(fan) > 1:
        axes.fill_between(days, fan.min(0), fan.max(0), color=FAN.colour, alpha=0.7, linewidth=0, zorder=1.3)
        # One line with gaps is drawn much sooner than a line for each scenario.
        some = np.pad(fan[:_MAX_SCENARIOS_DRAWN], ((0, 0), (0, 1)), constant_values=np.nan)
        axes.plot(
            np.tile(np.append(days, np.nan), len(some)), some.ravel(), color=BLUE, linewidth=0.4, alpha=0.45
        )
    axes.plot(days, fan.mean(axis=0), **MEAN.line)
    return fan
