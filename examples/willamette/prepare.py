"""Turn the Willamette tables into a basin and a record: `python prepare.py TABLES OUT`.

docs/willamette.md says what the tables are and where they come from.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from floodgate.basins import Basin, write_basin
from floodgate.basins.basin import basin_text
from floodgate.basins.network import arriving, build_network
from floodgate.records.record import write_record
from oracle.cli.batch import exit_on_fault, force_option
from sim.io.files import together
from sim.outputs import FileKind, check_outputs, header_and_first_row


def describe(tables: Path) -> dict[str, Any]:
    capacity, outlets, rule_curves = (
        pd.read_csv(tables / f"{name}.csv", index_col="dam_id")
        for name in ("area_capacity", "outlet_capacity", "rule_curves_ft")
    )
    days = pd.Timestamp("2000-12-31") + pd.to_timedelta(rule_curves["day_of_year"], unit="D")
    rule_curves["day"] = days.dt.strftime("%m-%d")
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
            "elevation_ft_af": capacity.loc[dam["id"], ["elevation_ft", "storage_af"]].to_numpy().tolist(),
            "outlets_ft_cfs": outlets.loc[dam["id"]].to_numpy().tolist(),
            "rule_curve_af": dict(rule_curves.loc[dam["id"], ["day", "storage_af"]].to_numpy()),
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
    daily = release.asfreq("D")
    releases = {dam: daily[dam].to_numpy(float) for dam in network.dam_ids}

    def routed(place: str) -> pd.Series:
        """As a task will route them, so that the recorded releases give the observed flows back."""
        return pd.Series(arriving(network, releases, place, len(daily)), daily.index).reindex(release.index)

    columns = {}
    for dam in basin.dams:
        gain = inflow[dam.id] + routed(dam.id) - release[dam.id]
        columns[f"{dam.id}_inflow_cfs"] = inflow[dam.id]
        columns[f"{dam.id}_release_cfs"] = release[dam.id]
        columns[f"{dam.id}_storage_af"] = dam.pools["guide"] + above_winter_low(gain * network.af_per_cfs)
    for gauge in basin.gauges:
        columns[f"{gauge.id}_local_cfs"] = observed[gauge.id] - routed(gauge.id)
        columns[f"{gauge.id}_flow_cfs"] = observed[gauge.id]
    return pd.DataFrame(columns).round()


def above_winter_low(gain_af: pd.Series) -> pd.Series:
    """The tables hold no storage, so each lake is taken to touch its guide once from November to February."""
    dates = pd.DatetimeIndex(gain_af.index)
    level = gain_af.fillna(0).cumsum().shift(fill_value=0)
    winters = np.where(dates.month >= 7, dates.year, dates.year - 1)
    return level - level.where(dates.month.isin([11, 12, 1, 2])).groupby(winters).transform("min")


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@force_option
@exit_on_fault()
def main(tables: Path, out: Path, force: bool) -> None:
    description = describe(tables)
    basin_kind = FileKind("this basin", lambda path: path.read_bytes() == basin_text(description).encode())
    inflow = f"{description['dams'][0]['id']}_inflow_cfs"
    header = ["time", "label", "release_label", inflow]
    record_kind = FileKind("this basin's record", lambda path: header_and_first_row(path)[0][:4] == header)
    check_outputs([(out / "basin.json", basin_kind), (out / "record.csv", record_kind)], force=force)
    flows = record(tables, Basin.model_validate(description))
    columns = {str(name): series.to_numpy() for name, series in flows.items()}
    labels = {"label": "derived", "release_label": "real"}
    with together(out / "basin.json", out / "record.csv"):
        write_basin(out / "basin.json", description)
        write_record(out / "record.csv", list(flows.index), labels, columns)


if __name__ == "__main__":
    main()
