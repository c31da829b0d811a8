"""A dam's file from ResOpsUS, the daily records of 678 US dams as their operators gave them."""

from __future__ import annotations

from functools import cache

import pandas as pd

from floodgate.records.downloads import Download, listed_downloads
from sim.errors import InputError
from sim.io.files import PathLike, shipped_data
from sim.io.tables.headers import Kind, unit_size
from sim.io.tables.numbers import NO_VALUE
from sim.schema import LARGEST

CREDIT = "ResOpsUS: Steyaert, Condon, Turner and Voisin, Scientific Data 9 (2022)"
FOLDER = "lynker-spatial/reference.reservoirs/dd3269b93963d9309d984e77752c881fd9649c55/data/ResOpsUS"

# The files name no units. Evaporation is left out, as each agency gives it in a unit of its own.
_COLUMNS: dict[str, tuple[str, str, Kind]] = {
    "inflow_cfs": ("inflow", "m3/s", "flow"),
    "release_cfs": ("outflow", "m3/s", "flow"),
    "storage_af": ("storage", "million m3", "volume"),
    "elevation_ft": ("elevation", "m", "level"),
}


def dam_download(dam_id: int) -> Download:
    name = f"ResOpsUS_{dam_id}.csv"
    return Download(f"{FOLDER}/time_series_all/{name}", _hashes()[name])


@cache
def _hashes() -> dict[str, str]:
    return {each.name: each.sha256 for each in listed_downloads(shipped_data() / "resops.sha256")}


def read_resops(path: PathLike) -> pd.DataFrame:
    """Read `inflow_cfs`, `release_cfs`, `storage_af` and `elevation_ft`, with a row for every day.

    A gap is NaN. Nothing is mended: flows are the day's means, and levels are mostly those of its end.
    """
    headers = [header for header, _, _ in _COLUMNS.values()]
    try:
        # The files are pinned, and all written by one program, so they need none of a spreadsheet's care.
        table = pd.read_csv(path, index_col="date", dtype=str)[headers].astype(float)
        table.index = pd.to_datetime(table.index, format="%Y-%m-%d", utc=True).rename(None)
    except (KeyError, ValueError) as fault:
        raise InputError(f"{path}: is not a dam's file from ResOpsUS: {str(fault)[:200]}") from None
    table = table.mask(table.isin(NO_VALUE) | (table.abs() > LARGEST))
    # A day that is given twice, with two values, is a gap.
    low, high = table.groupby(level=0).min(), table.groupby(level=0).max()
    sizes = [unit_size(unit, kind) for _, unit, kind in _COLUMNS.values()]
    return (low.where(low == high) * sizes).set_axis([*_COLUMNS], axis=1).asfreq("D")
