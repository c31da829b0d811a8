import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodgate.records.series import HOUR, Series, means_over


def hours(*values):
    return np.array(values, float) * HOUR


@given(st.lists(st.floats(-1e4, 1e5), min_size=2, max_size=30), st.integers(1, 24), st.integers(1, 9))
def test_any_steps_hold_the_same_volume(values, every, steps):
    times = hours(*range(0, every * len(values), every))
    edges = np.linspace(0, every * len(values) * HOUR, steps + 1)
    means = Series.means(times, np.array(values), ending=False).mean_over(edges, 0).values
    assert means.mean() == pytest.approx(np.mean(values), abs=1e-6)


def test_a_stamp_ends_or_begins_its_hour_and_readings_are_joined_by_lines():
    times, values, edges = hours(1, 2, 3), np.array([10.0, 20, 60]), hours(1, 3)
    assert Series.means(times, values, ending=True).mean_over(edges, 0).values == [40]
    assert Series.means(times, values, ending=False).mean_over(edges, 0).values == [15]
    assert Series.readings(times, values).mean_over(edges, 0).values == [27.5]


def test_short_gaps_are_filled_and_flagged_and_long_ones_left():
    series = Series.means(hours(0, 1, 3, 4, 9), np.array([10.0, 10, 30, 30, 50]), ending=False)
    values, filled = series.mean_over(hours(*range(-1, 11)), 2 * HOUR)
    np.testing.assert_equal(values, [np.nan, 10, 10, 20, 30, 30, *[np.nan] * 4, 50])
    assert np.flatnonzero(filled).tolist() == [3]
    assert series.mean_over(hours(2, 3), 2 * HOUR, hold=True).values == [10]


def test_days_of_23_and_25_hours_leave_no_gap():
    series = Series.means(hours(0, 24, 47, 71, 96, 120), np.full(6, 5.0), ending=False)
    assert not len(series.gaps) and series.mean_over(hours(0, 144), 0).values == [5]


@pytest.mark.parametrize(("last", "mean"), [(60.0, 50), (np.nan, np.nan)])
def test_members_go_onto_steps_alike_whether_or_not_they_share_their_times(last, mean):
    flows = np.array([[1.0, 3, 5, 7], [10, 20, 40, last]])
    members = [Series.means(hours(0, 1, 2, 3), each, ending=False) for each in flows]
    np.testing.assert_equal(means_over(members, hours(0, 2, 4), 0), [[2, 6], [15, mean]])
