import numpy as np
import pytest

import floodgate
from floodgate.agents import FLOOD_AGENTS
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, random_plans, random_task, submission
from tests.commands import json_lines, run, write_lines

TASK = validate_task(one_dam())


def total(paid):
    return sum(amount for kinds in paid.values() for amount in kinds.values())


@pytest.mark.parametrize("mode", ["plan", "live"])
def test_an_explanation_worked_by_hand(mode):
    first, second = floodgate.explain(TASK, submission(TASK, [[50] * 4], mode)).decisions
    assert (first["regret"], second["regret"]) == pytest.approx((480, 60))
    assert first["paid"] == {
        "dam": {"end_storage_cost": pytest.approx(-20)},
        "town": {"flow_cost": pytest.approx(500)},
    }
    assert (first["made"], first["oracle"]) == ({"dam": [50, 50]}, {"dam": pytest.approx([80, 0])})


@pytest.mark.parametrize("mode", ["plan", "live"])
@pytest.mark.parametrize("seed", range(4))
def test_the_parts_add_up_to_the_grade(seed, mode):
    task = random_task(seed, dams=2 + seed)
    given = submission(task, random_plans(task, seed, 1)[0], mode)
    grade, decisions = floodgate.grade(task, given), floodgate.explain(task, given).decisions
    regrets = [decision["regret"] for decision in decisions]
    assert (
        regrets == pytest.approx(grade.regrets)
        if mode == "live"
        else sum(regrets) == pytest.approx(grade.cost - grade.optimum)
    )
    assert [sum(decision["by_dam"].values()) for decision in decisions] == pytest.approx(regrets)
    assert [total(decision["paid"]) for decision in decisions] == pytest.approx(regrets)


def test_only_the_dam_that_strayed_is_blamed():
    fields = one_dam() | {"live": None}
    fields["dams"] += one_dam(id="apart", release_cost=[{"above": 100, "rate": 2}])["dams"]
    task = validate_task(fields)
    decisions = floodgate.explain(task, submission(task, [[80, 0, 80, 80], [100, 100, 100, 130]])).decisions
    assert [decision["by_dam"] for decision in decisions] == [
        {"dam": 0, "apart": 0},
        pytest.approx({"dam": 0, "apart": 60}),
    ]


def test_the_dam_that_strayed_is_found_among_more_dams_than_groups():
    fields = one_dam() | {"live": None}
    for index in range(8):
        fields["dams"] += one_dam(id=f"apart-{index}", release_cost=[{"above": 100, "rate": 2}])["dams"]
    task, releases = validate_task(fields), np.array([[80.0, 0, 80, 80]] + [[100] * 4] * 8)
    releases[1, 3], releases[2, 3], releases[8, 2] = 130, 110, 120
    blamed = floodgate.explain(task, submission(task, releases)).worst["by_dam"]
    assert list(blamed.values()) == pytest.approx([0, 60, 20, 0, 0, 0, 0, 0, 40])


def test_a_plan_that_leans_on_the_tolerance_is_explained_and_an_illegal_one_is_not():
    task = validate_task(one_dam(storage_max_af=600, storage_cost=[], past_releases_cfs=[100]))
    leaning = floodgate.explain(task, submission(task, [[80, 17, 100, 100]]))
    assert (leaning.violations, len(leaning.decisions)) == ([], 2)
    illegal = floodgate.explain(task, submission(task, [[0, 0, 0, 0]]))
    assert (illegal.worst, illegal.violations[0]["limit"]) == (None, "storage_max_af")


@pytest.mark.parametrize("seed", range(4))
def test_shadow_prices_are_the_optimums_slopes(seed):
    explained = floodgate.explain_task(validate_task(random_fields(seed, dams=3) | {"live": None}))
    base, nudge = floodgate.solve(random_task(seed, dams=3)).optimum, 0.01
    af_per_cfs = random_task(seed, dams=3).network.af_per_cfs
    for places, series, prices, unit in [
        ("dams", "inflow_cfs", explained.storage_price, af_per_cfs),
        ("gauges", "local_cfs", explained.channel_price, 1),
    ]:
        for index, by_step in enumerate(prices.values()):
            fields, step = random_fields(seed, dams=3), int(np.argmax(by_step))
            fields[places][index][series][step] += nudge
            slope = (floodgate.solve(validate_task(fields)).optimum - base) / nudge
            assert slope == pytest.approx(by_step[step] * unit, rel=1e-4, abs=1e-5)


def test_the_values_of_knowing_and_of_hedging_worked_by_hand():
    # Step 1's local flow is 20 or 100. Knowing which, the dam sends 80 or 0; hedging, 0, which wastes 80 af
    # in one scenario. Trusting the mean sends 40, which floods 40 cfs in one and saves 40 af in both.
    fields = one_dam()
    fields["live"]["forecasts"][0]["local_cfs"]["town"] = [[20, 20, 20, 20], [20, 100, 20, 20]]
    explained = floodgate.explain_task(validate_task(fields))
    assert explained.value_of_perfect_information == pytest.approx([80 / 2, 0])
    assert explained.value_of_stochastic_solution == pytest.approx([400 / 2 - 40, 0])
    task = validate_task(fields)
    trusting = floodgate.play(task, "live", FLOOD_AGENTS["mean-forecast"])
    assert floodgate.grade(task, submission(task, trusting, "live")).regrets[0] == pytest.approx(160)


@pytest.mark.parametrize("task_id", ["task1_easy-0", "task2_medium-0"])
def test_a_supply_episodes_regrets_add_up_to_its_loss(task_id):
    task = floodgate.load_task(task_id)
    idle = {"transfers": np.zeros((task.horizon, task.network.size, task.network.size))}
    decisions = floodgate.explain(task, idle).decisions
    assert (len(decisions), decisions[0]["first"], decisions[-1]["last"]) == (30, 1, task.horizon)
    assert sum(d["regret"] for d in decisions) == pytest.approx(task.reference.lazy - task.reference.optimum)
    assert [total(d["paid"]) for d in decisions] == pytest.approx([d["regret"] for d in decisions], abs=1e-6)


@pytest.mark.slow
def test_the_command_explains_episodes_and_tasks(tmp_path):
    tasks = write_lines(tmp_path / "tasks.jsonl", one_dam())
    file = write_lines(tmp_path / "played.jsonl", submission(TASK, [[50] * 4], "live"), {"task_id": "other"})
    done = run("floodgate", "explain", file, "--tasks", tasks)
    assert (done.returncode, f"{file}:2: task_id: unknown task 'other'" in done.stderr) == (2, True)
    assert "Paid by town for flow (500 points)." in done.stdout
    assert "it released 50 / 50 cfs, and the oracle would have released 80 / 0." in done.stdout
    [prices] = json_lines(run("floodgate", "explain", "--task", "one-dam", "--tasks", tasks, "--json").stdout)
    assert prices["channel_price"] == {"town": pytest.approx([1, 10, 1, 1])}
