"""The mean weather, the calendar, and tasks made from a record."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import floodgate
from floodgate.agents.baselines import supply_grade
from floodgate.episodes import start_episode
from floodgate.supply import ReservoirEnv, build_monthly_params
from oracle.supply.plans import best_plan, exact_plan
from sim.errors import located
from sim.supply.physics import total_cost
from tests.reservoirs import pair, random_plans, random_task

STILL = [[0, 0], [0, 0]]
NO_TABLES = {"rain_monthly_params": None, "demand_monthly_params": None, "seed": None}
SHOWERS = {
    "rain_monthly_params": build_monthly_params([(0, 1), (0, 0)]),
    "demand_monthly_params": build_monthly_params([(0, 0), (0, 2)]),
}
HALF_NORMAL_MEAN = (2 * np.pi) ** -0.5


def gym(task, **options):
    return pytest.importorskip("gymnasium").make("floodgate.gym:FloodGate/Supply-v0", task=task, **options)


def recorded(last_day=(0, 0)):
    rain, demand = [[2, -1], [1, 0], [1, 0], list(last_day)], [[0, 0.5], [0, 1], [0, 1], [0, 1]]
    return pair(NO_TABLES, format=2, rain=rain, demand=demand)


def test_the_mean_is_that_of_the_draws():
    climate = floodgate.load_task("task3_hard-0").climate
    rng = np.random.default_rng(0)
    draws = np.array([climate.draw(rng) for _ in range(400)])
    assert draws.mean(0).sum(0) == pytest.approx(climate.mean.sum(0), rel=0.02)
    assert draws.var(0).sum(0) == pytest.approx((climate.sd**2).sum(0), rel=0.04)


def test_the_tool_the_observation_and_gymnasium_give_that_mean():
    episode = start_episode(pair(SHOWERS))
    day = episode.simulate({"transfers": STILL})
    assert [day["overflow"][0], day["shortage"][1] / 2] == pytest.approx([HALF_NORMAL_MEAN] * 2, abs=1e-6)
    assert episode.observe().forecast_demand == pytest.approx([0, 2 * HALF_NORMAL_MEAN])
    assert gym(pair(SHOWERS)).reset()[0][8:12] * 4 == pytest.approx(HALF_NORMAL_MEAN * np.array([1, 0, 0, 2]))


def test_the_room_previews_that_mean(monkeypatch):
    decisions = pytest.importorskip("floodgate.room.decisions")
    monkeypatch.setattr(decisions, "charts", lambda *_: {})
    view = decisions.supply_view(start_episode(pair(SHOWERS)), None, None, days=4)
    assert view["lazy_cost"] == pytest.approx(4 * (10 + 2) * HALF_NORMAL_MEAN)


def test_a_task_starts_on_any_day_of_the_year():
    seasons = build_monthly_params([(1, 0), (0, 0)], {1: 3})
    config = {"rain_monthly_params": seasons, "start_day_of_year": 364}
    task = pair(config | {"drought_start_day": 1, "drought_end_day": 1, "drought_rain_scale": 0}, format=2)
    assert task.weather[:, 0, 0].tolist() == [0, 1, 3, 3]
    assert ReservoirEnv(task.config, 4).reset().month == 12
    briefing = start_episode(task).instructions()
    assert "Day 1 is 30 December." in briefing and "month 12: 1±0 0±0\nmonth 1: 3±0 0±0" in briefing
    assert gym(task).reset()[0][-2] == pytest.approx(np.sin(2 * np.pi * 363 / 365))


def test_without_tables_today_is_expected_to_repeat_yesterday():
    episode, env = start_episode(recorded()), gym(recorded())
    assert episode.briefing() == start_episode(recorded(last_day=(3, -3))).briefing()
    assert not episode.expected_weather(4).any()
    episode.commit({"transfers": STILL})
    assert episode.expected_weather(4).tolist() == [[[2, -1], [0, 0.5]]] * 3
    env.reset()
    observation = env.step([0])[0]
    assert (observation[8:12] * 4).tolist() == [2, -1, 0, 0.5] and observation in env.observation_space
    assert all(supply_grade(recorded(), name).rho < 1 for name in ("greedy", "rolling-lp"))
    with pytest.raises(floodgate.InputError, match="drawn from monthly tables"):
        gym(recorded(), weather="fresh")


def test_a_loss_that_a_reservoir_cannot_supply_is_shortage():
    task = pair(format=2, horizon=2, rain=[[-3, 0], [-3, 0]], demand=[[0.5, 0], [0.5, 0]])
    days = task.simulate(np.zeros((2, 2, 2)))
    assert (days.storage[:, 0].tolist(), days.shortage[:, 0].tolist()) == ([0.5, 0], [0, 3])
    assert floodgate.solve(task).optimum == pytest.approx(3)


@given(st.integers(0, 10**6))
def test_the_lp_and_the_simulator_agree_on_negative_inflow(seed):
    task = random_task(seed, size=2 + seed % 2, horizon=6)
    rain = np.random.default_rng(seed).normal(0.5, 2.5, task.weather[:, 0].shape)
    task = task.model_copy(update={"format": 2, "rain": rain.tolist()})
    known = task.network, task.initial_storage, task.weather
    best = exact_plan(*known)
    replayed, *others = total_cost(
        task.network, task.simulate(np.array([best.transfers, *random_plans(task, 30)]))
    )
    assert replayed == pytest.approx(best.cost, abs=1e-6)
    assert best_plan(*known).cost - 1e-6 <= replayed <= min(others) + 1e-6


@pytest.mark.parametrize(
    ("config", "changes", "message"),
    [
        ({"start_day_of_year": 2}, {}, "format: should be 2, as the task has config.start_day_of_year"),
        ({}, {"rain": [[0, -1]] * 4}, "format: should be 2, as the task has a negative inflow"),
        ({"start_day_of_year": 366}, {"format": 2}, "start_day_of_year: should be less than or equal to 365"),
        (NO_TABLES, {"format": 2, "rain": [[0, 0]] * 4}, "config.demand_monthly_params: missing"),
        ({}, {"format": 2, "demand": [[0, -1]] * 4}, "should be greater than or equal to 0"),
    ],
)
def test_a_bad_addition_is_refused_by_field(config, changes, message):
    with pytest.raises(floodgate.InputError, match=message), located("file"):
        pair(config, **changes)
