import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from floodgate import InputError, grade, solve
from floodgate.agents.yardstick import yardstick_is_legal
from floodgate.basins import Basin
from floodgate.basins.sites import BasinDam
from floodgate.generator import GeneratedTasks, new_seed, random_basin
from oracle.flood.answers import regrets
from sim.flood.rules import holding
from sim.tasks import task_line

QUICK = GeneratedTasks(seed=7, solved=False, yardstick="hold")


def creek(**dam):
    pools = {"min": 5000, "guide": 20_000, "flood_top": 80_000}
    lake = {"id": "lake", "flows_into": "town", "pools_af": pools, "release_max_cfs": 8000} | dam
    return Basin(id="creek", dams=[lake], gauges=[{"id": "town", "control_cfs": 6000}])


@pytest.mark.parametrize("kind", ["flood", "supply"])
def test_a_task_depends_on_its_index_alone(kind):
    tasks = replace(QUICK, kind=kind)
    alone = task_line(tasks[3])
    assert task_line(replace(tasks, size=4)[:][-1]) == alone
    assert task_line(pickle.loads(pickle.dumps(tasks))[np.int64(3)]) == alone
    assert replace(tasks, seed="7", name="mine", solved=True)[3].reference.digest == tasks[3].digest


def test_neighbouring_seeds_and_the_splits_share_no_storm():
    sources = [
        replace(QUICK, **each) for each in ({}, {"seed": 8}, {"split": "validation"}, {"split": "test"})
    ]
    tasks = [task for source in sources for task in source[:6]]
    assert len({task.id for task in tasks}) == len({task.meta["storm"] for task in tasks}) == 18  # by split
    assert len({task.dams[0].inflow_cfs for task in tasks}) == 24
    assert [task.meta["tier"] for task in tasks[:4]] == ["easy", "medium", "hard", "easy"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["flood", "supply"])
def test_nothing_in_a_task_gives_the_seed(kind):
    seed = new_seed()
    tasks = GeneratedTasks(kind, seed, solved=False)
    text = task_line(tasks[0]).decode() + repr(tasks)
    assert not any(seed[start : start + 20] in text for start in range(44))
    assert "seed" not in text


@pytest.mark.parametrize("settings", [{}, {"dams": 2}, {"kind": "supply"}])
def test_ids_and_meta_are_the_same_whatever_the_seed(settings):
    one, other = (replace(QUICK, seed=seed, **settings)[0] for seed in (123456, 654321))
    assert one.id == other.id and one.digest != other.digest
    assert one.meta | {"redraws": None} == other.meta | {"redraws": None}
    assert replace(QUICK, difficulty="hard").prefix != QUICK.prefix


def test_every_flood_is_worth_playing():
    for task in QUICK[:12]:
        plan = solve(task)
        assert yardstick_is_legal(task) and plan.lazy > 1.05 * plan.optimum


def test_a_task_is_drawn_again_if_its_yardstick_has_little_regret(monkeypatch):
    def share(task):
        held = holding(task.network, task.initial_state, task.steps)
        return task.reference.lazy_regret / sum(regrets(task, held))

    tasks = GeneratedTasks(seed=7, dams=2, days=4, yardstick="solver")
    first = share(tasks[0])
    monkeypatch.setattr("floodgate.generator.floods.MIN_REGRET_SHARE", 1.01 * first)
    again = tasks[0]
    assert share(again) > first > 0.05 and again.meta["redraws"]["the yardstick has too little regret"]


def test_the_horizon_and_the_forecast_error_can_be_set():
    task = replace(QUICK, days=3, forecast_error=0)[0]
    assert (task.steps * task.step_hours, len(task.scenarios)) == (72, 3)
    assert (task.scenarios[0].inflow_cfs == task.truth.inflow_cfs).all()
    assert (
        replace(QUICK, forecast_error=1).prefix == replace(QUICK, forecast_error=1.0).prefix != QUICK.prefix
    )


def test_drawn_prices_differ_by_task_and_make_towns_and_farmland():
    first, second = replace(QUICK, draw_prices=True)[:2]
    assert first.network.digest != second.network.digest
    rates = [gauge.flow_cost[0].rate for gauge in first.gauges]
    assert max(rates) > 4 * min(rates)


@pytest.mark.slow
@pytest.mark.parametrize("dams", [1, 2, 9, 30])
def test_generated_basins_give_playable_tasks(dams):
    task = replace(QUICK, dams=dams)[1]
    assert len(task.dams) == dams and yardstick_is_legal(task)
    assert grade(task, solve(task)).reward == pytest.approx(1)


def test_generated_basins_have_dams_in_series_and_in_parallel():
    basin = random_basin(30)
    below = [basin.places[dam.flows_into] for dam in basin.dams]
    assert 0 < sum(isinstance(place, BasinDam) for place in below) < 20
    assert all(dam.outlets and dam.rule_curve and dam.spread_hours for dam in basin.dams)


def test_a_fixed_number_of_basins_is_shared_by_the_splits():
    train = replace(QUICK, dams=(1, 3), basins=2)
    first, second, third = train[:3]
    unseen = replace(train, split="test")[0]
    assert first.network.digest == third.network.digest == unseen.network.digest != second.network.digest
    assert unseen.digest != first.digest


@pytest.mark.slow
def test_a_basin_of_ones_own(tmp_path):
    (tmp_path / "creek.json").write_text(json.dumps(creek().model_dump(mode="json", exclude_none=True)))
    task = GeneratedTasks(basin=tmp_path / "creek.json")[0]
    assert task.id.startswith("creek-train-") and task.meta["provenance"]["label"] == "assumed"
    assert grade(task, solve(task, "live")).reward == pytest.approx(1)


@pytest.mark.slow
def test_a_basin_that_no_storm_suits_is_refused_with_the_reason():
    with pytest.raises(InputError, match=r"none of 100 draws .* no plan is legal.* in 100"):
        GeneratedTasks(basin=creek(release_min_cfs=7900))[0]


def test_supply_tasks_grow_with_the_difficulty():
    tasks = GeneratedTasks("supply")[:3]
    assert [(t.config.n_reservoirs, t.horizon, t.grader) for t in tasks] == [
        (2, 90, "easy"),
        (3, 180, "medium"),
        (5, 365, "hard"),
    ]
    for task in tasks:
        assert task.reference.lazy > 1.05 * task.reference.replayed
        assert grade(task, {"transfers": solve(task).transfers}).reward > 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "fire"},
        {"split": "dev"},
        {"difficulty": 3},
        {"seed": 1.5},
        {"seed": ""},
        {"dams": 31},
        {"dams": (5, 2)},
        {"dams": 1, "kind": "supply"},
        {"basin": "x.json", "dams": 3},
        {"basins": 2},
        {"days": 31},
        {"days": 5, "kind": "supply"},
        {"forecast_error": float("nan")},
        {"size": 0},
        {"name": ""},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))}: "):
        GeneratedTasks(**settings)


@pytest.mark.slow
def test_the_yardstick_is_blind_by_default_and_changes_no_flow():
    blind, held = GeneratedTasks(seed=7, dams=2)[0], replace(QUICK, dams=2)[0]
    assert (blind.meta["yardstick"], held.meta["yardstick"]) == ("blind", "hold")
    assert blind.dams == held.dams and blind.fresh_reference.lazy < solve(held).lazy
    assert blind.reference.lazy == pytest.approx(solve(blind).lazy)


def test_another_yardstick_gives_another_id():
    assert replace(QUICK, yardstick="blind").prefix != QUICK.prefix


def test_drawn_prices_make_format_2_whatever_the_yardstick():
    assert QUICK.first_draw(0).format == 1
    assert replace(QUICK, draw_prices=True, days=2).first_draw(0).format == 2
