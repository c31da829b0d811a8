"""A record of flows: a CSV file with a row for each step, and a column for each place and quantity."""

from __future__ import annotations

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import numpy as np

from floodgate.builder.basin import Basin
from floodgate.builder.provenance import NOTES, Label, least_real
from sim.errors import InputError, located, unknown
from sim.files import PathLike, reading, write_text
from sim.schema import LARGEST, Array

DAM_QUANTITIES = ("inflow_cfs", "release_cfs", "storage_af", "elevation_ft")
GAUGE_QUANTITIES = ("local_cfs", "flow_cfs", "stage_ft")
TIME_COLUMNS = ("time", "date")
LABEL_COLUMNS = ("label", "release_label")

MOST_ROWS = 2_000_000
# What agencies write for "no value".
_NO_VALUE = (-999.0, -9999.0, -99999.0, -999999.0)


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
    rows = _rows(path)
    header_line, header = next(rows, (0, []))
    if not header:
        raise InputError(f"{path}: is empty")
    with located(f"{path}:{header_line}"):
        column_of = _columns(header, basin)
    time_column = column_of.pop("time")
    label_columns = {name: column_of.pop(name) for name in LABEL_COLUMNS if name in column_of}

    entries: list[tuple[datetime, int, list[Label], Array]] = []
    for line, cells in rows:
        with located(f"{path}:{line}"):
            if len(cells) != len(header):
                raise InputError(f"has {len(cells)} cells, and the header {len(header)}")
            if len(entries) == MOST_ROWS:
                raise InputError(f"is past the limit of {MOST_ROWS:,} rows")
            said = [_label(cells[column], name) for name, column in label_columns.items()]
            values = np.array([_number(cells[column], name) for name, column in column_of.items()])
            entries.append((_time(cells[time_column], header[time_column]), line, said, values))
    if len(entries) < 2:
        raise InputError(f"{path}: needs at least two rows under its header")
    times, lines, row_labels, table = zip(*sorted(entries, key=lambda entry: entry[:2]), strict=True)
    labels = dict(zip(label_columns, zip(*row_labels, strict=True), strict=True))
    columns = dict(zip(column_of, np.array(table).T, strict=True))
    return Record(str(path), _step(path, times, lines), times, lines, labels, columns)


def write_record(
    path: PathLike, times: Sequence[datetime], labels: Mapping[str, Label], columns: Mapping[str, Array]
) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["time", *labels, *columns])
    for time, values in zip(times, np.array(list(columns.values())).T.tolist(), strict=True):
        cells = ("" if math.isnan(value) else f"{value + 0.0:.12g}" for value in values)
        writer.writerow([time.isoformat(timespec="minutes"), *labels.values(), *cells])
    write_text(path, text.getvalue())


def _rows(path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not empty, with its line."""
    with reading(path) as file:
        reader = csv.reader(io.TextIOWrapper(file, encoding="utf-8-sig", newline=""))
        try:
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    yield reader.line_num, cells
        except UnicodeDecodeError:
            raise InputError(
                f"{path}: not UTF-8 text: save it as CSV UTF-8, or name it .gz if gzipped"
            ) from None
        except csv.Error as error:
            raise InputError(f"{path}:{reader.line_num}: not CSV: {error}") from None


def _columns(header: list[str], basin: Basin) -> dict[str, int]:
    """Where each known column is. Others are passed over, unless they look like a misspelt one."""
    known = [f"{dam.id}_{quantity}" for dam in basin.dams for quantity in DAM_QUANTITIES]
    known += [f"{gauge.id}_{quantity}" for gauge in basin.gauges for quantity in GAUGE_QUANTITIES]
    spelling = {name.lower(): name for name in [*known, *LABEL_COLUMNS]} | dict.fromkeys(TIME_COLUMNS, "time")
    beginnings = tuple(f"{place.lower()}_" for place in basin.places)

    if not any(cell.lower() in TIME_COLUMNS for cell in header):
        raise InputError(
            "the first row should be a header with a column 'time' or 'date', separated by commas"
        )
    column_of: dict[str, int] = {}
    for column, cell in enumerate(header):
        if name := spelling.get(cell.lower()):
            if column_of.setdefault(name, column) != column:
                raise InputError(f"columns {column_of[name] + 1} and {column + 1} are both {name!r}")
        elif cell.lower().startswith(beginnings) or cell.lower().endswith(DAM_QUANTITIES + GAUGE_QUANTITIES):
            raise InputError(f"column {column + 1}: {unknown('column', cell, known)}")
    needed = [f"{dam.id}_inflow_cfs" for dam in basin.dams] + [f"{g.id}_local_cfs" for g in basin.gauges]
    if absent := [name for name in needed if name not in column_of]:
        raise InputError(f"has no column {', '.join(absent)}")
    return column_of


def _number(cell: str, column: str) -> float:
    try:
        value = float(cell or "nan")
    except ValueError:
        raise InputError(f"{column}: {cell[:50]!r} is not a number") from None
    if abs(value) > LARGEST:
        raise InputError(f"{column}: {cell[:50]!r} is larger than {LARGEST:.0e}")
    return math.nan if value in _NO_VALUE else value


def _time(cell: str, column: str) -> datetime:
    try:
        time = datetime.fromisoformat(cell)
    except ValueError:
        raise InputError(f"{column}: {cell[:50]!r} is not an ISO time, such as 2025-02-13T06:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _label(cell: str, column: str) -> Label:
    for label in NOTES:
        if label == (cell.lower() or "assumed"):
            return label
    raise InputError(f"{column}: {unknown('label', cell, list(NOTES))}")


def _step(path: PathLike, times: Sequence[datetime], lines: Sequence[int]) -> timedelta:
    """The usual time between rows, of which every other must be a multiple."""
    gaps = [after - before for before, after in pairwise(times)]
    step = next((gap for gap, _ in Counter(gaps).most_common() if gap), timedelta())
    for gap, time, (before, line) in zip(gaps, times[1:], pairwise(lines), strict=True):
        if not gap:
            raise InputError(f"{path}:{line}: time: {time.isoformat()} is already the time of line {before}")
        if gap % step:
            raise InputError(
                f"{path}:{line}: time: is {gap} after line {before}, but the steps are {step} long"
            )
    return step
