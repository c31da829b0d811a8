"""A dam's file from ResOpsUS, the daily records of 678 US dams as their operators gave them."""

from __future__ import annotations

import pandas as pd

from sim.io.files import PathLike
from sim.io.tables.csv_files import read_csv
from sim.io.tables.headers import Kind, unit_size
from sim.io.tables.numbers import read_numbers
from sim.io.tables.times import in_order, read_times

CREDIT = "ResOpsUS: Steyaert, Condon, Turner and Voisin, Scientific Data 9 (2022)"
FOLDER = "lynker-spatial/reference.reservoirs/dd3269b93963d9309d984e77752c881fd9649c55/data/ResOpsUS"

# The files name no units. Evaporation is left out, as each agency gives it in a unit of its own.
_COLUMNS: dict[str, tuple[str, str, Kind]] = {
    "inflow_cfs": ("inflow", "m3/s", "flow"),
    "release_cfs": ("outflow", "m3/s", "flow"),
    "storage_af": ("storage", "million m3", "volume"),
    "elevation_ft": ("elevation", "m", "level"),
}


def dam_address(dam_id: int) -> str:
    """Where a dam's file lies, as OWNER/REPOSITORY/COMMIT/PATH."""
    return f"{FOLDER}/time_series_all/ResOpsUS_{dam_id}.csv"


def read_resops(path: PathLike) -> pd.DataFrame:
    """Read `inflow_cfs`, `release_cfs`, `storage_af` and `elevation_ft`, with a row for every day.

    A gap is NaN. Nothing is mended: flows are the day's means, and levels are mostly those of its end.
    """
    table = read_csv(path)
    found = {header: table.find(header) for header, _, _ in _COLUMNS.values()}
    if absent := [header for header, column in found.items() if column is None]:
        raise table.fault(f"has no column {', '.join(absent)}, so it is not a dam's file from ResOpsUS")
    times = read_times(table)
    if not times.values or not times.whole_days:
        raise table.fault("should have a row for each day under it, with a date and no time")
    numbers = read_numbers(table, [column for column in found.values() if column is not None])
    rows = in_order(table, times, numbers)
    columns = {
        name: values[rows] * unit_size(unit, kind)
        for (name, (_, unit, kind)), values in zip(_COLUMNS.items(), numbers, strict=True)
    }
    return pd.DataFrame(columns, pd.DatetimeIndex([times.values[row] for row in rows])).asfreq("D")
