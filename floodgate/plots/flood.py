"""Hydrographs: gauges against their flood stages, lakes against their pools, and releases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from floodgate.episodes.flood_view import outlet_capacity
from floodgate.plots.axes import amount_axis, date_axis, name_levels
from floodgate.plots.panels import BLUE, GREY, INK, ORANGE, PALE, RED, Mark, Panel, marks
from floodgate.review import places
from floodgate.review.places import STAGES, Place
from floodgate.review.traces import Trace, flood_trace, read_releases
from sim.errors import InputError, unknown
from sim.flood.observation import Observation
from sim.flood.physics import hold, simulate
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS, PlaceTerms
from sim.schema import Array
from sim.units import Units, units_of

SO_FAR = Mark("so far", BLUE, width=2.0)
MEAN = Mark("forecast mean", BLUE, (3, 1.5), 1.4)
FAN = Mark("scenarios", "#c4e0f2", width=0)
INFLOW = Mark("uncontrolled flow", PALE, width=0)
COMMIT = Mark("this decision", "#cfe9dd", width=0)
LEVEL = Mark("moving level", GREY, (4, 1.5), 0.9)
OUTLETS = Mark("outlet capacity", ORANGE, (1, 1), 1.2)
LOOKAHEAD = Mark("end of the look-ahead", INK, (1, 2), 0.8)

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
    """The expected cost over the scenarios, with the past included."""


def outlook(observation: Observation, commit: Array) -> Outlook:
    """The last release of the commit is held to the end of the look-ahead."""
    network, state, scenarios = observation.network, observation.state, observation.scenarios
    releases = hold(commit, network.steps - state.step)
    outcome = simulate(network, state, scenarios, np.array([releases] * len(scenarios)))
    flow = np.where(network.costed[:, state.step :], outcome.flow_cfs, np.nan)
    trace = Trace(releases, outcome.storage_af, flow)
    return Outlook(observation, trace, float(scenarios.expected(outcome.cost)))


@dataclass(frozen=True)
class FloodScene:
    """What the hydrographs of a flood show. With an outlook, that is nothing of the true future."""

    task: FloodTask
    traces: Sequence[tuple[Mark, Trace]]
    ahead: Outlook | None = None
    only: Sequence[str] = ()
    """The ids of the places to show, if not all."""
    panel_inches: ClassVar[float] = 2.7
    """A panel's width on a page, at which four fit across a laptop."""

    @classmethod
    def of(cls, task: FloodTask, named: Sequence[tuple[str, Mapping[str, Any]]]) -> FloodScene:
        traces = (flood_trace(task, read_releases(task, submission)) for _, submission in named)
        return cls(task, list(zip(marks(name for name, _ in named), traces, strict=True)))

    @staticmethod
    def step_days(task: FloodTask) -> float:
        return task.step_hours / 24

    @staticmethod
    def time_axis(task: FloodTask, axes: Axes) -> None:
        date_axis(axes, task.start, task.steps * task.step_hours / 24)

    @staticmethod
    def time_zone(task: FloodTask) -> str | None:
        return task.start.tzname()

    @staticmethod
    def time_note(task: FloodTask) -> str:
        return f"Dates are of {task.start:%Y}, in {task.start.tzname()}."

    @classmethod
    def of_decision(cls, task: FloodTask, past: Array, ahead: Outlook) -> FloodScene:
        return cls(task, [(SO_FAR, flood_trace(task, past))] if past.size else [], ahead)

    @property
    def legend(self) -> list[Mark]:
        ahead = []
        if self.ahead:
            is_live = self.ahead.observation.mode == "live"
            ahead = [MEAN, FAN, COMMIT] if is_live else [MEAN._replace(label="planned")]
        network = self.task.network
        has = {
            LEVEL: any(place.moving_curves for place in (*network.dams, *network.gauges)),
            OUTLETS: any(dam.outlets for dam in network.dams),
            LOOKAHEAD: self._unseen_steps > 0,
        }
        return [*(mark for mark, _ in self.traces), *ahead, INFLOW, *(mark for mark in has if has[mark])]

    def groups(self) -> dict[str, list[Panel]]:
        """The panels, by heading."""
        for place in self.only:
            if place not in self.task.network.place:
                raise InputError(unknown("dam or gauge", place, list(self.task.network.place)))
        gauges, lakes = places.gauges(self.task), places.lakes(self.task)
        groups = {
            "Gauges": self._panels(gauges, self._gauge, f"flow, {self._units.flow.label}"),
            "Lakes": self._panels(lakes, self._lake, f"storage, {self._units.volume.label}"),
            "Releases": self._panels(lakes, self._release, f"release, {self._units.flow.label}"),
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
            end = steps - self._unseen_steps
            fan = self.ahead.trace.flow_cfs[:, row, : end - self._now]
            fan = self._joined(fan, [trace.flow_cfs[row, -1] for _, trace in self.traces])
            shown.append(_fan(axes, self._days(end - fan.shape[1], end, 0.5), fan, self.ahead))
        shown += self._moving_levels(axes, self.task.gauges[row], ("flow",), 0.5)
        lowest = sorted(place.levels.values())[:1]
        reach: list[Array | float] = [0.0, *shown, *(1.08 * level for level in lowest)]
        _, high = amount_axis(axes, reach, place, self._units.flow, self._units.level)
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
            shown.append(_fan(axes, self._days(self._now, self._now + fan.shape[1]), fan, self.ahead))
        shown += self._moving_levels(axes, self.task.dams[row], ("storage", "end_storage"), 1)
        least, most = min(each.min() for each in shown), max(each.max() for each in shown)
        below = max((level for level in levels.values() if level <= least), default=least)
        above = min((level for level in levels.values() if level >= most), default=most)
        low, high = amount_axis(axes, [below, above], place, self._units.volume, self._units.level)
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
        shown += self._moving_levels(axes, self.task.dams[row], ("release",), 0.5)
        most = self.task.dams[row].release_max_cfs
        if self.task.dams[row].outlets:
            capacity = self._capacity[row]
            axes.stairs(
                capacity,
                self._days(0, len(capacity) + 1),
                baseline=None,
                zorder=1.5,
                label=OUTLETS.label,
                **OUTLETS.line,
            )
            shown += [np.minimum(capacity.min(keepdims=True), most)] if len(capacity) else []
        if amount_axis(axes, [0.0, *shown], unit=self._units.flow)[1] >= most:
            axes.axhline(most, color=RED, linewidth=0.8, zorder=1.5)
            name_levels(axes, {"release limit": most})
        self._time(axes)

    @cached_property
    def _capacity(self) -> Array:
        """`(dam, step)`: what the outlets pass along the first trace, and then on average ahead."""
        network = self.task.network
        storage = [self.task.initial_state.storage_af[:, None], *(t.storage_af for _, t in self.traces[:1])]
        capacity = [outlet_capacity(network, np.hstack(storage))]
        if self.ahead:
            scenarios = self.ahead.observation.scenarios
            capacity.append(scenarios.expected(outlet_capacity(network, self.ahead.trace.storage_af)))
        return np.hstack(capacity)[:, :-1]  # a step's capacity is that of the storage before it

    def _moving_levels(self, axes: Axes, place: PlaceTerms, of: Iterable[str], within: float) -> list[Array]:
        """Draw each distinct level that moves, in the place's curves on the quantities `of`."""
        curves = (curve for name, curve in place.moving_curves.items() if COST_TERMS[name].quantity in of)
        distinct = dict.fromkeys(hinge.level for curve in curves for hinge in curve if hinge.moves)
        levels = [np.array(each) for each in distinct]
        for level in levels:
            axes.plot(self._days(0, len(level), within), level, zorder=1.5, label=LEVEL.label, **LEVEL.line)
        return levels

    def _uncontrolled(self, axes: Axes, field: str, row: int, steps: int) -> Array:
        """The true flow as far as it is known, and then the forecast's mean."""
        flow: Array = getattr(self.task.truth, field)[row, :steps]
        if self.ahead:
            scenarios = self.ahead.observation.scenarios
            expected = scenarios.expected(getattr(scenarios, field)[:, row])
            flow = np.append(flow[: self._now], expected)[: steps - self._unseen_steps]
        axes.fill_between(
            self._days(0, len(flow), 0.5), flow, color=INFLOW.colour, alpha=0.8, linewidth=0, zorder=1.2
        )
        return flow

    def _time(self, axes: Axes) -> None:
        if self.ahead and self.ahead.observation.mode == "live":
            now, end = self._days(self._now, self._now + self.ahead.observation.commit_steps + 1)[[0, -1]]
            axes.axvspan(now, end, color=COMMIT.colour, alpha=0.6, linewidth=0, zorder=0.5)
            axes.axvline(now, color=GREY, linewidth=0.7, zorder=1.6)
        if self._unseen_steps:
            axes.axvline((self.task.steps - self._unseen_steps) * self.step_days(self.task), **LOOKAHEAD.line)
        date_axis(axes, self.task.start, self.task.network.costed.shape[1] * self.task.step_hours / 24)

    @property
    def _units(self) -> Units:
        return units_of(self.task.meta)

    @property
    def _now(self) -> int:
        return self.ahead.observation.state.step if self.ahead else 0

    @property
    def _unseen_steps(self) -> int:
        """How many of the task's steps lie beyond the look-ahead."""
        return self.task.steps - self.ahead.observation.network.steps if self.ahead else 0

    def _days(self, first: int, end: int, within: float = 0.0) -> Array:
        return (np.arange(first, end) + within) * self.task.step_hours / 24

    @staticmethod
    def _joined(fan: Array, before: list[float]) -> Array:
        """The scenarios, each beginning with the last value that is known."""
        return np.hstack([np.tile(before, (len(fan), 1)), fan])


def _fan(axes: Axes, days: Array, fan: Array, ahead: Outlook) -> Array:
    """The scenarios' range and mean, and the likeliest of them, each as wide as it is probable."""
    scenarios = ahead.observation.scenarios
    if len(fan) > 1:
        axes.fill_between(days, fan.min(0), fan.max(0), color=FAN.colour, alpha=0.7, linewidth=0, zorder=1.3)
        drawn = np.argsort(-scenarios.shares, kind="stable")[:_MAX_SCENARIOS_DRAWN]
        widths = np.clip(0.4 * len(fan) * scenarios.shares[drawn], 0.15, 1.2)
        # One collection is drawn much sooner than a line for each scenario.
        lines = [np.column_stack([days, each]) for each in fan[drawn]]
        axes.add_collection(LineCollection(lines, colors=BLUE, linewidths=widths, alpha=0.45), autolim=False)
    axes.plot(days, scenarios.expected(fan), **MEAN.line)
    return fan
