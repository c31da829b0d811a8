"""Scenarios from the forecasts that had been issued by each decision.

Nothing here depends on the true flows to come, on a later forecast, or on a release made after the decision,
except the drawn scenarios with which a caller may ask to have the gaps filled.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.network import arriving
from floodgate.builder.drawn_scenarios import ErrorModel
from floodgate.builder.reduction import reduce_ensemble
from floodgate.builder.runoff import Reaches
from floodgate.records.series import HOUR, means_over
from sim.errors import InputError, counted
from sim.flood.network import Network
from sim.flood.physics import hold
from sim.schema import Array, Indices

if TYPE_CHECKING:  # so that generating tasks does not load the records' readers
    from floodgate.records.issued import Forecasts, Issue
    from floodgate.records.record import Record

SEAM_HOURS = 48  # past a forecast's end, its distance from the drawn scenarios fades in about this time
MAX_GAP_HOURS = 24  # between a forecast's values, and from the decision to the first of them
EVAPORATION_HOURS = 168  # a lake is expected to lose what it lost over this long before the decision


class PlaceForecast(NamedTuple):
    """One place's latest forecast at a decision, on the task's steps from that decision on."""

    issued: datetime
    members: dict[str, Array]
    is_unchanged: bool
    """Whether its members become scenarios as they are: not spread or scaled, and with nothing taken off."""

    @property
    def steps(self) -> int:
        return len(next(iter(self.members.values())))


class Scenarios(NamedTuple):
    flows: Array
    """`(scenario, place, step)`, from a decision on."""
    probabilities: Array | None = None


@dataclass(frozen=True, eq=False)
class IssuedForecasts:
    """The issued forecasts as the task that starts at `row` of the record sees them."""

    basin: Basin
    network: Network
    forecasts: Forecasts
    record: Record
    row: int
    flood_scale: float

    def time(self, step: int) -> datetime:
        return self.record.times[self.row + step]

    def latest(self, step: int, steps_needed: dict[str, int]) -> dict[str, PlaceForecast]:
        """Find each place's forecast for the decision at `step`, leaving out those missing or stale."""
        found = {}
        for place in sorted(steps_needed.keys() & self.forecasts.places):
            issue = self.forecasts.latest(place, self.time(step))
            if not issue or _is_stale(issue, self.time(step)):
                continue
            if members := self._uncontrolled(place, issue, step, steps_needed[place]):
                lost = self._expected_evaporation(place, step)
                net = {name: flows - lost for name, flows in members.items()}
                is_unchanged = len(members) > 1 and not (issue.regulated or lost) and self.flood_scale == 1
                found[place] = PlaceForecast(issue.time, net, is_unchanged)
        return found

    def _expected_evaporation(self, place: str, step: int) -> float:
        """A task's true inflows are net of evaporation, so its forecasts must be too."""
        before = self.record.rows_before(
            self.row + step, max(1, round(EVAPORATION_HOURS / self.record.step_hours))
        )
        return float(self.record.evaporation_cfs(place, before).mean()) if before else 0.0

    def _uncontrolled(self, place: str, issue: Issue, step: int, steps: int) -> dict[str, Array]:
        """Give each member's flows without the dams' releases, for as many steps as all members reach."""
        edges = self.time(step).timestamp() + self.record.step.total_seconds() * np.arange(steps + 1)
        flows = means_over([*issue.members.values()], edges, MAX_GAP_HOURS * HOUR)
        known = np.append(~np.isnan(flows).any(axis=0), False)
        first = int(known.argmax())
        if not known.any() or first * self.record.step > timedelta(hours=MAX_GAP_HOURS):
            return {}
        flows[:, :first] = flows[:, first, None]
        flows = flows[:, : first + int(known[first:].argmin())]
        if issue.regulated:
            if not self.record.rows_before(self.row + step, 1):
                return {}
            flows = np.maximum(0, flows - self._released(place, step, flows.shape[-1]))
        return dict(zip(issue.members, flows * self.flood_scale, strict=True))

    def _released(self, gauge: str, step: int, steps: int) -> Array:
        """Route the releases made before the decision to the gauge, holding the last of them."""
        before = self.record.rows_before(self.row + step, self.network.memory)
        releases = {}
        for dam in (route.source for route in self.network.routes_to[gauge]):
            if not self.record.has(dam, "release_cfs"):
                raise InputError(
                    f"{self.forecasts.file}: a forecast of {gauge}'s flow holds the releases of {dam}, so "
                    f"the record needs {dam}_release_cfs to take them out"
                )
            releases[dam] = hold(self.record.series(dam, "release_cfs", before), len(before) + steps)
        return arriving(self.network, releases, gauge, len(before) + steps)[len(before) :]

    def scenarios(self, step: int, latest: dict[str, PlaceForecast], filler: Array, key: str) -> Scenarios:
        """Lay a decision's forecasts over `filler`, which is `(scenario, place, step)`.

        Ensembles, single traces and the filler are paired by their rank in volume, so that a scenario that
        is wet in one place is wet in the others.
        """
        ensembles = {place: each.members for place, each in latest.items() if len(each.members) > 1}
        traces = {
            p: flow for p, each in latest.items() if p not in ensembles for flow in each.members.values()
        }
        issued: dict[str, Array] = {}
        probabilities = None
        if ensembles:
            issued, probabilities = self._thinned(ensembles, len(filler), step)
            ranks = _driest_first(_stacked(issued)).argsort()
            filler = filler[: len(ranks)]
        else:
            ranks = np.arange(len(filler))
        flows = filler[_driest_first(filler)[ranks]]
        if traces:
            issued |= self._spread(traces, ranks, probabilities, f"{key} {step}")

        fading = np.exp(-np.arange(1, flows.shape[-1] + 1) * self.record.step_hours / SEAM_HOURS)
        for place, members in issued.items():
            series, end = flows[:, self.network.place[place]], members.shape[-1]
            rest, jump = series[:, end:], members[:, -1:] - series[:, end - 1 : end]
            rest[:] = np.maximum(rest + jump * fading[: rest.shape[-1]], np.minimum(rest, 0))
            series[:, :end] = members
        return Scenarios(flows, probabilities)

    def _thinned(
        self, ensembles: dict[str, dict[str, Array]], count: int, step: int
    ) -> tuple[dict[str, Array], Array | None]:
        """Keep at most `count` members, the same ones at every place, and give their probabilities."""
        names = sorted(set.intersection(*map(set, ensembles.values())))
        if len(names) < 2:
            raise InputError(
                f"{self.forecasts.file}: at {self.time(step).isoformat()}, the ensembles of "
                f"{', '.join(ensembles)} have {counted(len(names), 'member')} in common: name them alike at "
                "every place"
            )
        flows = {place: np.array([members[name] for name in names]) for place, members in ensembles.items()}
        if len(names) <= count:
            return flows, None
        kept, probabilities = reduce_ensemble(_stacked(flows), count)
        return {place: members[kept] for place, members in flows.items()}, probabilities

    def _spread(
        self, traces: dict[str, Array], ranks: Indices, probabilities: Array | None, key: str
    ) -> dict[str, Array]:
        """Spread single traces by the basin's errors, so that the mean of the scenarios is the trace."""
        reaches = Reaches(self.basin, self.record.step_hours, list(traces))
        runoff = reaches.runoff(list(traces.values()))
        model = ErrorModel(self.basin.forecast_errors, self.record.step_hours, len(ranks))
        [drawn] = model.draw(list(runoff), [0], runoff.shape[-1], key)
        sizes = np.abs(drawn[_driest_first(drawn)[ranks]]) + 1e-9
        flows = reaches.flows(runoff * sizes / np.average(sizes, axis=0, weights=probabilities))
        return {
            place: np.maximum(flows[:, index, : len(trace)], np.where(trace < 0, -np.inf, 0))
            for index, (place, trace) in enumerate(traces.items())
        }


def _is_stale(issue: Issue, now: datetime) -> bool:
    """Whether more than half of the time that the forecast covers has gone by."""
    end = max((member.ends[-1] for member in issue.members.values() if len(member)), default=-np.inf)
    return bool(now.timestamp() > (issue.time.timestamp() + end) / 2)


def _stacked(ensembles: dict[str, Array]) -> Array:
    """Stack each place's `(member, step)` flows as `(member, place, step)`, with zeros after a short one."""
    steps = max(flows.shape[-1] for flows in ensembles.values())
    return np.stack(
        [np.pad(flows, [(0, 0), (0, steps - flows.shape[-1])]) for flows in ensembles.values()], 1
    )


def _driest_first(flows: Array) -> Indices:
    """Order `(scenario, place, step)` flows by volume. Whole numbers and a stable sort settle ties alike."""
    return flows.round().sum(axis=(1, 2)).argsort(kind="stable")
