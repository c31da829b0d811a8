"""Commands as whole processes, in CPU time: `python -m benchmarks.commands`."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import floodgate
from benchmarks.measuring import noisy_optima, python, show, submissions, write_lines

PARSE = "import json, sys, numpy, pydantic\nfor line in open(sys.argv[1]): json.loads(line)"
ROUNDS = 3


def row(what: str, ours: list[float], beside: str, theirs: list[float]) -> dict[str, Any]:
    """Each side has its quickest round."""
    speed = f"{min(theirs) / min(ours):.2g}×"
    return {"": what, "FloodGate, s": min(ours), "Beside": beside, "Its s": min(theirs), "Speed": speed}


def solving(tasks: list[floodgate.Task], folder: Path) -> dict[str, Any]:
    floodgate.write_tasks(file := folder / "tasks.jsonl", tasks)
    commands = ("-m", "oracle.solve", file, "--json"), ("-m", "benchmarks.textbook", file)
    ours, textbook = zip(*([python(*each) for each in commands] for _ in range(ROUNDS)), strict=True)
    optima = [json.loads(line)["optimum"] for line in ours[0].output.splitlines()]
    np.testing.assert_allclose(optima, json.loads(textbook[0].output), rtol=1e-7)
    seconds = [[run.cpu_seconds for run in each] for each in (ours, textbook)]
    return row(f"Solve {len(tasks)} plans", seconds[0], "The textbook way", seconds[1])


def grading(tasks: list[floodgate.Task], each: int, folder: Path) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    lines = [line for task in tasks for line in submissions(task, noisy_optima(task, 0.1, each, rng), "plan")]
    file = write_lines(folder / "plans.jsonl", rng.permutation(lines))
    commands = ("-m", "scoring.grade", "--json", file), ("-c", PARSE, file)
    ours, parsing = zip(
        *([python(*each).cpu_seconds for each in commands] for _ in range(ROUNDS)), strict=True
    )
    what = f"Grade {len(lines):,} plans" if len(lines) > 1 else "Grade one plan"
    return row(what, ours, "Importing NumPy and pydantic, and parsing", parsing)


if __name__ == "__main__":
    sample = floodgate.load_tasks("flood-v1-sample")
    with tempfile.TemporaryDirectory() as scratch:
        solved = [solving(sample[:: 24 // count], Path(scratch)) for count in (4, 12)]
        show([*solved, grading(sample[:1], 1, Path(scratch)), grading(sample[:20], 500, Path(scratch))])
