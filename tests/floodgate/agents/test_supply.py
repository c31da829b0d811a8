import numpy as np
import pytest

from floodgate.agents import SUPPLY_AGENTS, baseline_rewards
from floodgate.supply import build_monthly_params
from sim.supply.episode import SupplySimulation, play
from tests.reservoirs import pair, random_task


def first_move(name, task):
    episode = SupplySimulation(task)
    return SUPPLY_AGENTS[name]()(episode.observe(), episode.config).transfers[0][1]


def test_where_the_weather_is_certain_both_planners_are_optimal():
    rewards = baseline_rewards(pair(horizon=60))["live"]
    assert list(rewards) == ["no-transfers", "random", "greedy", "rolling-lp"]
    assert (rewards["greedy"], rewards["rolling-lp"]) == pytest.approx(
        (1, 1), abs=0.01
    )  # it plans past the end
    assert rewards["no-transfers"] == pytest.approx(0.2147, abs=1e-4)


def test_only_the_rolling_lp_makes_room_in_advance():
    """Reservoir 0 gains 1 a day, and the pump moves half of that."""
    config = {"capacities": [10, 40], "initial_storage": [5, 30], "max_transfer_per_pair": 0.5}
    task = pair(config)
    assert (first_move("greedy", task), first_move("rolling-lp", task)) == pytest.approx((0, 0.5))


@pytest.mark.parametrize("name", ["greedy", "rolling-lp"])
def test_uncertain_rain_makes_planners_keep_a_margin(name):
    def move(sigma):
        rain, demand = build_monthly_params([(2, sigma), (0, 0)]), build_monthly_params([(2, 0), (0, 0)])
        return first_move(name, pair({"rain_monthly_params": rain, "demand_monthly_params": demand}))

    assert move(0) <= 0.1 and move(0.5) > 0.5


@pytest.mark.parametrize("name", SUPPLY_AGENTS)
@pytest.mark.parametrize(
    "task", [random_task(1, size=1), random_task(2, size=4), pair({"max_transfer_per_pair": 0})], ids=str
)
def test_an_agent_plays_any_system_the_same_way_twice(name, task):
    first, second = (play(task, SUPPLY_AGENTS[name]()).outcome().transfers for _ in range(2))
    assert len(first) == task.horizon and np.array_equal(first, second)
