"""`floodgate board`, on indexes that are written here as format 1 states them. It must open for ever."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from floodgate import with_reference, write_tasks
from floodgate.runs import compare, load_run
from floodgate.runs.comparison import estimate
from tests.commands import json_lines
from tests.floodgate.agents.test_yardstick import creek
from tests.floodgate.runs.commands import floodgate, small_set


def stored(name, rewards, storms=None, tiers=None, digest="d", note="Not the record.", **settings):
    """A reward may be a list of repeats, or the text of a failure."""
    rewards = [each if isinstance(each, list) else [each] for each in rewards]
    tasks = [
        {"id": f"t{n}", "digest": digest, "provenance": 0}
        | {"storm": storms and storms[n], "tier": tiers and tiers[n]}
        for n in range(len(rewards))
    ]
    episodes = [
        {"task_id": f"t{n}", "repeat": repeat, "decisions": 1, "seconds": 0.5, "submission": {}}
        | {"tokens": {"input": 0, "output": 0, "reasoning": 0}}
        | ({"ending": "failed", "reason": r} if isinstance(r, str) else {})
        | ({} if isinstance(r, str) else {"ending": "finished", "grade": {"reward": r, "regrets": []}})
        for n, each in enumerate(rewards)
        for repeat, r in enumerate(each, 1)
    ]
    provenance = [{"label": "reconstructed", "note": note}]
    index = {
        "format": 1,
        "kind": "run",
        "floodgate_version": "0.1.0",
        "settings": {"mode": "live", "prompt_version": 1, "repeats": len(rewards[0]), "agent": "a"}
        | settings,
        "task_set": {"name": "set", "kind": "flood", "digest": "s", "provenance": provenance, "tasks": tasks},
        "episodes": episodes,
    }
    Path(name).mkdir(parents=True, exist_ok=True)
    Path(name, "index.json").write_text(json.dumps(index))
    return name


def section(*runs):
    return compare([load_run(run) for run in runs]).sections[0]


def test_below_ten_storms_each_storms_mean_stands_for_the_interval():
    shape = {"storms": "xxy", "tiers": "pqp"}
    a, b = stored("a", [[1, 0.5], [0.25, 0.25], [0.5, 0.5]], **shape), stored("b", [0.25, 0.25, 1], **shape)
    board = section(a, b)
    first = board.standings[0]
    assert (first.reward.mean, first.reward.interval, first.completed, first.total) == (0.5, None, 6, 6)
    assert first.reward.by_storm == {"x": 0.5, "y": 0.5} and first.by_tier == {"p": 0.625, "q": 0.25}
    assert board.differences[0].reward.by_storm == {"x": 0.25, "y": -0.5}
    text = floodgate("board", a, b).stdout
    assert "**reconstructed**. Not the record." in text and "| 95% interval" not in text


@pytest.mark.parametrize("size", [1, 3])
def test_with_equal_storms_the_interval_is_students_on_their_means(size):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 10, size))
    storms = [str(n // size) for n in range(a.size)] if size > 1 else None
    board = section(stored("a", (a / 2 + 0.5).ravel().tolist(), storms), stored("b", (b / 2).ravel(), storms))
    a, b = a.mean(axis=1) / 2 + 0.5, b.mean(axis=1) / 2
    assert board.standings[0].reward.interval == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    assert board.differences[0].reward.interval == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    assert "| 95% interval" in floodgate("board", "a", "b").stdout


def test_the_interval_covers_the_truth_with_unequal_and_correlated_storms():
    rng, storm = np.random.default_rng(1), np.repeat(range(12), [1, 1, 1, 2, 2, 3, 3, 3, 6, 6, 9, 12])
    storms = {str(n): str(s) for n, s in enumerate(storm)}
    draws = (rng.normal(size=12)[storm] + rng.normal(0, 0.3, len(storm)) for _ in range(2000))
    intervals = [estimate(dict(zip(storms, draw, strict=True)), storms.get).interval for draw in draws]
    assert 0.91 < np.mean([low < 0 < high for low, high in intervals]) < 0.97


def test_failing_the_hard_tasks_is_no_way_to_the_top():
    runs = stored("picky", [1, "boom", "boom"]), stored("whole", [0.9, 0.4, 0.5])
    board = section(*runs)
    assert [(each.run, each.completed) for each in board.standings] == [("whole", 3), ("picky", 1)]
    assert (board.differences[0].reward.tasks, board.differences[0].reward.mean) == (1, pytest.approx(-0.1))
    assert "2 failed with boom" in floodgate("board", *runs).stdout


def test_a_run_on_some_of_the_tasks_is_compared_on_those_alone():
    whole, part = compare([load_run(stored("few", [0.5])), load_run(stored("all", [1, 0]))]).sections
    assert [(each.run, each.reward.mean) for each in whole.standings] == [("all", 0.5)]
    assert [(each.run, each.reward.mean) for each in part.standings] == [("all", 1), ("few", 0.5)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"digest": "e"}, "different digests"), ({"mode": "plan"}, "modes"), ({"prompt_version": 2}, "prompts")],
)
def test_unlike_runs_are_refused(change, cause):
    done = floodgate("board", stored("a", [1], model="m"), stored("b", [1], model="m", **change))
    assert done.exit_code == 2 and cause in done.stderr and not done.stdout


def test_one_folder_of_unlike_runs_gets_a_board_for_each():
    stored("x/a", [1]), stored("x/b", [0.5]), stored("x/c", [0.25], mode="plan")
    boards = json_lines(floodgate("board", "x", "--json", "--against", "b").stdout)
    assert [(each["mode"], list(each["settings"])) for each in boards] == [
        ("live", ["a", "b"]),
        ("plan", ["c"]),
    ]
    assert floodgate("board", "x").stdout.count("# FloodGate board") == 2
    assert "unknown run 'd'" in floodgate("board", "x", "--against", "d").stderr


def test_an_agent_may_meet_a_model_of_another_prompt_version_aloud():
    done = floodgate("board", stored("a", [1]), stored("b", [1], model="m", prompt_version=2))
    assert done.exit_code == 0 and "different prompt versions" in done.stdout


def test_a_folder_stands_for_its_runs_and_equal_names_are_told_apart():
    for name, reward in ("x/a", 1), ("x/b", 0.5), ("y/a", 0):
        stored(name, [reward])
    [board] = json_lines(floodgate("board", "x", "y/a/index.json", "--against", "x/b", "--json").stdout)
    differences = board["sections"][0]["differences"]
    assert [(each["run"], each["reward"]["mean"]) for each in differences] == [("x/a", 0.5), ("y/a", -0.5)]


def test_text_stays_text():
    bad = "<b>[x](y)|\n# \x1b[2J"
    run = stored("a<b>", [1, bad], [bad, "mean"], [bad, bad], note=bad, model=bad, model_args={bad: bad})
    text = floodgate("board", run, stored("b", [1, 1])).stdout
    assert text.count(r"\<b\>\[x\](y)\|") >= 5
    assert not any(markup in text for markup in ("<b>", "[x]", "\x1b", ")|", "\n# "))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 3', "needs a newer FloodGate"),
        ('"reward": 1', '"reward": NaN', "episodes[0].grade.reward"),
        ('"task_id": "t1"', '"task_id": "t0"', "episodes[1]: is there twice"),
        ('"ending": "finished"', '"ending": "failed"', "episodes[0]: should have a grade"),
        ('"provenance": 0', '"provenance": 3', "provenance is not in the list"),
        ("}}]}", "", "cut off"),
    ],
)
def test_a_damaged_index_gets_a_message(old, new, cause):
    index = Path(stored("a", [1, 1]), "index.json")
    index.write_text(index.read_text().replace(old, new))
    done = floodgate("board", "a")
    assert done.exit_code == 2 and "a/index.json" in done.stderr and cause in done.stderr


def with_grades(name, grades, **task_set):
    index = json.loads(Path(stored(name, [0.5] * len(grades)), "index.json").read_text())
    index["task_set"] |= task_set
    for episode, grade in zip(index["episodes"], grades, strict=True):
        episode["grade"] |= grade
    Path(name, "index.json").write_text(json.dumps(index))
    return name


@pytest.mark.parametrize(("ranked_by", "first"), [("reward", "wise"), ("outcome", "lucky")])
def test_a_set_says_which_measure_ranks_it(ranked_by, first):
    nothing_to_gain = {"outcome_reward": None}
    wise = with_grades("wise", [{"reward": 1, "outcome_reward": 0.25}, nothing_to_gain], ranked_by=ranked_by)
    lucky = with_grades("lucky", [{"outcome_reward": 0.75}, nothing_to_gain], ranked_by=ranked_by)
    board = section(wise, lucky)
    assert (board.standings[0].run, board.standings[0].floor) == (first, 0.75)
    assert abs(board.differences[0].outcome.mean) == 0.5
    text = floodgate("board", wise, lucky).stdout
    assert ("Ranked by the **outcome**" in text) == (first == "lucky")
    assert ("0.500" if first == "lucky" else "0.250") in text.split("Paired")[1].splitlines()[4].split("|")[4]


def test_the_median_rho_counts_an_illegal_episode_as_the_worst():
    run = with_grades("a", [{"rho": 0.1}, {"rho": 3}, {"rho": None}])
    assert section(run).standings[0].median_rho == 3
    assert section(with_grades("b", [{"rho": 0.1}, {"rho": None}])).standings[0].median_rho is None


def test_a_board_says_what_the_tasks_say_of_themselves():
    meta = {"forecast_provenance": {"label": "real", "note": "As issued."}, "credit": ["The agency"]}
    small_set(Path("tasks.jsonl"), meta=lambda _: meta | {"ranked_by": "outcome"})
    live, plan = (
        floodgate("run", "--tasks", "tasks.jsonl", "--agent", "hold", "--mode", mode).stdout
        for mode in ("live", "plan")
    )
    for line in "Forecasts of 3 tasks: **real**. As issued.", "Ranked by the **outcome**", "| outcome":
        assert line in live and line not in plan
    for line in "Credit: The agency", "Yardstick of 3 tasks: **hold**", "median ρ":
        assert line in live and line in plan


def test_a_board_flags_an_inflated_yardstick():
    write_tasks("tasks.jsonl", [with_reference(creek(flood=2.5))])
    assert "**inflated** on 1 task" in floodgate("run", "--tasks", "tasks.jsonl", "--agent", "hold").stdout


def test_a_run_with_code_is_marked_and_brings_the_board_to_the_outcome():
    wise = with_grades("wise", [{"reward": 1, "outcome_reward": 0.25}])
    lucky = Path(with_grades("lucky", [{"outcome_reward": 0.75}]), "index.json")
    assert section(wise, lucky).standings[0].run == "wise"
    lucky.write_text(lucky.read_text().replace('"agent": "a"', '"model": "m", "sandbox": "docker"'))
    assert section(wise, lucky).standings[0].run == "lucky"
    text = floodgate("board", wise, lucky).stdout
    assert "| lucky (code) " in text and "wise (code" not in text and "isolated" not in text


def test_grading_again_shows_the_outcome_of_live_episodes_only():
    small_set(Path("tasks.jsonl"), 1)
    for mode in "live", "plan":
        floodgate("run", "--tasks", "tasks.jsonl", "--agent", "hold", "--mode", mode, "--out", mode)
        assert ("outcome_reward" in floodgate("grade", mode).stdout) == (mode == "live")
