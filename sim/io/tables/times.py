"""Times in the usual spellings. One that could mean two moments is refused."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, cast

import numpy as np

from sim.errors import InputError, located
from sim.io.tables.headers import time_header, zone_named
from sim.io.tables.table import DATE, Table
from sim.schema import Array

_DAY = timedelta(days=1)
_YEARS = range(1000, 9000)
_CLOCK = r"(\d\d?)(?::?([0-5]\d)(?::?([0-5]\d)(?:\.\d+)?)?)? ?(?:([ap])\.?m\b\.?)?"
_STAMP = re.compile(rf"{DATE.pattern}(?:[T ,]+{_CLOCK} ?([-+−a-z].*)?)?", re.IGNORECASE)
_CLEAR_FORMATS = ("%Y %m %d", "%Y%m%d", "%Y %b %d", "%d %b %Y", "%b %d %Y")
_ORDERS = {"day-first": ("%d %m %Y",), "month-first": ("%m %d %Y",)}
_ORDERS_WITHOUT_CENTURY = {
    "day-first": ("%d %m %Y", "%d %m %y", "%d %b %y"),
    "month-first": ("%m %d %Y", "%m %d %y", "%b %d %y"),
    "year-first": ("%y %m %d",),
}
# How the Corps marks a mean, which it stamps at the period's end: by type in HEC-DSS, by name in CWMS.
_CORPS_MEAN = re.compile(r"^per-(aver|cum)$|\.ave\.~?\d+(minute|hour)s?\.\d+[a-z]+(?<!bop)\.", re.IGNORECASE)


class Times(NamedTuple):
    """A table's times, row by row. Each has a fixed offset, so that their differences are true."""

    values: list[datetime]
    seconds: Array
    """The same in seconds since 1970."""
    column: int
    ending: bool
    """Whether the table says that a row's time is the end of its period."""
    whole_days: bool
    """Whether they are dates alone. Each is then the start of its day, even if `ending`."""


class _Stamp(NamedTuple):
    date: str
    clock: timedelta | None
    zone: tzinfo | None


def time_columns(table: Table, *, issue: bool = False) -> list[int]:
    meanings = map(time_header, table.header)
    return [column for column, meaning in enumerate(meanings) if meaning and meaning.issue == issue]


def read_times(
    table: Table, zone: tzinfo | None = None, *, issue: bool = False, start: datetime | None = None
) -> Times:
    """A time without an offset is in the zone that its header names, or else in `zone`, or else in UTC.

    If the table is known to begin at `start`, that settles its century and the order of day and month.
    """
    columns = time_columns(table, issue=issue)
    if not columns:
        raise table.fault(f"has no column {'issue_time' if issue else 'time'!r}")
    column, cells = _joined(table, columns)
    meanings = [meaning for each in columns if (meaning := time_header(table.header[each]))]
    with located(f"{table.file}:{table.header_line}: {table.header[column]}"):
        zone = next((zone_named(meaning.zone) for meaning in meanings if meaning.zone), zone)
        if zone is None and any(meaning.local for meaning in meanings):
            raise InputError("local where? Name the zone, as in 'time (America/Chicago)'")

    def quote(cell: str) -> str:
        return f"{table.at(cells.index(cell), column)}: {cell[:50]!r}"

    stamps: dict[str, _Stamp] = {}
    for cell in dict.fromkeys(cells):
        try:
            stamps[cell] = _split(cell)
        except InputError as fault:
            raise InputError(f"{quote(cell)} {fault}") from None
    dates = list(dict.fromkeys(stamp.date for stamp in stamps.values()))
    days = _days(dates, lambda date: quote(next(c for c in stamps if stamps[c].date == date)), start)
    clocks = {stamp.clock for stamp in stamps.values()}
    # Midnight is written as 24:00 only to end a period. If every row has it, each is the whole of its day.
    whole_days = clocks <= {None} or (clocks == {_DAY} and not issue)
    ending = any(meaning.ending for meaning in meanings) or (_DAY in clocks and timedelta() not in clocks)
    ending |= any(map(_CORPS_MEAN.search, chain(table.header, *table.subheaders)))
    # Daily rows keep to standard time, so that every day has 24 hours.
    daily = whole_days or (clocks == {timedelta()} and not issue)
    standard = daily or any(meaning.standard for meaning in meanings)
    midnight = cache(lambda date, offset: days[date].replace(tzinfo=offset or zone or UTC))
    moments: dict[str, list[datetime]] = {}
    for cell, (date, clock, offset) in stamps.items():
        shown = midnight(date, offset) + clock if clock and not whole_days else midnight(date, offset)
        moments[cell] = _moments(shown, standard=standard)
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
    return Times(values, np.array([*map(datetime.timestamp, values)]), column, ending, whole_days)


def in_order(table: Table, times: Times, columns: Sequence[Array]) -> list[int]:
    """The rows in order of time, each time once. A repeat must hold the same values in `columns`."""
    order = np.argsort(times.seconds, kind="stable")
    is_new = np.diff(times.seconds[order], prepend=np.nan) != 0
    rows = order[is_new]
    for row, first in zip(order[~is_new], rows[is_new.cumsum() - 1][~is_new], strict=True):
        if not np.array_equal([c[row] for c in columns], [c[first] for c in columns], equal_nan=True):
            raise InputError(
                f"{table.at(row, times.column)}: {times.values[row].isoformat()} is already the time of line "
                f"{table.lines[first]}, with other values"
            )
    return list(rows.tolist())


def _joined(table: Table, columns: list[int]) -> tuple[int, list[str]]:
    """Each row's time as one text, from columns of the date, the clock and the zone."""
    clocks = [c for c in columns if all(re.fullmatch(_CLOCK, cell, re.I) for cell in set(table.columns[c]))]
    dates = sorted(set(columns) - set(clocks), key=lambda c: -len("".join(table.columns[c][:1]))) or columns
    # A date beside a full time only repeats it.
    repeats = all(all(map(str.startswith, table.columns[dates[0]], table.columns[c])) for c in dates[1:])
    if len(clocks) > 1 or not repeats:
        raise table.fault(f"columns {columns[0] + 1} and {columns[1] + 1} are both times: keep one")
    parts = list(dict.fromkeys([dates[0], *clocks]))
    if (zone := table.find("time_zone", "timezone", "tz", "tz_cd")) is not None:
        parts.append(zone)
    return parts[0], list(map(" ".join, zip(*(table.columns[part] for part in parts), strict=True)))


def _split(cell: str) -> _Stamp:
    match = len(cell) <= 100 and _STAMP.fullmatch(" ".join(cell.split()))
    if match and (time := _clock_and_zone(*match.groups()[1:])):
        return _Stamp(match["date"], *time)
    if re.fullmatch(r"\d{5}(\.\d+)?|\d\.\d+e\+04", cell):
        raise InputError("is a spreadsheet's day number: format the column as dates")
    raise InputError("is not a time such as 2025-02-13 06:00")


@lru_cache(maxsize=4096)  # every day of a file has the same few
def _clock_and_zone(
    hour: str, minute: str, second: str, half: str, zone: str
) -> tuple[timedelta | None, tzinfo | None] | None:
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour or 0)
    clock = timedelta(hours=hours, minutes=int(minute or 0), seconds=int(second or 0))
    if clock > _DAY or (half and int(hour) > 12):
        return None
    return clock if hour else None, zone_named(zone) if zone else None


def _days(dates: list[str], quote: Callable[[str], str], start: datetime | None) -> dict[str, datetime]:
    """The day of each date, in the one order of day and month that reads them all."""
    with suppress(ValueError):  # the quick way, for dates as programs write them
        plain = {date: datetime.fromisoformat(date) for date in dates}
        if all(day.year in _YEARS for day in plain.values()):
            return plain
    readings = {
        order: {date: _day(date, formats, start) for date in dates}
        for order, formats in (_ORDERS_WITHOUT_CENTURY if start else _ORDERS).items()
    }
    for date in dates:
        if not any(days[date] for days in readings.values()):
            short = any(_day(date, formats, datetime.now()) for formats in _ORDERS_WITHOUT_CENTURY.values())
            fault = "does not show its century: write the year with four digits"
            raise InputError(f"{quote(date)} {fault if short else 'is not a time such as 2025-02-13'}")
    whole = [cast(dict[str, datetime], days) for days in readings.values() if all(days.values())]
    if not whole:
        one, other = (next(d for d in dates if not readings[order][d]) for order in reversed(_ORDERS))
        raise InputError(f"{quote(one)} is day-first, but {quote(other)} is month-first")
    if start:
        return min(whole, key=lambda days: abs(min(days.values()).date() - start.date()))
    for date in dates:
        if whole[0][date] != whole[-1][date]:
            raise InputError(f"{quote(date)} could be day-first or month-first: write dates as 2025-02-13")
    return whole[0]


def _day(date: str, formats: Sequence[str], near: datetime | None) -> datetime | None:
    # Numbers without their `th`, and the first three letters of a month.
    parts = " ".join(map("".join, re.findall(r"(\d+)(?:st|nd|rd|th)?|([a-z]{3})[a-z]*", date.lower())))
    # `strptime` keeps only five formats compiled, so those that cannot fit are not tried.
    names_month = not parts.replace(" ", "").isdigit()
    for form in (form for form in (*_CLEAR_FORMATS, *formats) if ("%b" in form) == names_month):
        with suppress(ValueError):
            day = datetime.strptime(parts, form)
            if near and "%y" in form:
                day = day.replace(year=day.year + round(near.year - day.year, -2))
            if day.year in _YEARS:
                return day
    return None


def _moments(time: datetime, *, standard: bool) -> list[datetime]:
    """The moments at which a clock showed this time: none, one or two."""
    if isinstance(time.tzinfo, timezone):
        return [time]
    before, after = (time.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    if standard:
        offsets = [before - (time.dst() or timedelta())]
    else:
        offsets = [] if before < after else list(dict.fromkeys([before, after]))
    return [time.replace(tzinfo=timezone(offset)) for offset in offsets]
