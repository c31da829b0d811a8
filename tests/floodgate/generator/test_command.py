import stat

import pytest
from click.testing import CliRunner

from floodgate import load_tasks
from floodgate.cli.generate import command
from floodgate.generator import GeneratedTasks
from floodgate.generator.redraws import Redraw
from tests.commands import run

SMALL = "--dams", "1-2", "--days", 3


def generate(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.slow
def test_workers_and_slices_give_the_same_tasks(tmp_path):
    whole, rest = tmp_path / "whole.jsonl", tmp_path / "rest.jsonl"
    done = run("floodgate", "generate", "--count", 3, "--seed", 5, *SMALL, "--jobs", 2, "--out", whole)
    assert done.returncode == 0 and "Wrote 3 tasks" in done.stdout
    generate("--count", 2, "--first", 1, "--seed", 5, *SMALL, "--out", rest)
    assert whole.read_bytes().splitlines()[1:] == rest.read_bytes().splitlines()
    task = load_tasks(whole)[2]
    assert (
        task.reference.digest
        == task.digest
        == GeneratedTasks(seed=5, dams=(1, 2), days=3, solved=False)[2].digest
    )


def test_a_new_seed_is_private_kept_and_never_replaced(tmp_path):
    seed, first, again = tmp_path / "seed", tmp_path / "first.jsonl.gz", tmp_path / "again.jsonl.gz"
    common = "--kind", "supply", "--split", "test", "--count", 1
    done = generate(*common, "--new-seed", seed, "--out", first)
    secret = seed.read_text().strip()
    assert len(secret) == 64 and secret not in done.output and "guessed" not in done.output
    assert stat.S_IMODE(seed.stat().st_mode) == 0o600

    assert generate(*common, "--new-seed", seed, "--out", again).exit_code == 2
    assert generate(*common, "--seed-file", seed, "--out", seed).exit_code == 2
    assert seed.read_text().strip() == secret
    seed.write_bytes(b"\xef\xbb\xbf" + secret.encode() + b"\r\n")  # as an editor may save it
    generate(*common, "--seed-file", seed, "--out", again)
    assert again.read_bytes() == first.read_bytes()
    assert "can be guessed" in generate(*common, "--seed", 42, "--out", again).stderr


def test_baselines_are_stored_on_request(tmp_path):
    generate("--kind", "supply", "--count", 1, "--baselines", "--out", tmp_path / "tasks.jsonl")
    rewards = load_tasks(tmp_path / "tasks.jsonl")[0].meta["baselines"]["live"]
    assert rewards["no-transfers"] < rewards["rolling-lp"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dams", "many"], "not a number or a range"),
        (["--dams", "0-40"], "from 1 to 30"),
        (["--basin", "absent.json"], "absent.json: cannot be read"),
        (["--seed", "1", "--seed-file", "x"], "only one of"),
        (["--seed-file", "absent"], "absent: cannot be read"),
    ],
)
def test_bad_options_write_nothing(tmp_path, arguments, message):
    done = generate("--count", 1, "--out", tmp_path / "tasks.jsonl", *arguments)
    assert done.exit_code == 2 and message in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_task_that_cannot_be_made_loses_no_other(tmp_path, monkeypatch):
    draws = iter([None, Redraw("no rain"), None])

    def unlucky(*_):
        if reason := next(draws):
            raise reason

    monkeypatch.setattr("floodgate.generator.source.MAX_DRAWS", 1)
    monkeypatch.setattr("floodgate.generator.supplies.require_gain", unlucky)
    done = generate(
        "--count", 3, "--kind", "supply", "--difficulty", "easy", "--out", tmp_path / "tasks.jsonl"
    )
    assert done.exit_code == 2 and "task 1: none of 1 draws was worth playing: no rain" in done.stderr
    assert [task.id[-1] for task in load_tasks(tmp_path / "tasks.jsonl")] == ["0", "2"]
