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
from floodgate.generator import GeneratedTasks
from floodgate.gym.supply_vector import SupplyVectorEnv
from floodgate.supply import ReservoirEnv
from sim.tasks import write_tasks
from tests.reservoirs import pair, random_task
from tests.vectors import assert_equals_the_stock_one, assert_same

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
    assert isinstance(assert_equals_the_stock_one(ENV, 3, mode, options), SupplyVectorEnv)


@pytest.mark.parametrize("given", ["a list", "a file", "a generator"])
def test_resets_draw_from_many_tasks_singly_and_in_a_vector(given, tmp_path):
    tasks = [
        random_task(seed, size=3, horizon=4 + seed).model_copy(update={"id": f"t{seed}"}) for seed in (0, 1)
    ]
    write_tasks(tmp_path / "tasks.jsonl", tasks)
    generator = GeneratedTasks("supply", difficulty="easy", size=2, solved=False)
    task = {"a list": tasks, "a file": tmp_path, "a generator": generator}[given]
    env, envs = gymnasium.make(ENV, task=task), gymnasium.make_vec(ENV, 6, task=task)
    played = set()
    for seed, observation in enumerate(envs.reset(seed=0)[0]):
        assert_same(env.reset(seed=seed)[0], observation)
        played.add(env.unwrapped.submission()["task_digest"])
    assert played == {each.digest for each in (generator if task is generator else tasks)}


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
        ({"task": "supply-v1"}, "has 2 reservoirs and .* all need the same number"),
        ({"task": "flood-v1-sample"}, "flood"),
        ({"task": []}, "at least one"),
        ({"weather": "new"}, "weather: should be 'task' or 'fresh'"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(floodgate.InputError, match=message):
        gymnasium.make(ENV, **options)


@pytest.mark.slow
def test_the_example_learns_to_beat_greedy():
    example = Path(__file__).parents[3] / "examples" / "train_supply.py"
    command = [sys.executable, example, "--task", "task2_medium-0", "--generations", "40"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    policy, greedy = (float(re.search(rf"{name}: (\S+)", output)[1]) for name in ("policy", "greedy"))
    assert policy > greedy + 0.1
