"""What is doubtful in a record that can be read: gaps, and the marks of a wrong unit or column."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.network import arriving, build_network
from floodgate.basins.sites import BasinDam
from floodgate.builder.tasks import HORIZON_HOURS
from floodgate.records.record import Record
from sim.errors import located
from sim.schema import Flags
from sim.units import UNITS

BALANCE_TOLERANCE = 0.1  # of the inflow; unrecorded evaporation and errors of a gauge stay well below it


def doubts(record: Record, basin: Basin) -> Iterator[str]:
    units = UNITS[basin.units]

    def some(rows: Flags, what: str) -> Iterator[str]:
        if rows.any():
            line = record.lines[int(rows.argmax())]
            yield f"{record.file}:{line}: {units.restate(what)}, in {rows.sum():,} of {len(rows):,} rows"

    yield from record.notes
    yield from some(np.append(False, ~record.follows[1:]), "rows are missing before this one")
    for name, values in record.columns.items():
        if not name.endswith(("_flow_cfs", "_stage_ft")):  # which no task takes values from
            yield from some(np.isnan(values), f"{name}: has no value")
    for dam in basin.dams:
        if (release := record.columns.get(f"{dam.id}_release_cfs")) is not None:
            outside = (release < dam.release_min_cfs) | (release > dam.largest_release)
            limits = f"{dam.release_min_cfs:,.9g} cfs to {dam.largest_release:,.9g} cfs"
            yield from some(outside, f"{dam.id}_release_cfs: is outside the dam's limits ({limits})")
        if (storage := record.columns.get(f"{dam.id}_storage_af")) is not None:
            low, high = dam.pools["min"], dam.pools["max"]
            limits = f"{low:,.9g} af to {high:,.9g} af"
            yield from some(
                (storage < low) | (storage > high), f"{dam.id}_storage_af: is outside its pools ({limits})"
            )
            yield from _imbalance(record, basin, dam)
        elif (feet := record.columns.get(f"{dam.id}_elevation_ft")) is not None:
            table = dam.elevation_ft_af
            outside = (feet < table[0][0]) | (feet > table[-1][0]) if table else ~np.isnan(feet)
            yield from some(outside, f"{dam.id}_elevation_ft: is not in the dam's table elevation_ft_af")
        else:
            yield f"{record.file}: has no storage or elevation for {dam.id}, so its tasks start at the guide"
    if len(record.times) * record.step_hours < HORIZON_HOURS:
        yield f"{record.file}: is shorter than the usual horizon of {HORIZON_HOURS} h: build with --steps"


def _imbalance(record: Record, basin: Basin, dam: BasinDam) -> Iterator[str]:
    with located(record.file):
        network, rows = build_network(basin, record.step_hours, 1), len(record.times)
    releases = {each: record.values(each, "release_cfs") for each in network.dam_ids}
    inflow = (record.columns[f"{dam.id}_inflow_cfs"] + arriving(network, releases, dam.id, rows))[:-1]
    stored = np.diff(record.columns[f"{dam.id}_storage_af"]) / network.af_per_cfs
    error = inflow - (releases[dam.id] + record.evaporation_cfs(dam.id, range(rows)))[:-1] - stored
    known = record.follows[1:] & ~np.isnan(error)
    share = error[known].sum() / (np.abs(inflow[known]).sum() or np.inf)
    if abs(share) > BALANCE_TOLERANCE:
        yield (
            f"{record.file}: {dam.id}: inflow less release differs from the change in storage by "
            f"{share:+.0%} of the inflow: check the units, and that it leaves out any releases from above"
        )
