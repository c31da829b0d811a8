"""Rewards are measured from a bound that a plan can reach, in any unit of volume."""

import json

import numpy as np
import pytest

import floodgate
from floodgate.episodes import start_episode
from floodgate.training import dense_reward
from oracle.supply import limits, plans
from sim.supply.config import build_monthly_params
from sim.tasks import task_line, validate_task
from tests.reservoirs import pair, random_plans, random_task


def city_and_farm():
    """The LP would leave the farm short and keep its water for the city, which no plan can do."""
    config = {
        "capacities": [10, 10],
        "initial_storage": [0, 5],
        "transfer_cost_matrix": [[0, 0.2], [0.2, 0]],
        "penalty_shortage": [10, 1],
        "max_transfer_per_pair": 0.2,
        "rain_monthly_params": build_monthly_params([(0.1, 0.05)] * 2),
        "demand_monthly_params": build_monthly_params([(0.5, 0.05)] * 2),
        "seed": 1,
    }
    return pair(config, horizon=30)


def test_the_best_plan_earns_1_with_uneven_penalties():
    task = floodgate.with_reference(city_and_farm())
    assert task.reference.optimum == pytest.approx(110.339511) and floodgate.verify(task) == []
    for each in task, city_and_farm():
        grade = floodgate.grade(each, {"transfers": task.reference.transfers})
        assert (grade.reward, dense_reward(grade)) == pytest.approx((1, 1))
    assert json.loads(task_line(task))["format"] == 1


@pytest.mark.parametrize("left_out", [{}, {"replayed": None}])
def test_a_stored_bound_that_is_out_of_reach_is_not_used(left_out):
    fields = floodgate.with_reference(city_and_farm()).model_dump(mode="json")
    fields["reference"] |= {"optimum": 73.168585} | left_out  # the LP's
    task = validate_task(fields | {"meta": {"baselines": {"live": {"greedy": 0.248}}}})
    with pytest.warns(UserWarning, match="optimum that its plan does not reach"):
        assert floodgate.grade(task, {"transfers": task.reference.transfers}).reward == pytest.approx(1)
    assert floodgate.verify(task)[0].startswith("reference.optimum: is 73.168585, but solves to 110.3395")
    assert floodgate.with_reference(task).meta == {}


@pytest.mark.slow
def test_an_explanation_adds_up_to_the_loss_against_that_bound():
    task = floodgate.with_reference(city_and_farm())
    best, idle = (
        [decision["regret"] for decision in floodgate.explain(task, {"transfers": plan}).decisions]
        for plan in (task.reference.transfers, np.zeros((30, 2, 2)))
    )
    assert (sum(best), sum(idle)) == pytest.approx((0, 125.968585 - 110.339511), abs=1e-5)


@pytest.mark.slow
def test_a_search_that_is_cut_short_stores_its_proven_bound(monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 1)
    task = floodgate.with_reference(random_task(2, size=4, horizon=24))
    stored, read = task.reference, validate_task(json.loads(task_line(task)))
    relaxed = plans.best_plan(task.network, task.initial_storage, task.weather).cost
    assert relaxed < stored.optimum < floodgate.solve(task, exact=True).exact <= stored.replayed + 1e-9
    assert (read.format, read.fresh_reference.node_limit, floodgate.verify(read)) == (2, 1, [])


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("seed", range(3))
def test_the_unit_of_volume_changes_no_reward_or_score(seed, unit):
    usual, scaled = (random_task(seed, size=3, unit=each) for each in (1, unit))
    for plan in *random_plans(usual, 3), np.zeros((12, 3, 3)), np.array(floodgate.solve(usual).transfers):
        right, found = (
            floodgate.grade(usual, {"transfers": plan}),
            floodgate.grade(scaled, {"transfers": plan * unit}),
        )
        assert (found.reward, found.score) == pytest.approx((right.reward, right.score), abs=1e-6)


def test_a_wrong_reference_is_found_in_tiny_units():
    fields = floodgate.with_reference(random_task(0, size=2, unit=1e-10)).model_dump(mode="json")
    fields["reference"]["lazy"] *= 1.1
    assert floodgate.verify(fields)[0].startswith("reference.lazy")


def test_a_task_too_large_to_solve_is_refused_before_it_is_played():
    task = random_task(0, size=200, horizon=500)
    for use in floodgate.solve, start_episode, lambda task: floodgate.grade(task, {"transfers": []}):
        with pytest.raises(floodgate.InputError, match=r"horizon: 500 days of 200 .* the limit is 50 days"):
            use(task)
