"""Forecasts as they were issued: an agency's river forecasts, or a basin's own ensembles."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import looked_up
from floodgate.basins.sites import BasinDam
from floodgate.records.codes import KEEP, find_codes
from floodgate.records.columns import Key, find_columns, find_place
from floodgate.records.series import HOUR, Series, moment, usual_interval
from floodgate.records.spreadsheets import Source, read_tables
from sim.errors import InputError, unknown
from sim.io.files import PathLike
from sim.io.tables.numbers import read_numbers
from sim.io.tables.table import Table
from sim.io.tables.times import read_times, time_columns
from sim.schema import Array

if TYPE_CHECKING:
    import pandas as pd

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


class Forecasts:
    """A file of forecasts, or a folder of them. docs/reference/basins.md describes both."""

    def __init__(self, file: PathLike | Table, basin: Basin) -> None:
        import pandas as pd  # here, so that making tasks without issued forecasts does not wait for it

        source = Source(file.file) if isinstance(file, Table) else Source.parse(file)
        self.file = source.path
        parts: dict[Key, list[pd.DataFrame]] = defaultdict(list)
        self._order: dict[str, int] = {}  # of the members, by name
        for table, own in [(file, source)] if isinstance(file, Table) else _tables(source):
            for key, columns in _read(table, basin, own):
                parts[key].append(pd.DataFrame(columns))
                for name in sorted(parts[key][-1]["member"].unique()):
                    self._order.setdefault(name, len(self._order))
        self._places: dict[str, tuple[str, np.ndarray[Any, Any]]] = {}
        for place, quantity in sorted(parts, key=lambda key: _FORECAST.index(key[1])):
            if place not in self._places and len(rows := _once_each(pd.concat(parts[place, quantity]))):
                self._places[place] = quantity, np.asarray(rows.to_records(index=False))
        if not self._places:
            raise InputError(
                f"{self.file}: has no forecast of any dam's inflow, or any gauge's local flow, flow or "
                "stage; if its columns are one ensemble's members, say of what, as in "
                f"{basin.dams[0].id}_inflow_cfs={self.file}"
            )

    @property
    def places(self) -> list[str]:
        return list(self._places)

    @property
    def members(self) -> int:
        return len(self._order)

    def latest(self, place: str, now: datetime) -> Issue | None:
        """The last forecast issued by `now`. This is the only way to a forecast, so no later one is seen."""
        quantity, rows = self._places[place]
        end = bisect_right(rows["issued"], now.timestamp())
        if not end:
            return None
        issued = rows["issued"][end - 1]
        issue, members = rows[bisect_left(rows["issued"], issued) : end], {}
        for member in sorted(set(issue["member"]), key=self._order.__getitem__):
            own = issue[issue["member"] == member]
            ending, length = own["ending"].item(0), own["length"].item(0)
            if quantity == "flow_cfs" and not length:
                members[member] = Series.readings(own["valid"], own["value"])
            else:
                members[member] = Series.means(own["valid"], own["value"], ending=ending, length=length)
        return Issue(moment(issued), quantity == "flow_cfs", members)


def _read(table: Table, basin: Basin, source: Source) -> Iterator[tuple[Key, dict[str, Any]]]:
    """For each column of forecasts, the columns of a frame with a row for each of its values."""
    column = table.find("member", "ensemble_member", "trace", "scenario")
    found = _columns(_with_nws_names(table, basin), basin, source, wide=column is None)
    widest = max(map(len, found.values()), default=0)
    dated = bool(time_columns(table, issue=True)) or (widest == 1 and not _is_nws(table))
    issues = read_times(table, basin.zone, issue=dated)
    issued = issues.seconds.copy()
    if not dated:  # an ensemble that does not say when it was issued begins then
        issued[:] = issued.min(initial=np.inf)
    valid, ending, length = _valid_times(table, basin, issued)
    if ending and not dated:
        issued -= usual_interval(valid)
    # A forecast dated without its hour is only known to exist once that day is over.
    issued += _DAY * issues.whole_days
    by_row = {"issued": issued, "valid": valid, "line": np.array(table.lines)}
    if column is not None:
        by_row["member"] = np.array(table.columns[column], object)
    for key, members in found.items():
        for order, (rows, values) in enumerate(members, start=1):
            member = f"{order:04}" if widest > 1 else ""
            own = {"member": member, "value": values, "ending": ending, "length": length, "file": table.file}
            yield key, own | {name: each[rows] for name, each in by_row.items()}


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


def _valid_times(table: Table, basin: Basin, issued: Array) -> tuple[Array, bool, float]:
    """Each row's time, whether that ends its period, and its length if that is a whole day, or else 0."""
    if time_columns(table):
        valid = read_times(table, basin.zone)
        return valid.seconds, valid.ending and not valid.whole_days, _DAY * valid.whole_days
    for name, length in ("lead_days", _DAY), ("lead_hours", HOUR):
        if (column := table.find(name)) is not None:
            [leads] = read_numbers(table, [column])
            for row in np.flatnonzero(~(np.abs(leads) <= 100_000)).tolist():
                raise InputError(
                    f"{table.at(row, column)}: {table.columns[column][row]!r} is not a lead time"
                )
            whole_days = length == _DAY and not (leads % 1).any()
            return issued + leads * length, False, _DAY * whole_days
    raise table.fault("has no column 'valid_time', 'lead_days' or 'lead_hours'")


def _columns(
    table: Table, basin: Basin, source: Source, *, wide: bool
) -> dict[Key, list[tuple[Sequence[int], Array]]]:
    """The rows and values of each place's forecasts: once or, in a `wide` table, for each member's column."""
    rows: dict[str, list[int]] = defaultdict(list)
    if (named := table.find("place", "gauge", "dam", "station", "location")) is None:
        columns = find_columns(table, basin, source, members=wide)
    else:
        places = {cell: find_place(basin, cell) for cell in set(table.columns[named])}
        for row, cell in enumerate(table.columns[named]):
            if not (place := places[cell]):
                raise InputError(f"{table.at(row, named)}: {unknown('dam or gauge', cell, [*basin.places])}")
            rows[place].append(row)
        columns = [
            c for p in rows for c in find_columns(table, basin, Source(table.file, p)) if c.key[0] == p
        ]
    used = sorted({column.number for column in columns})
    numbers = dict(zip(used, read_numbers(table, used), strict=True))
    found: dict[Key, list[tuple[Sequence[int], Array]]] = defaultdict(list)
    for key, number, size in columns:
        where, written = rows.get(key[0], range(len(table.lines))), numbers[number]
        for row in find_codes(table, where, written, size, key[1]):
            raise InputError(
                f"{table.at(row, number)}: {written[row]:g} is far outside its series: empty the cell "
                f"or, {KEEP}"
            )
        found[key].append((where, written[where] * size))
    for gauge in basin.gauges:  # a stage stands in for a flow, through the rating
        if gauge.rating_ft_cfs and (stages := found.get((gauge.id, "stage_ft"))):
            rated = [(where, looked_up(gauge.rating_ft_cfs, feet)) for where, feet in stages]
            flows = found.setdefault((gauge.id, "flow_cfs"), rated)
            for (_, flow), (_, from_stage) in zip(flows, rated, strict=False):
                np.copyto(flow, from_stage, where=np.isnan(flow))
    return {key: each for key, each in found.items() if key[1] in _FORECAST}


def _once_each(rows: pd.DataFrame) -> pd.DataFrame:
    """In order of issue and valid time, without repeats or the forecasts that are wholly empty."""
    keys = ["issued", "valid", "member"]
    rows = rows[rows.groupby("issued")["value"].transform("count").to_numpy() > 0]
    rows = rows.drop_duplicates([*keys, "value"]).sort_values(keys)
    if len(clashes := rows[rows.duplicated(keys, keep=False)]):
        (first_file, first), (file, line) = clashes[["file", "line"]].to_numpy()[:2]
        other = "" if file == first_file else f" of {first_file}"
        raise InputError(
            f"{file}:{line}: has the issue time, member and valid time of line {first}{other}, with "
            "another value"
        )
    return rows
