from datetime import UTC, datetime

import numpy as np
import pytest

from floodgate import InputError, grade, load_task, load_tasks, play, with_reference
from floodgate.agents.blind import BlindOperator, blind_releases
from floodgate.agents.levels import control_flow, flood_pool_top, guide_storage
from floodgate.agents.rule_curve import rule_curve
from floodgate.agents.yardstick import best_operators
from floodgate.basins import Basin
from floodgate.builder.tasks import Builder, Window
from sim.flood.physics import simulate
from sim.flood.rules import commit_violations
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, with_additions

START = datetime(2020, 1, 1, tzinfo=UTC)


def random_task(seed):
    """Small lakes with slow gates, in series and in parallel, under a flood that may fill them."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 6))
    most = rng.uniform(2000, 10_000, count)
    size = most * rng.uniform(0.5, 12, count)
    dams = [
        {
            "id": f"dam{dam}",
            "flows_into": str(rng.choice([f"dam{below}" for below in range(dam)] + ["town", "ford"])),
            "travel_hours": rng.uniform(0, 20),
            "pools_af": {"min": 0, "guide": size[dam] * rng.uniform(0, 0.3), "flood_top": size[dam]},
            "release_min_cfs": most[dam] * rng.uniform(0, 0.05),
            "release_max_cfs": most[dam],
            "ramp_up_cfs_per_hour": most[dam] * rng.uniform(0.01, 0.1),
            "ramp_down_cfs_per_hour": most[dam] * rng.uniform(0.01, 0.1),
        }
        for dam in range(count)
    ]
    gauges = [
        {"id": "ford", "flows_into": "town", "travel_hours": 6, "control_cfs": 6000},
        {"id": "town", "control_cfs": 12_000},
    ]
    builder = Builder(Basin(id="random", dams=dams, gauges=gauges), 6, steps=30, scenarios=3)
    wave = 0.04 + np.exp(-(((np.arange(builder.span) - rng.uniform(5, 25)) / 4) ** 2))
    inflow, local = np.outer(most * rng.uniform(0.3, 1.6, count), wave), np.outer([6000, 13_000], wave)
    storage, past = size * rng.uniform(0.1, 0.8, count), most * rng.uniform(0, 0.4, count)
    return builder.task("random", Window(START, inflow, local, storage, past[:, None]))


def test_it_reads_the_pools_and_control_flows_from_the_prices():
    task = load_tasks("flood-v1-sample")[0]
    for dam in task.dams:
        pools = dam.meta["pools_af"]
        assert (guide_storage(dam), flood_pool_top(dam)) == (pools["guide"], pools["flood_top"])
    assert [control_flow(gauge) for gauge in task.gauges] == [g.meta["control_cfs"] for g in task.gauges]


def test_it_shuts_for_the_crest_and_then_empties_the_pool_within_the_channel():
    lake = {"id": "lake", "flows_into": "town", "travel_hours": 12, "release_max_cfs": 8000}
    lake["pools_af"] = {"min": 0, "guide": 20_000, "flood_top": 90_000}
    builder = Builder(Basin(id="b", dams=[lake], gauges=[{"id": "town", "control_cfs": 6000}]), 6)
    flood = np.where(abs(np.arange(42) - 12) <= 2, 7000.0, 500.0)[None]
    task = builder.task("t", Window(START, flood, flood, np.array([30_000.0]), np.array([[500.0]])))
    plan = play(task, "plan", rule_curve)
    outcome = simulate(task.network, task.initial_state, task.truth, plan)
    assert (plan[0, 8:13] == 0).all()
    assert (outcome.flow_cfs <= np.maximum(flood, 6000) + 1e-6).all()
    assert outcome.storage_af.max() > 33_000 and outcome.storage_af[0, -1] < 23_000


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(30), 72, 166, 214, 224, 313, 554])  # the last six need mending
def test_it_is_legal_on_random_basins(seed):
    task = random_task(seed)
    live = play(task, "live", rule_curve)
    assert commit_violations(task.network, 0, task.initial_state.last_release_cfs, live) == []
    try:
        task = with_reference(task.model_copy(update={"live": None}))
    except InputError as refusal:
        assert "no plan is legal" in str(refusal)
    else:
        plan = task.network.by_dam(play(task, "plan", rule_curve))
        assert grade(task, {"releases_cfs": plan}).violations == []


def test_it_is_legal_on_tasks_written_without_the_builder(shared):
    task = load_task("small-flood", shared / "examples" / "tasks.jsonl")
    for mode in "plan", "live":
        releases = task.network.by_dam(play(task, mode, rule_curve))
        assert grade(task, {"mode": mode, "releases_cfs": releases}).violations == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flood-v1-sample", "flood-v1-test"])
def test_its_plans_earn_what_the_shipped_sets_store(name):
    for task in load_tasks(name)[:24]:
        plan = task.network.by_dam(play(task, "plan", rule_curve))
        stored = task.meta["baselines"]["plan"]["rule-curve"]
        assert grade(task, {"releases_cfs": plan}).reward == pytest.approx(stored, abs=1e-6)


def test_it_follows_a_moving_guide():
    guide = (500 + 10 * np.arange(1, 21)).tolist()
    fields = one_dam(inflow_cfs=[100] * 20, end_storage_cost=[{"above": guide, "rate": 1}])
    task = validate_task(fields | {"format": 2, "steps": 20, "gauges": [], "routes": [], "live": None})
    storage = simulate(
        task.network, task.initial_state, task.truth, play(task, "plan", rule_curve)
    ).storage_af
    assert storage[0, :15] == pytest.approx(guide[:15])


@pytest.mark.parametrize("seed", range(12))
def test_it_keeps_within_the_outlets(seed):
    task = validate_task(with_additions(random_fields(seed, dams=3), seed=seed))
    live = play(task, "live", rule_curve)
    assert commit_violations(task.network, 0, task.initial_state.last_release_cfs, live) == []
    plan = play(task, "plan", rule_curve)
    assert simulate(task.network, task.initial_state, task.truth, plan).excess_cfs.max() < 1


def spillway_task(crest_cfs):
    """A lake that can pass 150,000 cfs, and is meant to release 400 to 5,000 and change by 1,200 a day."""
    limits = {"release_min_cfs": 400, "release_max_cfs": 5000}
    limits |= {"ramp_up_cfs_per_hour": 50, "ramp_down_cfs_per_hour": 50}
    lake = {"id": "lake", "flows_into": "town", "release_max_cfs": 150_000, "operating": limits}
    lake["pools_af"] = {"min": 0, "guide": 20_000, "flood_top": 120_000}
    builder = Builder(Basin(id="b", dams=[lake], gauges=[{"id": "town", "control_cfs": 50_000}]), 24, 20)
    inflow = np.where(abs(np.arange(20) - 6) <= 1, crest_cfs, 300.0)[None]
    return builder.task("t", Window(START, inflow, 0 * inflow, np.array([20_000.0]), np.array([[500.0]])))


@pytest.mark.parametrize("mode", ["plan", "live"])
def test_it_keeps_to_operating_limits_while_the_pool_has_room(mode):
    [plan] = play(spillway_task(14_000), mode, rule_curve)
    assert (plan.min(), plan.max()) == pytest.approx((400, 5000))
    assert np.abs(np.diff(plan, prepend=500)).max() == pytest.approx(1200)


def test_a_slight_price_on_releases_is_no_limit():
    task = load_task("small-flood", "tests/worked/format-1/tasks.jsonl")
    assert play(task, "plan", rule_curve)[1, -1] == 8112 > task.dams[1].release_cost[0].above


def test_a_full_pool_forces_it_past_operating_limits():
    task = spillway_task(40_000)
    plan = play(task, "plan", rule_curve)
    assert plan.max() > 10_000 and not grade(task, {"releases_cfs": task.network.by_dam(plan)}).violations


def test_a_restrained_blind_operator_does_the_same():
    operators = [BlindOperator.named(f"pass-inflow 1 within limits{end}") for end in (" restrained", "")]
    [restrained], [free] = blind_releases(spillway_task(14_000), operators)
    assert (restrained.min(), np.abs(np.diff(restrained)).max(), free.max()) == (400, 1200, 14_000)
    assert restrained.max() <= 5000 < blind_releases(spillway_task(40_000), operators)[0].max()
    assert best_operators(spillway_task(14_000).model_copy(update={"live": None}))["plan"].endswith(
        "restrained"
    )


def test_dear_gates_are_moved_far_less():
    task = load_task("cumberland-2025-04-02-base")
    fields = task.model_dump(mode="json", exclude={"reference"})
    for dam in fields["dams"]:
        dam["change_cost"] = [{"above": 0, "rate": 2}, {"below": 0, "rate": 2}]
    cheap, dear = (
        np.abs(np.diff(play(each, "live", rule_curve))).sum() for each in (task, validate_task(fields))
    )
    assert 0 < dear < cheap / 3
