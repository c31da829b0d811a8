from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner

import floodgate
from floodgate.agents.baselines import supply_grade
from floodgate.agents.supply import greedy
from floodgate.supply import ReservoirEnv
from floodgate.supply.command import command
from floodgate.supply.shipped import FAMILIES, as_shipped, family_task
from sim.io.files import shipped_sets
from sim.tasks import task_line
from tests.commands import json_lines, run


@pytest.fixture(scope="module")
def tasks():
    return {task.id: task for task in floodgate.load_tasks("supply-v1")}


def test_every_task_is_its_recipes_and_its_reference_is_right(tasks):
    assert list(tasks) == [f"{family}-{seed}" for family in FAMILIES for seed in range(5)]
    for task in tasks.values():
        stored, recipe = task.reference, family_task(task.meta["tier"], task.config.seed)
        assert task.digest == recipe.digest == stored.digest and task.config == recipe.config
        solution = floodgate.solve(task)
        assert (stored.optimum, stored.lazy) == pytest.approx((solution.optimum, solution.lazy), rel=1e-9)
        assert floodgate.grade(task, {"transfers": stored.transfers}).reward == pytest.approx(1)
        assert stored.lazy - stored.optimum > 10  # there is something to gain
        assert task.meta["provenance"]["label"] == "assumed"


@pytest.mark.slow
def test_the_command_rebuilds_the_set_byte_for_byte(tmp_path):
    """Of the two longer tasks, on one seed each."""
    shipped = shipped_sets()["supply-v1"].read_bytes().splitlines(keepends=True)
    run("floodgate.supply", "--task", "task1_easy", "--out", tmp_path / "tasks.jsonl")
    assert (tmp_path / "tasks.jsonl").read_bytes() == b"".join(shipped[:5])
    assert [task_line(as_shipped(family_task(family, 0))) for family in list(FAMILIES)[1:]] == shipped[5::5]


def written(path, *options):
    done = CliRunner().invoke(command, ["--task", "task1_easy", "--seeds", "2", "--out", str(path), *options])
    assert done.exit_code == 0, done.output
    return floodgate.load_tasks(path)


def test_only_the_shipped_seeds_are_named(tmp_path):
    tasks = written(tmp_path / "own.jsonl", "--first-seed", "918273645")
    assert [task.id for task in tasks] == ["task1_easy-own-0", "task1_easy-own-1"]
    assert "918273645" not in (tmp_path / "own.jsonl").read_text()
    assert tasks[1].digest == family_task("task1_easy", 918273646).digest
    mixed = written(tmp_path / "mixed.jsonl", "--first-seed", "4")
    assert [task.id for task in mixed] == ["task1_easy-4", "task1_easy-own-0"]


def test_private_seeds_never_repeat(tmp_path):
    tasks = [task for name in "ab" for task in written(tmp_path / f"{name}.jsonl", "--private")]
    assert len({task.digest for task in tasks}) == 4 and {task.config.seed for task in tasks} == {None}


@pytest.mark.slow
def test_the_command_prints_the_five_seed_table(tasks):
    rows = json_lines(run("floodgate.supply", "--task", "task1_easy", "--json", "--jobs", 2).stdout)
    stored = [tasks[f"task1_easy-{seed}"].meta["baselines"]["live"] for seed in range(5)]
    means = {name: np.mean([each[name] for each in stored]) for name in stored[0]}
    assert {row["agent"]: row["reward"] for row in rows} == pytest.approx(means, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_fresh_seeds_tell_the_agents_apart(family):
    agents = ["random", "greedy"] + ["rolling-lp"] * (family != "task1_easy")
    fresh = [family_task(family, seed) for seed in (7001, 7002)]
    means = [np.mean([supply_grade(task, name).reward for task in fresh]) for name in agents]
    assert all(better - worse >= 0.1 for worse, better in pairwise(means)), means


@pytest.mark.parametrize("family", FAMILIES)
def test_each_modules_grade_is_the_graders_score(family, tasks):
    module, config = FAMILIES[family]
    env = ReservoirEnv(config(), module.TASK_HORIZON, task_id=f"{family}-0")
    score = module.grade(env.run_episode(greedy))
    assert score == pytest.approx(
        floodgate.grade(tasks[env.task_id], {"transfers": env.submission()["transfers"]}).score
    )
