"""NWS river forecasts as issued, and observations, from the Iowa Environmental Mesonet's HML archive."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np

from floodgate.records.agencies.service import (
    Interrupted,
    Service,
    check_window,
    in_our_units,
    once_each,
    settled,
    years,
)
from floodgate.records.curation.measured import Measured, screened
from floodgate.records.series import Series
from sim.errors import InputError, located
from sim.io.tables.csv_files import parse_csv
from sim.io.tables.headers import Kind, name_key, unit_named
from sim.io.tables.numbers import read_numbers
from sim.io.tables.table import Table
from sim.io.tables.times import read_times
from sim.schema import Array

ARCHIVE_BEGINS = datetime(2012, 1, 1, tzinfo=UTC)
_QUANTITIES: dict[str, Kind] = {"stage_ft": "level", "flow_cfs": "flow"}
_NAMES = {
    "level": ("stage", "tailwater"),
    "flow": ("flow", "total_discharge", "river_discharge", "discharge"),
}


def fetch_forecasts(service: Service, station: str, begin: datetime, end: datetime) -> Array:
    """Fetch the forecasts issued in a period, as rows of issue time, valid time, stage and flow."""
    rows = once_each(_rows(service, station, "forecasts", begin, end, _forecasts), keys=2)
    return np.column_stack([rows[:, :2], *map(screened, rows[:, 2:].T, _QUANTITIES)])


def fetch_observed(service: Service, station: str, begin: datetime, end: datetime) -> dict[str, Measured]:
    """Fetch the observed stage and flow, keyed by quantity. Either may be empty."""
    _, times, *columns = once_each(_rows(service, station, "obs", begin, end, _observations), keys=2).T
    found = {}
    for quantity, values in zip(_QUANTITIES, columns, strict=True):
        series = Series.readings(times, screened(values, quantity))
        found[quantity] = Measured(series, f"IEM archive of NWS {station}", "real", len(times) - len(series))
    return found


def _rows(
    service: Service, station: str, kind: str, begin: datetime, end: datetime, read: Callable[[Table], Array]
) -> Array:
    parts = [np.empty((0, 4))]
    for first, last in years(max(begin, ARCHIVE_BEGINS), end):
        # The end is exclusive, yet an end at New Year would count as a request for two years.
        until = last - timedelta(minutes=1) if kind == "forecasts" and last.year > first.year else last
        window = {"sts": f"{first:%Y-%m-%dT%H:%MZ}", "ets": f"{until:%Y-%m-%dT%H:%MZ}"}
        query = {"station": station.upper(), "kind": kind, "fmt": "csv", "tz": "UTC", **window}
        parse = partial(_parse, station, first, last, read)
        parts.append(service.reply(query, partial(_text, service, query), parse, settled(last)))
    return np.vstack(parts)


def _text(service: Service, query: dict[str, str]) -> str:
    response = service.get("/cgi-bin/request/hml.py", **query)
    if response is None:
        raise InputError(f"{service.root} has no HML archive")
    if not response.content.endswith(b"\n"):
        raise Interrupted(f"{query['station']}: the reply is cut off")
    return response.content.decode()


def _parse(station: str, begin: datetime, end: datetime, read: Callable[[Table], Array], text: str) -> Array:
    lines = text.splitlines()
    if len(lines) == 1 and lines[0].startswith("station,"):  # an empty reply has a header of its own
        return np.empty((0, 4))
    rows = read(parse_csv(station, lines))
    with located(station):
        check_window(rows[:, 0], begin, end)
    return rows


def _forecasts(table: Table) -> Array:
    """Read forecasts. A row has a primary and a secondary value, and either may be the flow."""
    issued, valid = (read_times(table, issue=issue).seconds for issue in (True, False))
    found = {kind: np.full(len(valid), np.nan) for kind in _QUANTITIES.values()}
    for slot in "secondary", "primary":
        names, units = (table.columns[table.header.index(f"{slot}{part}")] for part in ("name", "units"))
        [values] = read_numbers(table, [table.header.index(f"{slot}_value")])
        kinds = np.array([_kind(name, unit) for name, unit in zip(names, units, strict=True)])
        for kind, column in found.items():
            with located(f"{table.file}: {slot}_value"):
                own = in_our_units(np.where(kinds == kind, values, np.nan), units, kind)
            np.copyto(column, own, where=~np.isnan(own))
    return np.column_stack([issued, valid, *found.values()])


def _kind(name: str, unit: str) -> str:
    """Tell a level from a flow. The name goes first, so that a blank unit is refused rather than skipped."""
    by_unit = unit_named(unit)
    return next(
        (kind for kind, names in _NAMES.items() if name_key(name) in names), by_unit.kind if by_unit else ""
    )


def _observations(table: Table) -> Array:
    """Read columns named like `Flow[kcfs]`. The time is given twice, so the rows look like forecasts."""
    times = read_times(table).seconds
    columns = {name_key(header.partition("[")[0]): column for column, header in enumerate(table.header)}
    found = []
    for kind in _QUANTITIES.values():
        column = next((columns[name] for name in _NAMES[kind] if name in columns), None)
        if column is None:
            found.append(np.full(len(times), np.nan))
            continue
        [values], unit = read_numbers(table, [column]), table.header[column].partition("[")[2].rstrip("]")
        with located(f"{table.file}: {table.header[column]}"):
            found.append(in_our_units(values, [unit] * len(values), kind))
    return np.column_stack([times, times, *found])
