"""Scenarios from the forecasts that had been issued by each decision.

Where and for as long as such a forecast reaches, it takes the place of the drawn scenarios. Nothing of it
depends on the true flows, on a later forecast, or on a release made after the decision.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from floodgate.basins.network import arriving
from floodgate.builder.forecasts import draw_forecasts, side_by_side
from floodgate.records.series import HOUR
from sim.errors import InputError
from sim.flood.physics import hold
from sim.schema import Array

if TYPE_CHECKING:
    from floodgate.builder.live import Forecaster
    from floodgate.records.issued import Forecasts, Issue
    from floodgate.records.record import Record

SEAM_HOURS = 48  # past a forecast's end, its distance from the drawn scenarios fades in about this time
LONGEST_GAP_HOURS = 24  # between a forecast's values, and from the decision to the first of them


@dataclass(eq=False)
class Centring:
    """Revises the drawn scenarios of the task that starts at `row` of the record."""

    builder: Forecaster
    forecasts: Forecasts
    record: Record
    row: int
    flood_scale: float
    key: str
    _used: dict[int, dict[str, str]] = field(default_factory=dict)

    def issues_used(self) -> list[dict[str, str]]:
        """For each decision, when the forecast that was used for each place was issued."""
        if not any(self._used.values()):
            raise InputError(f"{self.forecasts.file}: has no forecast for any decision of this task")
        return list(self._used.values())

    def __call__(self, step: int, drawn: Array) -> Array:
        """`drawn` is `(scenario, place, step)`, from the decision at `step` on."""
        now = self.record.times[self.row + step]
        centres: dict[str, Array] = {}
        ensembles: dict[str, dict[str, Array]] = {}
        self._used[step] = {}
        for place in sorted(self.builder.network.place.keys() & self.forecasts.places):
            issue = self.forecasts.latest(place, now)
            if issue and (members := self._uncontrolled(place, issue, step, drawn.shape[-1])):
                self._used[step][place] = issue.time.isoformat()
                if len(members) == 1:
                    [centres[place]] = members.values()
                else:
                    ensembles[place] = members

        groups = [self._chosen(ensembles, now)] if ensembles else []
        groups += [self._spread(centres, step)] if centres else []
        if not groups:
            return drawn
        # A scenario that is wet in one place is wet in the others.
        ranks = _wetness(groups[0]).argsort().argsort()
        revised = drawn[drawn.sum(axis=(1, 2)).argsort()[ranks]]
        fading = np.exp(-np.arange(1, drawn.shape[-1] + 1) * self.record.step_hours / SEAM_HOURS)
        for group in groups:
            order = _wetness(group).argsort()[ranks]
            for place, flows in group.items():
                series, end = revised[:, self.builder.network.place[place]], flows.shape[-1]
                rest, seam = series[:, end:], flows[order, -1:] - series[:, end - 1 : end]
                rest[:] = np.maximum(rest + seam * fading[: rest.shape[-1]], np.minimum(rest, 0))
                series[:, :end] = flows[order]
        return revised

    def _uncontrolled(self, place: str, issue: Issue, step: int, steps: int) -> dict[str, Array]:
        """Each member's flows from the decision on, as far as all of them reach."""
        now, length = self.record.times[self.row + step], self.record.step.total_seconds()
        edges = now.timestamp() + length * np.arange(steps + 1)
        means = [each.mean_over(edges, LONGEST_GAP_HOURS * HOUR).values for each in issue.members.values()]
        flows = np.array(means)
        known = np.append(~np.isnan(flows).any(axis=0), False)
        first = int(known.argmax())
        if not known.any() or first * self.record.step > timedelta(hours=LONGEST_GAP_HOURS):
            return {}
        flows[:, :first] = flows[:, first, None]
        flows = flows[:, : first + int(known[first:].argmin())]
        if issue.regulated:
            if not self.record.rows_before(self.row + step, 1):
                return {}
            flows = np.maximum(0, flows - self._released(place, step, flows.shape[-1]))
        return dict(zip(issue.members, flows * self.flood_scale, strict=True))

    def _released(self, gauge: str, step: int, steps: int) -> Array:
        """What reaches the gauge of the releases before the decision, if the last of them is held."""
        network = self.builder.network
        before = self.record.rows_before(self.row + step, network.memory)
        releases = {}
        for dam in (route.source for route in network.routes_to[gauge]):
            if not self.record.has(dam, "release_cfs"):
                raise InputError(
                    f"{self.forecasts.file}: a forecast of {gauge}'s flow holds the releases of {dam}, so "
                    f"the record needs {dam}_release_cfs to take them out"
                )
            releases[dam] = hold(self.record.series(dam, "release_cfs", before), len(before) + steps)
        return arriving(network, releases, gauge, len(before) + steps)[len(before) :]

    def _chosen(self, ensembles: dict[str, dict[str, Array]], now: datetime) -> dict[str, Array]:
        """As many members as there are scenarios, from the middles of equal bands of volume."""
        count = self.builder.scenarios
        names = sorted(set.intersection(*map(set, ensembles.values())))
        if len(names) < count:
            raise InputError(
                f"{self.forecasts.file}: at {now.isoformat()}, the ensembles of {', '.join(ensembles)} have "
                f"{len(names)} members in common, and the tasks need {count}: use fewer --scenarios"
            )
        flows = {place: np.array([members[name] for name in names]) for place, members in ensembles.items()}
        by_volume = _wetness(flows).argsort(kind="stable")
        chosen = np.sort(by_volume[((np.arange(count) + 0.5) * len(names) / count).astype(int)])
        return {place: members[chosen] for place, members in flows.items()}

    def _spread(self, centres: dict[str, Array], step: int) -> dict[str, Array]:
        """Scenarios with the basin's forecast errors, whose mean is the forecast."""
        builder, centre = self.builder, side_by_side(list(centres.values()))
        errors, key = builder.basin.forecast_errors, f"{self.key} {step}"
        [drawn] = draw_forecasts(centre, errors, self.record.step_hours, 1, 1, builder.scenarios, key)
        sizes = np.abs(drawn) + 1e-9
        flows = centre * sizes / sizes.mean(axis=0)
        return {place: flows[:, index, : len(each)] for index, (place, each) in enumerate(centres.items())}


def _wetness(group: dict[str, Array]) -> Array:
    volumes: Array = np.sum([flows.sum(axis=1) for flows in group.values()], axis=0)
    return volumes
