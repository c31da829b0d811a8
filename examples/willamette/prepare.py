"""Turn the Willamette tables into a basin and a record: `python prepare.py TABLES OUT`.

docs/guides/willamette.md says what the tables are and where they come from.
"""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd

from floodgate.basins import Basin, write_basin
from floodgate.basins.basin import basin_text
from floodgate.basins.network import arriving, build_network
from floodgate.cli.init import write_starter
from floodgate.records.record import write_record
from oracle.cli.batch import exit_on_fault, force_option
from sim.io.files import together
from sim.outputs import FileKind, Output, check_outputs, header_and_first_row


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
            # Only the outlets are physical. The Corps has passed each of these limits in some flood.
            "operating": {
                "release_min_cfs": dam["min_release_cfs"],
                "release_max_cfs": dam["max_release_cfs"],
                "ramp_up_cfs_per_hour": dam["ramp_up_cfs_per_hr"],
                "ramp_down_cfs_per_hour": dam["ramp_down_cfs_per_hr"],
            },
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


def outputs(out: Path, description: dict[str, Any]) -> list[Output]:
    """The files to write. Each may replace an earlier one of its own, or what `floodgate init` wrote."""
    with TemporaryDirectory() as folder:
        starter_basin, starter_record = (path.read_bytes() for path in write_starter(Path(folder)))
    header = ["time", "label", "release_label", f"{description['dams'][0]['id']}_inflow_cfs"]

    def is_basin(path: Path) -> bool:
        return path.read_bytes() in (basin_text(description).encode(), starter_basin)

    def is_record(path: Path) -> bool:
        return header_and_first_row(path)[0][:4] == header or path.read_bytes() == starter_record

    return [
        (out / "basin.json", FileKind("this basin, unedited", is_basin)),
        (out / "record.csv", FileKind("this basin's record", is_record)),
    ]


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@force_option
@exit_on_fault()
def main(tables: Path, out: Path, force: bool) -> None:
    description = describe(tables)
    check_outputs(outputs(out, description), force=force)
    flows = record(tables, Basin.model_validate(description))
    columns = {str(name): series.to_numpy() for name, series in flows.items()}
    labels = {"label": "derived", "release_label": "real"}
    with together(out / "basin.json", out / "record.csv"):
        write_basin(out / "basin.json", description)
        write_record(out / "record.csv", list(flows.index), labels, columns)


if __name__ == "__main__":
    main()
