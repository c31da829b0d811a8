"""A record of flows: a table with a row for each step, and a column for each place and quantity."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.provenance import Label, least_real
from floodgate.records.balance import BALANCE_NOTE, gains_af, levels_end_steps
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
from sim.schema import Array, Flags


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

    @classmethod
    def daily(
        cls,
        name: str,
        days: Iterable[datetime],
        columns: Mapping[str, Array],
        label: Label,
        release_label: Label,
    ) -> Self:
        """A record that was made, and not read. Its lines are those that it would have in a file."""
        times = list(days)
        labels = {"label": [label] * len(times), "release_label": [release_label] * len(times)}
        return cls(name, timedelta(days=1), times, range(2, len(times) + 2), labels, columns)

    @cached_property
    def follows(self) -> Flags:
        """Whether each row is one step after the row before."""
        return np.asarray(np.diff(seconds(self.times), prepend=np.nan) == self.step.total_seconds())

    @property
    def step_hours(self) -> float:
        return self.step / timedelta(hours=1)

    def row_at(self, when: date | datetime) -> int:
        """The row that begins at a time, or the first row of a day as the record spells its days."""
        # Offsets can put dates a little out of order, so the search begins some days early.
        early = bisect_left(self.times, when.toordinal() - 4, key=datetime.toordinal)
        later = enumerate(self.times[early:], start=early)
        if isinstance(when, datetime):
            found = (row for row, time in later if time == when.replace(tzinfo=when.tzinfo or time.tzinfo))
        else:
            found = (row for row, time in later if time.date() == when)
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
            if row + ahead == len(self.times) or not self.follows[row + ahead]:
                due = self.times[row] + ahead * self.step
                raise InputError(
                    f"{self.file}:{self.lines[row + ahead - 1]}: no row follows for {due.isoformat()}, and "
                    f"the task needs {steps} steps from {self.times[row].isoformat()}, travel times included"
                )
        return range(row, row + steps)

    def evaporation_cfs(self, dam: str, rows: range) -> Array:
        """A lake's evaporation. It is small beside a flood, so a gap counts as none, and stops no task."""
        return np.nan_to_num(self.values(dam, "evaporation_cfs")[rows.start : rows.stop])

    def rows_before(self, row: int, steps: int) -> range:
        """The rows of up to `steps` steps that lead to `row` without a gap."""
        first = row
        while first > max(0, row - steps) and self.follows[first]:
            first -= 1
        return range(first, row)

    def has(self, place: str, quantity: str) -> bool:
        return f"{place}_{quantity}" in self.columns

    def values(self, place: str, quantity: str) -> Array:
        """A whole column, to be read only. One that the record lacks is all NaN."""
        return self.columns.get(f"{place}_{quantity}", np.broadcast_to(np.nan, len(self.times)))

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
    found = find_columns(table, basin, source, daily=usual_interval(times.seconds) == 24 * HOUR)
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
    step = _step(table, read.seconds[rows], lines)
    follows = np.diff(read.seconds[rows], prepend=np.nan) == step.total_seconds()
    if read.ending and not read.whole_days:
        times = [time - step for time in times]
    moved = _levels_to_starts(table.file, basin, columns, follows, step, read.ending)
    notes = [*chain(*codes.values()), *moved]
    labels = {name: [said[row] for row in rows] for name, said in read_labels(table).items()}
    flags = table.find("filled")
    filled = [] if flags is None else [bool(table.columns[flags][row]) for row in rows]
    named = {"_".join(key): values for key, values in columns.items()}
    return Record(table.file, step, times, lines, labels, named, filled, notes)


def _levels_to_starts(
    file: str, basin: Basin, columns: dict[Key, Array], follows: Flags, step: timedelta, ending: bool
) -> Iterator[str]:
    """Move levels that end their steps to the next rows, with a note where only the balance shows it."""
    gains = gains_af(basin, columns, step.total_seconds() / HOUR)
    at_end = dict.fromkeys(basin.places, ending)
    for dam in basin.dams:
        if levels_end_steps(dam, columns, gains[dam.id], follows) == (not ending):
            at_end[dam.id] = not ending
            yield f"{file}: {dam.id}: {BALANCE_NOTE.format('start' if ending else 'end')}"
    for (place, quantity), values in columns.items():
        if at_end[place] and QUANTITIES[quantity].kind != "flow":
            # Where no row comes before, the balance gives the storage at the step's start.
            first = values - gains[place] if quantity == "storage_af" else np.nan
            columns[place, quantity] = np.where(follows, np.roll(values, 1), first)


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


def _step(table: Table, stamps: Array, lines: Sequence[int]) -> timedelta:
    """The usual time between rows, of which every other must be a multiple."""
    step, apart = usual_interval(stamps), np.diff(stamps)
    for row in np.flatnonzero(apart % step).tolist():
        raise InputError(
            f"{table.file}:{lines[row + 1]}: time: is {timedelta(seconds=apart[row])} after line "
            f"{lines[row]}, but the steps are {timedelta(seconds=step)} long; `floodgate curate` puts such "
            "rows onto even steps"
        )
    return timedelta(seconds=step)
