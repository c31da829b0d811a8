"""Forecasts as they were issued: an agency's river forecasts, or a basin's own ensembles."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import looked_up
from floodgate.basins.sites import BasinDam
from floodgate.records.codes import KEEP, find_codes
from floodgate.records.columns import Key, find_bare_columns, find_columns, find_place, keys_of, place_named
from floodgate.records.series import HOUR, Series, moment, seconds, usual_interval
from floodgate.records.spreadsheets import Source, read_tables
from sim.errors import InputError, located
from sim.io.files import PathLike
from sim.io.tables.numbers import read_numbers
from sim.io.tables.table import Table
from sim.io.tables.times import read_times, time_columns
from sim.schema import Array, Indices

_DAY = 24 * HOUR
_FORECAST = ("inflow_cfs", "local_cfs", "flow_cfs")
_NWS_FLOWS = {"QINE", "SQIN"}
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".dss")


@dataclass(frozen=True, eq=False)
class Issue:
    """One forecast for one place."""

    time: datetime
    regulated: bool
    """Whether it is of a gauge's whole flow, with the dams' releases in it."""
    members: dict[str, Series]


class _Rows(NamedTuple):
    """Forecasts of one place and quantity, with an item for each value."""

    issued: Array
    member: Indices
    valid: Array
    values: Array
    table: Indices
    line: Indices


class Forecasts:
    """A file of forecasts, or a folder of them. docs/issued-forecasts.md describes both."""

    def __init__(self, file: PathLike | Table, basin: Basin) -> None:
        source = Source(file.file) if isinstance(file, Table) else Source.parse(file)
        self.file = source.path
        self._files: list[str] = []
        self._periods: list[tuple[bool, float | None]] = []  # of each table, as `_valid_times` gives them
        self._members: dict[str, int] = {}
        parts: dict[Key, list[_Rows]] = defaultdict(list)
        for table, own in [(file, source)] if isinstance(file, Table) else _tables(source):
            for key, rows in self._read(table, basin, own):
                parts[key].append(rows)
        self._names = list(self._members)
        self._places: dict[str, tuple[str, _Rows]] = {}
        for place, quantity in sorted(parts, key=lambda key: _FORECAST.index(key[1])):
            rows = _Rows(*map(np.concatenate, zip(*parts[place, quantity], strict=True)))
            if place not in self._places and not np.isnan(rows.values).all():
                self._places[place] = quantity, _once_each(rows, self._files)
        if not self._places:
            raise InputError(
                f"{self.file}: has no forecast of any dam's inflow, or any gauge's local flow, flow or "
                "stage; if its columns are one ensemble's members, say of what, as in "
                f"{basin.dams[0].id}_inflow_cfs={self.file}"
            )

    def _read(self, table: Table, basin: Basin, source: Source) -> Iterator[tuple[Key, _Rows]]:
        column = table.find("member", "ensemble_member", "trace", "scenario")
        found = _columns(_with_nws_names(table, basin), basin, source, wide=column is None)
        widest = max(map(len, found.values()), default=0)
        if dated := bool(time_columns(table, issue=True)) or (widest == 1 and not _is_nws(table)):
            issues = read_times(table, basin.zone, issue=True)
            issued = seconds(issues.values)
        else:  # an ensemble that does not say when it was issued begins then
            issues = read_times(table, basin.zone)
            issued = np.full(len(table.lines), seconds(issues.values).min(initial=np.inf))
        valid, ending, length = _valid_times(table, basin, issued)
        if ending and not dated and not issues.whole_days:
            issued -= usual_interval(valid)
        # A forecast dated without its hour is only known to exist once that day is over.
        issued += _DAY * issues.whole_days
        self._files.append(table.file)
        self._periods.append((ending, length))
        lines, number = np.array(table.lines, np.intp), np.full(len(valid), len(self._files) - 1)
        for key, members in found.items():
            for order, (rows, values) in enumerate(members, start=1):
                names = (
                    [f"{order:04}" * (widest > 1)] * len(valid) if column is None else table.columns[column]
                )
                for name in sorted(set(names)):
                    self._members.setdefault(name, len(self._members))
                member = np.array([self._members[name] for name in names], np.intp)
                yield key, _Rows(issued[rows], member[rows], valid[rows], values, number[rows], lines[rows])

    @property
    def places(self) -> list[str]:
        return list(self._places)

    @property
    def members(self) -> int:
        return len(self._names)

    def latest(self, place: str, now: datetime) -> Issue | None:
        """The last forecast issued by `now`. This is the only way to a forecast, so no later one is seen."""
        quantity, rows = self._places[place]
        end = bisect_right(rows.issued, now.timestamp())
        if not end:
            return None
        issue = np.arange(np.searchsorted(rows.issued, rows.issued[end - 1]), end)
        members = {}
        for member in np.unique(rows.member[issue]):
            own = issue[rows.member[issue] == member]
            times, values = rows.valid[own], rows.values[own]
            ending, length = self._periods[rows.table[own[0]]]
            if quantity == "flow_cfs" and not length:
                series = Series.readings(times, values)
            else:
                series = Series.means(times, values, ending=ending, length=length)
            members[self._names[member]] = series
        return Issue(moment(rows.issued[end - 1]), quantity == "flow_cfs", members)


def holds_forecasts(table: Table) -> bool:
    """Whether it has issue times, or the repeated headers of an ensemble."""
    repeats = Counter(filter(None, table.header))
    return bool(time_columns(table, issue=True)) or _is_nws(table) or max(repeats.values()) > 2


def _tables(source: Source) -> Iterator[tuple[Table, Source]]:
    folder = Path(source.path)
    files = sorted(folder.glob("[!.~]*")) if folder.is_dir() else []
    paths = [str(file) for file in files if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
    for own in [source._replace(path=path) for path in paths] or [source]:
        yield from ((table, own) for table in read_tables(own))


def _is_nws(table: Table) -> bool:
    return any(_NWS_FLOWS & set(row) for row in table.subheaders)


def _with_nws_names(table: Table, basin: Basin) -> Table:
    """The NWS heads each member with its place, over a code for the flow there in thousands of cfs."""
    header = list(table.header)
    for row in table.subheaders:
        for column, (name, code) in enumerate(zip(table.header, row, strict=False)):
            if code in _NWS_FLOWS:
                place = find_place(basin, name)
                quantity = "inflow" if isinstance(basin.places.get(place or ""), BasinDam) else "flow"
                header[column] = f"{place} {quantity} kcfs" if place else f"{name} kcfs"
    return replace(table, header=header)


def _valid_times(table: Table, basin: Basin, issued: Array) -> tuple[Array, bool, float | None]:
    """Each row's time, whether that ends its period, and the period's length if the rows are whole days."""
    if time_columns(table):
        valid = read_times(table, basin.zone)
        return (
            seconds(valid.values),
            valid.ending and not valid.whole_days,
            _DAY if valid.whole_days else None,
        )
    for name, length in ("lead_days", _DAY), ("lead_hours", HOUR):
        if (column := table.find(name)) is not None:
            [leads] = read_numbers(table, [column])
            for row in np.flatnonzero(~(np.abs(leads) <= 100_000)).tolist():
                raise InputError(
                    f"{table.at(row, column)}: {table.columns[column][row]!r} is not a lead time"
                )
            whole_days = length == _DAY and not (leads % 1).any()
            return issued + leads * length, False, _DAY if whole_days else None
    raise table.fault("has no column 'valid_time', 'lead_days' or 'lead_hours'")


def _columns(
    table: Table, basin: Basin, source: Source, *, wide: bool
) -> dict[Key, list[tuple[Indices, Array]]]:
    """The rows and values of each place's forecasts: once or, in a `wide` table, for each member's column."""
    every = np.arange(len(table.lines))
    rows: dict[str, list[int]] = defaultdict(list)
    if (named := table.find("place", "gauge", "dam", "station", "location")) is None:
        columns = find_columns(table, basin, source, members=wide)
    else:
        columns, places = find_bare_columns(table), {}
        for row, cell in enumerate(table.columns[named]):
            if cell not in places:
                with located(table.at(row, named)):
                    places[cell] = place_named(basin, cell)
            rows[places[cell]].append(row)
    found: dict[Key, list[tuple[Indices, Array]]] = defaultdict(list)
    numbers = read_numbers(table, [column.number for column in columns])
    for (key, number, size), written in zip(columns, numbers, strict=True):
        for own in [key] if named is None else [k for k in keys_of(basin, list(rows)) if k[1] == key[1]]:
            where = np.array(rows.get(own[0], every), np.intp)
            for row in find_codes(table, where.tolist(), written, size, key[1]):
                raise InputError(
                    f"{table.at(row, number)}: {written[row]:g} is far outside its series: empty the cell "
                    f"or, {KEEP}"
                )
            found[own].append((where, written[where] * size))
    for gauge in basin.gauges:  # a stage stands in for a flow, through the rating
        if gauge.rating_ft_cfs and (stages := found.get((gauge.id, "stage_ft"))):
            rated = [(where, looked_up(gauge.rating_ft_cfs, feet)) for where, feet in stages]
            flows = found.setdefault((gauge.id, "flow_cfs"), rated)
            for (_, flow), (_, from_stage) in zip(flows, rated, strict=False):
                np.copyto(flow, from_stage, where=np.isnan(flow))
    return {key: each for key, each in found.items() if key[1] in _FORECAST}


def _once_each(rows: _Rows, files: list[str]) -> _Rows:
    """In order of issue, member and valid time, without repeats or the forecasts that are wholly empty."""
    keys, values = np.array([rows.issued, rows.member, rows.valid]), rows.values
    order = np.lexsort(keys[::-1])
    order = order[np.isin(rows.issued[order], rows.issued[~np.isnan(values)])]
    repeat = (np.diff(keys[:, order]) == 0).all(axis=0)
    differs = ~np.isclose(values[order[1:]], values[order[:-1]], rtol=0, atol=0, equal_nan=True)
    for at in np.flatnonzero(repeat & differs):
        first, second = order[at : at + 2]
        other = "" if rows.table[first] == rows.table[second] else f" of {files[rows.table[first]]}"
        raise InputError(
            f"{files[rows.table[second]]}:{rows.line[second]}: has the issue time, member and valid time of "
            f"line {rows.line[first]}{other}, with another value"
        )
    return _Rows._make(field[order[np.insert(~repeat, 0, True)]] for field in rows)
