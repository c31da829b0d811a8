"""A record of flows: a table with a row for each step, and a column for each place and quantity."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from itertools import chain

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.provenance import Label, least_real
from floodgate.records.columns import QUANTITIES, read_columns, read_labels
from floodgate.records.series import seconds, usual_interval
from floodgate.records.spreadsheets import read_table
from sim.errors import InputError
from sim.io.files import PathLike
from sim.io.tables.csv_files import write_csv
from sim.io.tables.numbers import NO_VALUE
from sim.io.tables.table import Table
from sim.io.tables.times import in_order, read_times
from sim.schema import Array


@dataclass(frozen=True, eq=False)
class Record:
    """A row holds the mean flows of the step that begins at its time, and the levels at that time."""

    file: str
    step: timedelta
    times: Sequence[datetime]
    """In order, and whole steps apart. There may be gaps."""
    lines: Sequence[int]
    labels: Mapping[str, Sequence[Label]]
    """By column, for those of `LABEL_COLUMNS` that the file has."""
    columns: Mapping[str, Array]
    """By `<id>_<quantity>`; NaN where a cell is empty."""
    filled: Sequence[bool] = ()
    """Whether curation filled a gap in each row."""

    @property
    def step_hours(self) -> float:
        return self.step / timedelta(hours=1)

    def row_at(self, when: date | datetime) -> int:
        """The row that begins at a time, or the first row of a day as the record spells its days."""
        if isinstance(when, datetime):
            found = (r for r, t in enumerate(self.times) if t == when.replace(tzinfo=when.tzinfo or t.tzinfo))
        else:
            found = (row for row, time in enumerate(self.times) if time.date() == when)
        row = next(found, None)
        if row is None:
            raise InputError(
                f"{self.file}: has no row at {when.isoformat()}; it runs from {self.times[0].isoformat()} to "
                f"{self.times[-1].isoformat()} in steps of {self.step_hours:g} h"
            )
        return row

    def rows_from(self, row: int, steps: int) -> range:
        """The rows of `steps` steps on end."""
        for ahead in range(1, steps):
            due = self.times[row] + ahead * self.step
            if row + ahead == len(self.times) or self.times[row + ahead] != due:
                raise InputError(
                    f"{self.file}:{self.lines[row + ahead - 1]}: no row follows for {due.isoformat()}, and "
                    f"the task needs {steps} steps from {self.times[row].isoformat()}, travel times included"
                )
        return range(row, row + steps)

    def rows_before(self, row: int, steps: int) -> range:
        """The rows of up to `steps` steps that lead to `row` without a gap."""
        first = row
        while first > max(0, row - steps) and self.times[first] - self.times[first - 1] == self.step:
            first -= 1
        return range(first, row)

    def has(self, place: str, quantity: str) -> bool:
        return f"{place}_{quantity}" in self.columns

    def series(self, place: str, quantity: str, rows: range) -> Array:
        """Values that a task needs, so that none may be empty."""
        name = f"{place}_{quantity}"
        values = self.columns[name][rows.start : rows.stop]
        for row in np.flatnonzero(np.isnan(values)):
            raise InputError(
                f"{self.file}:{self.lines[rows[row]]}: {name}: has no value, and the task needs one"
            )
        return values

    def label(self, rows: range, column: str = "label") -> Label:
        labels = self.labels.get(column) or self.labels.get("label")
        return least_real(labels[rows.start : rows.stop]) if labels else "assumed"


def read_record(path: PathLike, basin: Basin) -> Record:
    return record_of(read_table(path), basin)


def record_of(table: Table, basin: Basin) -> Record:
    columns = read_columns(table, basin)
    needed = [(dam.id, "inflow_cfs") for dam in basin.dams] + [(g.id, "local_cfs") for g in basin.gauges]
    if absent := ["_".join(key) for key in needed if key not in columns]:
        raise table.fault(
            f"has no column {', '.join(absent)}; `floodgate curate` derives these from levels, releases and "
            "gauge flows"
        )
    read = read_times(table, basin.zone)
    rows = in_order(table, read, list(columns.values()))
    if len(rows) < 2:
        raise InputError(f"{table.file}: needs at least two rows under its header")
    times, lines = [read.values[row] for row in rows], [table.lines[row] for row in rows]
    if (zone := basin.zone) and not read.whole_days:
        # So that a day is the basin's, whatever the file's offsets.
        times = [
            time.astimezone(timezone(time.astimezone(zone).utcoffset() or timedelta())) for time in times
        ]
    step = _step(table, times, lines)
    columns = {key: values[rows] for key, values in columns.items()}
    if read.ending and not read.whole_days:
        # A level then belongs to the end of its row's step, which is the start of the next.
        follows = np.diff(seconds(times), prepend=np.nan) == step.total_seconds()
        times = [time - step for time in times]
        for key, values in columns.items():
            if QUANTITIES[key[1]].kind != "flow":
                columns[key] = np.where(follows, np.roll(values, 1), np.nan)
    labels = {name: [said[row] for row in rows] for name, said in read_labels(table).items()}
    filled = (
        [] if (column := table.find("filled")) is None else [bool(table.columns[column][r]) for r in rows]
    )
    return Record(
        table.file, step, times, lines, labels, {"_".join(k): v for k, v in columns.items()}, filled
    )


def write_record(
    path: PathLike,
    times: Sequence[datetime],
    texts: Mapping[str, str | Sequence[str]],
    columns: Mapping[str, Array],
) -> None:
    """`texts` are columns such as the labels, each with one text for all rows or one for each."""
    stamps = [time.isoformat(timespec="minutes") for time in times]
    said = [[text] * len(times) if isinstance(text, str) else text for text in texts.values()]
    # A local flow can truly be −999, which would read back as a gap.
    numbers = [np.where(np.isin(v, NO_VALUE), v + 0.01, v).tolist() for v in columns.values()]
    write_csv(path, chain([["time", *texts, *columns]], zip(stamps, *said, *numbers, strict=True)))


def _step(table: Table, times: Sequence[datetime], lines: Sequence[int]) -> timedelta:
    """The usual time between rows, of which every other must be a multiple."""
    stamps = seconds(times)
    step = usual_interval(stamps)
    for row in np.flatnonzero(np.diff(stamps) % step).tolist():
        raise InputError(
            f"{table.file}:{lines[row + 1]}: time: is {times[row + 1] - times[row]} after line "
            f"{lines[row]}, but the steps are {timedelta(seconds=step)} long; `floodgate curate` puts such "
            "rows onto even steps"
        )
    return timedelta(seconds=step)
