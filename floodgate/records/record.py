"""A record of flows: a table with a row for each step, and a column for each place and quantity."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from itertools import chain
from typing import NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.provenance import Label, least_real
from floodgate.basins.sites import BasinDam
from floodgate.records.balance import BALANCE_NOTE, gain_af, levels_end_steps
from floodgate.records.codes import KEEP, find_codes
from floodgate.records.columns import QUANTITIES, Key, find_columns, read_labels
from floodgate.records.series import HOUR, seconds, usual_interval
from floodgate.records.spreadsheets import Source, read_table
from sim.errors import InputError
from sim.io.files import PathLike
from sim.io.tables.csv_files import write_csv
from sim.io.tables.numbers import NO_VALUE, read_numbers
from sim.io.tables.table import Table
from sim.io.tables.times import Times, in_order, read_times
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
    notes: Sequence[str] = ()
    """What was not taken as it is written, for the user to see."""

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

    def evaporation_cfs(self, dam: str, rows: range) -> Array:
        """A lake's evaporation. It is small beside a flood, so a gap counts as none, and stops no task."""
        if not self.has(dam, "evaporation_cfs"):
            return np.zeros(len(rows))
        return np.nan_to_num(self.columns[f"{dam}_evaporation_cfs"][rows.start : rows.stop])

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


class Values(NamedTuple):
    """A table's known columns, in order of time, and in cfs, acre-feet and feet."""

    times: Times
    rows: list[int]
    """Which of the table's they are."""
    columns: dict[Key, Array]
    notes: dict[Key, list[str]]
    """Each value that was taken for a code, and is now a gap."""


def read_values(table: Table, basin: Basin, source: Source | None = None) -> Values:
    times = read_times(table, basin.zone)
    found = find_columns(table, basin, source, daily=usual_interval(seconds(times.values)) == 24 * HOUR)
    numbers = read_numbers(table, [column.number for column in found])
    rows = in_order(table, times, numbers) if found else []
    if found and len(rows) < 2:
        raise InputError(f"{table.file}: needs at least two rows under its header")
    values = Values(times, rows, {}, {})
    for (key, number, size), written in zip(found, numbers, strict=True):
        codes = find_codes(table, rows, written, size, key[1])
        values.notes[key] = [
            f"{table.at(row, number)}: {table.columns[number][row]} is far outside its series, and was taken "
            f"for a missing value; {KEEP}"
            for row in codes
        ]
        written[codes] = np.nan
        values.columns[key] = written[rows] * size
    return values


def read_record(path: PathLike, basin: Basin) -> Record:
    return record_of(read_table(path), basin)


def record_of(table: Table, basin: Basin) -> Record:
    read, rows, columns, codes = read_values(table, basin)
    needed = [(dam.id, "inflow_cfs") for dam in basin.dams] + [(g.id, "local_cfs") for g in basin.gauges]
    if absent := ["_".join(key) for key in needed if key not in columns]:
        raise table.fault(
            f"has no column {', '.join(absent)} (it has: {', '.join(map('_'.join, columns)) or 'none'}). "
            "Tasks need the flow that no dam controls, at each dam and gauge. If there is none, add a column "
            "of zeros; `floodgate curate` derives it from levels, releases and gauge flows"
        )
    times, lines = [read.values[row] for row in rows], [table.lines[row] for row in rows]
    if (zone := basin.zone) and not read.whole_days:
        # So that a day is the basin's, whatever the file's offsets.
        times = [
            time.astimezone(timezone(time.astimezone(zone).utcoffset() or timedelta())) for time in times
        ]
    step = _step(table, times, lines)
    if read.ending and not read.whole_days:
        times = [time - step for time in times]
    notes = [
        *chain(*codes.values()),
        *_levels_to_starts(table.file, basin, columns, times, step, read.ending),
    ]
    labels = {name: [said[row] for row in rows] for name, said in read_labels(table).items()}
    filled = (
        [] if (column := table.find("filled")) is None else [bool(table.columns[column][r]) for r in rows]
    )
    return Record(
        table.file, step, times, lines, labels, {"_".join(k): v for k, v in columns.items()}, filled, notes
    )


def _levels_to_starts(
    file: str, basin: Basin, columns: dict[Key, Array], times: list[datetime], step: timedelta, ending: bool
) -> Iterator[str]:
    """Move levels that end their steps to the next rows, with a note where only the balance shows it."""
    follows = np.diff(seconds(times), prepend=np.nan) == step.total_seconds()
    for place in basin.places.values():
        at_end, gain = ending, np.full(len(times), np.nan)
        if isinstance(place, BasinDam):
            gain = gain_af(basin, place, columns, step.total_seconds() / HOUR)
            if (shown := levels_end_steps(place, columns, gain, follows)) not in (None, ending):
                at_end = bool(shown)
                yield f"{file}: {place.id}: {BALANCE_NOTE.format('end' if shown else 'start')}"
        for key in [
            key for key in columns if at_end and key[0] == place.id and QUANTITIES[key[1]].kind != "flow"
        ]:
            # Where no row comes before, the balance gives the storage at the step's start.
            first = columns[key] - gain if key[1] == "storage_af" else np.nan
            columns[key] = np.where(follows, np.roll(columns[key], 1), first)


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
