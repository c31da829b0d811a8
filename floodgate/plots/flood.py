"""Hydrographs: gauges against their flood stages, lakes against their pools, and releases."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from floodgate.episodes.flood_view import outlet_capacity
from floodgate.plots.charts import Chart, Series, Timeline, Tint
from floodgate.plots.panels import BLUE, GREY, INK, ORANGE, PALE, RED, Mark, marks
from floodgate.review import places
from floodgate.review.places import STAGES, Place
from floodgate.review.traces import Trace, flood_trace, read_releases
from sim.errors import InputError, unknown
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.physics import Outcome, hold, simulate
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS, PlaceTerms
from sim.schema import Array
from sim.units import Measure, Units, units_of

SO_FAR = Mark("so far", BLUE, width=2.0)
MEAN = Mark("forecast mean", BLUE, (3, 1.5), 1.4)
FAN = Mark("scenarios", "#c4e0f2", width=0)
INFLOW = Mark("uncontrolled flow", PALE, width=0)
COMMIT = Mark("this decision", "#cfe9dd", width=0)
LEVEL = Mark("moving level", GREY, (4, 1.5), 0.9)
OUTLETS = Mark("outlet capacity", ORANGE, (1, 1), 1.2)
LOOKAHEAD = Mark("end of the look-ahead", INK, (1, 2), 0.8)

NOW = Mark("now", GREY, width=0.7)
_SCENARIO = Mark("", "#74b2d6")
_STAGE_TINTS = dict(zip(STAGES, ("#fffbe0", "#ffeec2", "#fdd9b5", "#f5bfb0"), strict=True))
_LIMIT = Mark("", RED, width=0.8)
_POOLS = {
    "max": _LIMIT._replace(label="upper limit"),
    "flood_top": Mark("top of flood pool", GREY, width=0.4),
    "guide": Mark("guide", GREY, width=0.4),
    "flood_bottom": Mark("", GREY, width=0.4),
    "min": _LIMIT._replace(label="lower limit"),
}
_MAX_SCENARIOS_DRAWN = 12


class Outlook(NamedTuple):
    """What some releases would lead to in each scenario of a decision."""

    observation: Observation
    releases_cfs: Array
    """`(scenario, dam, step)`"""
    outcome: Outcome

    @property
    def flow_cfs(self) -> Array:
        """`(scenario, gauge, step)`, and NaN past a gauge's end."""
        costed = self.observation.network.costed[:, self.observation.state.step :]
        return np.where(costed, self.outcome.flow_cfs, np.nan)

    @property
    def cost(self) -> float:
        """The expected cost over the scenarios, with the past included."""
        return float(self.observation.scenarios.expected(self.outcome.cost))


def outlook(observation: Observation, releases: Array) -> Outlook:
    """The releases may differ by scenario. If they stop early, the last one is held."""
    network, state, scenarios = observation.network, observation.state, observation.scenarios
    whole = hold(releases, network.steps - state.step)
    whole = np.broadcast_to(whole, (len(scenarios), *whole.shape[-2:]))
    return Outlook(observation, whole, simulate(network, state, scenarios, whole))


@dataclass(frozen=True)
class FloodScene:
    """What the hydrographs of a flood show. With an outlook, that is nothing of the true future."""

    task: FloodTask
    traces: Sequence[tuple[Mark, Trace]]
    ahead: Outlook | None = None
    only: Sequence[str] = ()
    """The ids of the places to show, if not all."""

    @classmethod
    def of(cls, task: FloodTask, named: Sequence[tuple[str, Mapping[str, Any]]]) -> FloodScene:
        traces = (flood_trace(task, read_releases(task, submission)) for _, submission in named)
        return cls(task, list(zip(marks(name for name, _ in named), traces, strict=True)))

    @staticmethod
    def timeline(task: FloodTask) -> Timeline:
        return Timeline(0, task.steps, task.start, task.step_hours)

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
        ahead = [self._mean, *[FAN, COMMIT] * self._is_live] if self.ahead else []
        network = self.task.network
        has = {
            LEVEL: any(place.moving_curves for place in (*network.dams, *network.gauges)),
            OUTLETS: any(dam.outlets for dam in network.dams),
            LOOKAHEAD: self._unseen_steps > 0,
        }
        return [*(mark for mark, _ in self.traces), *ahead, INFLOW, *(mark for mark in has if has[mark])]

    def charts(self) -> dict[str, list[Chart]]:
        """By heading."""
        for place in self.only:
            if place not in self.task.network.place:
                raise InputError(unknown("dam or gauge", place, list(self.task.network.place)))
        gauges, lakes = (
            [(place, row) for row, place in enumerate(these) if not self.only or place.id in self.only]
            for these in (places.gauges(self.task), places.lakes(self.task))
        )
        groups = {
            "Gauges": [self._gauge(*each) for each in gauges],
            "Lakes": [self._lake(*each) for each in lakes],
            "Releases": [self._release(*each) for each in lakes],
        }
        return {heading: charts for heading, charts in groups.items() if charts}

    def _gauge(self, place: Place, row: int) -> Chart:
        steps, levels = self.task.network.gauge_steps[row], place.levels
        series = [self._uncontrolled("local_cfs", row, steps)]
        series += [Series(mark, trace.flow_cfs[row, :steps]) for mark, trace in self.traces]
        if self.ahead:
            fan = self.ahead.flow_cfs[:, row, : steps - self._unseen_steps - self._now]
            known = [trace.flow_cfs[row, -1] for _, trace in self.traces]
            series += self._fan(self.ahead, _joined(known, fan), self._now - len(known))
        stages = {name: levels[name] for name in STAGES if name in levels}
        control = [(levels["control"], _LIMIT._replace(label="control"))] if "control" in levels else []
        return self._chart(
            place,
            ("flow", self._units.flow, "mean"),
            series=series + _moving_levels(self._known.gauges[row], ("flow",)),
            reaches=[0.0, *(1.08 * level for level in sorted(levels.values())[:1])],
            levels=control + [(level, Mark(name, GREY, width=0)) for name, level in stages.items()],
            zones=[Tint(level, np.inf, _STAGE_TINTS[name]) for name, level in stages.items()],
            place=place,
        )

    def _lake(self, place: Place, row: int) -> Chart:
        start, levels = self.task.dams[row].storage_af, place.levels
        series = [Series(mark, np.append(start, trace.storage_af[row])) for mark, trace in self.traces]
        if self.ahead:
            known = [self.ahead.observation.state.storage_af[row]]
            series += self._fan(self.ahead, _joined(known, self.ahead.outcome.storage_af[:, row]), self._now)
        zones = []
        if top := levels.get("flood_top"):
            bottom = levels.get("flood_bottom", levels.get("guide", top))
            zones = [
                Tint(bottom, top, _STAGE_TINTS["action"]),
                Tint(top, levels["max"], _STAGE_TINTS["moderate"]),
            ]
        return self._chart(
            place,
            ("storage", self._units.volume, "instant"),
            series=series + _moving_levels(self._known.dams[row], ("storage", "end_storage"), first=1),
            reaches=[] if self.ahead else [start],
            frames=list(levels.values()),
            levels=[(levels[name], mark) for name, mark in _POOLS.items() if name in levels],
            zones=zones,
            place=place,
        )

    def _release(self, place: Place, row: int) -> Chart:
        dam, reaches = self.task.dams[row], [0.0]
        series = [self._uncontrolled("inflow_cfs", row, self.task.steps)]
        series += [Series(mark, trace.releases_cfs[row]) for mark, trace in self.traces]
        if self.ahead:
            mean = self.ahead.observation.scenarios.expected(self.ahead.releases_cfs[:, row])
            series.append(Series(self._mean, mean, self._now))
        if dam.outlets:
            series.append(Series(OUTLETS, self._capacity[row], fits=False))
            reaches += [self._capacity[row].min(initial=dam.release_max_cfs)] * bool(self._capacity.size)
        return self._chart(
            place,
            ("release", self._units.flow, "held"),
            series=series + _moving_levels(self._known.dams[row], ("release",)),
            reaches=reaches,
            levels=[(dam.release_max_cfs, _LIMIT._replace(label="release limit"))],
        )

    def _chart(
        self, of: Place, what: tuple[str, Measure, Literal["mean", "held", "instant"]], **shown: Any
    ) -> Chart:
        spans, moments = [], {}
        if self.ahead and self._is_live:
            spans = [Tint(self._now, self._now + self.ahead.observation.commit_steps, COMMIT.colour)]
            moments = {self._now: NOW}
        if self._unseen_steps:
            moments[self.task.steps - self._unseen_steps] = LOOKAHEAD
        return Chart(
            title=of.name,
            quantity=what[0],
            unit=what[1],
            timing=what[2],
            timeline=self.timeline(self.task)._replace(end=self.task.network.costed.shape[1]),
            spans=spans,
            moments=moments,
            level_unit=self._units.level,
            **shown,
        )

    def _fan(self, ahead: Outlook, fan: Array, first: int) -> list[Series]:
        """The scenarios' mean and range, and the likeliest of them, each as wide as it is probable."""
        scenarios = ahead.observation.scenarios
        series = [Series(self._mean, scenarios.expected(fan), first)]
        if len(fan) > 1:
            series.append(Series(FAN, fan.max(axis=0), first, fan.min(axis=0)))
            widths = np.clip(0.4 * len(fan) * scenarios.shares, 0.15, 1.2).tolist()
            for index in np.argsort(-scenarios.shares, kind="stable")[:_MAX_SCENARIOS_DRAWN]:
                series.append(Series(_SCENARIO._replace(width=widths[index]), fan[index], first))
        return series

    @cached_property
    def _capacity(self) -> Array:
        """`(dam, step)`: what the outlets pass along the first trace, and then on average ahead."""
        network = self.task.network
        storage = [self.task.initial_state.storage_af[:, None], *(t.storage_af for _, t in self.traces[:1])]
        capacity = [outlet_capacity(network, np.hstack(storage))]
        if self.ahead:
            scenarios = self.ahead.observation.scenarios
            capacity.append(scenarios.expected(outlet_capacity(network, self.ahead.outcome.storage_af)))
        # A step's capacity is that of the storage before it. Far below its table, it would be negative.
        return np.maximum(np.hstack(capacity)[:, :-1], 0.0)

    def _uncontrolled(self, field: str, row: int, steps: int) -> Series:
        """The true flow as far as it is known, and then the forecast's mean."""
        flow: Array = getattr(self.task.truth, field)[row, :steps]
        if self.ahead:
            scenarios = self.ahead.observation.scenarios
            expected = scenarios.expected(getattr(scenarios, field)[:, row])
            flow = np.append(flow[: self._now], expected)[: steps - self._unseen_steps]
        return Series(INFLOW, flow, floor=np.zeros_like(flow))

    @property
    def _known(self) -> Network:
        """Its moving levels end with the look-ahead, as later ones may follow from the true flows."""
        return self.ahead.observation.network if self.ahead else self.task.network

    @property
    def _units(self) -> Units:
        return units_of(self.task.meta)

    @property
    def _is_live(self) -> bool:
        return self.ahead is not None and self.ahead.observation.mode == "live"

    @property
    def _mean(self) -> Mark:
        return MEAN if self._is_live else MEAN._replace(label="planned")

    @property
    def _now(self) -> int:
        return self.ahead.observation.state.step if self.ahead else 0

    @property
    def _unseen_steps(self) -> int:
        """How many of the task's steps lie beyond the look-ahead."""
        return self.task.steps - self._known.steps


def _moving_levels(place: PlaceTerms, of: Iterable[str], first: int = 0) -> list[Series]:
    """Each distinct level that moves, in the place's curves on the quantities `of`."""
    curves = (curve for name, curve in place.moving_curves.items() if COST_TERMS[name].quantity in of)
    distinct = dict.fromkeys(hinge.level for curve in curves for hinge in curve if hinge.moves)
    return [Series(LEVEL, np.array(level), first) for level in distinct]


def _joined(known: list[float], fan: Array) -> Array:
    """The scenarios, each beginning with the last value that is known."""
    return np.hstack([np.tile(known, (len(fan), 1)), fan])
