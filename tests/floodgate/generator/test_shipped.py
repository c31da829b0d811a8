"""flood-v1-test is large enough to rank models on."""

import numpy as np
import pytest

from floodgate import load_tasks
from floodgate.audit import audit
from floodgate.audit.ranks import flatness, rank_shares
from sim.io.files import shipped_sets

NAME = "flood-v1-test"


@pytest.fixture(scope="module")
def tasks():
    return load_tasks(NAME)


def test_it_is_small_on_disk_and_gives_narrow_intervals(tasks):
    assert shipped_sets()[NAME].stat().st_size < 10**7
    assert len({task.meta["storm"] for task in tasks}) == len(tasks)
    for mode, agents in tasks[0].meta["baselines"].items():
        for agent in agents:
            rewards = [task.meta["baselines"][mode][agent] for task in tasks]
            assert 1.97 * np.std(rewards, ddof=1) / len(tasks) ** 0.5 <= 0.03


def test_the_truths_rank_is_flat(tasks):
    assert flatness(np.array([rank_shares(task) for task in tasks])) > 0.01


def test_a_short_audit_finds_no_hole(tasks):
    found = audit(tasks[:60], live=0, rounds=3)
    assert not found.failed and {"plan", "live"} == {row["mode"] for row in found.baselines}
