import numpy as np
import pytest

from floodgate.builder.reduction import reduce_ensemble


def test_each_cluster_is_stood_for_by_its_middle_and_weighted_by_its_size():
    kept, probabilities = reduce_ensemble(np.array([10, 11, 12, 13, 14, 50, 51, 52, 900.0])[:, None, None], 3)
    assert kept[1] in (5, 6) and kept[0] < 5 and kept[2] == 8
    assert probabilities == pytest.approx([5 / 9, 3 / 9, 1 / 9])


def test_the_highest_flow_and_the_largest_volume_are_both_kept():
    members = np.random.default_rng(0).uniform(0, 100, (40, 2, 10))
    members[7, 1, -1] = 101
    members[21] = 70
    assert {7, 21} < set(reduce_ensemble(members, 3)[0])


def test_a_single_scenario_is_a_central_member_and_not_the_wettest():
    kept, probabilities = reduce_ensemble(np.arange(9.0)[:, None, None], 1)
    assert (kept.tolist(), probabilities.tolist()) == ([4], [1])


def test_equal_members_each_keep_some_probability():
    kept, probabilities = reduce_ensemble(np.ones((6, 1, 4)), 4)
    assert len(set(kept)) == 4 and probabilities.min() > 0 and probabilities.sum() == pytest.approx(1)
