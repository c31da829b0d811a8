"""What the benchmarks share."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import floodgate
from sim.flood.rules import make_legal
from sim.schema import Array

# An installed package has its bytecode, so no process that is timed should compile it again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int
    """The largest resident size of any one process."""
    output: bytes


def python(*arguments: object, **environment: str) -> Usage:
    """Run Python on one thread to its end, which must be a success."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, arguments
    megabytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, output)


def noisy_optima(task: floodgate.FloodTask, noise: float, count: int, rng: np.random.Generator) -> Array:
    """The optimum, with noise of up to a share of each dam's largest release in every step, made legal."""
    optimum = np.array(list(task.reference.releases_cfs.values()))
    shares = rng.uniform(-noise, noise, (count, *optimum.shape))
    wanted = optimum + shares * task.network.limits["release_max_cfs"]
    return make_legal(task.network, task.initial_state.last_release_cfs, wanted)


def submissions(task: floodgate.FloodTask, plans: Array, mode: str) -> list[dict[str, Any]]:
    return [{"task_id": task.id, "mode": mode, "releases_cfs": task.network.by_dam(plan)} for plan in plans]


def write_lines(path: Path, lines: Iterable[Mapping[str, Any]]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    return path


def show(rows: list[dict[str, Any]]) -> None:
    """Print a Markdown table, as the manual has it."""
    names = list({name: None for row in rows for name in row})
    lines = [names, *([_figure(row.get(name, "")) for name in names] for row in rows)]
    lines = [f"| {' | '.join(cells)} |" for cells in lines]
    print(lines[0], "|---|" + "--:|" * (len(names) - 1), *lines[1:], "", sep="\n", flush=True)


def _figure(value: object) -> str:
    if isinstance(value, float) and abs(value) < 100:
        return f"{value:#.3g}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)
