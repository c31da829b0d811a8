"""Times in the usual spellings. One that could mean two moments is refused."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sim.errors import InputError, located
from sim.io.tables.headers import time_header, zone_named
from sim.io.tables.table import Table
from sim.schema import Array

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:size]: n for n, name in enumerate(_MONTHS.split(), start=1) for size in (3, 4, 9)}
_THEN = r"(?:(?:st|nd|rd|th)?[-/., ]+|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d))"
_CLOCK = r"(\d\d?)(?::?([0-5]\d))?(?::([0-5]\d)(?:\.0+)?)? ?(?:([ap])\.?m\.?)?"
_SPELT = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{{1,4}}|[a-z]{{3,9}}){_THEN}(\d\d?|[a-z]{{3,9}})"
    rf"{_THEN}(\d{{1,4}})(?:[T ,]+{_CLOCK} ?([-+−a-z].*)?)?",
    re.IGNORECASE,
)
# Only seconds may have a fraction: Python would read 06.30 as 0.3 s past six.
_ISO = re.compile(
    r"\d{4}(?:-\d\d-\d\d(?:[T ](?:[\d:]+|\d\d:?\d\d:?\d\d\.\d+)(?:Z|[-+][\d:]+)?)?|\d{4}(?:T[\d:Z+-]+)?)"
)
_YEARS = range(1000, 9000)


class Times(NamedTuple):
    """A table's times, row by row. Each has a fixed offset, so that their differences are true."""

    values: list[datetime]
    column: int
    ending: bool
    """Whether the header says that a mean's time is the end of its period."""
    whole_days: bool
    """Whether they were written as dates alone."""


def time_columns(table: Table, *, issue: bool = False) -> list[int]:
    meanings = map(time_header, table.header)
    return [column for column, meaning in enumerate(meanings) if meaning and meaning.issue == issue]


def read_times(table: Table, zone: tzinfo | None = None, *, issue: bool = False) -> Times:
    """A time without an offset is in the zone that its header names, or else in `zone`, or else in UTC."""
    columns = time_columns(table, issue=issue)
    if not columns:
        raise table.fault(f"has no column {'issue_time' if issue else 'time'!r}")
    column, cells = _joined(table, columns)
    meanings = [meaning for each in columns if (meaning := time_header(table.header[each]))]
    with located(f"{table.file}:{table.header_line}: {table.header[column]}"):
        zone = next((zone_named(meaning.zone) for meaning in meanings if meaning.zone), zone)
        if zone is None and any(meaning.local for meaning in meanings):
            raise InputError("local where? Name the zone, as in 'time (America/Chicago)'")

    readings: dict[str, _Reading] = {}
    for row, cell in enumerate(cells):
        if cell not in readings:
            try:
                readings[cell] = _read(cell)
            except ValueError as fault:
                raise InputError(f"{table.at(row, column)}: {fault}") from None

    def quote(cell: str) -> str:
        return f"{table.at(cells.index(cell), column)}: {cell[:50]!r}"

    day_first = [cell for cell, reading in readings.items() if reading.month_first is None]
    month_first = [cell for cell, reading in readings.items() if reading.day_first is None]
    if day_first and month_first:
        raise InputError(f"{quote(day_first[0])} is day-first, but {quote(month_first[0])} is month-first")
    whole_days = all(reading.whole_day for reading in readings.values())
    moments: dict[str, list[datetime]] = {}
    for cell, reading in readings.items():
        if not day_first and not month_first and reading.day_first != reading.month_first:
            raise InputError(f"{quote(cell)} could be day-first or month-first: write dates as 2025-02-13")
        time = reading.day_first if day_first else reading.month_first
        assert time
        moments[cell] = _moments(time, zone or UTC, standard=whole_days)
        if not moments[cell]:
            raise InputError(f"{quote(cell)} never happened in {zone}, as the clocks went forward")

    values = [moments[cell][0] for cell in cells]
    if twice := [cell for cell in moments if len(moments[cell]) == 2]:
        # Only a file in order, with the hour both times over, shows which is which.
        count, last_row = Counter(cells), {cell: row for row, cell in enumerate(cells)}
        for cell in twice:
            values[last_row[cell]] = moments[cell][1]
        if any(count[cell] != 2 for cell in twice) or any(a >= b for a, b in pairwise(values)):
            raise InputError(f"{quote(twice[0])} happened twice in {zone}: add its offset, such as -05:00")
    return Times(values, column, any(meaning.ending for meaning in meanings), whole_days)


def in_order(table: Table, times: Times, columns: Sequence[Array]) -> list[int]:
    """The rows in order of time, each time once. A repeat must hold the same values in `columns`."""
    rows: list[int] = []
    for row in sorted(range(len(times.values)), key=times.values.__getitem__):
        if not rows or times.values[row] != times.values[rows[-1]]:
            rows.append(row)
        elif not np.array_equal([c[row] for c in columns], [c[rows[-1]] for c in columns], equal_nan=True):
            raise InputError(
                f"{table.at(row, times.column)}: {times.values[row].isoformat()} is already the time of line "
                f"{table.lines[rows[-1]]}, with other values"
            )
    return rows


def _joined(table: Table, columns: list[int]) -> tuple[int, list[str]]:
    """Each row's time as one text, from columns of the date, the clock and the zone."""
    clocks = [c for c in columns if all(re.fullmatch(_CLOCK, cell, re.I) for cell in set(table.columns[c]))]
    if len(columns) > 1 and (len(columns), len(clocks)) != (2, 1):
        raise table.fault(f"columns {columns[0] + 1} and {columns[1] + 1} are both times: keep one")
    parts = sorted(columns, key=clocks.__contains__)
    if (zone := table.find("time_zone", "timezone", "tz", "tz_cd")) is not None:
        parts.append(zone)
    return parts[0], list(map(" ".join, zip(*(table.columns[part] for part in parts), strict=True)))


class _Reading(NamedTuple):
    day_first: datetime | None
    month_first: datetime | None
    whole_day: bool


def _read(cell: str) -> _Reading:
    if _ISO.fullmatch(cell):
        with suppress(ValueError):
            if (time := datetime.fromisoformat(cell)).year in _YEARS:
                return _Reading(time, time, len(cell) <= len("2025-02-13"))
    not_a_time = InputError(f"{cell[:50]!r} is not a time such as 2025-02-13 06:00")
    if re.fullmatch(r"\d{5}(\.\d+)?|\d\.\d+e\+04", cell):
        raise InputError(f"{float(cell):g} is a spreadsheet's day number: format the column as dates")
    if len(cell) > 100 or not (match := _SPELT.fullmatch(" ".join(cell.split()))):
        raise not_a_time
    first, second, third, hour, minute, seconds, half, zone = match.groups()
    if len(first) == 4 and first.isdigit():
        year, orders = first, [(second, third)] * 2
    elif len(third) != 4:
        raise InputError(f"{cell!r} does not show its century: write the year with four digits")
    elif first.isdigit() and second.isdigit():
        year, orders = third, [(second, first), (first, second)]
    else:
        year, orders = third, [(second, first) if first.isdigit() else (first, second)] * 2
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour or 0)
    clock = timedelta(hours=hours, minutes=int(minute or 0), seconds=int(seconds or 0))
    offset = zone_named(zone) if zone else None

    def moment(month: str, day: str) -> datetime | None:
        with suppress(ValueError):
            return (
                datetime(int(year), _MONTH.get(month.lower()) or int(month), int(day), tzinfo=offset) + clock
            )
        return None

    if clock > timedelta(days=1) or (half and int(hour) > 12) or int(year) not in _YEARS:  # 24:00 is a time
        raise not_a_time
    reading = _Reading(moment(*orders[0]), moment(*orders[1]), hour is None)
    if not (reading.day_first or reading.month_first):
        raise not_a_time
    return reading


def _moments(time: datetime, zone: tzinfo, *, standard: bool) -> list[datetime]:
    """The moments at which a clock showed this time: none, one or two. Whole days keep to standard time."""
    time = time if time.tzinfo else time.replace(tzinfo=zone)
    if isinstance(time.tzinfo, timezone):
        return [time]
    before, after = (time.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    if standard:
        offsets = [before - (time.dst() or timedelta())]
    else:
        offsets = [] if before < after else list(dict.fromkeys([before, after]))
    return [time.replace(tzinfo=timezone(offset)) for offset in offsets]
