import json

import numpy as np
import pytest

import floodgate
from sim.errors import InputError
from sim.flood.observation import decisions, observe
from sim.flood.outlets import Outlets
from sim.tasks import as_task, load_tasks, write_tasks
from tests.basins import ADDITIONS, one_dam, random_fields, with_additions
from tests.sim.flood.test_task import changed

OUTLETS = {"storage_af_cfs": [[100, 20], [500, 60], [600, 260]], "rate": 30}
USES = {
    "dams.0.end_storage_cost.0.above": [0, 0, 0, 500],
    "gauges.0.flow_cost.0.above": [100, 100, 100, 101],
    "dams.0.outlets": OUTLETS,
    "live.forecasts.1.probabilities": [0.25, 0.75],
    "live.lookahead_steps": 4,
    "lazy_releases_cfs": {"live": {"dam": [60] * 4}},
}


def task_with(path, value):
    return as_task(changed(path, value) | {"format": 2})


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (
            "dams.0.storage_cost.1.above",
            [1000] * 3,
            "dams[0].storage_cost[1].above: has 3 values for 4 steps",
        ),
        ("gauges.0.flow_cost.0.above", [], "gauges[0].flow_cost[0].above: has 0 values for 4 steps"),
        (
            "dams.0.storage_cost.1.above",
            [1, "2"],
            "dams[0].storage_cost[1].above[1]: should be a valid number",
        ),
        ("gauges.0.peak_cost", [{"above": [1] * 4, "rate": 1}], "gauges[0].peak_cost: is charged once"),
        *(
            ("dams.0.outlets", {"storage_af_cfs": points, "rate": 1}, message)
            for points, message in [
                ([[0, 9], [5, 8]], "dams[0].outlets.storage_af_cfs: flow should not fall, but point 1"),
                ([[0, 9], [0, 9]], "dams[0].outlets.storage_af_cfs: storage should rise"),
                ([[0, 9]], "dams[0].outlets.storage_af_cfs: should have at least 2"),
                ([[101, 9], [200, 9]], "dams[0]: outlets.storage_af_cfs[0]: should lie at or under"),
            ]
        ),
        ("live.forecasts.1.probabilities", [0.5, 0.4], "live.forecasts[1].probabilities: sum to 0.9, not 1"),
        ("live.forecasts.1.probabilities", [1, 0], "live.forecasts[1].probabilities[1]: should be greater"),
        ("live.forecasts.1.probabilities", [1], "live.forecasts[1].probabilities: has 1 for 2 scenarios"),
        ("live.lookahead_steps", 1, "live.lookahead_steps: is 1, and should be at least commit_steps (2)"),
        ("live.lookahead_steps", 3, "live.forecasts[0].inflow_cfs.dam[0]: has 4 values, and needs 3"),
        (
            "lazy_releases_cfs",
            {"plan": {"dam": [0, 0, 2100, 0]}},
            "lazy_releases_cfs.plan.dam[2]: breaks release_max",
        ),
        ("lazy_releases_cfs", {"live": {"dam": [0]}}, "lazy_releases_cfs.live.dam: has 1 value for 4 steps"),
        ("lazy_releases_cfs", {"live": {}}, "lazy_releases_cfs.live.dam: missing"),
    ],
)
def test_a_bad_addition_is_refused_by_field(path, value, message):
    with pytest.raises(InputError) as refusal:
        task_with(path, value)
    assert str(refusal.value).startswith(f"task: {message}")


@pytest.mark.parametrize("path", USES)
def test_an_addition_needs_format_2(path):
    with pytest.raises(InputError, match="format: should be 2, as the task has"):
        as_task(changed(path, USES[path]))


def test_only_an_addition_that_is_used_moves_the_digest():
    plain = as_task(one_dam()).digest
    assert task_with("meta", None).digest == plain
    assert len({plain, *(task_with(*use).digest for use in USES.items())}) == 1 + len(USES)


def test_every_addition_survives_a_round_trip(tmp_path):
    task = as_task(with_additions(random_fields(1, dams=2, steps=7), ADDITIONS))
    write_tasks(tmp_path / "tasks.jsonl", [task])
    [read] = load_tasks(tmp_path / "tasks.jsonl")
    assert read == task and read.digest == task.digest


def test_capacity_and_its_hull():
    outlets = Outlets(**OUTLETS)
    assert outlets.capacity(np.array([0, 300, 550, 9000])) == pytest.approx([10, 40, 160, 260])
    assert [outlets.piece_at(storage) for storage in (0, 499, 500, 600)] == [0, 0, 1, 2]
    assert outlets.hull == ((100, 20, 0.48), (600, 260, 0)) and not outlets.is_concave


def test_excess_breaks_a_plan_and_is_priced_live():
    # The lake starts at 500 af, where the outlets pass 60 cfs, and then lies higher.
    task, releases = task_with("dams.0.outlets", OUTLETS), {"releases_cfs": {"dam": [70, 0, 80, 80]}}
    plan, live = (floodgate.grade(task, releases | {"mode": mode}) for mode in ("plan", "live"))
    excess = [{"dam": "dam", "step": 0, "limit": "outlets", "amount": pytest.approx(10)}]
    assert (plan.violations, live.violations, live.breaches) == (excess, [], excess)
    assert plan.cost == live.cost == pytest.approx(10 * 20 + 170 + 30 * 10)


def test_outlets_that_no_plan_can_keep_are_named():
    task = as_task(one_dam(outlets=OUTLETS, past_releases_cfs=[90], ramp_down_cfs=10) | {"format": 2})
    with pytest.raises(InputError, match=r"dams\[0\].outlets: no plan is legal.* by 20 cfs at step 0"):
        floodgate.solve(task)


def test_probabilities_travel_with_the_scenarios():
    fields = with_additions(random_fields(1, dams=2, steps=7), ["probabilities"])
    task, shares = as_task(fields), np.array(fields["live"]["forecasts"][0]["probabilities"])
    scenarios = observe(task, "live", task.initial_state).scenarios
    assert scenarios.mean().inflow_cfs == pytest.approx(np.tensordot(shares, scenarios.inflow_cfs, 1))
    assert scenarios[1:].after(1).probabilities == pytest.approx(shares[1:] / shares[1:].sum())
    assert scenarios[1].probabilities is None and scenarios[1][None].shares.tolist() == [1]


def test_an_observation_ends_with_its_lookahead_and_holds_no_yardstick():
    task = as_task(with_additions(random_fields(1, dams=2, steps=10), ADDITIONS))
    for observation, _ in decisions(task, task.lazy_releases("live")):
        network, now = observation.network, observation.state.step
        assert network.steps == min(10, now + task.live.lookahead_steps)
        assert observation.scenarios.inflow_cfs.shape[-1] == network.steps - now
        assert "lazy" not in json.dumps(network.model_dump(mode="json"))
        assert type(network).model_validate(network.model_dump()) == network


def test_a_yardstick_that_is_the_optimum_but_for_rounding_gives_no_scale():
    with pytest.raises(InputError, match="the yardstick is already best"):
        floodgate.solve(task_with("lazy_releases_cfs", {"plan": {"dam": [79.5, 0, 80, 80]}}))
    assert floodgate.solve(
        task_with("lazy_releases_cfs", {"plan": {"dam": [70, 0, 80, 80]}})
    ).lazy == pytest.approx(370)
