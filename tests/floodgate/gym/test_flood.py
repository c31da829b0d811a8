import numpy as np
import pytest

import floodgate
from sim.tasks import validate_task
from tests.basins import one_dam, random_task

gymnasium = pytest.importorskip("gymnasium")
env_checker = pytest.importorskip("gymnasium.utils.env_checker")

ID = "floodgate.gym:FloodGate/Flood-v0"


def roll_out(env, policy, seed=0):
    env.reset(seed=seed)
    env.action_space.seed(seed)
    rewards, done = [], False
    while not done:
        observation, reward, done, _, info = env.step(policy(env))
        assert observation in env.observation_space
        rewards.append(reward)
    return rewards, info["grade"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reward", ["regret", "cost"])
def test_the_checker_passes_on_the_shipped_tasks(reward):
    env_checker.check_env(gymnasium.make(ID, reward=reward).unwrapped)


@pytest.mark.parametrize("seed", range(5))
def test_any_action_is_legal_and_the_rewards_add_up_to_the_grade(seed):
    task = random_task(seed, dams=3)
    env = gymnasium.make(ID, task=task)
    regrets, grade = roll_out(env, lambda env: 3 * env.action_space.sample(), seed)
    regraded = floodgate.grade(task, env.unwrapped.submission())
    assert regraded.violations == []
    assert (-sum(regrets), grade["reward"]) == pytest.approx((regraded.rho, regraded.reward))

    costs, grade = roll_out(
        gymnasium.make(ID, task=task, reward="cost"), lambda env: 3 * env.action_space.sample(), seed
    )
    assert (-sum(costs), grade["reward"]) == pytest.approx(
        (regraded.cost / floodgate.solve(task).lazy, regraded.reward)
    )


def test_an_action_spans_the_legal_range_and_zero_holds():
    env = gymnasium.make(ID, task=validate_task(one_dam(ramp_up_cfs=100, ramp_down_cfs=80)))
    env.reset()
    env.step([0, 1])
    env.step([-1, -0.5])
    assert env.unwrapped.submission()["releases_cfs"] == {"dam": [50, 150, 70, 35]}
    assert roll_out(env, lambda env: np.zeros(2))[0] == pytest.approx([-480 / 540, -60 / 540])


@pytest.mark.parametrize(
    ("action", "message"), [([0], "shape"), ([0, np.nan], r"action\[1\]"), ("up", "numbers")]
)
def test_a_bad_action_changes_nothing(action, message):
    env = gymnasium.make(ID, task=validate_task(one_dam()), disable_env_checker=True)
    env.reset()
    with pytest.raises(floodgate.InputError, match=message):
        env.step(action)
    assert [env.step([0, 0])[2] for _ in range(2)] == [False, True]
    with pytest.raises(floodgate.InputError, match="over"):
        env.step([0, 0])


@pytest.mark.parametrize("reward", ["regret", "cost"])
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_works_under_the_stock_vector_environments(mode, reward):
    options = {"context": "spawn"} if mode == "async" else {}
    envs = gymnasium.make_vec(ID, 2, mode, options, task=validate_task(one_dam()), reward=reward)
    envs.reset(seed=0)
    *_, (_, _, ended, _, info) = (envs.step(np.zeros((2, 2))) for _ in range(2))
    envs.close()
    rhos = info["grade"]["rho"] if reward == "regret" else [grade["rho"] for grade in info["grade"]]
    assert (ended.all(), rhos) == (True, pytest.approx([1, 1]))
