"""The shipped set is what its recipe makes, and is a game worth playing."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from floodgate import grade_each, load_tasks, play
from floodgate.agents.baselines import with_baselines
from floodgate.agents.rule_curve import rule_curve
from floodgate.agents.yardstick import yardstick_is_legal
from floodgate.cumberland.sample import sample_tasks
from oracle.flood.decision import best_decision, value_commit
from scoring.reward import reward_of
from sim.flood.observation import decisions, observe
from sim.flood.physics import simulate
from sim.flood.rules import make_legal
from sim.io.files import shipped_data
from tests.basins import assert_same_answers


@pytest.fixture(scope="module")
def tasks():
    return load_tasks("flood-v1-sample")


def rewards(task, mode, wanted):
    """Of each plan in `wanted`, ramped legally."""
    plans = make_legal(task.network, task.initial_state.last_release_cfs, np.array(wanted))
    submissions = [{"mode": mode, "releases_cfs": task.network.by_dam(plan)} for plan in plans]
    return np.array([result.reward for result in grade_each(task, submissions)])


def constant(task, share):
    return share * task.network.limits["release_max_cfs"] * np.ones(task.steps)


def baseline(tasks, mode, agent):
    return np.mean([task.meta["baselines"][mode][agent] for task in tasks])


@pytest.mark.slow
def test_the_recipe_makes_the_shipped_set(tasks):
    built = list(sample_tasks(shipped_data()))
    assert [task.digest for task in built] == [task.reference.digest for task in tasks]
    for made, shipped in zip(built, tasks, strict=True):
        assert made.digest == shipped.digest
        assert made.meta | {"baselines": shipped.meta["baselines"]} == shipped.meta
    assert_same_answers(with_baselines(built[15]), tasks[15])


def test_it_has_two_storms_in_three_tiers_on_one_network(tasks):
    assert sorted(Counter((task.meta["storm"], task.meta["tier"]) for task in tasks).values()) == [4] * 6
    assert len({task.network.digest for task in tasks}) == 1


def test_every_task_says_that_it_is_a_reconstruction(tasks):
    for task in tasks:
        assert task.meta["provenance"]["label"] == "reconstructed"
        assert "not comparable" in task.meta["provenance"]["note"]
        assert task.meta["operator"]["label"] in ("reconstructed", "assumed")


def test_holding_is_legal_and_clearly_worse_than_the_optimum(tasks):
    assert all(map(yardstick_is_legal, tasks))
    assert min(task.reference.lazy / task.reference.optimum for task in tasks) >= 1.05


def test_no_scenario_swamps_the_scale_of_the_live_reward(tasks):
    for task in tasks:
        assert task.reference.lazy_regret < 3 * (task.reference.lazy - task.reference.optimum)


@pytest.mark.slow
def test_no_constant_plan_does_well(tasks):
    each = [
        rewards(task, "plan", [constant(task, share) for share in np.linspace(0, 1, 101)]) for task in tasks
    ]
    assert np.mean(each, axis=0).max() <= 0.35


def most_live_reward(task, wanted, enough):
    """No regret is negative, so a few decisions already bound the reward. It stops at a bound of `enough`."""
    plan, regret = make_legal(task.network, task.initial_state.last_release_cfs, wanted), 0
    for decision in decisions(task, plan):
        regret += value_commit(*decision).regret
        if (most := reward_of(regret / task.reference.lazy_regret)) <= enough:
            break
    return most


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 1])
def test_neither_shutting_nor_opening_the_gates_does_well_live(tasks, share):
    assert np.mean([most_live_reward(task, constant(task, share), 0.25) for task in tasks]) <= 0.35


def test_hedging_matters_and_the_baselines_are_apart(tasks):
    assert baseline(tasks, "live", "scenario-optimal") == pytest.approx(1)
    assert baseline(tasks, "live", "hold") == pytest.approx(0.215, abs=1e-3)
    assert 0.3 < baseline(tasks, "live", "one-scenario") < baseline(tasks, "live", "mean-forecast") < 0.75
    assert 0.6 < baseline(tasks, "plan", "rule-curve") < 0.9


def test_dumping_water_at_the_end_does_not_pay(tasks):
    for task in tasks:
        plan = play(task, "plan", rule_curve)
        dumps = [np.where(np.arange(40) >= 40 - steps, constant(task, 1), plan) for steps in (0, 1, 2, 4, 8)]
        dumps.append(np.where(np.arange(40) == 38, constant(task, 1), plan))  # so that it is not held
        honest, *dumped = rewards(task, "plan", dumps)
        assert max(dumped) < honest


def test_crossing_a_storage_limit_does_not_pay(tasks):
    """With the limits as prices and not as rules, as in live mode, the optimum is no better."""
    for task in tasks:
        priced = replace(observe(task, "plan", task.initial_state), mode="live")
        cost = simulate(task.network, task.initial_state, task.truth, best_decision(priced).commit).cost
        assert cost == pytest.approx(task.reference.optimum)
