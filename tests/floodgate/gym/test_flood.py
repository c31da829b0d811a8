import json

import numpy as np
import pytest

import floodgate
from sim.tasks import validate_task, write_tasks
from tests.basins import misforecast, one_dam, random_task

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
    return rewards, info


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reward", ["regret", "cost"])
def test_the_checker_passes_on_the_shipped_tasks(reward):
    env_checker.check_env(gymnasium.make(ID, reward=reward).unwrapped)


@pytest.mark.parametrize("seed", range(5))
def test_any_action_is_legal_and_the_rewards_add_up_to_the_grade(seed):
    task = random_task(seed, dams=3)
    env = gymnasium.make(ID, task=task)
    regrets, info = roll_out(env, lambda env: 3 * env.action_space.sample(), seed)
    regraded = floodgate.grade(task, env.unwrapped.submission())
    assert regraded.violations == []
    assert (-sum(regrets), info["grade"]["reward"]) == pytest.approx((regraded.rho, regraded.reward))

    env = gymnasium.make(ID, task=task, reward="cost")
    costs, info = roll_out(env, lambda env: 3 * env.action_space.sample(), seed)
    lazy = floodgate.solve(task).lazy
    assert (-sum(costs), info["cost"], info["lazy"]) == pytest.approx(
        (regraded.cost / lazy, regraded.cost, lazy)
    )
    assert json.loads(json.dumps(info))["releases_cfs"] == env.unwrapped.submission()["releases_cfs"]
    assert env.unwrapped.episode.grade().reward == pytest.approx(regraded.reward)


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


@pytest.mark.slow
@pytest.mark.parametrize("reward", ["regret", "cost"])
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_works_under_the_stock_vector_environments(mode, reward):
    options = {"context": "spawn"} if mode == "async" else {}
    envs = gymnasium.make_vec(ID, 2, mode, options, task=validate_task(one_dam()), reward=reward)
    envs.reset(seed=0)
    *_, (_, _, ended, _, info) = (envs.step(np.zeros((2, 2))) for _ in range(2))
    envs.close()
    shares = info["grade"]["rho"] if reward == "regret" else info["cost"] / info["lazy"]
    assert (ended.all(), shares) == (True, pytest.approx([1, 1]))


def test_a_task_may_be_a_sets_name_a_file_or_a_list_of_ids(tmp_path):
    def drawn(task):
        return set(gymnasium.make_vec(ID, 64, task=task, reward="cost").reset(seed=0)[1]["task_id"])

    tasks = floodgate.load_tasks("flood-v1-sample")
    ids = [task.id for task in tasks]
    write_tasks(file := tmp_path / "two.jsonl", tasks[:2])
    assert drawn("flood-v1-sample") == drawn(tasks) > drawn(ids[:2]) == drawn(file) == drawn(str(file))
    assert drawn(file) == set(ids[:2])


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("flood-v1-sampel", "no such task file or shipped set .*flood-v1-sample"),
        ([one_dam(), random_task(0, dams=2)], "'one-dam' and 'random-0' differ in shape"),
        ("supply-v1", "supply"),
        (7, "should be a task"),
    ],
)
def test_tasks_that_cannot_be_played_are_refused(task, message):
    with pytest.raises(floodgate.InputError, match=message):
        gymnasium.make(ID, task=task)


def test_an_observation_of_format_2_tells_the_prices():
    def seen(rate):
        task = one_dam(end_storage_cost=[{"above": 460, "rate": rate}]) | {"format": 2}
        return gymnasium.make(ID, task=task, reward="cost").reset()[0]

    cheap, dear = seen(1), seen(3)
    assert np.sinh(dear[cheap != dear]) == pytest.approx([3, 3, 3])  # 460 af is two fifths of the lake


def test_an_observation_tells_nothing_of_the_true_flows_to_come():
    wetter = one_dam()
    wetter["dams"][0]["inflow_cfs"] = [100, 100, 900, 900]
    seen = []
    for task in one_dam(), wetter:
        env = gymnasium.make(ID, task=task | {"format": 2}, reward="cost")
        seen.append([env.reset()[0].tolist(), *(env.step([0, 0])[0].tolist() for _ in range(2))])
    assert seen[0][:2] == seen[1][:2] and seen[0][2] != seen[1][2]


def test_a_task_ranked_by_the_outcome_pays_that_unless_regret_is_asked_for():
    def trusting(env):
        return np.array([30 / 1950 * (env.unwrapped.episode.decision == 0), 0])  # 80 cfs throughout

    rewards, info = roll_out(gymnasium.make(ID, task=misforecast()), trusting)
    assert (-sum(rewards), info["grade"]["outcome_rho"]) == pytest.approx([720 / 540] * 2)
    regrets, same = roll_out(gymnasium.make(ID, task=misforecast(), reward="regret"), trusting)
    assert (sum(regrets), info["grade"]["rho"], same["grade"]["rho"]) == pytest.approx([0] * 3, abs=1e-6)
