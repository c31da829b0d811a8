"""A basin, a window of flows and a starting state make a task. No files, no solver."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import Pairs
from floodgate.basins.network import build_network
from floodgate.basins.sites import BasinDam, BasinGauge
from floodgate.builder.live import Forecaster, RecordedFlood
from sim.errors import InputError
from sim.flood.rules import ramp_origin
from sim.flood.task import FloodTask
from sim.schema import LARGEST, Array, Meta

HORIZON_HOURS = 240
MAX_TABLE_ROWS = 40


@dataclass(frozen=True, eq=False)
class Window:
    """One flood, and the state in which it finds the dams. Places are in the basin's order."""

    start: datetime
    inflow_cfs: Array
    """`(dam, step)`, for at least the horizon."""
    local_cfs: Array
    """`(gauge, step)`, for at least the builder's `span`."""
    storage_af: Array
    """`(dam,)`"""
    past_releases_cfs: Array
    """`(dam, any number of steps)`, oldest first."""


class Builder:
    """Makes tasks of one shape from one basin. They share one network, unless its guides have seasons."""

    def __init__(
        self,
        basin: Basin,
        step_hours: float,
        steps: int | None = None,
        commit_steps: int | None = None,
        scenarios: int | None = None,
        lookahead_steps: int | None = None,
    ) -> None:
        """With 0 scenarios, the tasks have plan mode only."""
        self.basin = basin
        self.network = build_network(basin, step_hours, steps or max(1, round(HORIZON_HOURS / step_hours)))
        self.forecaster = Forecaster(basin, self.network, commit_steps, scenarios, lookahead_steps)
        self.span = max(self.network.gauge_steps)
        """The horizon, and the steps that its last release takes to reach the farthest gauge."""
        self._dams = [
            dict(terms, meta=_dam_facts(dam))
            for terms, dam in zip(self.network.dams, basin.dams, strict=True)
        ]
        self._gauges = [
            dict(terms, meta=_gauge_facts(gauge))
            for terms, gauge in zip(self.network.gauges, basin.gauges, strict=True)
        ]

    def on(self, day: date) -> Builder:
        """The builder of tasks that start on this day: a task's costs are fixed, and so is its guide."""
        if not any(dam.rule_curve for dam in self.basin.dams):
            return self
        basin = self.basin.model_copy(update={"dams": [dam.on(day) for dam in self.basin.dams]})
        live = self.forecaster.commit_steps, self.forecaster.scenarios, self.forecaster.lookahead_steps
        return Builder(basin, self.network.step_hours, self.network.steps, *live)

    def task(
        self,
        task_id: str,
        window: Window,
        *,
        seed: int = 0,
        meta: Meta | None = None,
        source: RecordedFlood | None = None,
    ) -> FloodTask:
        """The task, in whole cfs and acre-feet, with forecasts and no reference."""
        return self.forecaster.with_forecasts(self.plan_task(task_id, window, meta=meta), seed, source)

    def as_drawn(self, task_id: str, window: Window, *, seed: int = 0, meta: Meta | None = None) -> FloodTask:
        """The task with its forecasts as they come, however wet."""
        return self.forecaster.as_drawn(self.plan_task(task_id, window, meta=meta), seed)

    def plan_task(self, task_id: str, window: Window, *, meta: Meta | None = None) -> FloodTask:
        """The task without its live part."""
        if (seasonal := self.on(window.start)) is not self:
            return seasonal.plan_task(task_id, window, meta=meta)
        network = self.network
        inflows = _whole(window.inflow_cfs, "inflow_cfs", len(network.dams), network.steps)
        locals_ = _whole(window.local_cfs, "local_cfs", len(network.gauges), self.span)
        storages = _whole(window.storage_af.reshape(-1, 1), "storage_af", len(network.dams), 1)[:, 0]
        truth = [*inflows, *(flow[:steps] for flow, steps in zip(locals_, network.gauge_steps, strict=True))]
        past = window.past_releases_cfs[..., -network.memory :]
        past = _whole(past, "past_releases_cfs", len(network.dams), max(1, past.shape[-1]))
        past[:, -1:] = ramp_origin(network, past[:, -1:])  # history may break today's limits; a task may not
        dams = zip(self._dams, storages.tolist(), past.tolist(), inflows.tolist(), strict=True)
        return FloodTask.model_validate(
            {
                "format": 1,
                "kind": "flood",
                "id": task_id,
                "start": window.start,
                "step_hours": network.step_hours,
                "steps": network.steps,
                "dams": [
                    terms | {"storage_af": storage, "past_releases_cfs": releases, "inflow_cfs": inflow}
                    for terms, storage, releases, inflow in dams
                ],
                "gauges": [
                    terms | {"local_cfs": flow.tolist()}
                    for terms, flow in zip(self._gauges, truth[len(inflows) :], strict=True)
                ],
                "routes": network.routes,
                "meta": meta,
            }
        )


def _whole(flows: Array, field: str, places: int, steps: int) -> Array:
    if flows.ndim != 2 or len(flows) != places or flows.shape[1] < steps:
        raise InputError(f"{field}: has the shape {flows.shape}, and needs {places} series of {steps} steps")
    for place, step in np.argwhere(~(np.abs(flows[:, :steps]) <= LARGEST)):
        raise InputError(
            f"{field}[{place}][{step}]: is {flows[place, step]:g}, not a number up to {LARGEST:g}"
        )
    return flows[:, :steps].round()


def _dam_facts(dam: BasinDam) -> Meta:
    facts: Meta = {"name": dam.name or dam.id, "flows_into": dam.flows_into, "pools_af": dam.pools}
    if table := dam.elevation_ft_af:
        facts |= {"pools_ft": _in_feet(table, dam.pools), "elevation_ft_af": _thinned(table)}
    if dam.outlets:
        facts["outlets_af_cfs"] = np.round(_thinned(dam.outlets), 1).tolist()
    return facts


def _gauge_facts(gauge: BasinGauge) -> Meta:
    facts: Meta = {"name": gauge.name or gauge.id, "control_cfs": gauge.control, "stages_cfs": gauge.stages}
    if gauge.flows_into:
        facts["flows_into"] = gauge.flows_into
    if table := gauge.rating_ft_cfs:
        facts |= {"stages_ft": _in_feet(table, gauge.stages), "rating_ft_cfs": _thinned(table)}
    return facts


def _thinned(table: Pairs) -> list[list[float]]:
    """An agency's table has hundreds of rows, and every task carries a copy. Keep those that bend it most."""
    if len(table) <= MAX_TABLE_ROWS:
        return [*map(list, table)]
    (levels, amounts), kept = np.array(table).T, [0, len(table) - 1]
    scale = np.abs(amounts) + 0.01 * np.abs(amounts).max() + 1
    while len(kept) < MAX_TABLE_ROWS:
        miss = np.abs(np.interp(levels, levels[kept], amounts[kept]) - amounts) / scale
        if miss.max() < 1e-4:
            break
        kept = sorted([*kept, int(miss.argmax())])
    return [list(table[row]) for row in kept]


def _in_feet(table: Pairs, levels: dict[str, float]) -> dict[str, float]:
    """Those of the storages or flows that the table covers, as elevations or stages."""
    feet, amounts = np.array(table).T
    return {
        name: round(float(np.interp(level, amounts, feet)), 2)
        for name, level in levels.items()
        if amounts[0] <= level <= amounts[-1]
    }
