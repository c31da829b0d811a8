import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from floodgate import InputError, grade, solve
from floodgate.agents.yardstick import yardstick_is_legal
from floodgate.basins import Basin
from floodgate.basins.sites import BasinDam
from floodgate.builder.narrowing import passable_share
from floodgate.generator import GeneratedTasks, new_seed, random_basin
from floodgate.generator.seeds import Key
from floodgate.generator.storms import SEVERITIES, Storms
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
    tasks = QUICK[:24]
    for task in tasks:
        plan = solve(task)
        assert yardstick_is_legal(task) and passable_share(task).min() == 1
        assert plan.lazy > 1.05 * plan.optimum
    assert any(task.meta["redraws"] for task in tasks)


def test_storms_vary_in_time_size_place_and_crests_and_lakes_in_fullness():
    storms = Storms(random_basin(6), SEVERITIES["medium"])
    windows = [storms.draw(Key(str(index))) for index in range(200)]
    inflow = np.array([window.inflow_cfs for window in windows])
    total = inflow.sum(axis=1)
    assert np.bincount(total.argmax(axis=1) // 10).min() > 25
    assert np.quantile(total.max(axis=1), 0.9) > 2 * np.quantile(total.max(axis=1), 0.1)
    assert np.log(inflow[:, 0].sum(axis=1) / inflow[:, 1].sum(axis=1)).std() > 0.1
    crests = ((total[:, 1:-1] > total[:, :-2]) & (total[:, 1:-1] > total[:, 2:])).sum(axis=1)
    assert {1, 2, 3} <= set(crests)
    storage = np.array([window.storage_af[0] for window in windows])
    assert storage.max() > 1.3 * storage.min()
    assert abs(np.corrcoef(storage, total.argmax(axis=1))[0, 1]) < 0.2


@pytest.mark.parametrize("dams", [1, 2, 9, 30])
def test_generated_basins_give_playable_tasks(dams):
    task = replace(QUICK, dams=dams)[1]
    assert len(task.dams) == dams and yardstick_is_legal(task)
    assert grade(task, solve(task)).reward == pytest.approx(1)


def test_generated_basins_have_dams_in_series_and_in_parallel():
    basin = random_basin(30)
    below = [basin.places[dam.flows_into] for dam in basin.dams]
    assert 0 < sum(isinstance(place, BasinDam) for place in below) < 20


def test_a_fixed_number_of_basins_is_shared_by_the_splits():
    train = replace(QUICK, dams=(1, 3), basins=2)
    first, second, third = train[:3]
    unseen = replace(train, split="test")[0]
    assert first.network.digest == third.network.digest == unseen.network.digest != second.network.digest
    assert unseen.digest != first.digest


def test_a_basin_of_ones_own(tmp_path):
    (tmp_path / "creek.json").write_text(json.dumps(creek().model_dump(mode="json", exclude_none=True)))
    task = GeneratedTasks(basin=tmp_path / "creek.json")[0]
    assert task.id.startswith("creek-train-") and task.meta["provenance"]["label"] == "assumed"
    assert grade(task, solve(task, "live")).reward == pytest.approx(1)


def test_a_basin_that_no_storm_suits_is_refused_with_the_reason():
    with pytest.raises(InputError, match=r"none of 100 draws .* holding is illegal in 100"):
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
        {"size": 0},
        {"name": ""},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))}: "):
        GeneratedTasks(**settings)


def test_the_yardstick_is_blind_by_default_and_changes_no_flow():
    blind, held = GeneratedTasks(seed=7, dams=2)[0], replace(QUICK, dams=2)[0]
    assert (blind.meta["yardstick"], held.meta["yardstick"]) == ("blind", "hold")
    assert blind.dams == held.dams and blind.fresh_reference.lazy < solve(held).lazy
    assert blind.reference.lazy == pytest.approx(solve(blind).lazy)
