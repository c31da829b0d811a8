import numpy as np
import pytest

import floodgate
from oracle.flood.answers import regrets
from oracle.flood.decision import solve_in_turn
from oracle.flood.fast import working
from oracle.flood.fast.stage import Stage, stage_of
from oracle.flood.fast.warm import WARM_STARTS
from oracle.highs import minimise
from sim.flood.observation import decisions
from tests.basins import random_plans, random_task


def extremes(task, seed):
    """Gates shut, gates open, and anything between: each leaves the stretches of the one before."""
    return [random_plans(task, seed, 1, around=around)[0] for around in (-1e9, 1e9, None, -1e9)]


@pytest.mark.parametrize("lacking", ["segments", "rows"])
def test_a_set_that_is_too_narrow_gives_too_little_and_grows_until_it_is_right(lacking):
    task = floodgate.load_task("cumberland-2025-04-02-base")
    shut, opened = (next(decisions(task, releases)) for releases in extremes(task, 0)[:2])
    stage = stage_of(shut[0])
    bounds, solved = stage.two_stage_bounds(*shut), solve_in_turn(stage, *opened)
    vertex, usual = working.first_vertex(stage, bounds, solved)
    assert len(usual.variables) < 0.6 * len(vertex.variables)

    values = stage.quantities(stage.join([each.values for each in solved]))
    sliver = np.where(np.isfinite(stage.leeway()) & (lacking == "segments"), 1.0, np.inf)
    rows = np.isinf(stage.row_leeway) | (lacking != "rows")
    narrow = working.WorkingSet(stage, values - sliver, values + sliver, rows)
    right = minimise(stage.two_stage, bounds).objective
    assert minimise(narrow.program, narrow.narrow(bounds)).objective + narrow.dropped_cost < 0.999 * right
    found, grown, _ = working.solve(stage, bounds, vertex, narrow)
    assert found.objective == pytest.approx(right, 1e-10)
    assert set(grown.variables) > set(narrow.variables)


@pytest.mark.parametrize("leeway", [1e-6, 1])
@pytest.mark.parametrize("seed", range(6))
def test_regrets_are_the_whole_lps_whatever_the_leeway(monkeypatch, seed, leeway):
    usual = Stage.leeway
    monkeypatch.setattr(Stage, "leeway", lambda stage: leeway * usual(stage))
    WARM_STARTS.clear()
    task = random_task(seed, dams=1 + seed, steps=12, flow=10.0**seed, rate_orders=6)
    episodes = extremes(task, seed)
    cold = np.array([regrets(task, releases, warm=False) for releases in episodes])
    warm = [regrets(task, releases) for releases in episodes]
    np.testing.assert_allclose(warm, cold, rtol=0, atol=1e-9 * cold.max())
