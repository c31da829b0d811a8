"""What is said of a graded episode."""

import numpy as np
import pytest

import floodgate
from floodgate.agents import FLOOD_AGENTS
from floodgate.review.explanations import describe_decision
from floodgate.review.reviews import review_of
from sim.tasks import validate_task
from tests.basins import one_dam, submission


def test_stored_baselines_are_shown_only_while_the_task_is_unchanged():
    stored = {"meta": {"baselines": {"plan": dict.fromkeys(FLOOD_AGENTS, 0.5)}}}
    task = floodgate.with_reference(validate_task(one_dam() | stored))
    changed = validate_task(one_dam(storage_af=501) | stored | {"reference": task.reference})

    def optimal(task):
        return review_of(task, submission(task, [[50] * 4], "plan")).rewards("mine")["scenario-optimal"]

    assert optimal(task) == 0.5
    with pytest.warns(UserWarning, match="stale"):
        assert optimal(changed) == pytest.approx(1)


def test_many_small_transfers_are_not_called_nothing():
    made, oracle = [(0.1 * (1 - np.eye(9))).tolist()], [np.zeros((9, 9)).tolist()]
    decision = {
        "kind": "supply",
        "first": 1,
        "last": 1,
        "regret": 1.0,
        "by_dam": {},
        "paid": {},
        "made": made,
        "oracle": oracle,
    }
    assert describe_decision(decision)[-1] == (
        "It moved 0.1 from 0 to 1, 0.1 from 0 to 2, 0.1 from 0 to 3 and more; "
        "the oracle would have moved nothing."
    )
