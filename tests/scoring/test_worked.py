from pathlib import Path

import pytest

import floodgate
from tests.commands import json_lines

WORKED = Path(__file__).parents[1] / "worked"


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_the_worked_examples(folder):
    tasks = {task.id: task for task in floodgate.load_tasks(WORKED / folder / "tasks.jsonl")}
    submissions, grades = (
        json_lines((WORKED / folder / f"{name}.jsonl").read_text()) for name in ("submissions", "grades")
    )
    assert len(grades) >= 7
    for submission, right in zip(submissions, grades, strict=True):
        grade = floodgate.grade(tasks[submission["task_id"]], submission)
        for field, value in right.items():
            assert grade[field] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("holding-illegal", "holding is illegal here, as 'lower' breaks its storage_min_af at step"),
        (
            "negative-inflow",
            r"storage_min_af \(1000\), as its inflow is negative \(inflow_cfs\[0\] is -5\); the",
        ),
    ],
)
def test_a_refusal_names_its_true_cause(name, cause):
    [task] = floodgate.load_tasks(WORKED / f"{name}.jsonl")
    with pytest.raises(floodgate.InputError, match=cause):
        floodgate.solve(task)
