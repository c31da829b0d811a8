"""What is said of a graded episode."""

from unittest.mock import ANY

import numpy as np
import pytest

import floodgate
from floodgate.agents import FLOOD_AGENTS
from floodgate.review import reviews
from floodgate.review.explanations import describe, describe_decision
from floodgate.review.reviews import review_of
from scoring.explanation import explain_commit
from sim.tasks import validate_task
from tests.basins import one_dam, random_task, submission
from tests.floodgate.runs.commands import floodgate as command
from tests.floodgate.runs.commands import small_set
from tests.reservoirs import pair


def test_stored_baselines_are_shown_only_while_the_task_is_unchanged():
    stored = {"meta": {"baselines": {"plan": dict.fromkeys(FLOOD_AGENTS, 0.5)}}}
    task = floodgate.with_reference(validate_task(one_dam() | stored))
    changed = validate_task(one_dam(storage_af=501) | stored | {"reference": task.reference})

    def optimal(task):
        return (
            review_of(task, submission(task, [[50] * 4], "plan"))
            .comparison("mine")
            .rewards["scenario-optimal"]
        )

    assert optimal(task) == 0.5
    with pytest.warns(UserWarning, match="stale"):
        assert optimal(changed) == pytest.approx(1)


def test_many_small_transfers_are_named_by_the_day_and_never_above_their_limit():
    made, oracle = [np.zeros((9, 9)).tolist()] * 2, [(0.06667 * (1 - np.eye(9))).tolist()] * 2
    paid = {"reservoir 7": {"shortage_cost": 769.983}, "reservoir 8": {"overflow_cost": 1929.0}}
    decision = {"first": 1, "last": 2, "regret": 2698.983, "paid": paid, "made": made, "oracle": oracle}
    assert describe_decision(review_of(pair(), {"transfers": []}), decision) == [
        "The transfers of days 1–2 lost 2,699 points.",
        "Paid by reservoir 8 for overflow (1,929 points), reservoir 7 for shortage (770 points).",
        "On an average day the oracle, which knows the weather, would have moved 0.0666 from 0 to 8, not 0; "
        "0.0666 from 0 to 7, not 0; 0.0666 from 0 to 1, not 0. It differs on other pairs too.",
    ]


def test_a_perfect_plan_lost_nothing_and_a_broken_rule_is_put_in_words():
    task = validate_task(one_dam())
    assert describe(review_of(task, floodgate.solve(task))).splitlines()[1:] == [
        "",
        "Nothing was lost: the oracle could have done no better.",
    ]
    assert describe(review_of(task, submission(task, [[-5, -7, 0, 0]], "live"))).endswith(
        "dam, 13 Feb, 00:00 (step 0): the release is 5 cfs under its lower limit. "
        "It is past that limit at 1 later step too."
    )


def test_explain_says_that_refusals_ended_an_episode_of_a_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mute.py").write_text("def act(observation):\n    return 'No.'\n")
    command(
        "run", "--tasks", small_set(tmp_path / "a.jsonl", 1), "--agent", "mute:act", "--out", tmp_path / "run"
    )
    text = command("explain", tmp_path / "run").stdout
    assert "3 answers in a row were refused" in text and "There are no releases from 13 Feb" in text


def test_a_large_basin_is_reviewed_with_no_other_player_and_one_decision_shared_among_dams(monkeypatch):
    task = floodgate.with_reference(random_task(5, dams=9, steps=6))
    review, shared = review_of(task, reviews.baseline(task, "hold", "live")), []
    monkeypatch.setattr(reviews, "MAX_DAM_DECISIONS", 9)
    monkeypatch.setattr(reviews, "_baseline", None)
    monkeypatch.setattr(reviews, "explain_commit", lambda *made: shared.append(1) or explain_commit(*made))
    _, rewards, _, others = review.comparison("held")
    assert others == {"best plan in hindsight": {"releases_cfs": ANY}}
    assert rewards == {"oracle": 1, "yardstick": pytest.approx(rewards["held"]), "held": review.grade.reward}
    assert "the oracle would have released" in describe(review) and len(shared) == 1 < len(review.spans)
