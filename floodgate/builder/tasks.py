"""A basin, a window of flows and a starting state make a task. No files, no solver."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import Pairs
from floodgate.basins.network import build_network
from floodgate.basins.seasons import level_at
from floodgate.basins.sites import BasinDam, BasinGauge
from floodgate.builder.live import Forecaster, RecordedFlood
from sim.errors import InputError
from sim.flood.network import Network
from sim.flood.rules import ramp_origin
from sim.flood.task import FloodTask
from sim.schema import LARGEST, Array, Meta

HORIZON_HOURS = 240
MAX_TABLE_ROWS = 40


def usual_steps(step_hours: float) -> int:
    return max(1, round(HORIZON_HOURS / step_hours))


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
    """Makes tasks of one shape from one basin. They share one network, unless the basin has seasons."""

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
        self.network = build_network(basin, step_hours, steps or usual_steps(step_hours))
        self.forecaster = Forecaster(basin, self.network, commit_steps, scenarios, lookahead_steps)
        self.span = max(self.network.gauge_steps)
        """The horizon, and the steps that its last release takes to reach the farthest gauge."""
        self._places = None if basin.has_seasons else _places(basin, self.network, None)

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

    def plan_task(self, task_id: str, window: Window, *, meta: Meta | None = None) -> FloodTask:
        """The task without its live part."""
        network = self.network
        if self.basin.has_seasons:
            network = build_network(self.basin, network.step_hours, network.steps, window.start)
        dam_terms, gauge_terms = self._places or _places(self.basin, network, window.start)
        moves = any(place.moving_curves for place in network.dams + network.gauges)
        inflows = _rounded_series(window.inflow_cfs, "inflow_cfs", len(network.dams), network.steps)
        locals_ = _rounded_series(window.local_cfs, "local_cfs", len(network.gauges), self.span)
        storages = _rounded_series(window.storage_af.reshape(-1, 1), "storage_af", len(network.dams), 1)[:, 0]
        past = window.past_releases_cfs[..., -network.memory :]
        past = _rounded_series(past, "past_releases_cfs", len(network.dams), max(1, past.shape[-1]))
        past[:, -1:] = ramp_origin(network, past[:, -1:])  # a task must start within the release limits
        dams = zip(dam_terms, storages.tolist(), past.tolist(), inflows.tolist(), strict=True)
        if self.basin.units != "us":
            meta = (meta or {}) | {"units": self.basin.units}
        return FloodTask.model_validate(
            {
                "format": 2 if moves or any(dam.outlets for dam in network.dams) else 1,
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
                    terms | {"local_cfs": flow[:steps].tolist()}
                    for terms, flow, steps in zip(gauge_terms, locals_, network.gauge_steps, strict=True)
                ],
                "routes": network.routes,
                "meta": meta,
            }
        )


def _rounded_series(flows: Array, field: str, places: int, steps: int) -> Array:
    """Check a window's array, and return its first `steps` steps in whole numbers."""
    if flows.ndim != 2 or len(flows) != places or flows.shape[1] < steps:
        raise InputError(f"{field}: has the shape {flows.shape}, and needs {places} series of {steps} steps")
    for place, step in np.argwhere(~(np.abs(flows[:, :steps]) <= LARGEST)):
        raise InputError(
            f"{field}[{place}][{step}]: is {flows[place, step]:g}, not a number up to {LARGEST:g}"
        )
    return flows[:, :steps].round()


def _places(basin: Basin, network: Network, start: datetime | None) -> tuple[list[Meta], list[Meta]]:
    """The dams' and the gauges' fields that no flood changes."""
    dams, gauges = zip(network.dams, basin.dams, strict=True), zip(network.gauges, basin.gauges, strict=True)
    return (
        [dict(terms, meta=_dam_facts(dam, start)) for terms, dam in dams],
        [dict(terms, meta=_gauge_facts(gauge, start)) for terms, gauge in gauges],
    )


def _dam_facts(dam: BasinDam, start: datetime | None) -> Meta:
    pools = dam.pools_at(start) if start else dam.pools
    facts: Meta = {"name": dam.name or dam.id, "flows_into": dam.flows_into, "pools_af": pools}
    if table := dam.elevation_ft_af:
        facts |= {"pools_ft": _in_feet(table, pools), "elevation_ft_af": _thinned(table)}
    return facts


def _gauge_facts(gauge: BasinGauge, start: datetime | None) -> Meta:
    control = level_at(gauge.control_cfs or gauge.control, [start] if start else []).item()
    facts: Meta = {"name": gauge.name or gauge.id, "control_cfs": control, "stages_cfs": gauge.stages}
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
    """Convert storages or flows to elevations or stages, leaving out any that the table does not cover."""
    feet, amounts = np.array(table).T
    return {
        name: round(float(np.interp(level, amounts, feet)), 2)
        for name, level in levels.items()
        if amounts[0] <= level <= amounts[-1]
    }
