"""Trying a derived basin on its largest floods, to find those that make fair tasks."""

from __future__ import annotations

from collections import Counter
from datetime import date

import numpy as np

from floodgate.agents.yardstick import simulated, with_yardstick, yardstick_is_legal
from floodgate.basins import Basin
from floodgate.builder.floods import largest_floods
from floodgate.builder.history import recorded_tasks
from floodgate.builder.sets import has_recorded_releases
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.records.record import Record
from oracle.flood.answers import lazy_cost, plan_optimum
from sim.errors import InputError
from sim.flood.physics import simulate
from sim.flood.task import FloodTask
from sim.schema import Array

BASE = [TIERS["base"]]
FLOODS_TRIED, LEAST_FAIR = 20, 3
MAX_LEVEL_ERROR = 0.1  # of the water that flows in
LEAST_GAIN = 0.02  # of the yardstick's cost; with less to win, a reward turns on trifles


def fair_floods(basin: Basin, record: Record) -> list[date]:
    """When the fair ones among the largest floods start, largest first. `basin` is fitted to the record."""
    builder = Builder(basin, record.step_hours, scenarios=0)
    try:
        starts = largest_floods(builder, record, FLOODS_TRIED)
    except InputError:
        raise InputError(f"its record has fewer than {FLOODS_TRIED} floods without a gap in them") from None
    faults = {task.start: _fault(task, record) for task in recorded_tasks(builder, record, starts, BASE)}
    fair = [start.date() for start in starts if not faults[start]]
    if len(fair) < LEAST_FAIR:
        counts = Counter(fault for fault in faults.values() if fault).most_common()
        raise InputError(
            f"only {len(fair)} of its {len(starts)} largest floods make a fair task: "
            + "; ".join(f"in {count}, {fault}" for fault, count in counts)
        )
    return fair


def level_error(task: FloodTask, record: Record) -> float:
    """How far the recorded releases lead from the recorded storages at worst, as a share of the inflow."""
    first = record.row_at(task.start) + 1
    recorded = record.columns[f"{task.dams[0].id}_storage_af"][first : first + task.steps]
    outcome = simulate(task.network, task.initial_state, task.truth, _recorded_releases(task))
    miss = np.abs(outcome.storage_af.ravel()[: len(recorded)] - recorded)
    volume = np.abs(task.truth.inflow_cfs).sum() * task.network.af_per_cfs
    return float(miss.max() / max(volume, 1))


def _recorded_releases(task: FloodTask) -> Array:
    return np.array([[*(task.meta or {})["operator"]["releases_cfs"].values()]])


def _fault(task: FloodTask, record: Record) -> str | None:
    if not has_recorded_releases(task) or np.isnan(error := level_error(task, record)):
        return "the record has gaps"
    if error > MAX_LEVEL_ERROR or simulated(task, _recorded_releases(task))[0].illegal:
        return "the recorded releases do not give the recorded levels"
    task = with_yardstick(task)
    try:
        optimum = plan_optimum(task)[0]
    except InputError:  # the recorded plan is legal, so only the yardstick can be at fault
        optimum = np.inf
    if optimum > (1 - LEAST_GAIN) * lazy_cost(task) or not yardstick_is_legal(task):
        return "an operator who reads no forecast does about as well as the optimum"
    return None
