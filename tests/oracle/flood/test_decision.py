from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.flood.answers import regrets
from oracle.flood.decision import best_decision, value_commit
from oracle.flood.fast.warm import WARM_STARTS
from sim.flood.observation import decisions, observe
from sim.flood.physics import simulate
from sim.flood.rules import release_excess, storage_excess, tolerance_cfs
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, random_plans, random_task
from tests.oracle.flood.peers import fresh_pyomo
from tests.oracle.flood.plain_lp import plain_value

seeds = st.integers(0, 10**6)


def best_plan(task):
    return best_decision(observe(task, "plan", task.initial_state))


def test_the_optimum_worked_by_hand():
    optimum, plan = best_plan(validate_task(one_dam()))
    assert optimum == pytest.approx(360)
    assert plan[0] == pytest.approx([80, 0, 80, 80])


def test_a_storage_limit_binds_a_plan():
    # With room for only 100 af more, 60 af must go down the river over its bank.
    optimum, _ = best_plan(validate_task(one_dam(storage_max_af=600, storage_cost=[])))
    assert optimum == pytest.approx(10 * (20 + 60) + 100)


@given(seeds)
def test_the_plan_replays_to_the_optimum_and_no_legal_plan_beats_it(seed):
    task = random_task(seed)
    optimum, plan = best_plan(task)
    outcome = simulate(task.network, task.initial_state, task.truth, plan)
    assert outcome.cost == pytest.approx(optimum, rel=1e-9)
    excess = release_excess(task.network, task.initial_state.last_release_cfs, plan)
    assert not np.any(list((excess | storage_excess(task.network, outcome.storage_af)).values()))
    for noise in 1e-4, 0.02, 1:
        rivals = random_plans(task, seed, 50, around=plan, noise=noise)
        assert simulate(task.network, task.initial_state, task.truth, rivals).cost.min() >= optimum * (
            1 - 1e-9
        )


@pytest.mark.slow
@pytest.mark.parametrize("dams", [1, 2, 5, 12])
def test_the_fast_path_equals_a_fresh_pyomo_solve(dams):
    task = random_task(dams, dams=dams, steps=7)
    assert best_plan(task).value == pytest.approx(
        fresh_pyomo(observe(task, "plan", task.initial_state)), 1e-9
    )
    for releases in random_plans(task, 0, 2):  # the second episode starts warm
        for observation, commit in decisions(task, releases):
            value, least = value_commit(observation, commit)
            assert value == pytest.approx(fresh_pyomo(observation, commit), 1e-9)
            assert least == pytest.approx(fresh_pyomo(observation), 1e-9)
            assert least == pytest.approx(best_decision(observation).value, 1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_values_equal_a_plain_lp_even_for_commits_in_the_tolerance(seed):
    fields = random_fields(seed, dams=1 + seed % 3, steps=7, scenarios=2)
    task = validate_task(fields)
    # Racing to a limit, and then past it by the tolerance, moves the origin of the next ramp.
    side = 1 if seed % 2 else -1
    releases = random_plans(task, seed, 1, around=side * 1e9)[0] + side * tolerance_cfs(task.network)
    for index, (observation, commit) in enumerate(decisions(task, releases)):
        start = observation.state.step
        value, least = value_commit(observation, commit)
        assert value == pytest.approx(
            plain_value(fields, releases[:, : start + commit.shape[1]], index), 1e-9
        )
        assert least == pytest.approx(plain_value(fields, releases[:, :start], index), 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("flow", [1, 1e3, 1e6])
@pytest.mark.parametrize("seed", range(3))
def test_flows_of_any_size_and_rates_over_six_orders(seed, flow):
    task = random_task(seed, dams=4, flow=flow, rate_orders=6)
    optimum, plan = best_plan(task)
    assert simulate(task.network, task.initial_state, task.truth, plan).cost == pytest.approx(optimum, 1e-8)
    for observation, commit in decisions(task, random_plans(task, seed, 1)[0]):
        assert value_commit(observation, commit).least == pytest.approx(fresh_pyomo(observation), 1e-8)


def test_regrets_do_not_depend_on_order_or_threads():
    task = random_task(3, dams=4, steps=10, scenarios=4)
    episodes = list(random_plans(task, 0, 16))
    cold = np.array([regrets(task, releases, warm=False) for releases in episodes])
    WARM_STARTS.clear()
    backwards = [regrets(task, releases) for releases in reversed(episodes)][::-1]
    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(lambda releases: regrets(task, releases), episodes))
    assert cold.min(axis=1).max() > 0
    np.testing.assert_allclose([backwards, threaded], [cold, cold], atol=1e-9 * cold.max())


def test_a_replayed_episode_gets_the_very_same_regrets():
    task = random_task(4, dams=4, steps=10, scenarios=4)
    episodes = random_plans(task, 0, 4)
    first = [regrets(task, releases) for releases in episodes]
    assert [regrets(task, releases) for releases in episodes] == first


def test_a_remembered_optimum_is_not_used_for_another_peak():
    fields = one_dam()
    fields["gauges"][0]["peak_cost"] = [{"above": 50, "rate": 20}]
    task = validate_task(fields)
    observation, commit = list(decisions(task, np.full((1, 4), 50.0)))[1]
    for peak in 170.0, 60.0, 170.0:
        seen = replace(observation, state=replace(observation.state, peak_cfs=np.array([peak])))
        assert value_commit(seen, commit) == pytest.approx(value_commit(seen, commit, warm=False))


def test_tied_optima_fall_the_same_way_whatever_was_solved_before():
    fields = random_fields(5, dams=4, steps=10)
    for dam in fields["dams"]:
        dam |= {"release_cost": [], "change_cost": [], "storage_cost": dam["storage_cost"][::3]}
    task = validate_task(fields)
    observation = observe(task, "live", task.initial_state)
    with ThreadPoolExecutor(1) as fresh:
        plan, commit = fresh.submit(
            lambda: (best_plan(task).commit, best_decision(observation).commit)
        ).result()
    for releases in random_plans(task, 0, 3):
        regrets(task, releases)
        assert np.array_equal(best_decision(observation).commit, commit)
        assert np.array_equal(best_plan(task).commit, plan)


def test_warm_starts_stay_within_their_budget(monkeypatch):
    from oracle.flood import decision
    from oracle.flood.fast import warm

    monkeypatch.setattr(warm, "CACHE_BYTES", 100_000)
    starts = warm.WarmStarts()
    monkeypatch.setattr(decision, "WARM_STARTS", starts)
    tasks = [random_task(seed, dams=3, steps=8) for seed in range(4)]
    for task in tasks:
        for releases in random_plans(task, 0, 3):
            regrets(task, releases)
    oldest, newest = (list(decisions(task, random_plans(task, 0, 1)[0]))[-1] for task in tasks[::3])
    assert starts.nearest(warm.Situation.of(*oldest)) is None
    assert starts.nearest(warm.Situation.of(*newest)) is not None
