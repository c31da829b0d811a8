"""Measured series, screened for values that cannot be true, and reading them from spreadsheets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.provenance import Label, least_real
from floodgate.basins.sites import BasinDam
from floodgate.records.balance import BALANCE_NOTE, gains_af, levels_end_steps
from floodgate.records.columns import QUANTITIES, Key, read_labels, unnamed
from floodgate.records.record import read_values
from floodgate.records.series import HOUR, Series, when
from floodgate.records.spreadsheets import Source, read_tables
from sim.errors import InputError
from sim.io.tables.table import Table
from sim.schema import Array

# No river or lake lies outside these ranges. Archives hold levels of 99,999 ft and −1e38 m, marked as good.
_POSSIBLE_RANGE = {"flow": (-1e7, 1e7), "volume": (0, 1e9), "level": (-1500, 20_000)}


@dataclass(frozen=True, eq=False)
class Measured:
    series: Series
    source: str
    label: Label
    dropped: int
    """How many values were empty, flagged, impossible or contradicted."""
    regulated: bool = False
    """Whether a lake's inflow holds the releases of the dams above it."""
    notes: tuple[str, ...] = ()
    """What was not taken as it is written, for the report."""


Measurements = dict[Key, Measured]


def screened(values: Array, quantity: str) -> Array:
    """Replace impossible values with NaN."""
    low, high = _POSSIBLE_RANGE[QUANTITIES[quantity].kind]
    return np.where((values >= low) & (values <= high), values, np.nan)


def read_measurements(basin: Basin, sources: Iterable[Source], label: Label) -> Measurements:
    """Read every series in some files. `label` applies to those that have no column of labels."""
    parts: dict[Key, list[Measured]] = defaultdict(list)
    for source in sources:
        tables = read_tables(source)
        series = [each for table in tables for each in _series_of(table, basin, source, label)]
        if not series:
            raise unnamed(tables[0], basin, source)
        for key, measured in series:
            parts[key].append(measured)
    found = {key: each[0] if len(each) == 1 else _joined(key, each) for key, each in parts.items()}
    for dam in basin.dams:
        _move_levels_to_step_ends(basin, dam, found)
    return found


def _series_of(table: Table, basin: Basin, source: Source, label: Label) -> Iterator[tuple[Key, Measured]]:
    times, rows, columns, notes = read_values(table, basin, source)
    stamps, labels = times.seconds[rows], read_labels(table)
    for key, column in columns.items():
        values = screened(column, key[1])
        if QUANTITIES[key[1]].kind == "flow":
            series = Series.means(stamps, values, ending=times.ending and not times.whole_days)
        else:
            series = Series.readings(stamps + 24 * HOUR * (times.ending and times.whole_days), values)
        release_labels = labels.get("release_label") if key[1] == "release_cfs" else None
        own = least_real(release_labels or labels.get("label") or [label])
        name = Path(table.file).name
        yield key, Measured(series, name, own, len(rows) - len(series), notes=tuple(notes[key]))


def _move_levels_to_step_ends(basin: Basin, dam: BasinDam, found: Measurements) -> None:
    """Put a lake's levels a step later, if the balance shows that each ends the step of its stamp."""
    for key in (dam.id, "storage_af"), (dam.id, "elevation_ft"):
        if key not in found or (dam.id, "inflow_cfs") not in found or len(levels := found[key].series) < 2:
            continue
        step = levels.interval
        edges = np.append(levels.begins, levels.begins[-1] + step)
        needed = [k for k in found if k[1] == "release_cfs" or (k[0] == dam.id and k[1].endswith("cfs"))]
        flows = {k: found[k].series.mean_over(edges, 0).values for k in needed}
        whole = np.diff(edges) == step
        gain = np.where(whole, gains_af(basin, flows, step / HOUR)[dam.id], np.nan)
        if levels_end_steps(dam, {key: levels.values}, gain, np.roll(whole, 1)):
            later = levels.begins + step
            values = levels.values
            if key[1] == "storage_af":  # the balance also gives the storage at the first step's start
                later, values = np.insert(later, 0, edges[0]), np.insert(values, 0, values[0] - gain[0])
            note = f"{found[key].source}: {dam.id}: {BALANCE_NOTE.format('end')}"
            found[key] = replace(
                found[key], series=Series.readings(later, values), notes=(*found[key].notes, note)
            )


def _joined(key: Key, parts: list[Measured]) -> Measured:
    """Join the parts of one series that several files hold, such as one file for each year."""
    series = [part.series for part in parts]
    rows = np.hstack([[each.begins, each.ends, each.values] for each in series])
    (begins, ends, values), first = np.unique(rows, axis=1, return_index=True)
    owners = np.repeat(np.arange(len(parts)), [*map(len, series)])[first]
    for row in np.flatnonzero((begins[1:] < ends[:-1]) | (np.diff(begins) == 0)):
        one, other = (parts[owner].source for owner in sorted(owners[row : row + 2]))
        raise InputError(
            f"{one} and {other} both hold {'_'.join(key)} for one time, {when(begins[row + 1])}, and differ"
        )
    return Measured(
        Series(begins, ends, values, max(each.interval for each in series)),
        ", ".join(part.source for part in parts),
        least_real(part.label for part in parts),
        sum(part.dropped for part in parts),
        notes=tuple(note for part in parts for note in part.notes),
    )
