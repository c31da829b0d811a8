from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pytest

from oracle.errors import InfeasibleError, SolverError
from oracle.highs import Bounds, Program, minimise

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


def test_a_users_own_thread_count_works_before_and_after_ours():
    def mixed():
        return [minimise(PROGRAM, bounds()).objective, users_solve(4), minimise(PROGRAM, bounds()).objective]

    with ThreadPoolExecutor(1) as fresh_thread:
        assert fresh_thread.submit(mixed).result() == [1, True, 1]
