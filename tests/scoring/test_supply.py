import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest

import floodgate
from tests.commands import json_lines, run, write_lines
from tests.reservoirs import pair, random_plans, random_task

STILL, MOVE = [[0, 0], [0, 0]], [[0, 1], [0, 0]]


def test_the_reward_measures_the_cost_between_the_bound_and_no_transfers():
    grade = floodgate.grade(pair(), {"transfers": [MOVE] * 3 + [STILL], "mode": "live", "id": 7})
    assert (grade.cost, grade.rho, grade.reward) == pytest.approx((12.5, 0.25, 0.2 + 0.8 / math.e))
    assert (grade.mode, grade.id, grade.score, grade.violations) == ("live", 7, None, [])


def test_where_no_transfers_is_best_regret_is_measured_against_the_bound():
    task = pair({"transfer_cost_matrix": [[0, 22], [22, 0]]})
    assert floodgate.grade(task, {"transfers": [STILL] * 4}).reward == pytest.approx(1)
    assert floodgate.grade(task, {"transfers": [MOVE] * 4}).rho == pytest.approx((88 - 44) / 44)


@pytest.mark.parametrize("days", [0, 3])
def test_an_unfinished_episode_gets_its_share(days):
    grade = floodgate.grade(pair(grader="easy"), {"transfers": [MOVE] * days})
    assert grade.reward == pytest.approx(0.2 * days / 4)
    assert (grade.rho, grade.cost, grade.score, grade.violations[0]["day"]) == (None, None, None, days + 1)


@pytest.mark.parametrize(
    ("grader", "drought", "score"),
    [
        ("easy", None, 0.7 * 6 / 8 + 0.3 * 5 / 8),
        ("medium", None, 0.5 * 2 / 4 + 0.5 * 1 / 4),
        ("hard", (3, 4), 0.3 * 6 / 8 + 0.3 * 2 / 4 + 0.4 * (1 - 1 / 4)),
        ("hard", None, 0.3 * 6 / 8 + 0.3 * 5 / 8 + 0.4),
        ("hard", (1, 9), 0.3 * 6 / 8 + 0.3 + 0.4 * (1 - 3 / 6)),
    ],
)
def test_scores_by_hand(grader, drought, score):
    """Reservoir 0 overflows on days 1 and 2, and reservoir 1 falls short by 1 on days 1 to 3."""
    config = dict(zip(("drought_start_day", "drought_end_day"), drought or (), strict=False))
    weather = {"rain": [[1, 0], [1, 0], [0, 0], [0, 3]], "demand": [[0, 1], [0, 1], [0, 1], [0, 3]]}
    task = pair(config, grader=grader, **weather)
    assert floodgate.grade(task, {"transfers": [STILL] * 4}).score == pytest.approx(score)


@pytest.mark.parametrize(
    ("transfers", "message"),
    [
        ([STILL] * 5, "transfers: has 5 days for a horizon of 4"),
        (
            [STILL, [[0, 0]]],
            "transfers[1]: should be 2 rows (from) of 2 numbers (to), but has the shape (1, 2)",
        ),
        ([[[0, 0], [0]]], "transfers[0]: should be 2 rows"),
        ([STILL, [[math.nan, 0], [0, 0]]], "transfers[1][0][0]: should be a number, not NaN"),
        *[([[[0, bad], [0, 0]]], "transfers[0][0][1]: should be a valid number") for bad in (True, None)],
        (STILL, "transfers[0][0]: should be a list"),
    ],
)
def test_a_malformed_submission_is_refused(transfers, message):
    with pytest.raises(floodgate.InputError, match=re.escape(message)):
        floodgate.grade(pair(), {"transfers": transfers})


def test_a_grade_does_not_depend_on_the_batch():
    task = random_task(2, size=3)
    a, b, c = ({"transfers": plan} for plan in random_plans(task, 3))
    short = {"transfers": a["transfers"][:5]}
    first, refused, *rest = floodgate.grade_each(task, [a, {"transfers": 1}, short, b, c])
    assert isinstance(refused, floodgate.InputError)
    assert [first, *rest] == [floodgate.grade(task, each) for each in (a, short, b, c)]


def test_a_stale_reference_is_not_used():
    stale = floodgate.with_reference(pair()).model_copy(update={"horizon": 2})
    with pytest.warns(UserWarning, match="stale"):
        assert floodgate.grade(stale, {"transfers": [MOVE] * 2}).optimum == pytest.approx(1)


def test_the_command_grades_shipped_tasks_without_a_solver(tmp_path):
    flood = {"task_id": "task1_easy-0", "releases_cfs": {}}
    huge = json.dumps({"task_id": "task1_easy-0", "transfers": np.ones((30, 2, 2)).tolist()}).replace(
        "1.0", "1e999"
    )
    file = write_lines(tmp_path / "submissions.jsonl", flood, huge)
    done = run("scoring.grade", file, "--json")
    refused, grade = json_lines(done.stdout)
    assert done.returncode == 2 and "submissions.jsonl:1: transfers: missing" in refused["error"]
    assert 0.2 < grade["reward"] < 1
    command = [sys.executable, "-X", "importtime", "-m", "scoring.grade", file]
    imports = subprocess.run(command, capture_output=True, text=True).stderr
    assert "scoring.supply" in imports and not re.search("pyomo|scipy|highspy|pandas", imports)
