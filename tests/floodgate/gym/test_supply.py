import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import floodgate
from floodgate.gym.supply_vector import SupplyVectorEnv
from floodgate.supply import ReservoirEnv
from tests.reservoirs import pair, random_task

ENV = "floodgate.gym:FloodGate/Supply-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"task": "task3_hard-0", "weather": "fresh"}])
def test_gymnasiums_checker_passes(options):
    check_env(gymnasium.make(ENV, **options).unwrapped)


def test_a_day_by_hand():
    env = gymnasium.make(ENV, task=pair({"initial_storage": [4, 2]}))
    env.reset()
    observation, reward, *_ = env.step([-0.5])  # reservoir 0 is full, so nothing can be moved to it
    assert reward == -10
    assert observation[:-2].tolist() == [1, 0.25, 0.25, 0, 0.25, 0, 0, 0, 0.25, 0, 0, 0.25, 0, 0.25]
    assert env.step([0.5])[1] == -0.75 and env.step([-np.inf])[1] == -0.125 - 10


@pytest.mark.parametrize("weather", ["task", "fresh"])
def test_an_episode_is_reservoir_envs_and_its_last_info_the_grade(weather):
    """On fresh weather, `reset(seed=3)` draws what a config with that seed does."""
    task = floodgate.load_task("task1_easy-3")
    env = gymnasium.make(ENV, task=task if weather == "task" else "task1_easy-0", weather=weather, grade=True)
    env.reset(seed=3)
    typed = ReservoirEnv.from_task(task)
    for share in np.random.default_rng(0).uniform(-1, 1, task.horizon):
        observation, reward, ended, truncated, info = env.step([share])
        _, right, done, _ = typed.step(
            np.array([[0, share], [-share, 0]]) * task.config.max_transfer_per_pair
        )
        assert (reward, ended, truncated) == (right.total, done, False) and (ended or not info)
        assert observation in env.observation_space
    grade = floodgate.grade(task, env.unwrapped.submission() | {"task_id": task.id})
    assert info["grade"] == pytest.approx(
        {n: grade[n] for n in ("reward", "rho", "cost", "optimum", "lazy", "score")}
    )


def test_observations_tell_nothing_of_the_future():
    task = random_task(1, size=3)
    weather = task.weather.copy()
    weather[5:] += 1

    def seen(task):
        env = gymnasium.make(ENV, task=task)
        return [env.reset(), *(env.step(np.ones(3)) for _ in range(6))]

    ours, theirs = seen(task), seen(task.with_weather(weather))
    assert data_equivalence(ours[:-1], theirs[:-1], exact=True) and not data_equivalence(ours[-1], theirs[-1])


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = tuple(ours.values()), tuple(theirs[key] for key in ours)
    if isinstance(ours, tuple) or getattr(ours, "dtype", None) == np.dtype(object):
        for each in zip(ours, theirs, strict=True):
            assert_same(*each)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {"task": random_task(2, size=5, horizon=9)},
        {"task": random_task(3, size=3, horizon=9), "weather": "fresh"},
        {"task": random_task(4, size=2, horizon=9), "weather": "fresh", "grade": True},
        {"task": pair(horizon=1)},
    ],
)
def test_the_vector_environment_equals_the_stock_one(mode, options):
    native = gymnasium.make_vec(ENV, 3, autoreset_mode=mode, **options)
    stock = gymnasium.make_vec(ENV, 3, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, SupplyVectorEnv)
    assert (native.action_space, native.observation_space) == (stock.action_space, stock.observation_space)

    def reset(seed=None, mask=None):
        assert_same(
            *(
                e.reset(seed=seed, options=None if mask is None else {"reset_mask": mask})
                for e in (native, stock)
            )
        )

    reset(seed=5)
    native.action_space.seed(0)
    for step in range(50):
        actions = native.action_space.sample()
        ours = native.step(actions)
        assert_same(ours, stock.step(actions))
        if mode == AutoresetMode.DISABLED and ours[2].any():
            reset(mask=ours[2])
        if step in (3, 15):  # puts the episodes out of step with each other
            reset(seed=[None, 8, 9], mask=np.array([True, step == 3, False]))
        if step == 38:
            reset()


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_bad_action_changes_nothing(batch):
    def make():
        options = {"task": random_task(2, size=3), "weather": "fresh"}
        return gymnasium.make_vec(ENV, 2, **options) if batch else gymnasium.make(ENV, **options).unwrapped

    env, twin, good = make(), make(), np.ones((*batch, 3))
    with pytest.raises(ResetNeeded):
        env.step(good)
    env.reset(seed=1), twin.reset(seed=1)
    for bad, message in (
        (good[..., :2], "should have the shape"),
        (good * np.nan, "not NaN"),
        ("x", "of numbers"),
    ):
        with pytest.raises(floodgate.InputError, match=message):
            env.step(bad)
    assert_same(env.step(good), twin.step(good))


def test_a_step_after_the_end_is_refused():
    single = gymnasium.make(ENV, task=pair(horizon=1))
    vector = gymnasium.make_vec(ENV, 1, task=pair(horizon=1), autoreset_mode=AutoresetMode.DISABLED)
    for env in single, vector:
        env.reset()
        env.step(env.action_space.sample())
        with pytest.raises(floodgate.InputError, match="ended"):
            env.step(env.action_space.sample())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "task3_hard"}, "did you mean 'task3_hard-"),
        ({"task": random_task(0, size=1)}, "nothing to decide"),
        ({"weather": "new"}, "weather: should be 'task' or 'fresh'"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(floodgate.InputError, match=message):
        gymnasium.make(ENV, **options)


def test_the_example_learns_to_beat_greedy():
    example = Path(__file__).parents[3] / "examples" / "train_supply.py"
    command = [sys.executable, example, "--task", "task2_medium-0", "--generations", "40"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    policy, greedy = (float(re.search(rf"{name}: (\S+)", output)[1]) for name in ("policy", "greedy"))
    assert policy > greedy + 0.1
