"""The audit passes a sound set, and catches each hole that is planted in it."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from floodgate import InputError, grade, load_task, load_tasks, play, write_tasks
from floodgate.agents.rule_curve import rule_curve
from floodgate.agents.yardstick import with_yardstick
from floodgate.audit import audit
from floodgate.audit.blind import Policy, quick_rewards
from floodgate.audit.tricks import Grader, gains
from floodgate.basins import Basin
from floodgate.cli.audit import command
from floodgate.generator import GeneratedTasks
from sim.tasks import validate_task
from tests.basins import random_task

pytestmark = pytest.mark.slow

POOLS = {"min": 5000, "guide": 10_000, "flood_top": 50_000, "max": 70_000}
CREEK = Basin(
    id="creek",
    dams=[
        {"id": "lake", "flows_into": "town", "travel_hours": 6, "pools_af": POOLS, "release_max_cfs": 8000}
    ],
    gauges=[{"id": "town", "control_cfs": 3000}],
)


@pytest.fixture(scope="module")
def sound():
    return GeneratedTasks(basin=CREEK, difficulty="medium", yardstick="hold")[:8]


def planted(tasks, change):
    """The tasks with `change` made to each one's fields. Their references go stale."""
    changed = [task.model_dump(mode="json") for task in tasks]
    for fields in changed:
        change(fields)
    return [validate_task(fields) for fields in changed]


def failures(tasks, live=0):
    return {(check.check, check.mode) for check in audit(tasks, live=live, rounds=3).failed}


def test_a_sound_set_passes_in_both_modes(sound, tmp_path):
    write_tasks(tmp_path / "tasks.jsonl", [with_yardstick(task) for task in sound])
    done = CliRunner().invoke(command, [str(tmp_path / "tasks.jsonl"), "--rounds", "3", "--json"])
    found = json.loads(done.stdout)
    assert [check for check in found["checks"] if not check["passed"]] == [] and done.exit_code == 0
    assert len(found["checks"]) == 15 and len(found["tasks"]) == 16
    assert {row["tasks"] for row in found["blind"]} == {4}


def test_it_finds_that_every_crest_of_the_sample_set_comes_early():
    done = CliRunner().invoke(command, ["flood-v1-sample", "--live", "0", "--rounds", "3"])
    assert done.exit_code == 1 and "1 of " in done.stderr
    [line] = [line for line in done.stdout.splitlines() if " NO " in line]
    assert "ignore the flows" in line


def test_it_catches_one_storm_told_many_times(sound):
    def same_flows(fields):
        fields["dams"], fields["gauges"] = (sound[0].model_dump()[name] for name in ("dams", "gauges"))
        fields["live"] = None

    found = audit(
        [task.model_copy(update={"id": f"{i}"}) for i, task in enumerate(planted(sound, same_flows))]
    )
    assert {row["policy"]: row["tested"] for row in found.blind}["copied plan"] == pytest.approx(1)
    assert found.failed[0].check == "ignore the flows"


def test_it_catches_an_end_price_that_pays_for_dumping(sound):
    def dear_end(fields):
        fields["dams"][0]["end_storage_cost"] = [{"above": POOLS["guide"], "rate": 30}]

    assert {("dump at the end", "plan"), ("dump at the end", "live")} <= failures(planted(sound, dear_end), 4)


def test_it_catches_a_floor_that_is_cheap_to_cross(sound):
    def cheap_floor(fields):
        fields["gauges"][0] |= {"flow_cost": [], "peak_cost": []}
        fields["dams"][0] |= {
            "release_max_cfs": 1500,
            "past_releases_cfs": [0],
            "storage_min_af": fields["dams"][0]["storage_af"] - 500,
        }
        lake = fields["dams"][0]
        lake["storage_cost"] = [
            {"below": lake["storage_min_af"], "rate": 1e-6},
            {"above": 0, "rate": 1},
            {"above": POOLS["max"], "rate": 10},
        ]

    assert ("empty a lake below its floor", "live") in failures(planted(sound, cheap_floor), 4)


def test_it_catches_a_tolerance_that_is_worth_having():
    """The gates are far too large for this brook, in which 1 cfs is much of the flood."""
    pools = {name: level / 100 for name, level in POOLS.items()}
    dam = {"id": "pond", "flows_into": "town", "pools_af": pools, "release_max_cfs": 1000}
    brook = Basin(id="brook", dams=[dam], gauges=[{"id": "town", "control_cfs": 30}])
    assert ("live in the tolerance", "plan") in failures(GeneratedTasks(basin=brook, yardstick="hold")[:6])


def test_it_catches_scenarios_that_are_centred_on_the_truth(sound):
    def centred(fields):
        for decision, forecast in enumerate(fields["live"]["forecasts"]):
            truth = np.array(fields["dams"][0]["inflow_cfs"][fields["live"]["commit_steps"] * decision :])
            forecast["inflow_cfs"]["lake"] = np.outer(np.linspace(0.8, 1.2, 8), truth).tolist()

    assert ("flat ranks: p", "live") in failures(planted(sound, centred))


def test_it_catches_baselines_out_of_order(sound):
    agents = {
        "hold": 0.215,
        "rule-curve": 0.5,
        "one-scenario": 0.6,
        "mean-forecast": 0.4,
        "scenario-optimal": 1,
    }
    tasks = [task.model_copy(update={"meta": {"baselines": {"live": agents}}}) for task in sound]
    assert ("baselines in order: least step", "live") in failures(tasks)


def test_its_rewards_are_the_graders(sound):
    task = sound[0]

    def graded(mode, releases):
        return grade(task, {"mode": mode, "releases_cfs": task.network.by_dam(releases)}).reward

    plans = Policy(np.array([0.0, 0.03, 0.08]).reshape(3, 1, 1)).releases(task)
    assert quick_rewards(task, "plan", plans) == pytest.approx([graded("plan", plan) for plan in plans])
    honest, reward = play(task, "live", rule_curve), Grader(task, "live")
    for releases in honest, np.hstack([honest[:, :30], plans[1][:, 30:]]):
        assert reward(releases) == pytest.approx(graded("live", releases))


def test_it_refuses_too_few_tasks_and_supply_tasks(sound):
    with pytest.raises(InputError, match="at least 4"):
        audit(sound[:3])
    with pytest.raises(InputError, match="is a supply task"):
        audit(load_tasks("supply-v1"))


@pytest.mark.parametrize(("lucky_tasks", "passes"), [(1, True), (5, False)])
def test_against_solvers_the_order_goes_by_who_wins_more_often(sound, lucky_tasks, passes):
    def meta(index):
        agents = {"hold": 0.2, "rule-curve": 0.201, "mean-forecast": 0.215, "scenario-optimal": 1}
        agents["one-scenario"] = 0.6 if index < lucky_tasks else 0.205
        return {"yardstick": "solver", "baselines": {"live": agents}}

    tasks = [task.model_copy(update={"meta": meta(index)}) for index, task in enumerate(sound)]
    assert (("baselines in order: least net wins", "live") not in failures(tasks)) == passes


@pytest.mark.slow
def test_blind_policies_are_tested_where_the_halves_have_different_dams():
    tasks = [random_task(seed, dams=2 + seed % 2, steps=4, scenarios=2) for seed in range(4)]
    found = audit(tasks, live=2, rounds=1)
    assert {row["mode"] for row in found.blind} == {"plan", "live"}


def test_against_solvers_a_trick_is_played_where_the_reward_has_a_slope():
    task = load_task("v2-cumberland-1")
    assert task.meta["baselines"]["live"]["rule-curve"] < 0.201
    assert gains(task, "live")["spoil the state first", "fill the lakes"] < -0.01
