import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from floodgate.basins import load_basin
from floodgate.cli import main
from floodgate.records.record import read_record
from sim.io.files import shipped_data

AF_PER_CFS_HOUR = 3600 / 43560
POOLS = {"min": 0, "guide": 1e5, "flood_top": 1e7}


@pytest.fixture(autouse=True)
def basin(tmp_path, monkeypatch):
    """upper → lower → bridge → town ← side, with every reach given as 6 h."""
    monkeypatch.chdir(tmp_path)
    reaches = {"upper": "lower", "lower": "bridge", "side": "town"}
    dams = [
        {"id": dam, "flows_into": below, "travel_hours": 6, "pools_af": POOLS, "release_max_cfs": 2e4}
        for dam, below in reaches.items()
    ]
    bridge = {"id": "bridge", "flows_into": "town", "travel_hours": 6, "control_cfs": 9000}
    gauges = [bridge, {"id": "town", "control_cfs": 9000}]
    Path("basin.json").write_text(json.dumps({"id": "b", "dams": dams, "gauges": gauges}))


def river(travel, seed=0, noise=0.0, days=90):
    """Hourly measurements, and the uncontrolled flow that every place has. Gates shut when it rains."""
    rng, hours = np.random.default_rng(seed), np.arange(24 * days)
    rain = 500 + sum(
        rng.uniform(3e3, 2e4) * np.exp(-(((hours - at) / 30) ** 2)) for at in rng.choice(hours, 8)
    )
    release = {
        dam: rng.uniform(0, 6000, days * 4).repeat(6) * (rain < 8000) for dam in ("upper", "lower", "side")
    }

    def routed(dam, *reaches):
        lag = sum(travel[reach] for reach in reaches)
        return release[dam][np.maximum(0, hours - lag)]

    flows = {"bridge": rain + routed("lower", "lower")}
    flows["town"] = rain + routed("lower", "lower", "bridge") + routed("side", "side")
    frame = {f"{gauge}_flow_cfs": flow * rng.normal(1, noise, len(hours)) for gauge, flow in flows.items()}
    for dam, outflow in release.items():
        gain = (rain - outflow + (routed("upper", "upper") if dam == "lower" else 0)) * AF_PER_CFS_HOUR
        frame[f"{dam}_release_cfs"] = outflow * rng.normal(1, noise, len(hours))
        frame[f"{dam}_storage_af"] = 1e6 + gain.cumsum() - gain + rng.normal(0, 500 * noise, len(hours))
    return pd.DataFrame(
        frame, pd.date_range("2025-02-01", periods=len(hours), freq="h", tz="UTC", name="time")
    ), rain


def curate(*arguments, status=0, basin="basin.json"):
    result = CliRunner().invoke(main, ["curate", "--basin", str(basin), "--out", "out", *arguments])
    assert result.exit_code == status, result.output
    return result.output if status else read_record("out/record.csv.gz", load_basin(basin))


SIX = dict.fromkeys(("upper", "lower", "bridge", "side"), 6)


@pytest.mark.parametrize("step", [1, 6])
def test_inflows_and_local_flows_come_back_across_a_clock_change(step):
    frame, rain = river(SIX, days=45)
    local = frame.tz_convert("America/Chicago").tz_localize(None).rename_axis("time (America/Chicago)")
    local[:500].to_csv("a.csv")
    local[490:].to_csv("b.csv")
    record = curate("b.csv", "a.csv", "--step-hours", str(step), "--label", "real")
    assert record.times[0] == datetime(2025, 2, 1, tzinfo=UTC) and len(record.times) == 45 * 24 // step - 1
    for name in "upper_inflow_cfs", "lower_inflow_cfs", "bridge_local_cfs", "town_local_cfs":
        np.testing.assert_allclose(record.columns[name], rain.reshape(-1, step).mean(axis=1)[:-1], atol=0.01)
    assert (record.label(range(9)), record.label(range(9), "release_label")) == ("derived", "real")


def test_a_given_inflow_is_kept_completed_from_the_balance_and_checked_against_it():
    frame, rain = river(SIX, days=20)
    frame["side_inflow_cfs"] = 1.25 * rain
    frame.iloc[48:96, -1] = np.nan
    frame.to_csv("a.csv")
    ratio = curate("a.csv").columns["side_inflow_cfs"] / rain.reshape(-1, 6).mean(axis=1)[:-1]
    np.testing.assert_allclose(ratio, [1.25] * 8 + [1] * 8 + [1.25] * 63, rtol=1e-4)
    error = 0.25 * (rain[:-6].sum() - rain[48:96].sum()) * AF_PER_CFS_HOUR
    assert f"{round(error):+,} af" in Path("out/report.md").read_text()


def test_a_filled_release_holds_nothing_of_a_later_one():
    frame, _ = river(SIX, days=20)
    frame.loc[frame.index[43:50], "side_release_cfs"] = np.nan
    frame.to_csv("a.csv")
    record = curate("a.csv")
    assert record.columns["side_release_cfs"][7] == pytest.approx(
        frame["side_release_cfs"].iloc[42], abs=0.01
    )
    assert np.flatnonzero(record.filled).tolist() == [7, 8]
    assert "side_release_cfs from 2025-02-02 18:00Z" in curate("a.csv", "--fill-hours", "6", status=2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("every", ["1h", "6h"])
def test_planted_travel_times_are_found_in_a_noisy_record(seed, every):
    planted = dict(zip(SIX, np.random.default_rng(seed).integers(0, 50, 4).tolist(), strict=True))
    frame, _ = river(planted, seed, noise=0.1)
    steps = frame.resample(every)
    steps.mean().assign(**steps.first().filter(like="storage")).to_csv("a.csv")
    curate("a.csv", "--fit-travel")
    fitted = load_basin("out/basin.json").places
    assert {name: fitted[name].travel_hours for name in planted} == pytest.approx(planted, abs=int(every[0]))


def test_a_record_that_does_not_show_a_travel_time_leaves_it_as_given():
    frame, _ = river(SIX | {"side": 30}, noise=0.1)
    frame["side_release_cfs"] = river(SIX, seed=9, noise=0.1)[0]["side_release_cfs"]
    frame.to_csv("a.csv")
    curate("a.csv", "--fit-travel")
    assert load_basin("out/basin.json").places["side"].travel_hours == 6
    assert "not shown by the record" in Path("out/report.md").read_text()


def test_two_files_that_disagree_are_refused():
    for name, seed in ("a.csv", 0), ("b.csv", 1):
        river(SIX, seed, days=5)[0].to_csv(name)
    assert "a.csv and b.csv both hold" in curate("a.csv", "b.csv", status=2)


def test_center_hills_floods_from_its_pool_and_release(shared):
    folder, basin = shared / "data" / "center-hill-2025", shipped_data() / "basin.json"
    files = [f"center_hill={folder / name}" for name in ("pool_6h.csv", "release_1h.csv")]
    real = curate(*files, "--keep-gaps", basin=basin)
    made = read_record(shipped_data() / "record.csv.gz", load_basin(basin))
    manual = (Path(__file__).parents[4] / "docs/explanation/task-sets.md").read_text(encoding="utf-8")
    for first, published in (datetime(2025, 2, 12), 350_000), (datetime(2025, 4, 3), 225_000):
        seen, built = (
            r.series("center_hill", "inflow_cfs", r.rows_from(r.row_at(first), 36)) for r in (real, made)
        )
        assert seen.sum() * 6 * AF_PER_CFS_HOUR == pytest.approx(published, rel=0.05)
        volumes = [f"{round(flow.sum() * 6 * AF_PER_CFS_HOUR, -2):,.0f}" for flow in (seen, built)]
        peaks = [f"{round(flow.max(), -2):,.0f}" for flow in (seen, built)]
        days = [flow.reshape(-1, 4).mean(axis=1) for flow in (seen, built)]
        efficiency = 1 - ((days[0] - days[1]) ** 2).mean() / days[0].var()
        assert " | ".join([*volumes, *peaks, f"{efficiency:.2f}"]) in manual
