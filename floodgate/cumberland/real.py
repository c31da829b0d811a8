"""The recipe of the set `flood-v1-real`: the sample set's starts and tiers, on the agencies' record."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np

from floodgate.basins import Basin, load_basin
from floodgate.basins.sites import BasinGauge, Site
from floodgate.builder.history import recorded_tasks
from floodgate.builder.narrowing import within_design_flood
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.cumberland.sample import STARTS
from floodgate.records.curation.report import BASIN, FORECASTS, RECORD, REPORT
from floodgate.records.issued import Forecasts
from floodgate.records.record import Record, read_record
from sim.errors import InputError, counted
from sim.flood.task import FloodTask

NAME = "cumberland-real"

_to_stderr = partial(click.echo, err=True)


def real_tasks(folder: Path, say: Callable[[str], None] = _to_stderr) -> list[FloodTask]:
    """Build as many of the 24 tasks as the folder that `floodgate fetch` wrote allows, without solving them.

    `say` is told of everything that is left out.
    """
    basin = load_basin(folder / BASIN)
    record = read_record(folder / RECORD, basin)
    if (label := record.label(range(len(record.times)))) not in ("real", "derived"):
        raise InputError(f"{record.file}: is {label}, not the agencies' record, which `floodgate fetch` gets")
    remedy = f"For the remedy, see 'Left out' in {folder / REPORT}"

    # Tasks without a gauge pose another problem, so their ids say so.
    unusable = _unusable_gauges(basin, record)
    name = "-without-".join([NAME, *(gauge.id for gauge in unusable)])
    builder = Builder(_without(basin, unusable), record.step_hours)
    build = partial(recorded_tasks, builder, record, STARTS, list(TIERS.values()), name=name)

    # Each task gets the issued forecasts or, if they cannot be had, drawn ones.
    tasks: list[FloodTask] = []
    causes: dict[str, InputError] = {}  # by task, or under "" for all
    try:
        forecasts = Forecasts(folder / FORECASTS, basin)
    except InputError as cause:
        causes[""] = cause
    else:
        tasks = list(build(forecasts=forecasts, fill_forecasts=True, on_refusal=causes.__setitem__))
    issued = {task.id: task for task in tasks}
    refused: dict[str, list[str]] = defaultdict(list)
    if causes:
        drawn = build(on_refusal=lambda task_id, cause: refused[str(cause)].append(task_id))
        tasks = [issued.get(task.id, task) for task in drawn]
    if not tasks:
        raise InputError(f"no task can be built: {next(iter(refused))}. {remedy}")

    for gauge in unusable:
        say(f"left out: the gauge {gauge.id}, whose flow has a gap in every task. {remedy}")
    for why, task_ids in refused.items():
        say(f"left out: {', '.join(task_ids)}: {why}. {remedy}")
    if lacking := [task.id for task in tasks if task.id not in issued]:
        say(
            f"left out: the issued forecasts of {counted(len(lacking), 'task')}, whose scenarios are drawn "
            f"instead: {causes.get(lacking[0]) or causes['']}. Fetch again once the archive has them"
        )
    return [*map(within_design_flood, tasks)]


def _unusable_gauges(basin: Basin, record: Record) -> list[BasinGauge]:
    """Find the gauges that would stop every task. The last on the river stays, as a dam flows into it."""
    network = Builder(basin, record.step_hours).network
    starts = [record.row_at(day) for day in STARTS]
    unusable = []
    for gauge, steps in zip(basin.gauges, network.gauge_steps, strict=True):
        empty = np.isnan(record.columns[f"{gauge.id}_local_cfs"])
        if gauge.flows_into and all(empty[row : row + steps].any() for row in starts):
            unusable.append(gauge)
    return unusable


def _without(basin: Basin, gauges: list[BasinGauge]) -> Basin:
    """Remove gauges, joining the reaches above and below each, so that other travel times stay the same."""
    removed = {gauge.id: gauge for gauge in gauges}

    def bypassing(place: Site) -> Site:
        while gauge := removed.get(place.flows_into or ""):
            reach = {
                "flows_into": gauge.flows_into,
                "travel_hours": place.travel_hours + gauge.travel_hours,
                "spread_hours": math.hypot(place.spread_hours, gauge.spread_hours),
            }
            place = place.model_copy(update=reach)
        return place

    kept = [bypassing(gauge) for gauge in basin.gauges if gauge.id not in removed]
    return basin.model_copy(update={"dams": [*map(bypassing, basin.dams)], "gauges": kept})
