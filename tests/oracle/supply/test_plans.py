from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest.mock import patch

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given
from hypothesis import strategies as st

import floodgate
from oracle.supply import plans
from oracle.supply.model import hindsight_model
from sim.supply.physics import total_cost
from tests.commands import json_lines, run
from tests.reservoirs import pair, random_plans, random_task

seeds = st.integers(0, 10**6)


def rationing():
    """The LP keeps reservoir 0's water through day 1, for 1 to use on day 2. The simulator cannot.

    Reservoir 1 has no room until day 2, so that the only way is to go short at 0, which costs 1, not 5.
    """
    config = {"capacities": [1, 1], "initial_storage": [1, 1], "penalty_shortage": [1, 5]}
    return pair(config, horizon=2, rain=[[0, 0]] * 2, demand=[[1, 1], [0, 1]])


def test_a_task_that_is_solved_by_hand():
    solution = floodgate.solve(pair(), "live")
    assert (solution.optimum, solution.replayed, solution.lazy) == pytest.approx((2, 2, 44))
    assert solution.mode == "plan" and "exact" not in solution


def test_the_milp_closes_the_gap_that_rationing_leaves():
    solution = floodgate.solve(rationing(), exact=True)
    assert (solution.optimum, solution.replayed, solution.exact) == pytest.approx((5, 5, 5))
    task = rationing()
    assert plans.best_plan(task.network, task.initial_storage, task.weather).cost == pytest.approx(1.5)


@pytest.mark.slow
@given(seeds)
def test_no_policy_beats_the_milp_nor_the_milp_the_bound(seed):
    task = random_task(seed, horizon=8)
    solution = floodgate.solve(task, exact=True)
    nearby = np.array(solution.transfers) + 0.02 * random_plans(task, 100)
    costs = total_cost(task.network, task.simulate(np.concatenate([random_plans(task, 100), nearby])))
    assert solution.optimum - 1e-7 <= solution.exact <= min(*costs, solution.replayed, solution.lazy) + 1e-6
    assert floodgate.grade(task, solution).cost == pytest.approx(solution.exact)
    milp = plans.exact_plan(task.network, task.initial_storage, task.weather)
    assert milp.cost == pytest.approx(solution.exact, abs=1e-6)  # the simulator follows it to the letter


@pytest.mark.slow
@given(seeds)
def test_sifting_finds_the_whole_lps_optimum_and_a_plan_as_good(seed):
    task = random_task(seed, size=2 + seed % 12, horizon=12)
    known = task.network, task.initial_storage, task.weather
    with patch.object(plans, "SIFT_ABOVE", 200):
        whole = plans.best_plan(*known)
    with patch.object(plans, "SIFT_ABOVE", 0):
        sifted = plans.best_plan(*known)
    assert sifted.cost == pytest.approx(whole.cost, rel=1e-9, abs=1e-9)
    model = hindsight_model(*known)
    for day, transfers in zip(model.day.values(), sifted.transfers, strict=True):
        for pair_of_lakes, transfer in day.transfer.items():
            transfer.fix(transfers[pair_of_lakes])
    pyo.assert_optimal_termination(pyo.SolverFactory("highs").solve(model))
    assert pyo.value(model.cost) == pytest.approx(whole.cost, rel=1e-7, abs=1e-7)


def test_the_milp_finds_what_trying_every_plan_finds():
    rng, gaps = np.random.default_rng(0), 0
    moves = [[[0, a], [b, 0]] for a, b in ((0, 0), (1, 0), (2, 0), (0, 1), (0, 2))]
    every = np.array(list(product(moves, repeat=5)), float)
    config = {"capacities": [2, 2], "initial_storage": [1, 1], "penalty_shortage": [1, 6]}
    for rain, demand in rng.integers(0, 3, (12, 2, 5, 2)).tolist():
        task = pair(config | {"penalty_overflow": [2, 9]}, horizon=5, rain=rain, demand=demand)
        solution = floodgate.solve(task, exact=True)
        assert solution.exact == pytest.approx(total_cost(task.network, task.simulate(every)).min())
        assert solution.optimum == pytest.approx(solution.exact)
        gaps += solution.exact > plans.best_plan(task.network, task.initial_storage, task.weather).cost + 1e-6
    assert gaps


@pytest.mark.parametrize("seed", range(6))
def test_the_compiled_lp_is_the_pyomo_model(seed):
    task = random_task(seed, size=1 + seed % 4)
    model = hindsight_model(task.network, task.initial_storage, task.weather)
    pyo.SolverFactory("highs").solve(model)
    compiled = plans.best_plan(task.network, task.initial_storage, task.weather)
    assert compiled.cost == pytest.approx(pyo.value(model.cost), abs=1e-8)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_volume_makes_no_difference(unit):
    usual, scaled = (floodgate.solve(random_task(2, size=3, unit=each), exact=True) for each in (1, unit))
    assert (scaled.optimum / unit, scaled.exact / unit) == pytest.approx((usual.optimum, usual.exact))


@pytest.mark.parametrize(
    ("config", "optimum"),
    [
        ({"max_transfer_per_pair": 0}, 44),
        ({"penalty_shortage": [0, 0], "penalty_overflow": [0, 0], "transfer_cost_matrix": [[0, 0]] * 2}, 0),
        (
            {
                "drought_start_day": 1,
                "drought_end_day": 9,
                "drought_rain_scale": 0,
                "drought_demand_scale": 0,
            },
            0,
        ),
    ],
)
def test_a_task_with_nothing_to_gain_is_solved(config, optimum):
    assert floodgate.solve(pair(config), exact=True).optimum == pytest.approx(optimum)


def test_plans_are_the_same_in_any_order_and_from_threads():
    tasks = [random_task(seed, size=3, horizon=10) for seed in range(900, 906)]
    with ThreadPoolExecutor(6) as pool:
        threaded = list(pool.map(floodgate.solve, tasks * 3))
    assert threaded == [floodgate.solve(task) for task in reversed(tasks)][::-1] * 3


@pytest.mark.parametrize("solve", [plans.best_plan, plans.exact_plan])
def test_running_out_of_time_is_an_error(monkeypatch, solve):
    task = random_task(2, size=4, horizon=40)
    monkeypatch.setenv("FLOODGATE_SOLVE_SECONDS", "1e-9")
    with pytest.raises(floodgate.SolverError, match="no optimum within 1e-09 s"):
        solve(task.network, np.array(task.config.initial_storage), task.weather)


@pytest.mark.slow
def test_the_command_prints_submissions_and_stores_references(tmp_path):
    file = tmp_path / "tasks.jsonl"
    task = random_task(2, size=4)
    floodgate.write_tasks(file, [task])
    solved = run("oracle.solve", file, "--exact", "--json", "--out", file).stdout
    [line], plain = json_lines(solved), floodgate.solve(task)
    assert plain.optimum == line["optimum"] == line["exact"] == line["replayed"] == plain.replayed
    [grade] = json_lines(run("scoring.grade", "-", "--tasks", file, "--json", input=solved).stdout)
    assert grade["cost"] == line["exact"]
    assert floodgate.load_tasks(file)[0].reference == floodgate.with_reference(task).reference
