"""Forecasts as they were issued: an agency's river forecasts, or a basin's own ensembles."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import looked_up
from floodgate.basins.sites import BasinGauge
from floodgate.records.columns import Key, keys_of, place_named, read_bare_columns, read_columns
from floodgate.records.series import HOUR, Series, moment, seconds, usual_interval
from floodgate.records.spreadsheets import read_table
from sim.errors import InputError, located
from sim.io.files import PathLike
from sim.io.tables.numbers import read_numbers
from sim.io.tables.table import Table
from sim.io.tables.times import read_times, time_columns
from sim.schema import Array, Indices

_DAY = 24 * HOUR
_FORECAST = ("inflow_cfs", "local_cfs", "flow_cfs")


@dataclass(frozen=True, eq=False)
class Issue:
    """One forecast for one place."""

    time: datetime
    regulated: bool
    """Whether it is of a gauge's whole flow, with the dams' releases in it."""
    members: dict[str, Series]


@dataclass(frozen=True, eq=False)
class _Rows:
    """All the forecasts of one place and quantity, in order of issue, member and valid time."""

    quantity: str
    issued: Array
    member: Indices
    valid: Array
    values: Array


class Forecasts:
    """A file of forecasts. docs/issued-forecasts.md describes it."""

    def __init__(self, file: PathLike | Table, basin: Basin) -> None:
        table = file if isinstance(file, Table) else read_table(file)
        self.file = table.file
        issues = read_times(table, basin.zone, issue=True)
        valid, self._ending, self._length = _valid_times(table, basin, seconds(issues.values))
        # A forecast dated without its hour is only known to exist once that day is over.
        issued = seconds(issues.values) + _DAY * issues.whole_days
        column = table.find("member", "ensemble_member", "trace", "scenario")
        names = [""] * len(valid) if column is None else table.columns[column]
        order = {name: index for index, name in enumerate(sorted(set(names)))}
        self._names, member = list(order), np.array([order[name] for name in names], np.intp)

        self._places: dict[str, _Rows] = {}
        columns = _columns(table, basin)
        for place, quantity in sorted(columns, key=lambda key: _FORECAST.index(key[1])):
            rows, values = columns[place, quantity]
            if place not in self._places and not np.isnan(values).all():
                kept = _once_each(table, rows, values, np.array([issued[rows], member[rows], valid[rows]]))
                rows = rows[kept]
                self._places[place] = _Rows(quantity, issued[rows], member[rows], valid[rows], values[kept])
        if not self._places:
            raise table.fault("has no forecast of any dam's inflow, or any gauge's local flow, flow or stage")

    @property
    def places(self) -> list[str]:
        return list(self._places)

    @property
    def members(self) -> int:
        return len(self._names)

    def latest(self, place: str, now: datetime) -> Issue | None:
        """The last forecast issued by `now`. This is the only way to a forecast, so no later one is seen."""
        rows = self._places[place]
        end = bisect_right(rows.issued, now.timestamp())
        if not end:
            return None
        issue = np.arange(np.searchsorted(rows.issued, rows.issued[end - 1]), end)
        members = {}
        for member in np.unique(rows.member[issue]):
            own = issue[rows.member[issue] == member]
            times, values = rows.valid[own], rows.values[own]
            if rows.quantity == "flow_cfs" and not self._length:
                series = Series.readings(times, values)
            else:
                length = self._length or usual_interval(times)
                series = Series.means(times, values, ending=self._ending, length=length)
            members[self._names[member]] = series
        return Issue(moment(rows.issued[end - 1]), rows.quantity == "flow_cfs", members)


def _valid_times(table: Table, basin: Basin, issued: Array) -> tuple[Array, bool, float | None]:
    """Each row's time, whether that ends its period, and the period's length if the rows are whole days."""
    if time_columns(table):
        valid = read_times(table, basin.zone)
        return seconds(valid.values), valid.ending, _DAY if valid.whole_days else None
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


def _columns(table: Table, basin: Basin) -> dict[Key, tuple[Indices, Array]]:
    """The rows and values of each place's forecasts. A stage stands in for a flow, through the rating."""
    if (column := table.find("place", "gauge", "dam", "station", "location")) is None:
        every = np.arange(len(table.lines))
        found = {key: (every, values) for key, values in read_columns(table, basin).items()}
    else:
        rows: dict[str, list[int]] = defaultdict(list)
        places: dict[str, str] = {}
        for row, cell in enumerate(table.columns[column]):
            if cell not in places:
                with located(table.at(row, column)):
                    places[cell] = place_named(basin, cell)
            rows[places[cell]].append(row)
        bare = read_bare_columns(table)
        found = {
            (place, quantity): (np.array(rows[place]), bare[quantity][rows[place]])
            for place, quantity in keys_of(basin, list(rows))
            if quantity in bare
        }
    for (place, quantity), (where, stages) in list(found.items()):
        gauge = basin.places[place]
        if quantity == "stage_ft" and isinstance(gauge, BasinGauge) and gauge.rating_ft_cfs:
            rated = looked_up(gauge.rating_ft_cfs, stages)
            _, flows = found.get((place, "flow_cfs"), (where, rated))
            found[place, "flow_cfs"] = where, np.where(np.isnan(flows), rated, flows)
    return {key: each for key, each in found.items() if key[1] in _FORECAST}


def _once_each(table: Table, rows: Indices, values: Array, keys: Array) -> Indices:
    """The order of the rows by `keys`, without repeats, and without the forecasts that are wholly empty."""
    order = np.lexsort(keys[::-1])
    order = order[np.isin(keys[0, order], keys[0, ~np.isnan(values)])]
    repeat = (np.diff(keys[:, order]) == 0).all(axis=0)
    differs = ~np.isclose(values[order[1:]], values[order[:-1]], rtol=0, atol=0, equal_nan=True)
    for at in np.flatnonzero(repeat & differs):
        raise InputError(
            f"{table.file}:{table.lines[rows[order[at + 1]]]}: has the issue time, member and valid time of "
            f"line {table.lines[rows[order[at]]]}, with another value"
        )
    return order[np.insert(~repeat, 0, True)]
