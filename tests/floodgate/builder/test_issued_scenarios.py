"""Scenarios from issued forecasts, and what may never reach them."""

import json
from datetime import date, datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from floodgate import load_tasks
from floodgate.basins import Basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.cli import main
from floodgate.records.issued import Forecasts
from floodgate.records.record import read_record
from sim.errors import InputError

START = datetime.fromisoformat("2020-01-03T00:00-08:00")
HEADER = "gauge,issue_time,valid_time,flow_cfs"
TOWN = 1


def issue(hours, flow, gauge="town"):
    """A flat forecast for three days, issued so long after the start."""
    issued = START + timedelta(hours=hours)
    return [
        f"{gauge},{issued.isoformat()},{(issued + timedelta(hours=h)).isoformat()},{flow}"
        for h in range(0, 79, 6)
    ]


DAILY = [line for day in range(10) for line in issue(24 * day - 3, 5000 + 100 * day)]


@pytest.fixture
def build(tmp_path, description, record_lines):
    def build(forecasts, record=record_lines, header=HEADER, tier="base", fill=True, **options):
        basin = Basin.model_validate(description)
        (tmp_path / "r.csv").write_text("\n".join(record))
        (tmp_path / "f.csv").write_text("\n".join([header, *forecasts]))
        inputs = read_record(tmp_path / "r.csv", basin), [START], [TIERS[tier]]
        issued = Forecasts(tmp_path / "f.csv", basin)
        return next(
            recorded_tasks(Builder(basin, 6, **options), *inputs, forecasts=issued, fill_forecasts=fill)
        )

    return build


def unchanged(one, other):
    """For each decision, whether its scenarios are the same."""
    return [a == b for a, b in zip(one.live.forecasts, other.live.forecasts, strict=True)]


def test_scenarios_are_centred_on_the_forecast_less_the_held_releases(build):
    task, storm = build(DAILY), build(DAILY, tier="storm")
    for day in range(9):
        town = task.scenarios[day].local_cfs[:, TOWN, :12]
        np.testing.assert_allclose(town.mean(axis=0), 5000 + 100 * day - 700, atol=0.5)
        assert town[:, 4].std() > 200
    assert storm.scenarios[0].local_cfs[:, TOWN, 0].mean() == pytest.approx(1.5 * 4300, abs=0.5)
    assert task.meta["forecasts_issued"][1] == {"town": "2020-01-04T05:00:00+00:00"}


def test_a_forecast_reaches_a_decision_only_if_it_was_issued_by_then(build):
    task = build(DAILY)
    assert unchanged(task, build(DAILY + issue(72 + 1 / 60, 9000))) == [True] * 10
    assert unchanged(task, build(DAILY + issue(72, 9000))) == [True] * 3 + [False] + [True] * 6
    later = [line for day in range(4, 10) for line in issue(24 * day - 3, 20_000)]
    assert unchanged(task, build(DAILY[: 4 * 14] + later)) == [True] * 4 + [False] * 6


def test_a_release_reaches_only_the_decisions_after_it(build, record_lines):
    third_decision = 1 + 4 * (2 + 3)
    changed = record_lines[:third_decision] + [
        r.replace(",700,", ",3000,") for r in record_lines[third_decision:]
    ]
    assert unchanged(build(DAILY), build(DAILY, changed)) == [True] * 4 + [False] * 6


def test_where_a_forecast_reaches_the_truth_makes_no_difference(build, record_lines):
    cells = [line.split(",") for line in record_lines[1:]]
    wetter = [record_lines[0]] + [",".join([*row[:4], "9000", *row[5:]]) for row in cells]
    one, other = (
        build(DAILY, lines).scenarios[2].local_cfs[:, TOWN, :12] for lines in (record_lines, wetter)
    )
    np.testing.assert_equal(one, other)


def test_a_stage_goes_through_the_rating(build):
    by_stage = build(issue(-3, 15), header=HEADER.replace("flow_cfs", "stage_ft"))
    assert all(unchanged(by_stage, build(issue(-3, 8000))))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (issue(2400, 5000), "has no forecast for any decision"),
        (issue(0, 5000) + issue(0, 5001), "f.csv:16: has the issue time, member and valid time of line 2"),
        (issue(0, 5000, "twon"), "did you mean 'town'"),
    ],
)
def test_refusals(build, lines, message):
    with pytest.raises(InputError, match=message):
        build(lines)


def ensembles(days=range(10), members=5, steps=16):
    """Daily forecasts for every place, in which member m has flows of 100 m and more."""
    return [
        f"{(START + timedelta(day)).isoformat()},{member},{6 * step},"
        + ",".join(str(100 * member + size + day) for size in (400, 700, 300, 500))
        for day in days
        for member in range(members)
        for step in range(steps)
    ]


ENSEMBLE_HEADER = (
    "issue_time,member,lead_hours,upper_inflow_cfs,lower_inflow_cfs,bridge_local_cfs,town_local_cfs"
)


@pytest.fixture
def unfilled(build):
    return partial(build, header=ENSEMBLE_HEADER, fill=False)


def test_the_look_ahead_ends_with_the_forecasts_less_the_gauges_tail(unfilled):
    task = unfilled(ensembles())
    assert (task.format, task.live.lookahead_steps, task.network.gauge_steps) == (2, 14, (42, 42))
    assert task.live.forecasts[1].inflow_cfs["upper"] == tuple((401 + 100 * m,) * 14 for m in range(5))
    assert task.live.forecasts[1].probabilities is None
    assert task.meta["forecast_provenance"]["label"] == "real"
    assert unfilled(ensembles(), lookahead_steps=8).live.lookahead_steps == 8
    assert unfilled(ensembles(steps=42)).live.lookahead_steps is None
    assert unfilled(ensembles([0, 1, 2, 4, 5, 6, 7, 8, 9])).live.lookahead_steps == 10
    assert unfilled(ensembles(), tier="storm").meta["forecast_provenance"]["label"] == "derived"


def test_nothing_of_the_true_flows_reaches_unfilled_forecasts(unfilled, record_lines):
    cells = [line.split(",") for line in record_lines[1:]]
    deluge = [record_lines[0]] + [",".join([row[0], *["90000"] * 4, *row[5:]]) for row in cells]
    for wild in ensembles(members=1), [line.replace(",1500", ",30000") for line in ensembles(members=12)]:
        assert unfilled(wild).live == unfilled(wild, deluge).live


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (ensembles(range(1, 10)), "at 2020-01-03T00:00:00-08:00, the forecast for upper is missing or stale"),
        (ensembles(range(5)), "at 2020-01-10T00:00:00-08:00, the forecast for upper is missing or stale"),
        (ensembles(steps=5), "bridge covers only 5 of the 6 steps needed"),
        ([line.rsplit(",", 1)[0] + "," for line in ensembles()], "the forecast for town is missing"),
    ],
)
def test_a_gap_is_filled_only_when_asked_and_then_labelled(unfilled, lines, message):
    with pytest.raises(InputError, match=f"{message}.*--fill-forecasts"):
        unfilled(lines)
    filled = unfilled(lines, fill=True)
    assert filled.live.lookahead_steps is None
    assert filled.meta["forecast_provenance"]["label"] == "assumed"
    assert filled.meta["forecast_provenance"]["filled_decisions"] >= 7


def test_a_large_ensemble_is_thinned_with_probabilities_and_keeps_its_wettest(unfilled):
    task = unfilled(ensembles(members=21), scenarios=4)
    flows = task.scenarios[0]
    assert len(flows) == 4 and flows.inflow_cfs[:, 0].max() == 2400
    assert flows.mean().inflow_cfs[0, 0] == pytest.approx(1400, rel=0.05)
    np.testing.assert_array_equal(flows.inflow_cfs[:, 1], flows.inflow_cfs[:, 0] + 300)


def test_spread_traces_lose_no_water_between_places(unfilled):
    task = unfilled(ensembles(members=1))
    assert task.meta["forecast_provenance"]["label"] == "derived"
    for flows in task.scenarios:
        bridge, lower = flows.local_cfs[:, 0, : flows.inflow_cfs.shape[-1]], flows.inflow_cfs[:, 1]
        assert (lower[:, 1:] >= (bridge[:, 1:] + bridge[:, :-1]) / 2).all()


@pytest.mark.slow
def test_folsoms_ensembles_are_a_tasks_scenarios(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shared / "data" / "folsom-hefs"
    pd.read_csv(folder / "observed.csv").assign(river_local_cfs=0).to_csv("record.csv", index=False)
    dam = {"id": "folsom", "flows_into": "river", "release_max_cfs": 115_000}
    dam |= {"pools_af": {"min": 90_000, "guide": 400_000, "flood_top": 967_000, "max": 1_800_000}}
    basin = {"id": "american", "dams": [dam], "gauges": [{"id": "river", "control_cfs": 40_000}]}
    (tmp_path / "basin.json").write_text(json.dumps(basin))
    options = "--basin basin.json --record record.csv --start 2017-02-04 --out t.jsonl --forecasts"
    result = CliRunner().invoke(main, ["build", *options.split(), str(folder / "forecasts.csv.gz")])
    assert result.exit_code == 0, result.output

    [task], real = load_tasks("t.jsonl"), pd.read_csv(folder / "forecasts.csv.gz")
    assert task.meta["baselines"]["live"]["scenario-optimal"] == 1
    for day, scenarios in enumerate(task.scenarios):
        issued = real[real["issue_date"] == str(date(2017, 2, 3) + timedelta(day))]
        members = issued.pivot(index="member", columns="lead_days", values="inflow_cfs").to_numpy()[
            :, : 10 - day
        ]
        flows = scenarios.inflow_cfs[:, 0]
        assert len(flows) == 8 and all(series in members.tolist() for series in flows.tolist())
        assert scenarios.expected(flows).mean() == pytest.approx(members.mean(), rel=0.05)
        assert flows.max() == members.max()


def test_forecasts_lose_the_evaporation_known_before_the_decision(unfilled, record_lines):
    third_day = 4 * (2 + 3)
    rows = [f"{line},{20 if row < third_day else 300}" for row, line in enumerate(record_lines[1:])]
    net, gross = (
        unfilled(ensembles(), [f"{record_lines[0]},upper_evaporation_cfs", *rows]),
        unfilled(ensembles()),
    )
    lost = [a.inflow_cfs - b.inflow_cfs for a, b in zip(gross.scenarios, net.scenarios, strict=True)]
    assert all((each[:, 0] == 20).all() and not each[:, 1].any() for each in lost[:4])
    assert (lost[4][:, 0] > 20).all() and net.meta["forecast_provenance"]["label"] == "derived"
