"""Scenarios from issued forecasts, and what may never reach them."""

import json
from datetime import date, datetime, timedelta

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
    def build(forecasts, record=record_lines, header=HEADER, tier="base"):
        basin = Basin.model_validate(description)
        (tmp_path / "r.csv").write_text("\n".join(record))
        (tmp_path / "f.csv").write_text("\n".join([header, *forecasts]))
        inputs = read_record(tmp_path / "r.csv", basin), [START], [TIERS[tier]]
        return next(
            recorded_tasks(Builder(basin, 6), *inputs, forecasts=Forecasts(tmp_path / "f.csv", basin))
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
        assert flows.mean() == pytest.approx(members.mean(), rel=0.1)
