import copy

import pytest

import floodgate
from sim.tasks import validate_task
from tests.basins import one_dam
from tests.commands import run, write_lines

FLOOD = floodgate.with_reference(validate_task(one_dam())).model_dump(mode="json")
SUPPLY = floodgate.load_task("task1_easy-0").model_dump(mode="json")


def changed(task, **reference):
    return copy.deepcopy(task) | {"reference": task["reference"] | reference}


@pytest.mark.parametrize(
    ("task", "difference"),
    [
        (changed(FLOOD, optimum=360.0001), "reference.optimum: is 360.0001, but solves to 360"),
        (changed(FLOOD, lazy=901), "reference.lazy: is 901, but solves to 900"),
        (changed(FLOOD, lazy_regret=None), "reference.lazy_regret: is nothing, but solves to 540"),
        (
            changed(FLOOD, releases_cfs={"dam": [80, 0, 80, 79.99]}),
            "reference.releases_cfs: replays to 360.01",
        ),
        (changed(FLOOD, releases_cfs={"dam": [80, -9, 80, 80]}), "reference.releases_cfs: breaks a rule"),
        (changed(FLOOD, releases_cfs={"weir": []}), "reference.releases_cfs: unknown dam 'weir'"),
        (changed(FLOOD, releases_cfs=None), "reference.releases_cfs: missing"),
        (FLOOD | {"step_hours": 6}, "reference.digest: is not the task's"),
        (FLOOD | {"reference": None}, "reference: missing"),
        (changed(SUPPLY, optimum=1), "reference.optimum: is 1, but solves to"),
        (changed(SUPPLY, transfers=[[[0, 0], [0, 0]]] * 30), "reference.transfers: replays to"),
        (
            changed(SUPPLY, transfers=[[[0, 0], [0, 0]]] * 30, replayed=SUPPLY["reference"]["lazy"]),
            "reference.transfers: replays to",
        ),
    ],
)
def test_a_changed_reference_fails(task, difference):
    assert floodgate.verify(task)[0].startswith(difference)


@pytest.mark.slow
def test_the_command_names_the_line_that_differs(tmp_path):
    file = write_lines(tmp_path / "tasks.jsonl", FLOOD, changed(FLOOD, optimum=1) | {"id": "bad"}, SUPPLY)
    done = run("floodgate", "verify", file)
    assert (done.returncode, done.stdout) == (2, "2 of 3 references verified\n")
    assert done.stderr.startswith(f"error: {file}:2: reference.optimum: is 1, but solves to 360")
