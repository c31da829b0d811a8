import json
import re

import numpy as np
import pytest

from sim.errors import InputError, located
from sim.supply.config import ReservoirConfig, build_monthly_params
from sim.tasks import load_tasks, task_line, validate_task, write_tasks
from tests.reservoirs import pair, pair_config, random_task

TABLE = build_monthly_params([(1, 0), (1, 0)])


@pytest.mark.parametrize(
    ("config", "changes", "message"),
    [
        (
            {"rain_monthly_params": {m: TABLE[m] for m in TABLE if m != 7}},
            {},
            "rain_monthly_params: month 7 is",
        ),
        ({"rain_monthly_params": TABLE | {13: TABLE[1]}}, {}, "rain_monthly_params: 13 is not a month"),
        (
            {"demand_monthly_params": TABLE | {3: [(1, 0)]}},
            {},
            "demand_monthly_params[3]: has 1 value for 2",
        ),
        ({"demand_monthly_params": TABLE | {3: [(1, -1)] * 2}}, {}, "demand_monthly_params[3][0][1]: should"),
        ({"capacities": [4, 4, 4]}, {}, "capacities: has 3 values for 2 reservoirs"),
        ({"capacities": [4, 0]}, {}, "capacities[1]: should be greater than 0"),
        ({"penalty_overflow": [1, True]}, {}, "penalty_overflow[1]: should be a valid number"),
        ({"penalty_shortage": [1, float("nan")]}, {}, "penalty_shortage[1]: should be a finite number"),
        ({"transfer_cost_matrix": [[0, 1], [1]]}, {}, "transfer_cost_matrix[1]: has 1 value"),
        ({"initial_storage": [5, 0]}, {}, "initial_storage[0]: 5 is above the capacity, 4"),
        ({"drought_start_day": 3}, {}, "drought_end_day: missing"),
        ({"drought_start_day": 3, "drought_end_day": 2}, {}, "drought_end_day: 2 is before"),
        ({"capacity": 1}, {}, "config.capacity: unknown field"),
        ({"seed": None}, {}, "config.seed: missing"),
        ({}, {"rain": [[0, 0]] * 3}, "rain: has 3 days for a horizon of 4"),
        ({}, {"demand": [[0, 0]] * 3 + [[0]]}, "demand[3]: has 1 value for 2 reservoirs"),
        ({}, {"horizon": 10**9}, "horizon: should be less than or equal to 36500"),
        ({}, {"grader": "kind"}, "grader: should be 'easy', 'medium' or 'hard'"),
    ],
)
def test_a_bad_task_is_refused_by_field(config, changes, message):
    with pytest.raises(InputError, match=re.escape(message)), located("file"):
        pair(config, **changes)


def test_monthly_params_scale_the_named_months_only():
    table = build_monthly_params([(2, 0.5)], {5: 3})
    assert table == {month: ((6, 1.5),) if month == 5 else ((2, 0.5),) for month in range(1, 13)}
    with pytest.raises(InputError, match="seasonal_multipliers: 0 is not a month"):
        build_monthly_params([(2, 0.5)], {0: 3})


def test_seasons_come_every_year_and_the_drought_once():
    seasons = build_monthly_params([(1, 0), (0, 0)], {2: 3})
    drought = {
        "drought_start_day": 2,
        "drought_end_day": 3,
        "drought_rain_scale": 0.5,
        "drought_demand_scale": 2,
    }
    weather = pair({"rain_monthly_params": seasons, **drought}, horizon=400).weather
    assert weather[:, 0, 0].tolist() == [1, 0.5, 0.5] + [1] * 28 + [3] * 28 + [1] * 337 + [3] * 4
    assert weather[:, 1, 1].tolist() == [1, 2, 2] + [1] * 397


def test_draws_are_normal_but_never_negative():
    config = {"rain_monthly_params": build_monthly_params([(5, 0.5), (0, 1)])}
    wet, dry = pair(config, horizon=20_000).weather[:, 0].T
    assert (wet.mean(), wet.std(), (dry == 0).mean()) == pytest.approx((5, 0.5, 0.5), abs=0.015)


def test_a_longer_horizon_begins_with_the_same_weather_and_another_seed_does_not():
    task = random_task(3)
    assert np.array_equal(task.weather, random_task(3, horizon=50).weather[:12])
    assert not np.array_equal(
        task.weather, task.model_copy(update={"config": task.config.with_seed(4)}).weather
    )


def test_a_given_series_is_kept_and_the_other_drawn():
    task = random_task(3, size=2)
    weather = task.model_copy(update={"rain": [[7, 8]] * 12}).weather
    assert (weather[:, 0] == [7, 8]).all() and np.array_equal(weather[:, 1], task.weather[:, 1])


def test_a_written_task_holds_its_draws(tmp_path):
    task = random_task(5)
    write_tasks(tmp_path / "tasks.jsonl", [task])
    [read] = load_tasks(tmp_path / "tasks.jsonl")
    assert read.rain and read.demand and read.digest == task.digest
    assert read == load_tasks(tmp_path / "tasks.jsonl")[0] == task.with_draws()


def test_the_digest_follows_what_decides_a_grade():
    fields = json.loads(task_line(pair()))

    def digest(config=None, **changes):
        return validate_task(fields | changes | {"config": fields["config"] | (config or {})}).digest

    assert digest() == digest({"seed": None, "capacities": [4.0, 4.0]}, meta={"a": 1}, id="other")
    changed = [
        *(digest(grader="easy"), digest(rain=[[1, 1]] * 4), digest(demand=[[1, 1]] * 4)),
        *(digest({name: [5, 4]}) for name in ("capacities", "penalty_shortage", "penalty_overflow")),
        *(digest({"initial_storage": [1, 1]}), digest({"max_transfer_per_pair": 1})),
        digest({"transfer_cost_matrix": [[0, 1], [1, 0]]}),
        digest({"drought_start_day": 1, "drought_end_day": 2}),
    ]
    assert len({digest(), *changed}) == len(changed) + 1


def test_the_cost_matrix_comes_as_an_array():
    assert ReservoirConfig(**pair_config()).cost_matrix_array[0, 1] == 0.5
