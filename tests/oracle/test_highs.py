from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pytest

from oracle.errors import InfeasibleError, SolverError
from oracle.highs import Bounds, Program, _solvers, minimise

PROGRAM = Program(np.array([[1.0, 1.0]]), np.array([-1.0, 2.0]))  # −x + 2y, with x + y in a range


def bounds(x_most=3.0, total=(5.0, np.inf)):
    return Bounds(np.zeros(2), np.array([x_most, 4.0]), np.array(total[:1]), np.array(total[1:]))


def users_solve(threads):
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", threads)
    highs.minimize(highs.addVariable(lb=1))
    return highs.getModelStatus() == highspy.HighsModelStatus.kOptimal


def test_a_solve_without_an_optimum_is_an_error():
    assert minimise(PROGRAM, bounds()).objective == pytest.approx(1)
    with pytest.raises(InfeasibleError):
        minimise(PROGRAM, bounds(total=(8.0, np.inf)))
    with pytest.raises(SolverError):
        minimise(PROGRAM, bounds(x_most=np.inf))
    with pytest.raises(SolverError):
        minimise(PROGRAM, bounds(x_most=np.nan))


def test_a_warm_solve_sees_every_change_since_the_last():
    other = Program(np.array([[1.0, 1.0]]), np.array([-1.0, 3.0]))
    solves = [
        (PROGRAM, bounds(), 1),
        (PROGRAM, bounds(x_most=2.0), 4),
        (PROGRAM, bounds(x_most=2.0, total=(6.0, np.inf)), 6),
        (other, bounds(x_most=2.0, total=(6.0, np.inf)), 10),
    ]
    for program, limits, least in solves:
        assert minimise(program, limits, warm=True).objective == pytest.approx(least)
    minimise(PROGRAM, bounds())
    assert minimise(program, limits, warm=True).objective == pytest.approx(least)
    with pytest.raises(InfeasibleError):
        minimise(program, limits._replace(column_high=np.ones(2)), warm=True)
    assert minimise(program, limits, warm=True).objective == pytest.approx(least)


def test_a_users_own_thread_count_works_before_and_after_ours():
    def mixed():
        return [minimise(PROGRAM, bounds()).objective, users_solve(4), minimise(PROGRAM, bounds()).objective]

    with ThreadPoolExecutor(1) as fresh_thread:
        assert fresh_thread.submit(mixed).result() == [1, True, 1]


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_time_limit_that_is_no_time_is_named(monkeypatch, seconds):
    monkeypatch.setenv("FLOODGATE_SOLVE_SECONDS", seconds)
    with pytest.raises(SolverError, match=f"FLOODGATE_SOLVE_SECONDS: .* not '{seconds}'"):
        minimise(PROGRAM, bounds())


def test_the_time_limit_is_for_each_solve_and_not_for_all_of_a_threads(monkeypatch):
    def solve_then_limit():
        while _solvers.highs.getRunTime() < 0.3:
            minimise(PROGRAM, bounds())
        monkeypatch.setenv("FLOODGATE_SOLVE_SECONDS", "0.25")
        return minimise(PROGRAM, bounds()).objective

    with ThreadPoolExecutor(1) as fresh_thread:
        assert fresh_thread.submit(solve_then_limit).result() == 1


def test_an_optimum_that_breaks_a_row_is_solved_again_and_never_returned(monkeypatch):
    """On long routes HiGHS has called such a point optimal, 20 cfs off a row, after unstable pivots."""
    usual, spoilt = highspy.Highs.getSolution, [True]

    def solution(highs):
        found = usual(highs)
        if spoilt and spoilt.pop():
            found.col_value = [3.0, 1.99]
        return found

    monkeypatch.setattr(highspy.Highs, "getSolution", solution)
    assert minimise(PROGRAM, bounds()).values == pytest.approx([3, 2])
    spoilt += [True] * 4
    with pytest.raises(SolverError, match="keeps the LP's rows"):
        minimise(PROGRAM, bounds())
