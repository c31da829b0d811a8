"""A task's live part: its decisions, their forecasts and look-ahead, and where the forecasts come from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.builder.drawn_scenarios import ErrorModel
from floodgate.builder.issued_scenarios import IssuedForecasts, PlaceForecast, Scenarios
from floodgate.builder.runoff import Reaches
from sim.errors import InputError
from sim.flood.live import MAX_SCENARIOS
from sim.flood.network import Network
from sim.flood.task import FloodTask
from sim.schema import Array, Meta

if TYPE_CHECKING:  # so that generating tasks does not load the records' readers
    from floodgate.records.issued import Forecasts
    from floodgate.records.record import Record

COMMIT_HOURS = 24
SCENARIOS = 8

MAX_FORECAST_VALUES = 10_000_000
MAX_REVISION_VALUES = 1_000_000_000  # drawing takes a revision for every step, lead, scenario and place

# The values of `meta.forecast_provenance`, from the most real to the least.
AS_ISSUED = {"label": "real", "note": "The forecasts are members of the ensembles issued at the time."}
FROM_ISSUED = {"label": "derived", "note": "The forecasts are derived from those issued at the time."}
FILLED = {
    "label": "assumed",
    "note": "The forecasts are partly drawn around the true flows, where none that was issued reaches.",
}
DRAWN = {"label": "assumed", "note": "The forecasts are drawn around the true flows. Nobody issued them."}


@dataclass(frozen=True, eq=False)
class RecordedFlood:
    """Where in a record a task starts, and the forecasts that were issued at the time."""

    record: Record
    row: int
    flood_scale: float = 1.0
    issued: Forecasts | None = None
    fill_forecasts: bool = False
    """Whether to draw, around the true flows, whatever the issued forecasts lack."""


class _LivePart(NamedTuple):
    scenarios: list[Scenarios]
    """For each decision."""
    lookahead_steps: int
    meta: Meta


class Forecaster:
    """Gives tasks on one network their live mode. With 0 scenarios, it leaves them as they are."""

    def __init__(
        self,
        basin: Basin,
        network: Network,
        commit_steps: int | None = None,
        scenarios: int | None = None,
        lookahead_steps: int | None = None,
    ) -> None:
        """By default a decision commits a day, and looks as far ahead as the task and its forecasts go."""
        self.basin, self.network = basin, network
        self.commit_steps = commit_steps or max(1, round(COMMIT_HOURS / network.step_hours))
        self.scenarios = SCENARIOS if scenarios is None else scenarios
        self.lookahead_steps = (
            network.steps if lookahead_steps is None else min(lookahead_steps, network.steps)
        )
        self._decisions = range(0, network.steps, self.commit_steps)
        # A gauge's flow runs on past the horizon, until the last release has reached it.
        self._tails = dict.fromkeys(network.dam_ids, 0) | {
            gauge: steps - network.steps
            for gauge, steps in zip(network.gauge_ids, network.gauge_steps, strict=True)
        }
        self._check_options()

    def _check_options(self) -> None:
        if not 0 <= self.scenarios <= MAX_SCENARIOS:
            raise InputError(f"scenarios: should be 0 to {MAX_SCENARIOS}")
        if self.lookahead_steps < min(self.commit_steps, self.network.steps):
            raise InputError(
                f"lookahead_steps: is {self.lookahead_steps}, and should be at least commit_steps "
                f"({self.commit_steps})"
            )
        leads = [max(self._steps_needed(step, self.lookahead_steps).values()) for step in self._decisions]
        series = self.scenarios * len(self._tails)
        revisions = series * leads[0] * max(self.network.gauge_steps)
        if series * sum(leads) > MAX_FORECAST_VALUES or revisions > MAX_REVISION_VALUES:
            raise InputError(
                f"{len(leads)} forecasts of {self.scenarios} scenarios over {leads[0]} steps are more than "
                "the builder makes: use a shorter look-ahead, fewer steps or scenarios, or longer commits"
            )

    def _steps_needed(self, step: int, lookahead_steps: int) -> dict[str, int]:
        """How many steps each place's forecast has for the decision at `step`."""
        ahead = min(lookahead_steps, self.network.steps - step)
        return {place: ahead + tail for place, tail in self._tails.items()}

    def with_forecasts(
        self, task: FloodTask, seed: int = 0, source: RecordedFlood | None = None
    ) -> FloodTask:
        """Add `live` to a task that has none, with the format that it needs and what `meta` says of it."""
        if not self.scenarios:
            return task
        key = f"{task.id} {seed}"
        if source and source.issued:
            part = self._from_issued(task, key, source, source.issued)
        else:
            drawn = [Scenarios(flows) for flows in self._drawn(task, key, source)]
            part = _LivePart(drawn, self.lookahead_steps, {"forecast_provenance": dict(DRAWN)})
        return self._with_part(task, part)

    def with_scenarios(self, task: FloodTask, flows: list[Array], provenance: Meta) -> FloodTask:
        """The same with given forecasts: for each decision, `(scenario, place, step)` from its step on."""
        meta = {"forecast_provenance": dict(provenance)}
        return self._with_part(task, _LivePart(list(map(Scenarios, flows)), self.lookahead_steps, meta))

    def _with_part(self, task: FloodTask, part: _LivePart) -> FloodTask:
        forecasts = [
            self._as_stored(scenarios, self._steps_needed(step, part.lookahead_steps))
            for step, scenarios in zip(self._decisions, part.scenarios, strict=True)
        ]
        lookahead = part.lookahead_steps if part.lookahead_steps < task.steps else None
        needs_format_2 = lookahead or any(forecast["probabilities"] for forecast in forecasts)
        return task.model_copy(
            update={
                "format": 2 if needs_format_2 else task.format,
                "live": {
                    "commit_steps": self.commit_steps,
                    "lookahead_steps": lookahead,
                    "forecasts": forecasts,
                },
                "meta": (task.meta or {}) | part.meta,
            }
        )

    def _as_stored(self, scenarios: Scenarios, steps: dict[str, int]) -> dict[str, Any]:
        flows = scenarios.flows.round() + 0.0  # whole cfs, and no −0.0
        series = {place: flows[:, row, : steps[place]].tolist() for place, row in self.network.place.items()}
        return {
            "inflow_cfs": {dam: series[dam] for dam in self.network.dam_ids},
            "local_cfs": {gauge: series[gauge] for gauge in self.network.gauge_ids},
            "probabilities": None if scenarios.probabilities is None else scenarios.probabilities.tolist(),
        }

    def _drawn(self, task: FloodTask, key: str, source: RecordedFlood | None) -> list[Array]:
        truth = [np.array(dam.inflow_cfs) for dam in task.dams] + [np.array(g.local_cfs) for g in task.gauges]
        reaches = Reaches(self.basin, task.step_hours)
        model = ErrorModel(self.basin.forecast_errors, task.step_hours, self.scenarios, reaches)
        leads = max(self._steps_needed(0, self.lookahead_steps).values())
        record = list(self._recorded_flows(source.record).values()) if source else None
        return model.draw(truth, self._decisions, leads, key, record)

    def _recorded_flows(self, record: Record) -> dict[str, Array]:
        inflows = {dam: record.columns[f"{dam}_inflow_cfs"] for dam in self.network.dam_ids}
        return inflows | {gauge: record.columns[f"{gauge}_local_cfs"] for gauge in self.network.gauge_ids}

    def _from_issued(
        self, task: FloodTask, key: str, source: RecordedFlood, forecasts: Forecasts
    ) -> _LivePart:
        issued = IssuedForecasts(
            self.basin, self.network, forecasts, source.record, source.row, source.flood_scale
        )
        # A gauge just below a dam is often given no local flow at all, and then it needs no forecast.
        flowing = [
            place
            for place, flows in self._recorded_flows(source.record).items()
            if np.nan_to_num(flows).any()
        ]

        def latest_forecasts(lookahead: int) -> list[dict[str, PlaceForecast]]:
            return [issued.latest(step, self._steps_needed(step, lookahead)) for step in self._decisions]

        lookahead = self.lookahead_steps
        latest = latest_forecasts(lookahead)
        if not any(latest):
            raise InputError(f"{forecasts.file}: has no forecast for any decision of this task")
        gaps = self._gaps(latest, flowing)
        if gaps and source.fill_forecasts:
            fillers = self._drawn(task, key, source)
            provenance = FILLED | {"filled_decisions": len({gap.step for gap in gaps})}
        else:
            if gaps:
                lookahead = self._shortened_lookahead(gaps, issued)
                latest = latest_forecasts(lookahead)  # so that members are thinned by the steps that count
            shape = self.scenarios, len(self._tails), max(self._steps_needed(0, lookahead).values())
            fillers = [np.zeros(shape)] * len(latest)
            is_unchanged = all(each.is_unchanged for found in latest for each in found.values())
            provenance = dict(AS_ISSUED if is_unchanged else FROM_ISSUED)
        scenarios = [
            issued.scenarios(step, found, filler, key)
            for step, found, filler in zip(self._decisions, latest, fillers, strict=True)
        ]
        times = [{place: each.issued.isoformat() for place, each in found.items()} for found in latest]
        return _LivePart(scenarios, lookahead, {"forecast_provenance": provenance, "forecasts_issued": times})

    def _gaps(self, latest: list[dict[str, PlaceForecast]], places: list[str]) -> list[_Gap]:
        gaps = []
        for step, found in zip(self._decisions, latest, strict=True):
            needed = self._steps_needed(step, self.lookahead_steps)
            for place in places:
                if (covered := found[place].steps if place in found else 0) < needed[place]:
                    gaps.append(_Gap(step, place, covered))
        return gaps

    def _shortened_lookahead(self, gaps: list[_Gap], issued: IssuedForecasts) -> int:
        """End the look-ahead where the shortest forecast does, less its gauge's tail."""

        def reach(gap: _Gap) -> int:
            return gap.covered - self._tails[gap.place] if gap.covered else 0

        for gap in gaps:
            if reach(gap) < self.commit_steps:
                needed = self._steps_needed(gap.step, self.commit_steps)[gap.place]
                short = f"covers only {gap.covered} of the {needed} steps needed, travel time included"
                raise InputError(
                    f"{issued.forecasts.file}: at {issued.time(gap.step).isoformat()}, the forecast for "
                    f"{gap.place} {short if gap.covered else 'is missing or stale'}. Add it, choose "
                    "other days, or use --fill-forecasts to draw what is missing around the true flows"
                )
        return min(map(reach, gaps))


class _Gap(NamedTuple):
    """A place whose forecast, at the decision at `step`, covers fewer steps than the look-ahead needs."""

    step: int
    place: str
    covered: int
