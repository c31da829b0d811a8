"""Real input: the commands of docs/guides/willamette.md, on three of its floods."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from floodgate import load_tasks
from floodgate.basins import load_basin
from floodgate.builder.floods import largest_floods
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.cli import main
from floodgate.records.record import read_record
from sim.flood.physics import simulate

ROOT = Path(__file__).parents[3]


def test_the_corps_releases_are_graded_on_the_largest_floods(shared, tmp_path, monkeypatch):
    tables = shared / "data" / "willamette"
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, "init .").exit_code == 0
    prepare = [sys.executable, ROOT / "examples/willamette/prepare.py", tables, "."]
    starter = Path("basin.json").read_text()
    Path("basin.json").write_text(starter.replace('"id"', '"id" ', 1))  # edited, it is the user's
    assert subprocess.call(prepare) == 2
    Path("basin.json").write_text(starter)
    subprocess.run(prepare, check=True)
    checked = CliRunner().invoke(main, "check basin.json record.csv")
    assert checked.exit_code == 0 and "record.csv:184: rows are missing before this one" in checked.stdout

    basin = load_basin("basin.json")
    found = largest_floods(Builder(basin, 24), read_record("record.csv", basin), 7, [TIERS["base"]], print)
    crests = [
        "1964-12-24",
        "1965-01-29",
        "1971-01-20",
        "1972-01-22",
        "1974-01-17",
        "1977-12-16",
        "1986-02-25",
    ]
    for start, crest in zip(sorted(found), crests, strict=True):
        assert 4 <= (date.fromisoformat(crest) - start.date()).days <= 6

    options = "--start 1964-12-19 --start 1972-01-17 --start 1974-01-12 --scenarios 0 --yardstick hold"
    built = CliRunner().invoke(
        main, f"build --basin basin.json --record record.csv {options} --out t.jsonl --operator corps.jsonl"
    )
    assert built.exit_code == 0 and "end storage were fitted" in built.stderr
    graded = CliRunner().invoke(main, "grade corps.jsonl --tasks t.jsonl --json")
    assert graded.exit_code == 0

    manual = (ROOT / "docs/guides/willamette.md").read_text(encoding="utf-8")
    observed = pd.read_csv(tables / "observed_flows.csv", index_col="date")
    for task, line in zip(load_tasks("t.jsonl"), graded.stdout.splitlines(), strict=True):
        result, network, operator = json.loads(line), task.network, task.meta["operator"]
        assert (len(task.dams), operator["label"]) == (11, "real")
        releases = np.array([operator["releases_cfs"][dam] for dam in network.dam_ids])
        outcome = simulate(network, task.initial_state, task.truth, releases)
        # From the fourth day: before it, the start's release may have been moved to a limit.
        gauged = observed.loc[f"{task.start:%Y-%m-%d}" :, [f"{g}_cfs" for g in network.gauge_ids]]
        np.testing.assert_allclose(outcome.flow_cfs[:, 3:10], gauged[3:10].T, atol=1)
        assert result["cost"] == pytest.approx(outcome.cost)
        assert not result["violations"] and result["rho"] > 0
        assert f"| {result['optimum']:,.0f} | {result['cost']:,.0f} |" in manual
        best = np.array([task.reference.releases_cfs[dam] for dam in network.dam_ids])
        assert simulate(network, task.initial_state, task.truth, best).excess_cfs.max() < 1e-3
