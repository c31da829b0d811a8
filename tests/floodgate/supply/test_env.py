import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import floodgate
from floodgate.agents.supply import greedy, no_transfers, random_agent
from floodgate.supply import Action, ReservoirConfig, ReservoirEnv
from tests.reservoirs import pair_config, random_task


@pytest.fixture
def env():
    drought = {"drought_start_day": 2, "drought_end_day": 2, "drought_demand_scale": 3}
    return ReservoirEnv(ReservoirConfig(**pair_config(**drought)), 2, task_id="mine")


def test_a_day_by_hand(env):
    first = env.reset()
    assert (first.day, first.episode_step, first.storage_pct, first.recent_rain) == (1, 0, [1, 0], [0, 0])
    action = Action.zeros(2)
    action.transfers[0][1] = 0.25
    assert action.transfers[1] == [0, 0]
    observation, reward, done, info = env.step(action)
    assert observation.model_dump() == {
        **{"day": 2, "month": 1, "episode_step": 1, "drought_active": True},
        **{"storage": [4, 0], "capacity": [4, 4], "storage_pct": [1, 0]},
        **{"recent_rain": [1, 0], "forecast_demand": [0, 3]},
        **{"overflow_last_step": [0.75, 0], "shortage_last_step": [0, 0.75]},
    }
    assert (reward.transfer_cost, reward.shortage_cost, reward.overflow_cost) == (0.125, 0.75, 7.5)
    assert reward.total == env.state()["cumulative_reward"] == -8.375
    assert not done and reward.step_info == info and info["transfers"] == action.transfers
    assert observation.to_prompt().splitlines() == [
        "Day 2, month 1. A drought is under way.",
        "Reservoir 0 holds 4 of 4 (100%) and expects a demand of 0 today. "
        "Yesterday it got 1 of rain and overflowed by 0.75.",
        "Reservoir 1 holds 0 of 4 (0%) and expects a demand of 3 today. "
        "Yesterday it got 0 of rain and fell short by 0.75.",
    ]
    assert env.step(action)[2] and env.reset() == first and env.state()["cumulative_reward"] == 0


@pytest.mark.parametrize(
    ("transfers", "message"),
    [
        ([[0, 1]], r"has the shape \(1, 2\)"),
        ([[0, 1], [0]], "rows of unequal length"),
        ([[0, np.nan], [0, 0]], r"transfers\[0\]\[1\]: should be a number, not NaN"),
        ([[0, 1], [0, np.nan]], r"transfers\[1\]\[1\]: should be a number, not NaN"),
    ],
)
def test_a_bad_action_changes_nothing(env, transfers, message):
    env.step(Action.zeros(2))
    before = env.state(), env.submission()
    with pytest.raises(floodgate.InputError, match=message):
        env.step(Action(transfers=transfers))
    assert (env.state(), env.submission()) == before


def test_a_step_after_the_end_changes_nothing(env):
    env.run_episode(no_transfers)
    before = env.state()
    with pytest.raises(floodgate.InputError, match="the episode ended after day 2"):
        env.step(Action.zeros(2))
    assert env.state() == before


@given(st.integers(0, 10**6))
def test_the_weather_does_not_depend_on_the_actions(seed):
    env = ReservoirEnv(random_task(seed).config, 12)
    still, busy = env.run_episode(no_transfers), env.run_episode(random_agent(seed))
    assert (still["rain"], still["demand"]) == (busy["rain"], busy["demand"])


def test_nothing_an_agent_sees_tells_of_the_future():
    task = random_task(1, size=3)
    weather = task.weather.copy()
    weather[5:] += 1
    other = task.model_copy(update={"config": task.config.with_seed(99)}).with_weather(weather)

    def seen(env):
        steps = [(env.step(Action(transfers=np.ones((3, 3)))), env.state(), env.config) for _ in range(6)]
        return env.reset(), *steps

    ours, theirs = seen(ReservoirEnv.from_task(task)), seen(ReservoirEnv.from_task(other))
    assert ours[:-1] == theirs[:-1] and ours[-1] != theirs[-1]


def test_an_agent_is_handed_no_seed(env):
    seeds = []
    env.run_episode(lambda observation, config: seeds.append(config.seed) or Action.zeros(2))
    assert seeds == [None, None]


def test_an_episode_is_graded_against_its_own_bound():
    task = random_task(4, size=3)
    env = ReservoirEnv(task.config, task.horizon)
    result, grade = json.loads(json.dumps(env.run_episode(greedy))), env.grade()
    assert grade.mode == "live" and grade.optimum == floodgate.solve(task).optimum
    assert grade.cost == pytest.approx(-result["cumulative_reward"])


def test_a_bad_horizon_or_a_flood_task_is_refused():
    with pytest.raises(floodgate.InputError, match="horizon: should be greater than or equal to 1"):
        ReservoirEnv(ReservoirConfig(**pair_config()), 0)
    with pytest.raises(floodgate.InputError, match="should be a supply task"):
        ReservoirEnv.from_task(floodgate.load_tasks("flood-v1-sample")[0])
