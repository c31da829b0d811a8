"""The committed runs. When these fail, `runs/baselines.sh` makes them again."""

from pathlib import Path

import pytest

from floodgate.runs import load_run
from sim.runs import read_submissions
from sim.tasks import load_tasks
from tests.floodgate.runs.commands import floodgate

RUNS = Path(__file__).resolve().parents[3] / "runs" / "live-baselines-24h"


def test_the_board_is_that_of_the_runs():
    assert floodgate("board", RUNS).stdout == RUNS.with_suffix(".md").read_text()


def test_the_runs_are_of_todays_tasks_and_agents():
    tasks = load_tasks("flood-v1-sample")
    for agent in tasks[0].meta["baselines"]["live"]:
        episodes = load_run(RUNS / agent).episodes
        assert [episode.submission["task_digest"] for episode in episodes] == [task.digest for task in tasks]
        expected = [task.meta["baselines"]["live"][agent] for task in tasks]
        assert [episode.grade.reward for episode in episodes] == pytest.approx(expected, abs=1e-5)


def test_a_run_opens_past_the_limits_of_other_files(monkeypatch):
    for name in "runs.MAX_BYTES", "io.documents.MAX_BYTES", "io.documents.MAX_CONTAINERS":
        monkeypatch.setattr(f"sim.{name}", 1000)
    assert len(load_run(RUNS / "hold").episodes) == 24
    submissions, _ = read_submissions(RUNS / "hold")
    assert [each.parse()["mode"] for each in submissions] == ["live"] * 24
