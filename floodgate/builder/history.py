"""Tasks from a record: its windows, in tiers, with what the operator did."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time
from itertools import product

import numpy as np

from floodgate.agents.rule_curve import rule_curve
from floodgate.basins.lookups import look_up
from floodgate.basins.provenance import NOTES, least_real
from floodgate.basins.sites import BasinDam
from floodgate.builder.live import RecordedFlood
from floodgate.builder.tasks import Builder, Window
from floodgate.builder.tiers import Tier
from floodgate.records.issued import Forecasts
from floodgate.records.record import Record
from sim.errors import InputError, located
from sim.flood.observation import play
from sim.flood.task import FloodTask
from sim.schema import Array, Meta

LEAD_IN_HOURS = 120  # a scaled flood has been that much larger for this long when its task starts


def recorded_tasks(
    builder: Builder,
    record: Record,
    starts: Sequence[date | datetime],
    tiers: Sequence[Tier],
    *,
    name: str | None = None,
    seed: int = 0,
    forecasts: Forecasts | None = None,
    fill_forecasts: bool = False,
    on_refusal: Callable[[str, InputError], None] | None = None,
) -> Iterator[FloodTask]:
    """A task for each start, in order of time, and each tier. Ids begin with `name`, or the basin's id.

    A task that cannot be built raises an error, unless `on_refusal` is there to take its id and the cause.
    """
    name = name or builder.basin.id

    def build(task_id: str, rows: range, tier: Tier, storm: str) -> FloodTask:
        window = cut_window(builder, record, rows.start, tier)
        meta: Meta = {
            "basin": builder.basin.name or builder.basin.id,
            "tier": tier.name,
            "storm": storm,
            "provenance": _provenance(builder, record, rows, tier),
        }
        source = RecordedFlood(record, rows.start, tier.flood_scale, forecasts, fill_forecasts)
        with located(task_id[:100] if forecasts else record.file):
            task = builder.task(task_id, window, seed=seed, meta=meta, source=source)
        operator = _operator(task, record, rows, tier)
        return task.model_copy(update={"meta": (task.meta or {}) | {"operator": operator}})

    windows = [record.rows_from(row, builder.span) for row in sorted({*map(record.row_at, starts)})]
    for storm in _storms(windows):
        crest = _crest(builder, record, range(storm[0].start, storm[-1].stop))
        for rows, tier in product(storm, tiers):
            start = record.times[rows.start]
            when = f"{start:%Y-%m-%d}" if start.time() == time() else f"{start:%Y-%m-%dT%H%M}"
            task_id = f"{name}-{when}-{tier.name}"
            try:
                yield build(task_id, rows, tier, f"{name}-{crest.date()}")
            except InputError as cause:
                if on_refusal is None:
                    raise
                on_refusal(task_id, cause)


def cut_window(builder: Builder, record: Record, row: int, tier: Tier) -> Window:
    """The flood that starts at a row of the record, as the tier changes it."""
    basin, network = builder.basin, builder.network
    rows = record.rows_from(row, builder.span)
    inflow = np.array([record.series(dam.id, "inflow_cfs", rows[: network.steps]) for dam in basin.dams])
    local = np.zeros((len(basin.gauges), builder.span))
    for gauge, (gauge_id, steps) in enumerate(zip(network.gauge_ids, network.gauge_steps, strict=True)):
        local[gauge, :steps] = record.series(gauge_id, "local_cfs", rows[:steps])
    evaporation = np.array([record.evaporation_cfs(dam.id, rows[: network.steps]) for dam in basin.dams])
    return Window(
        start=record.times[row],
        inflow_cfs=inflow * tier.flood_scale - evaporation,
        local_cfs=local * tier.flood_scale,
        storage_af=np.array([_storage(builder, record, row, tier, dam) for dam in basin.dams]),
        past_releases_cfs=_past_releases(builder, record, row, inflow[:, 0]),
    )


def _storage(builder: Builder, record: Record, row: int, tier: Tier, dam: BasinDam) -> float:
    if tier.flood_pool_full is not None:
        return float(dam.flood_pool(tier.flood_pool_full, [record.times[row]])[0])
    now = range(row, row + 1)
    if record.has(dam.id, "storage_af"):
        storage = float(record.series(dam.id, "storage_af", now)[0])
    elif record.has(dam.id, "elevation_ft"):
        feet = record.series(dam.id, "elevation_ft", now)[0]
        with located(f"{record.file}:{record.lines[row]}: {dam.id}_elevation_ft"):
            if not dam.elevation_ft_af:
                raise InputError("the basin needs this dam's table elevation_ft_af to turn it into storage")
            storage = look_up(dam.elevation_ft_af, feet)
    else:
        storage = dam.pools_at(record.times[row])["guide"]
    if tier.flood_scale == 1:
        return storage
    # The gates were set as recorded, so the lake has stored the extra inflow, up to its flood pool's top.
    lead_in = record.rows_before(row, round(LEAD_IN_HOURS / record.step_hours))
    volume = record.series(dam.id, "inflow_cfs", lead_in).sum() * builder.network.af_per_cfs
    lowest, highest = min(storage, dam.pools["min"]), max(storage, dam.pools["flood_top"])
    return float(np.clip(storage + (tier.flood_scale - 1) * volume, lowest, highest))


def _past_releases(builder: Builder, record: Record, row: int, inflow: Array) -> Array:
    """The releases before the start. A dam that has no record of them has been passing its inflow."""
    network = builder.network
    before = record.rows_before(row, network.memory) or range(row, row + 1)
    past = np.zeros((len(network.dams), len(before)))
    for dam_id in network.upstream_first:
        dam = network.place[dam_id]
        if record.has(dam_id, "release_cfs"):
            past[dam] = record.series(dam_id, "release_cfs", before)
        else:
            from_above = sum(past[network.place[route.source], -1] for route in network.routes_to[dam_id])
            terms = network.dams[dam]
            past[dam] = np.clip(inflow[dam] + from_above, terms.release_min_cfs, terms.release_max_cfs)
    return past


def _storms(windows: list[range]) -> list[list[range]]:
    """Group the windows that overlap, as they show the same storm."""
    storms: list[list[range]] = []
    for rows in windows:
        if not storms or rows.start >= storms[-1][-1].stop:
            storms.append([])
        storms[-1].append(rows)
    return storms


def _crest(builder: Builder, record: Record, rows: range) -> datetime:
    """When the most water flows into the lakes."""
    inflows = [record.columns[f"{dam}_inflow_cfs"][rows.start : rows.stop] for dam in builder.network.dam_ids]
    return record.times[rows[int(np.nansum(inflows, axis=0).argmax())]]


def _provenance(builder: Builder, record: Record, rows: range, tier: Tier) -> Meta:
    label = record.label(rows)
    note = builder.basin.notes.get(label, NOTES[label])
    said: Meta = {"label": label if tier.flood_scale == 1 else least_real([label, "derived"]), "note": note}
    filled = sum(record.filled[rows.start : rows.stop])
    return said | {"filled_steps": filled} if filled else said


def _operator(task: FloodTask, record: Record, rows: range, tier: Tier) -> Meta:
    """The recorded releases if the task is the flood as recorded, and otherwise the rule-curve agent's."""
    network = task.network
    releases = np.array([record.values(dam, "release_cfs")[rows[: task.steps]] for dam in network.dam_ids])
    if tier == Tier(tier.name) and np.isfinite(releases).all():
        label = record.label(rows, "release_label")
        note = "The operator's own releases." if label == "real" else f"The record's {label} releases."
        return {"source": "record", "label": label, "note": note, "releases_cfs": _listed(task, releases)}
    return {
        "source": "rule-curve",
        "label": "assumed",
        "note": "Made by the rule-curve agent, knowing the true flows. Nobody made these releases.",
        "releases_cfs": _listed(task, play(task, "plan", rule_curve)),
    }


def _listed(task: FloodTask, releases: Array) -> dict[str, list[float]]:
    return task.network.by_dam(releases.round(1) + 0.0)
