"""Real input: two floods at a dam with a spillway and a rule curve."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from floodgate import grade, load_tasks
from floodgate.cli import main
from sim.flood.physics import simulate


@pytest.fixture
def build(shared, tmp_path):
    def build(record, options):
        cases, out = shared / "cases" / "folsom", tmp_path / "t.jsonl"
        files = ["--basin", cases / "basin.json", "--record", cases / record, "--out", out]
        result = CliRunner().invoke(main, ["build", *map(str, files), *options.split()])
        assert result.exit_code == 0, result.stderr
        (task,) = load_tasks(out)
        best = np.array([task.reference.releases_cfs["FOL"]])
        outcome = simulate(task.network, task.initial_state, task.truth, best)
        assert outcome.excess_cfs.max() < 1e-3
        return task, outcome, result.stderr

    return build


def operators_grade(task):
    return grade(task, {"releases_cfs": task.meta["operator"]["releases_cfs"]})


def test_the_record_of_1997_raises_the_outlets_unless_they_are_taken_as_stated(build):
    task, _, notes = build("1997.csv", "--start 1996-12-28 --scenarios 0")
    assert "outlet table was raised" in notes and operators_grade(task).rho is not None
    task, _, _ = build("1997.csv", "--start 1996-12-28 --scenarios 0 --as-stated")
    assert {each["limit"] for each in operators_grade(task).violations} == {"outlets"}


@pytest.mark.slow
def test_gates_slammed_open_and_shut_earn_a_poor_reward(build, shared):
    task, _, _ = build("1997.csv", "--start 1996-12-28")
    sawtooth = json.loads((shared / "cases/folsom/sawtooth.json").read_text())
    assert max(grade(task, sawtooth | {"mode": mode}).reward for mode in ("plan", "live")) < 0.21

    task, _, _ = build("2017.csv", "--start 2017-02-04 --scenarios 0")
    within_outlets = grade(task, {"releases_cfs": {"FOL": [500, 30_000, 500, 30_000, *[500, 115_000] * 3]}})
    assert not within_outlets.violations and within_outlets.reward < 0.21


@pytest.mark.slow
def test_the_lake_refills_in_the_spring_of_2017(build):
    task, outcome, _ = build("2017.csv", "--start 2017-02-01 --steps 120 --scenarios 0")
    assert outcome.storage_af[0, -1] == pytest.approx(977_000, abs=10)
    assert operators_grade(task).rho is not None
