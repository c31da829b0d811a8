"""Where the record shows a dam doing what its basin file forbids, the record wins.

A limit that was passed is not physical, so it becomes an operating limit, which has a price, and the rule
moves out to the record's extreme. An outlet table is raised to what the dam released. The whole record
counts, so that a task's limits say nothing of its own flood.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from floodgate.basins import Basin
from floodgate.basins.lookups import Pairs, looked_up, paired
from floodgate.basins.network import arriving, build_network
from floodgate.basins.outlets import task_outlets
from floodgate.basins.sites import BasinDam
from floodgate.records.record import Record
from floodgate.records.series import spans
from sim.flood.network import Network
from sim.schema import Array

MAX_DRIFT = 0.1  # of a lake's range: flows that lead further than this from its levels are no evidence


def with_recorded_limits(basin: Basin, record: Record, steps: int, note: Callable[[str], None]) -> Basin:
    """The basin in which the record's releases are legal in tasks of `steps`. `note` hears of each change."""
    network = build_network(basin, record.step_hours, 1)
    dams = []
    for dam in basin.dams:
        release = record.values(dam.id, "release_cfs")
        driest, wettest = _replayed_storage(record, network, dam, steps)
        dam = _widened(dam, record, release, driest, wettest, note)
        dams.append(_with_raised_outlets(dam, release, driest, note))
    return basin.with_places(dams)


def _replayed_storage(record: Record, network: Network, dam: BasinDam, steps: int) -> tuple[Array, Array]:
    """The least and the most that a task can find in the lake at each row, under the recorded releases.

    A task starts from a recorded storage and then follows the flows, which drift from the recorded levels.
    Both series have one more value, for the end of the last row, and NaN where nothing is known.
    """
    storage = record.values(dam.id, "storage_af")
    if dam.elevation_ft_af and not record.has(dam.id, "storage_af"):
        storage = looked_up(dam.elevation_ft_af, record.values(dam.id, "elevation_ft"))
    releases = {each: record.values(each, "release_cfs").round(1) for each in network.dam_ids}
    inflow = record.columns[f"{dam.id}_inflow_cfs"] - record.evaporation_cfs(dam.id, range(len(storage)))
    gain = inflow.round() + arriving(network, releases, dam.id, len(inflow)) - releases[dam.id]
    gain[:-1][~record.follows[1:]] = np.nan
    storage = np.append(storage.round(), np.nan)
    driest, wettest = storage.copy(), storage.copy()
    # Tasks lie within stretches of rows whose flows are all known.
    for first, last in spans(np.isfinite(gain)):
        rows = slice(first, last + 1)
        gained = np.append(0, np.cumsum(gain[first:last])) * network.af_per_cfs
        drift = storage[rows] - gained
        for found, extreme, blank in (driest, minimum_filter1d, np.inf), (wettest, maximum_filter1d, -np.inf):
            known = np.nan_to_num(drift, nan=blank)
            found[rows] = gained + extreme(known, steps + 1, mode="nearest", origin=steps // 2)
    leeway = MAX_DRIFT * (dam.pools["max"] - dam.pools["min"])
    driest, wettest = (np.where(np.isfinite(each), each, np.nan) for each in (driest, wettest))
    return np.fmax(driest, storage - leeway).round(3), np.fmin(wettest, storage + leeway).round(3)


def _widened(
    dam: BasinDam, record: Record, release: Array, driest: Array, wettest: Array, note: Callable[[str], None]
) -> BasinDam:
    change = np.diff(release)[record.follows[1:]] / record.step_hours
    limits = {  # the side that it bounds, its level, and what the record shows
        "release_min_cfs": (-1, dam.release_min_cfs, np.maximum(release, 0)),
        "release_max_cfs": (1, dam.release_max_cfs, release),
        "ramp_up_cfs_per_hour": (1, dam.ramp_up_cfs_per_hour, change),
        "ramp_down_cfs_per_hour": (1, dam.ramp_down_cfs_per_hour, -change),
        "storage_min_af": (-1, dam.pools["min"], driest),
        "storage_max_af": (1, dam.pools["max"], wettest),
    }
    rules: dict[str, Any] = {}
    operating, said = dam.operating.model_dump(exclude_none=True), []
    for name, (side, limit, shown) in limits.items():
        extreme = round(np.nanmax(side * shown, initial=-np.inf), 6)
        if limit is not None and extreme > side * limit:
            rules[name] = side * math.ceil(extreme)
            operating.setdefault(name, limit)
            unit = "af" if name.endswith("_af") else "cfs"
            said.append(f"{name} from {limit:,.9g} {unit} to {rules[name]:,} {unit}")
    if not rules:
        return dam
    note(f"{dam.id}: the record breaks limits, so they are priced, and the rules moved: {'; '.join(said)}")
    if pools := {end: rules.pop(name) for end in ("min", "max") if (name := f"storage_{end}_af") in rules}:
        rules |= {"pools_af": dam.pools | pools | {"flood_bottom": dam.stated_bottom}, "pools_ft": None}
    return dam.model_copy(update=rules | {"operating": operating})


def _with_raised_outlets(
    dam: BasinDam, release: Array, driest: Array, note: Callable[[str], None]
) -> BasinDam:
    if not dam.outlets or np.isnan(release).all():
        return dam
    storages, flows = np.array(dam.outlets).T
    # A release made at an unknown level shows at least what the full lake can pass.
    at = np.floor(np.where(np.isnan(driest[:-1]), dam.pools["max"], driest[:-1] - 1))
    beyond = np.nan_to_num(release - np.interp(at, storages, flows))
    passed = _largest_by_storage(at[release > 0], np.ceil(release[release > 0]))
    if (largest := np.ceil(np.nanmax(release))) > dam.largest_release:
        # The table ends at the largest release, so its top is raised first.
        storages = np.array(sorted({*storages, dam.pools["max"]}))
        flows = np.interp(storages, *np.array(dam.outlets).T)
        flows = np.maximum(flows, largest * (storages >= dam.pools["max"]))
        dam = _with_table(dam, paired(storages, flows))
    if beyond.max() > 1:
        note(
            f"{dam.id}: its outlet table was raised, as the record has more than it passes in "
            f"{(beyond > 1).sum():,} of {len(beyond):,} rows, by up to {beyond.max():,.0f} cfs"
        )
    table = task_outlets(dam, passed)
    return dam if table == task_outlets(dam) else _with_table(dam, table)


def _with_table(dam: BasinDam, table: Pairs) -> BasinDam:
    return dam.model_copy(update={"outlets_af_cfs": table, "outlets_ft_cfs": None})


def _largest_by_storage(storage: Array, release: Array) -> Pairs:
    """The releases that are larger than any that was made from a lower lake."""
    order = np.lexsort([-release, storage])
    storage, release = storage[order], release[order]
    larger = np.diff(np.maximum.accumulate(release), prepend=0) > 0
    return paired(storage[larger], release[larger])
