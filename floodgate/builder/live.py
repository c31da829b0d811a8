"""A task's live part: its decisions, their forecasts and look-ahead, and where the forecasts come from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodgate.basins import Basin
from floodgate.builder.centring import Centring
from floodgate.builder.forecasts import draw_forecasts, passable_share, side_by_side, within_design_flood
from sim.errors import InputError
from sim.flood.network import Network
from sim.flood.task import MAX_SCENARIOS, FloodTask

if TYPE_CHECKING:  # reading records needs pandas, and building a task does not
    from floodgate.records.issued import Forecasts
    from floodgate.records.record import Record

COMMIT_HOURS = 24
SCENARIOS = 8

MAX_DRAWS = 8
MAX_SPAN = 2_000
MAX_FORECAST_VALUES = 10_000_000


@dataclass(frozen=True, eq=False)
class RecordedFlood:
    """Where in a record a task starts, and the forecasts that were issued at the time."""

    record: Record
    row: int
    flood_scale: float = 1.0
    issued: Forecasts | None = None
    fill_forecasts: bool = False
    """Whether to draw, around the true flows, whatever the issued forecasts lack."""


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
        self.basin, self.network = basin, network
        self.commit_steps = commit_steps or max(1, round(COMMIT_HOURS / network.step_hours))
        self.scenarios = SCENARIOS if scenarios is None else scenarios
        self.lookahead_steps = lookahead_steps
        self._check_size()

    def _check_size(self) -> None:
        if not 0 <= self.scenarios <= MAX_SCENARIOS:
            raise InputError(f"scenarios: should be 0 to {MAX_SCENARIOS}")
        span = max(self.network.gauge_steps)
        left = span - np.arange(0, self.network.steps, self.commit_steps)
        values = left.sum() * self.scenarios * len(self.network.place)
        if self.scenarios and (span > MAX_SPAN or values > MAX_FORECAST_VALUES):
            raise InputError(
                f"{len(left)} forecasts of {self.scenarios} scenarios over {span} steps are more than "
                "the builder makes: use fewer steps or scenarios, or longer commits"
            )

    def with_forecasts(
        self, task: FloodTask, seed: int = 0, source: RecordedFlood | None = None
    ) -> FloodTask:
        """Add `live` to a task that has none, with the format that it needs and what `meta` says of it."""
        if source and source.issued and set(source.issued.places) & set(self.network.dam_ids):
            return self.as_drawn(task, seed, source)
        for draw in range(MAX_DRAWS):
            narrowed = within_design_flood(self.as_drawn(task, seed + (draw << 64), source))
            if not 0 < passable_share(narrowed).min() < 1:
                break
        return narrowed

    def as_drawn(self, task: FloodTask, seed: int = 0, source: RecordedFlood | None = None) -> FloodTask:
        if not self.scenarios:
            return task
        network, dams, key = self.network, len(task.dams), f"{task.id} {seed}"
        truth = [np.array(dam.inflow_cfs) for dam in task.dams] + [np.array(g.local_cfs) for g in task.gauges]
        errors, starts = self.basin.forecast_errors, range(0, network.steps, self.commit_steps)
        drawn = draw_forecasts(
            side_by_side(truth),
            errors,
            network.step_hours,
            self.commit_steps,
            task.steps,
            self.scenarios,
            key,
        )
        meta = task.meta
        if source and source.issued:
            centring = Centring(self, source.issued, source.record, source.row, source.flood_scale, key)
            drawn = [centring(start, flows) for start, flows in zip(starts, drawn, strict=True)]
            meta = (meta or {}) | {"forecasts_issued": centring.issues_used()}
        forecasts = []
        for start, flows in zip(starts, drawn, strict=True):
            flows = flows.round() + 0.0
            series = [flows[:, place, : len(true) - start].tolist() for place, true in enumerate(truth)]
            forecasts.append(
                {
                    "inflow_cfs": dict(zip(network.dam_ids, series[:dams], strict=True)),
                    "local_cfs": dict(zip(network.gauge_ids, series[dams:], strict=True)),
                }
            )
        live = {"commit_steps": self.commit_steps, "forecasts": forecasts}
        return task.model_copy(update={"live": live, "meta": meta})
