"""The Cumberland's daily record of 1974–2019, from the ResOpsUS files of six dams.

Inflows, levels and releases are the Corps' own. The files hold no gauge, so gauge flows are derived from the
two dams on the main river, which store little. data/SOURCE.md says how well that works.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from floodgate.basins import Basin, load_basin
from floodgate.basins.lookups import look_up, looked_up
from floodgate.basins.network import arriving, build_network
from floodgate.records.downloads import Files
from floodgate.records.record import Record
from floodgate.records.resops import dam_download, read_resops
from sim.io.files import shipped_data
from sim.schema import Array

BASIN_FILE = "basin-record.json"
FIRST_DAY, LAST_DAY = "1974-01-01", "2019-11-16"

DOWNLOADS = {
    "wolf_creek": dam_download(1756),
    "dale_hollow": dam_download(1762),
    "center_hill": dam_download(1777),
    "percy_priest": dam_download(1775),
    "cordell_hull": dam_download(7318),
    "old_hickory": dam_download(1768),
}

# The dam just above a gauge on the main river, and the lake whose release joins between the two.
STAND_INS = {"carthage": ("cordell_hull", "center_hill"), "nashville": ("old_hickory", "percy_priest")}
# Of the 1,372 square miles that drain to Cordell Hull and to no lake, these lie above each gauge.
AREA_SHARES = {"burkesville": 261 / 1372, "celina": 583 / 1372}


class Repair(NamedTuple):
    """Years in which a lake was held low while its dam's foundation was sealed."""

    dam: str
    years: range
    feet: float
    """The lake's median level then, in odd water years."""


REPAIRS = (
    Repair("wolf_creek", range(1974, 1978), 688),
    Repair("wolf_creek", range(2007, 2014), 683),
    Repair("center_hill", range(2008, 2020), 632),
)


def record_basin() -> Basin:
    """The shipped basin whose figures are fitted to this record."""
    return load_basin(shipped_data() / BASIN_FILE)


def read_dams(files: Files) -> dict[str, pd.DataFrame]:
    """The six dams over the record's days, with their levels moved to each day's start."""
    days, dams = pd.date_range(FIRST_DAY, LAST_DAY, tz="UTC"), {}
    for name, download in DOWNLOADS.items():
        dam = read_resops(files[download])
        dam[["storage_af", "elevation_ft"]] = dam[["storage_af", "elevation_ft"]].shift()
        dams[name] = dam.reindex(days).round(2)
    return dams


def cumberland_record(dams: Mapping[str, pd.DataFrame], basin: Basin) -> Record:
    """Make the record, in whole cfs and acre-feet. Its local flows depend on the basin's travel times."""
    columns: dict[str, Array] = {}
    for dam in basin.dams:
        series = {str(name): values.to_numpy() for name, values in dams[dam.id].items()}
        # Wolf Creek's elevations are three days late from late 2010 on, and its storages are sound. The
        # storages of Center Hill and Priest slip a unit or stop, and their elevations are sound.
        if dam.id != "wolf_creek":
            series["storage_af"] = looked_up(dam.elevation_ft_af or (), series["elevation_ft"])
        for quantity in "inflow_cfs", "release_cfs", "storage_af":
            columns[f"{dam.id}_{quantity}"] = series[quantity].round()

    days = [day.to_pydatetime() for day in dams[basin.dams[0].id].index]
    network = build_network(basin, 24, 1)

    def routed(gauge: str, only: str | None = None) -> Array:
        releases = {
            dam: columns[f"{dam}_release_cfs"] if only in (None, dam) else np.zeros(len(days))
            for dam in network.dam_ids
        }
        return arriving(network, releases, gauge, len(days))

    local = {
        gauge: dams[main]["release_cfs"].to_numpy() + routed(gauge, side) - routed(gauge)
        for gauge, (main, side) in STAND_INS.items()
    }
    from_above = routed("carthage") - routed("carthage", "center_hill")
    runoff = np.maximum(dams["cordell_hull"]["inflow_cfs"].to_numpy() - from_above, 0)
    local |= {gauge: share * runoff for gauge, share in AREA_SHARES.items()}
    for gauge in network.gauge_ids:
        # Rounding twice keeps a flow that ends in one half from depending on the order of a sum.
        columns[f"{gauge}_local_cfs"] = local[gauge].round(6).round()
        columns[f"{gauge}_flow_cfs"] = (local[gauge] + routed(gauge)).round(6).round()
    return Record.daily("the Cumberland's record", days, columns, label="derived", release_label="real")


def basin_in(basin: Basin, year: int) -> Basin:
    """The basin as it was run that year. All the water above a level held for repairs is flood water."""
    dams, held_low = {dam.id: dam for dam in basin.dams}, []
    for repair in REPAIRS:
        if year in repair.years:
            dam = dams[repair.dam]
            assert dam.rule_curve_ft and dam.elevation_ft_af
            lowered = {day: min(feet, repair.feet) for day, feet in dam.rule_curve_ft.items()}
            pools = dam.pools | {"guide": round(look_up(dam.elevation_ft_af, min(lowered.values())))}
            changes = {"rule_curve_ft": lowered, "pools_af": pools | {"flood_bottom": None}}
            held_low.append(dam.model_copy(update=changes))
    return basin.with_places(held_low)
