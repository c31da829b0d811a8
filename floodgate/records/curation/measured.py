"""Measured series, screened for values that cannot be true, and reading them from spreadsheets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.provenance import Label, least_real
from floodgate.records.columns import QUANTITIES, Key, read_columns, read_labels
from floodgate.records.series import HOUR, Series, seconds
from floodgate.records.spreadsheets import read_table
from sim.errors import InputError
from sim.io.tables.times import in_order, read_times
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


Measurements = dict[Key, Measured]


def screened(values: Array, quantity: str) -> Array:
    """Replace impossible values with NaN."""
    low, high = _POSSIBLE_RANGE[QUANTITIES[quantity].kind]
    return np.where((values >= low) & (values <= high), values, np.nan)


def read_measurements(basin: Basin, files: Iterable[tuple[str | None, str]], label: Label) -> Measurements:
    """Read every series in some spreadsheets.

    Each file comes with the place that it is about, if its headers do not say. `label` applies to files that
    have no column of labels.
    """
    found: Measurements = {}
    for place, path in files:
        table = read_table(path)
        columns = read_columns(table, basin, place)
        if not columns:
            raise table.fault(f"has no column of this basin's, such as {basin.dams[0].id}_release_cfs")
        times, labels = read_times(table, basin.zone), read_labels(table)
        rows = in_order(table, times, list(columns.values()))
        if len(rows) < 2:
            raise InputError(f"{table.file}: needs at least two rows under its header")
        stamps = seconds(times.values)[rows]
        for key, column in columns.items():
            values = screened(column[rows], key[1])
            if QUANTITIES[key[1]].kind == "flow":
                series = Series.means(stamps, values, ending=times.ending and not times.whole_days)
            else:
                series = Series.readings(stamps + 24 * HOUR * (times.ending and times.whole_days), values)
            release_labels = labels.get("release_label") if key[1] == "release_cfs" else None
            own = least_real(release_labels or labels.get("label") or [label])
            measured = Measured(series, Path(table.file).name, own, len(rows) - len(series))
            found[key] = _joined(key, found[key], measured) if key in found else measured
    return found


def _joined(key: Key, one: Measured, other: Measured) -> Measured:
    """Join the parts of one series that two files hold, such as one file for each year."""
    parts = [np.array([each.series.begins, each.series.ends, each.series.values]) for each in (one, other)]
    begins, ends, values = np.unique(np.hstack(parts), axis=1)
    if (begins[1:] < ends[:-1]).any() or (np.diff(begins) == 0).any():
        raise InputError(
            f"{one.source} and {other.source} both hold {'_'.join(key)} for one time, and differ"
        )
    return replace(
        one,
        series=Series(begins, ends, values, max(one.series.interval, other.series.interval)),
        source=f"{one.source}, {other.source}",
        label=least_real([one.label, other.label]),
        dropped=one.dropped + other.dropped,
    )
