"""What an earlier release wrote opens whole, with the same digests and grades."""

import json
from pathlib import Path

import pytest

import floodgate
from floodgate.basins import load_basin
from floodgate.runs import load_run
from tests.commands import json_lines, run

STORED = Path(__file__).parent / "stored" / "format-1"
RUNS = sorted((STORED / "runs").iterdir())


def assert_holds(found, stored):
    """Later releases may add fields, but keep every value."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_holds(found[name], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(stored, rel=1e-9, abs=1e-6) if isinstance(stored, float) else stored)


@pytest.mark.parametrize("name", ["flood.jsonl", "supply.jsonl", "generated.jsonl.gz"])
def test_tasks_keep_their_digests_and_answers(name):
    tasks = floodgate.load_tasks(STORED / name)
    assert tasks and [floodgate.verify(task) for task in tasks] == [[]] * len(tasks)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("operator.jsonl", ["--tasks", "flood.jsonl"]),
        ("flood-solutions.jsonl", ["--tasks", "flood.jsonl"]),
        ("supply-solutions.jsonl", ["--tasks", "supply.jsonl"]),
        ("plan.csv", ["--tasks", "flood.jsonl", "--task", "creek-2024-01-12-base"]),
    ],
)
def test_submissions_keep_their_grades(name, options):
    done = run("scoring.grade", name, *options, "--json", cwd=STORED)
    stored = (STORED / "grades" / name).with_suffix(".jsonl").read_text()
    assert_holds(json_lines(done.stdout), json_lines(stored))


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_runs_open_whole_and_regrade(folder):
    opened, index = load_run(folder), json.loads((folder / "index.json").read_text())
    assert_holds([episode.model_dump(mode="json") for episode in opened.episodes], index["episodes"])
    for episode, path in zip(opened.episodes, sorted(folder.glob("transcripts/*")), strict=True):
        transcript = opened.transcript(episode.task_id, episode.repeat)
        assert_holds(transcript.model_dump(mode="json")["turns"], json.loads(path.read_text())["turns"])
    regraded = json_lines(run("scoring.grade", folder, "--json").stdout)
    for grade, episode in zip(regraded, index["episodes"], strict=True):
        assert_holds(grade, {name: value for name, value in episode["grade"].items() if value is not None})


def test_a_basin_and_its_record_open():
    basin, record = STORED / "basin" / "basin.json", STORED / "basin" / "record.csv"
    assert_holds(load_basin(basin).model_dump(mode="json"), json.loads(basin.read_text()))
    assert run("floodgate", "check", basin, record).returncode == 0
