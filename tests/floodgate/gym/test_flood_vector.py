import copy

import gymnasium
import highspy
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

import floodgate
from floodgate.generator import GeneratedTasks
from floodgate.gym.flood_vector import FloodVectorEnv
from sim.flood.physics import simulate
from sim.flood.terms import COST_TERMS
from sim.tasks import as_task, validate_task
from tests.basins import ADDITIONS, misforecast, one_dam, random_fields, with_additions
from tests.vectors import assert_equals_the_stock_one, assert_same

ID = "floodgate.gym:FloodGate/Flood-v0"


def one_river(seed, additions=(), count=3):
    """Tasks that differ in their prices, limits, storages and flows, and in any levels that move."""
    base, tasks = random_fields(seed, dams=3, steps=7), []
    if additions:
        base = with_additions(base, [each for each in additions if each != "levels"])
    for index in range(count):
        fields, rng = copy.deepcopy(base) | {"id": f"task-{index}"}, np.random.default_rng(index)
        for place in fields["dams"] + fields["gauges"]:
            for hinge in (
                hinge for name in COST_TERMS for hinge in place.get(name, ()) if hinge["rate"] != 50
            ):
                hinge["rate"] *= rng.uniform(0.5, 2)
            for name in "storage_af", "ramp_up_cfs", "inflow_cfs", "local_cfs":
                if name in place:
                    place[name] = (np.array(place[name]) * rng.uniform(1, 1.001)).tolist()
        tasks.append(validate_task(with_additions(fields, ["levels"], index) if additions else fields))
    return tasks


def four_rivers():
    """Of one shape, but with other routes, hinges and formats."""
    outlets = {"storage_af_cfs": [[100, 40], [1000, 300]], "rate": 5}
    return [
        one_dam(),
        one_dam(outlets=outlets) | {"format": 2, "id": "narrow"},
        one_dam(change_cost=[{"above": 0, "rate": 1}]) | {"id": "stiff"},
        one_dam() | {"id": "slow", "routes": [{"from": "dam", "to": "town", "weights": [0.5]}]},
    ]


SETS = {"format 1": one_river(1), "format 2": one_river(2, ADDITIONS), "rivers": four_rivers()}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", SETS)
def test_it_equals_the_stock_one_to_the_last_bit(name, mode):
    native = assert_equals_the_stock_one(ID, 5, mode, {"task": SETS[name], "reward": "cost"}, steps=20)
    assert isinstance(native, FloodVectorEnv)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_equals_the_stock_one_in_regrets_and_grades(mode):
    assert_equals_the_stock_one(
        ID, 3, mode, {"task": [*four_rivers()[:2], misforecast()]}, steps=8, tolerance=1e-7
    )


@pytest.mark.parametrize("name", SETS)
def test_each_episode_of_a_batch_pays_its_own_tasks_cost(name):
    tasks = {task.id: task for task in map(as_task, SETS[name])}
    envs = gymnasium.make_vec(ID, 16, task=tasks.values(), reward="cost")
    envs.action_space.seed(0)
    ids, info, total = envs.reset(seed=0)[1]["task_id"], {}, 0
    while "cost" not in info:
        _, rewards, _, _, info = envs.step(envs.action_space.sample())
        total += rewards
    assert set(ids) == set(tasks)
    for env, task in enumerate(tasks[each] for each in ids):
        releases = np.array([info["releases_cfs"][dam.id][env] for dam in task.dams])
        plans = np.array([releases, task.lazy_releases("plan")])
        cost, lazy = simulate(task.network, task.initial_state, task.truth, plans).cost
        assert (info["cost"][env], info["lazy"][env], -total[env]) == pytest.approx((cost, lazy, cost / lazy))


@pytest.mark.parametrize("task", [GeneratedTasks(), one_river(3)])
@pytest.mark.parametrize("kind", ["vector_entry_point", "sync"])
def test_the_cost_reward_solves_nothing(kind, task, monkeypatch):
    monkeypatch.setattr(highspy.Highs, "run", lambda _: pytest.fail("an LP was solved"))
    envs = gymnasium.make_vec(ID, 2, kind, task=task, reward="cost")
    envs.reset(seed=0)
    assert any("cost" in info for info in [envs.step(envs.action_space.sample())[4] for _ in range(12)])


def test_a_first_draw_looks_like_the_finished_task():
    generator = GeneratedTasks(dams=1, basins=1, days=3)
    index = next(index for index, task in enumerate(generator) if not task.meta["redraws"])
    tasks = generator.first_draw(index), generator[index]
    assert_same(*(gymnasium.make(ID, task=task, reward="cost").reset()[0] for task in tasks))


def test_a_bad_step_changes_nothing():
    envs, twin = (
        gymnasium.make_vec(ID, 2, task=one_dam(), reward="cost", autoreset_mode=AutoresetMode.DISABLED)
        for _ in range(2)
    )
    good = np.ones((2, 2))
    with pytest.raises(ResetNeeded):
        envs.step(good)
    envs.reset(seed=1), twin.reset(seed=1)
    for bad, message in (good[0], "should have the shape"), (good * np.nan, "not NaN"):
        with pytest.raises(floodgate.InputError, match=message):
            envs.step(bad)
    for _ in range(2):
        assert_same(envs.step(good), twin.step(good))
    with pytest.raises(floodgate.InputError, match="ended"):
        envs.step(good)
