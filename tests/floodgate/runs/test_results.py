"""`floodgate results`. CI runs it on the repository's own entries."""

import gzip
import json
from pathlib import Path

import pytest

from tests.floodgate.runs.commands import floodgate, small_set

ENTRY, TABLE = Path("results/small/hold.json.gz"), Path("results/README.md")


def play(agent, *options, out="run"):
    assert floodgate("run", "--tasks", "small", "--agent", agent, "--out", out, *options).exit_code == 0
    return out


@pytest.fixture(autouse=True)
def one_entry(own_folder, monkeypatch):
    Path("shipped/small").mkdir(parents=True)
    Path("results").mkdir()
    small_set(Path("shipped/small/tasks.jsonl"), 2)
    monkeypatch.setattr("sim.io.files._shipped", lambda package: Path("shipped").resolve())
    monkeypatch.setattr("sim.tasks.PUBLISHED_SETS", ("small",))
    assert floodgate("results", "--add", play("hold", out="hold")).exit_code == 0


def tamper(change):
    index = json.loads(gzip.decompress(ENTRY.read_bytes()))
    change(index)
    ENTRY.write_bytes(gzip.compress(json.dumps(index).encode()))


def test_entries_are_ranked_and_those_with_code_apart():
    Path("mine.py").write_text("def act(observation):\n    return {'dam': 80}\n")
    floodgate("results", "--add", play("scenario-optimal"), "--name", "best")
    floodgate("results", "--add", play("mine:act", out="own"))
    assert floodgate("results").stdout == "Entries whose grades are right: 3\n"
    plain, code = TABLE.read_text().split("### The code track, by the outcome")
    assert plain.index("| best | 1.000") < plain.index("| hold | 0.215")
    assert "| own " in code and "| own " not in plain and "| hold " in code
    assert floodgate("grade", ENTRY).stdout.count("0.215") == 4  # the reward and the outcome of each


def first(part, **fields):
    return lambda index: index["episodes"][0][part].update(fields)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (first("grade", reward=0.216), "t0, repeat 1: states reward 0.216"),
        (first("grade", outcome_reward=0.9), "states outcome_reward 0.9"),
        (first("grade", outcome_reward=None), "outcome_reward None"),
        (first("grade", rho=0.5), "rho"),
        (first("submission", releases_cfs={"dam": [80] * 4}), "but the grader gives"),
        (first("submission", mode="plan"), "not in the run's mode"),
        (first("submission", task_id="t1"), "t1"),
        (lambda index: index["episodes"][0].update(ending="refused"), "does not bear out"),
        (lambda index: index["episodes"].pop(), "without a grade: 1"),
        (lambda index: (index["episodes"].pop(), index["task_set"]["tasks"].pop()), "all 2 of today's"),
        (lambda index: index["task_set"].update(file="mine.jsonl"), "shipped set"),
        (lambda index: index["task_set"].update(name="other"), "belongs at"),
        (lambda index: index["settings"].update(sandbox="local", unisolated=True), "does not isolate"),
    ],
)
def test_a_tampered_entry_fails_even_with_its_table_written_again(change, cause):
    tamper(change)
    done = floodgate("results", "--write")
    assert done.exit_code == 2 and cause in done.stderr and str(ENTRY) in done.stderr


def test_an_entry_cannot_choose_how_it_is_ranked():
    tamper(lambda index: index["task_set"].update(ranked_by="outcome"))
    assert floodgate("results").exit_code == 0


def test_a_tampered_table_fails():
    right = TABLE.read_text()
    TABLE.write_text(right.replace("0.215", "0.915"))
    assert "is not the table of these entries" in floodgate("results").stderr
    assert floodgate("results", "--write").exit_code == 0 and TABLE.read_text() == right


def test_what_cannot_be_added_changes_nothing():
    before = ENTRY.read_bytes(), TABLE.read_text()
    assert "all 2" in floodgate("results", "--add", play("rule-curve", "--limit", 1)).stderr
    assert "is there already" in floodgate("results", "--add", "hold").stderr
    assert "a name has" in floodgate("results", "--add", "hold", "--name", "../up").stderr
    index = Path("hold/index.json")
    index.write_text(index.read_text().replace('"reward":0.2', '"reward":0.9'))
    assert "the grader gives" in floodgate("results", "--add", "hold", "--name", "better").stderr
    assert (ENTRY.read_bytes(), TABLE.read_text()) == before and len(list(ENTRY.parent.iterdir())) == 1


def test_only_a_baseline_under_its_own_name_is_sampled(monkeypatch):
    monkeypatch.setattr("floodgate.runs.results.SAMPLED_TASKS", 1)
    tamper(lambda index: index["episodes"][1]["grade"].update(rho=0.5))
    assert floodgate("results", "--write").exit_code == 0
    assert "states rho 0.5" in floodgate("results", "--all").stderr
    tamper(lambda index: index["settings"].update(agent="clever"))
    ENTRY.rename(ENTRY.with_name("clever.json.gz"))
    assert "states rho 0.5" in floodgate("results", "--write").stderr
