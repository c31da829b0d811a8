"""The commands, each beside the least that it could take: `python -m benchmarks.commands`."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

import floodgate
from benchmarks.measuring import noisy_optima, quickest, show, submissions, write_lines
from sim.tasks import task_line

PARSE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
READ = "import sys\nfor line in open(sys.argv[1], 'rb'): pass"
GRADE = "-m", "scoring.grade", "--json"


def main(folder: Path) -> None:
    rng, rows = np.random.default_rng(), []
    tasks = floodgate.load_tasks("flood-v1-sample")

    def row(what: str, seconds: float, peer: str, its_seconds: float) -> None:
        rows.append(
            {
                "command": what,
                "s": seconds,
                "beside": peer,
                "its s": its_seconds,
                "ratio": seconds / its_seconds,
            }
        )

    def file(name: str, mode: str, count: int, each: int, decimals: int | None = None) -> Path:
        drawn = [
            (tasks[i], noisy_optima(tasks[i], 0.1, each, rng)) for i in rng.permutation(len(tasks))[:count]
        ]
        lines = [
            submissions(t, plans if decimals is None else plans.round(decimals), mode) for t, plans in drawn
        ]
        return write_lines(folder / name, (line for by_task in zip(*lines, strict=True) for line in by_task))

    one, bare, idle = file("one", "plan", 1, 1), ("-c", "import numpy, pydantic"), ("-c", "")
    module, command, imports, nothing = quickest(
        15, (*GRADE, one), ("-m", "floodgate", "grade", one), bare, idle
    )
    row("python -m scoring.grade, one plan", module, "import numpy, pydantic", imports)
    row("floodgate grade, one plan", command, "import numpy, pydantic", imports)

    for name, decimals in ("in full precision", None), ("in whole cfs", 0):
        many = file("many", "plan", 20, 500, decimals)
        graded, parsed = quickest(3, (*GRADE, many), ("-c", PARSE, many))
        row(
            f"10,000 plans for 20 tasks, {name}",
            graded,
            "parsing them, and starting",
            parsed - nothing + module,
        )

    large = folder / "large.jsonl"
    with large.open("wb") as out:
        line = task_line(tasks[0])
        out.writelines(line.replace(tasks[0].id.encode(), b"task-%d" % index, 1) for index in range(10_000))
    last = write_lines(
        folder / "last", [{"task_id": "task-9999", "releases_cfs": tasks[0].reference.releases_cfs}]
    )
    found, read = quickest(2, (*GRADE, last, "--tasks", large), ("-c", READ, large))
    row(
        f"one plan, from 10,000 tasks ({large.stat().st_size >> 20} MB)",
        found,
        "reading them, and starting",
        read - nothing + module,
    )

    live = file("live", "live", 4, 64)
    two, alone = quickest(1, (*GRADE, live, "--jobs", 2), (*GRADE, live))
    row("256 live episodes, --jobs 2", two, "one process", alone)
    solve = "-m", "oracle.solve", "flood-v1-sample", "--mode", "live"
    two, alone = quickest(1, (*solve, "--jobs", 2), solve)
    row("solving the sample set live, --jobs 2", two, "one process", alone)
    show(rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
