import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import floodgate
from floodgate import frames
from floodgate.runs import compare, load_run
from sim.tasks import validate_task
from tests import basins, reservoirs
from tests.floodgate.runs.commands import BEST, small_set
from tests.floodgate.runs.commands import floodgate as command

HOSTILE = "<script>alert(1)</script>"


def test_a_flood_task_has_a_row_for_each_place_and_step_with_its_time_and_label():
    task = validate_task(basins.one_dam() | {"meta": {"provenance": {"label": "derived"}}})
    rows = frames.frame(task)
    assert rows.groupby("place")["uncontrolled_cfs"].agg(list).to_dict() == {
        "dam": [100] * 4,
        "town": [20, 120, 20, 20],
    }
    assert rows["time"][0] == pd.Timestamp("2025-02-13T00:00-06:00")
    assert abs(rows["time"][1] - pd.Timestamp("2025-02-13T12:06-06:00")) < pd.Timedelta("1ms")
    assert set(rows["data"]) == {"derived"}
    later = frames.forecasts(task).query("decision == 1 and scenario == 1 and place == 'town'")
    assert later["step"].tolist() == [2, 3]


def test_gauges_of_unequal_length_keep_their_own():
    task = next(t for t in map(basins.random_task, range(30)) if len(set(t.network.gauge_steps)) > 1)
    [plan] = basins.random_plans(task, 0, 1)
    for rows in frames.frame(task), frames.outcome(task, basins.submission(task, plan)):
        counts = rows[rows["kind"] == "gauge"].groupby("place").size()
        assert counts.to_dict() == {gauge.id: len(gauge.local_cfs) for gauge in task.gauges}


def test_an_outcome_has_feet_only_within_the_rating_and_stops_with_its_submission():
    fields = basins.one_dam()
    fields["gauges"][0]["meta"] = {"rating_ft_cfs": [[1, 0], [12, 110]]}
    task = validate_task(fields)
    rows = frames.outcome(task, {"releases_cfs": {"dam": BEST}}).set_index("place")
    assert rows.loc["dam", "storage_af"].tolist() == pytest.approx([520, 620, 640, 660])
    np.testing.assert_allclose(rows.loc["town", "stage_ft"], [11, np.nan, 11, 11])
    assert frames.outcome(task, {"releases_cfs": {"dam": [80, 0, None, 80]}})["step"].tolist() == [0, 1, 0, 1]


def test_supply_frames():
    task = reservoirs.pair()
    solution = floodgate.solve(task)
    assert frames.frame(solution).groupby(["from", "to"])["transfer"].sum().to_dict() == pytest.approx(
        {(0, 1): np.sum(solution.transfers, 0)[0, 1], (1, 0): 0}
    )
    rows = frames.outcome(task, solution)
    before = np.append(task.initial_storage, rows["storage"][:-2])
    gain = rows.eval("received - sent + rain - demand + shortage - overflow")
    np.testing.assert_allclose(before + gain, rows["storage"], atol=1e-9)
    assert rows["sent"].sum() > 0


def test_grades_and_explanations():
    task = validate_task(basins.one_dam())
    hold = {"mode": "live", "releases_cfs": {"dam": [50] * 4}}
    made = floodgate.solve(task), hold, {"releases_cfs": {}}
    rows = frames.frame(floodgate.grade(task, each) for each in made)
    assert rows["reward"].tolist() == pytest.approx([1, 0.2147, 0], abs=1e-4)
    assert rows["violations"].tolist() == [0, 0, 4]
    assert frames.frame(floodgate.explain(task, hold))["regret"].sum() == pytest.approx(rows["regret"][1])
    with pytest.raises(floodgate.InputError, match="not dict"):
        frames.frame(hold)


def test_a_run_hides_no_episode_and_a_board_keeps_its_figures(tmp_path):
    tasks = small_set(
        tmp_path / "set.jsonl", meta=lambda n: {"provenance": {"label": "assumed", "note": HOSTILE}}
    )
    assert command("run", "--tasks", tasks, "--agent", "hold", "--out", tmp_path / "hold").exit_code == 0
    run = load_run(tmp_path / "hold")
    del run.records["t1", 1]
    rows = frames.frame(run)
    assert rows["ending"].tolist() == ["finished", "not played", "finished"]
    assert rows["reward"].isna().tolist() == [False, True, False]
    [standing] = frames.frame(compare([run])).to_dict("records")
    assert (standing["mean"], standing["completed"], standing["data"]) == (
        rows["reward"].mean(),
        2,
        "assumed",
    )
    assert "2 of 3" in run._repr_html_() and HOSTILE not in run._repr_html_()


def test_jupyter_shows_the_label_and_keeps_text_as_text():
    named = {"id": HOSTILE, "meta": {"provenance": {"label": "reconstructed", "note": HOSTILE}}}
    for task in validate_task(basins.one_dam() | named), reservoirs.pair(**named):
        assert "reconstructed" in task._repr_html_()
        solution = floodgate.solve(task)
        for shown in task, solution, floodgate.grade(task, solution), floodgate.explain(task, solution):
            assert "&lt;script&gt;" in shown._repr_html_() and "<script" not in shown._repr_html_()
    assert "unstated" in reservoirs.pair()._repr_html_()
    assert len(floodgate.solve(floodgate.load_task("task3_hard-0"))._repr_html_()) < 3000


def test_importing_and_showing_a_task_loads_no_heavy_library():
    code = (
        "import sys, floodgate; floodgate.load_task('task1_easy-0')._repr_html_();"
        "print([name for name in ('pandas', 'matplotlib', 'highspy', 'pyomo') if name in sys.modules])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[2]
    )
    assert done.stdout.strip() == "[]", done.stderr
