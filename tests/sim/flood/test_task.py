import json

import pytest

from sim.errors import InputError
from sim.tasks import load_tasks, validate_task, write_tasks
from tests.basins import one_dam, random_task


def changed(path, value):
    fields = place = json.loads(json.dumps(one_dam()))
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in parents:
        place = place[key]
    place[last] = value
    return fields


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format", 3, "format: 3 needs a newer FloodGate"),
        ("format", True, "format: should be a whole number"),
        ("kind", "drought", "kind: should be 'flood'"),
        ("colour", None, "colour: unknown field"),
        ("routes.0.source", "dam", "routes[0].source: unknown field"),
        (
            "gauges.0.flow_cost.0.rate",
            1e11,
            "gauges[0].flow_cost: the price 1e+11 is more than 1e+10 times the 1 of",
        ),
        ("colour", "blue", "colour: unknown field"),
        ("start", "2025-02-13T00:00:00", "start: should be an ISO time with its offset"),
        ("start", 5, "start: should be an ISO time with its offset"),
        ("steps", True, "steps: should be a whole number"),
        ("steps", 10**9, "steps: should be less than or equal to 10000"),
        ("step_hours", 0, "step_hours: should be greater than 0"),
        ("step_hours", 1e-12, "step_hours: should be from a second to a year"),
        ("step_hours", 1e12, "step_hours: should be from a second to a year"),
        ("start", "9999-12-31T00:00:00Z", "start: the task would end after the year 9999"),
        pytest.param("live.commit_steps", 10**400, "live.commit_steps: should be less than", id="commit"),
        ("dams", [], "dams: should have at least 1 item"),
        ("dams.0.storage_af", True, "dams[0].storage_af: should be a valid number"),
        ("dams.0.storage_af", "500", "dams[0].storage_af: should be a valid number"),
        ("dams.0.storage_af", 1.1e12, "dams[0].storage_af: should be less than or equal to 1000000000000"),
        ("dams.0.inflow_cfs.2", float("nan"), "dams[0].inflow_cfs[2]: should be a finite number"),
        ("dams.0.inflow_cfs", [1, 2], "dams[0].inflow_cfs: has 2 values for 4 steps"),
        ("dams.0.past_releases_cfs", [2001], "dams[0]: past_releases_cfs: the last one (2001) is outside"),
        ("dams.0.storage_min_af", 2000, "dams[0]: storage_min_af (2000) is above storage_max_af (1000)"),
        ("dams.0.storage_cost.0.above", 1, "dams[0].storage_cost[0]: a hinge needs exactly one of"),
        (
            "dams.0.storage_cost.0.rate",
            -1,
            "dams[0].storage_cost[0].rate: should be greater than or equal to 0",
        ),
        ("gauges.0.id", "dam", "id: 'dam' names more than one dam or gauge"),
        ("gauges.0.peak_cost", [{"below": 1, "rate": 1}], "gauges[0].peak_cost: takes 'above' hinges only"),
        ("routes.0.to", "Town", "routes[0].to: unknown dam or gauge 'Town'; did you mean 'town'?"),
        ("routes.0.from", "town", "routes[0].from: unknown dam 'town'"),
        ("routes.0.to", "dam", "routes: the dams form a loop: dam → dam"),
        ("routes.0.weights", [0.6, 0.6], "routes[0].weights: sum to 1.2"),
        ("routes.0.weights", [0, 1], "gauges[0].local_cfs: has 4 values, and needs at least 5"),
        ("live.commit_steps", 1, "live.forecasts: has 2 for 4 decisions"),
        ("live.forecasts.1.local_cfs", {}, "live.forecasts[1].local_cfs.town: missing"),
        (
            "live.forecasts.1.local_cfs.town",
            [[1, 2]],
            "live.forecasts[1].local_cfs.town: has 1 scenario, others",
        ),
        (
            "live.forecasts.1.inflow_cfs.dam.1",
            [1],
            "live.forecasts[1].inflow_cfs.dam[1]: has 1 value, and needs 2",
        ),
    ],
)
def test_a_bad_task_is_refused_by_file_line_and_field(tmp_path, path, value, message):
    file = tmp_path / "tasks.jsonl"
    file.write_text("\n" + json.dumps(changed(path, value)))
    with pytest.raises(InputError) as refusal:
        load_tasks(file)
    assert str(refusal.value).startswith(f"{file}:2: {message}")


def test_the_digest_is_the_same_in_every_release():
    assert validate_task(one_dam()).digest == "19087b8a0083fe38cef925ecb6a963cf"


@pytest.mark.parametrize(
    ("path", "value", "same"),
    [
        ("dams.0.storage_af", 500.0, True),
        ("dams.0.release_min_cfs", -0.0, True),
        ("dams.0.release_cost", None, True),
        ("dams.0.meta", {"name": "Dam"}, True),
        ("meta", {"tier": "base"}, True),
        ("step_hours", 12, False),
        ("dams.0.storage_af", 501, False),
        ("dams.0.ramp_up_cfs", 1, False),
        ("dams.0.past_releases_cfs", [51], False),
        ("dams.0.inflow_cfs.3", 0, False),
        ("dams.0.end_storage_cost.0", {"below": 500, "rate": 1}, False),
        ("gauges.0.local_cfs.0", 0, False),
        ("gauges.0.flow_cost.0.rate", 11, False),
        ("routes.0.weights", [0.9], False),
        ("live.forecasts.1.local_cfs.town.1.1", 0, False),
    ],
)
def test_the_digest_follows_what_decides_a_grade(path, value, same):
    fields = json.loads(json.dumps(changed(path, value), sort_keys=True))
    assert (validate_task(fields).digest == validate_task(one_dam()).digest) == same


def test_tasks_that_have_been_used_still_compare():
    first, second = validate_task(one_dam()), validate_task(one_dam())
    assert first.digest == second.digest
    assert (first == second, first.network == second.network, first == random_task(0)) == (True, True, False)


def test_a_copy_does_not_keep_the_old_digest():
    task = validate_task(one_dam())
    before = task.digest
    assert task.model_copy(update={"step_hours": 6}).digest != before


@pytest.mark.parametrize("name", ["tasks.jsonl", "tasks.jsonl.gz"])
def test_tasks_survive_a_round_trip(tmp_path, name):
    tasks = [random_task(0), validate_task(one_dam() | {"meta": {"gap": None, "share": 1.0}})]
    write_tasks(tmp_path / name, tasks)
    assert load_tasks(tmp_path / name) == tasks
