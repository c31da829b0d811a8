"""Turn the Willamette tables into a basin and a record: `python prepare.py TABLES OUT`.

docs/willamette.md says what the tables are and where they come from.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from floodgate.builder.basin import Basin
from floodgate.builder.network import build_network
from floodgate.builder.record import write_record
from sim.files import write_text
from sim.flood.network import Network


def describe(tables: Path) -> dict[str, Any]:
    dams = [
        {
            "id": dam["id"],
            "name": dam["name"],
            "flows_into": dam["flows_into"],
            "travel_hours": dam["travel_time_hr"],
            "pools_af": {
                "min": dam["min_storage_af"],
                "guide": dam["conservation_winter_af"],
                "flood_top": dam["max_storage_af"],
            },
            "release_min_cfs": dam["min_release_cfs"],
            "release_max_cfs": dam["max_release_cfs"],
            "ramp_up_cfs_per_hour": dam["ramp_up_cfs_per_hr"],
            "ramp_down_cfs_per_hour": dam["ramp_down_cfs_per_hr"],
        }
        for dam in pd.read_csv(tables / "dams.csv").to_dict("records")
    ]
    gauges = []
    for point in pd.read_csv(tables / "control_points.csv").to_dict("records"):
        gauge = {"id": point["id"], "name": point["name"], "control_cfs": point["bankfull_cfs"]}
        if pd.notna(point["flows_into"]):
            gauge |= {"flows_into": point["flows_into"], "travel_hours": point["travel_time_hr"]}
        if pd.notna(point["flood_cfs"]):
            gauge["stages_cfs"] = {"minor": point["flood_cfs"]}
        gauges.append(gauge)
    return {
        "id": "willamette",
        "name": "Willamette River above Salem",
        "notes": {"derived": "The inflows are published; local flows and starting storages are derived."},
        "dams": dams,
        "gauges": gauges,
    }


def record(tables: Path, basin: Basin) -> pd.DataFrame:
    inflow, release, observed = (
        pd.read_csv(tables / f"{name}.csv", index_col="date", parse_dates=True).rename(
            columns=lambda column: column.removesuffix("_cfs")
        )
        for name in ("dam_inflows", "dam_releases", "observed_flows")
    )
    network = build_network(basin, step_hours=24, steps=1)
    columns = {}
    for dam in basin.dams:
        gain = inflow[dam.id] + arriving(network, release, dam.id) - release[dam.id]
        columns[f"{dam.id}_inflow_cfs"] = inflow[dam.id]
        columns[f"{dam.id}_release_cfs"] = release[dam.id]
        columns[f"{dam.id}_storage_af"] = dam.pools["guide"] + above_winter_low(gain * network.af_per_cfs)
    for gauge in basin.gauges:
        columns[f"{gauge.id}_local_cfs"] = observed[gauge.id] - arriving(network, release, gauge.id)
        columns[f"{gauge.id}_flow_cfs"] = observed[gauge.id]
    return pd.DataFrame(columns).round()


def arriving(network: Network, release: pd.DataFrame, place: str) -> pd.Series:
    """Routed as a task will route it, so that the recorded releases give the observed flows back."""
    total = pd.Series(0.0, index=release.index)
    for route in network.routes_to[place]:
        for lag, weight in enumerate(route.weights):
            total += weight * release[route.source].shift(lag, freq="D").reindex(release.index)
    return total


def above_winter_low(gain_af: pd.Series) -> pd.Series:
    """The tables hold no storage, so each lake is taken to touch its guide once from November to February."""
    dates = pd.DatetimeIndex(gain_af.index)
    level = gain_af.fillna(0).cumsum().shift(fill_value=0)
    winters = np.where(dates.month >= 7, dates.year, dates.year - 1)
    return level - level.where(dates.month.isin([11, 12, 1, 2])).groupby(winters).transform("min")


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def main(tables: Path, out: Path) -> None:
    description = describe(tables)
    flows = record(tables, Basin.model_validate(description))
    write_text(out / "basin.json", json.dumps(description, indent=2) + "\n")
    columns = {str(name): series.to_numpy() for name, series in flows.items()}
    write_record(
        out / "record.csv", list(flows.index), {"label": "derived", "release_label": "real"}, columns
    )


if __name__ == "__main__":
    main()
