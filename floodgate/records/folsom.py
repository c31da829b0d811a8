"""Folsom Lake's daily record of 1989–2024, and the NWS's ensemble forecasts of its inflow in eleven winters.

docs/guides/real-sets.md says where the files come from.
"""

from __future__ import annotations

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from floodgate.basins import Basin, load_basin
from floodgate.records.downloads import Files, listed_downloads
from floodgate.records.issued import Forecasts, Issue
from floodgate.records.record import Record
from floodgate.records.series import Series
from sim.io.files import shipped_data
from sim.io.tables.headers import AF_PER_CFS_DAY, unit_size
from sim.schema import Array

DOWNLOADS = listed_downloads(Path(__file__).with_suffix(".sha256"))
DAM, GAUGE = "folsom", "fair_oaks"
LEAD_DAYS = 14

_DAY = timedelta(days=1)
_AF_PER_MCM = unit_size("mcm", "volume")


def folsom_basin() -> Basin:
    return load_basin(shipped_data() / "basin-folsom.json")


def folsom_record(files: Files) -> Record:
    """In whole cfs and acre-feet. The source's storages are those of each day's start, as a record's are."""
    table = _read(files, "Folsom_observed_operations.csv")
    days = pd.DatetimeIndex(pd.to_datetime(table["date"], format="%m/%d/%Y", utc=True)).to_pydatetime()
    af = {name: table[f"{name}-mcm"].to_numpy() * _AF_PER_MCM for name in ("netinflow", "outflow", "storage")}
    columns = {
        f"{DAM}_inflow_cfs": (af["netinflow"] / AF_PER_CFS_DAY).round(),
        f"{DAM}_release_cfs": (af["outflow"] / AF_PER_CFS_DAY).round(),
        f"{DAM}_storage_af": af["storage"].round(),
        f"{GAUGE}_local_cfs": np.zeros(len(days)),
    }
    return Record.daily("Folsom's record", days, columns, label="real", release_label="real")


def read_ensembles(files: Files) -> dict[datetime, Array]:
    """By the day of issue, `(member, lead)` inflows in whole cfs. The first lead is the day after.

    The source holds Box-Cox transforms of the inflow over the first 1 to 14 days, in thousand acre-feet.
    """
    powers = _read(files, "Box_Cox_trans_lambda.csv")["fitted_lambda"].to_numpy()
    ensembles: dict[datetime, Array] = {}
    for period in "before19", "after19":  # they differ in the number of members
        tables = [_read(files, f"{period}/FOL_Box_Cox_{days + 1}_total.csv") for days in range(LEAD_DAYS)]
        transformed = np.stack([table.filter(like="FOLC").to_numpy() for table in tables], axis=-1)
        totals_af = 1000 * (powers * transformed + 1) ** (1 / powers)
        inflows = (np.diff(totals_af, prepend=0) / AF_PER_CFS_DAY).round()
        days = [datetime.strptime(str(day), "%Y%m%d").replace(tzinfo=UTC) for day in tables[0]["date"]]
        ensembles |= dict(zip(days, inflows, strict=True))
    return ensembles


class FolsomForecasts(Forecasts):
    """The ensembles as the builder takes them. They have no hour, so each is known once its day ends."""

    def __init__(self, files: Files) -> None:
        self.file = "Folsom's forecasts"
        self._ensembles = {day + _DAY: members for day, members in read_ensembles(files).items()}
        self._times = sorted(self._ensembles)

    @property
    def places(self) -> list[str]:
        return [DAM]

    @property
    def members(self) -> int:
        return max(map(len, self._ensembles.values()))

    def latest(self, place: str, now: datetime) -> Issue | None:
        if not (count := bisect_right(self._times, now)):
            return None
        time, day = self._times[count - 1], _DAY.total_seconds()
        begins = time.timestamp() + day * np.arange(LEAD_DAYS)
        members = enumerate(self._ensembles[time], start=1)
        return Issue(
            time, False, {f"{n:02}": Series(begins, begins + day, flows, day) for n, flows in members}
        )


def _read(files: Files, ending: str) -> pd.DataFrame:
    [download] = (each for each in DOWNLOADS if each.address.endswith(ending))
    return pd.read_csv(files[download])
