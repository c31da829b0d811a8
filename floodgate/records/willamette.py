"""The Willamette's daily record of 1970–2008: BPA's flows at eleven dams, and the USGS's at ten gauges.

docs/guides/real-sets.md says where the files come from.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from floodgate.basins import Basin, load_basin
from floodgate.basins.network import arriving, build_network
from floodgate.records.downloads import Files, listed_downloads
from floodgate.records.record import Record
from sim.io.files import shipped_data
from sim.schema import Array

DOWNLOADS = listed_downloads(Path(__file__).with_suffix(".sha256"))
# All eleven dams stored water by the first day, and BPA's series end on the last.
DAYS = pd.date_range("1970-01-01", "2008-09-30")

_BELOW_A_DAM = ("LOP", "FOS")  # their own inflow has a file of its own, without the release from above
_LOW_MONTHS = (11, 12, 1, 2)
_FLOOD_MONTHS = (*_LOW_MONTHS, 3)


def willamette_basin() -> Basin:
    return load_basin(shipped_data() / "basin-willamette.json")


def willamette_record(files: Files, basin: Basin) -> Record:
    """In whole cfs and acre-feet. Local flows and storages are derived, by the basin's travel times."""
    paths = {download.name: files[download] for download in DOWNLOADS}
    network = build_network(basin, step_hours=24, steps=1)
    releases = {dam: _bpa_flows(paths[f"{dam}5H_daily.xls"]) for dam in network.dam_ids}

    def routed(place: str) -> Array:
        # Rounding twice keeps a flow that ends in one half from depending on the order of a sum.
        return arriving(network, releases, place, len(DAYS)).round(6).round()

    columns = {}
    for dam in basin.dams:
        inflow = _bpa_flows(paths[f"{dam.id}_loc.xls" if dam.id in _BELOW_A_DAM else f"{dam.id}5A_daily.xls"])
        gained = _above_winter_low(inflow + routed(dam.id) - releases[dam.id]) * network.af_per_cfs
        columns[f"{dam.id}_inflow_cfs"], columns[f"{dam.id}_release_cfs"] = inflow, releases[dam.id]
        columns[f"{dam.id}_storage_af"] = (dam.pools["guide"] + gained).round()
    for gauge in basin.gauges:
        flow = _usgs_flows(paths[f"{gauge.name}".upper() + ".txt"])
        columns[f"{gauge.id}_flow_cfs"], columns[f"{gauge.id}_local_cfs"] = flow, flow - routed(gauge.id)
    days = DAYS.tz_localize("UTC").to_pydatetime()
    return Record.daily("the Willamette's record", days, columns, label="derived", release_label="real")


def _bpa_flows(path: Path) -> Array:
    return _on_days(pd.read_excel(path, engine="calamine", index_col="date").iloc[:, 0])


def _usgs_flows(path: Path) -> Array:
    table = pd.read_csv(path, sep="\t", comment="#", dtype=str).iloc[1:]  # the first row has columns' widths
    [mean_flow] = (name for name in table.columns if name.endswith("_00060_00003"))
    return _on_days(table[mean_flow].set_axis(pd.to_datetime(table["datetime"])))


def _on_days(flows: pd.Series) -> Array:
    return np.asarray(flows.reindex(DAYS).astype(float).round(), dtype=np.float64)


def _above_winter_low(gain: Array) -> Array:
    """Sum a lake's daily gains, up to each day's start, from their low of that winter.

    The files hold no storage, so each lake is taken to touch its winter guide once from November to February.
    The sum drifts over a summer, so it is NaN outside the flood season.
    """
    level = pd.Series(np.cumsum(gain) - gain, DAYS)
    winters = DAYS.year - (DAYS.month < 7)
    low = level.where(DAYS.month.isin(_LOW_MONTHS)).groupby(winters).transform("min")
    return (level - low).where(DAYS.month.isin(_FLOOD_MONTHS)).to_numpy()
