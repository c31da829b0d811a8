"""Generating solved live tasks, beside the textbook way, in CPU time: `python -m benchmarks.generate`."""

from __future__ import annotations

import math
import secrets
import tempfile
import time
from pathlib import Path
from statistics import mean

import click

from benchmarks.measuring import python, show
from benchmarks.textbook import textbook_regrets, textbook_value
from floodgate.generator import GeneratedTasks
from sim.flood.observation import observe
from sim.flood.task import FloodTask

SEED = secrets.token_hex()
TEXTBOOK_TASKS = 3


def textbook_seconds(task: FloodTask) -> float:
    """For the reference alone: drawing the task and writing it are not counted against the textbook."""
    start = time.process_time()
    optimum = textbook_value(observe(task, "plan", task.initial_state))
    lazy_regret = sum(textbook_regrets(task, task.lazy_releases("live")))
    seconds, stored = time.process_time() - start, task.reference
    assert stored and stored.optimum and stored.lazy_regret
    assert math.isclose(optimum, stored.optimum, rel_tol=1e-6)
    assert math.isclose(lazy_regret, stored.lazy_regret, rel_tol=1e-5)
    return seconds


def generating(count: int, yardstick: str) -> dict[str, object]:
    """The whole command, with its start and its file."""
    with tempfile.TemporaryDirectory() as folder:
        options = f"--seed {SEED} --count {count} --yardstick {yardstick}".split()
        usage = python("-m", "floodgate", "generate", *options, "--out", Path(folder, "tasks.jsonl"))
    return {
        "way": yardstick,
        "tasks": count,
        "s a task": usage.cpu_seconds / count,
        "peak MB": usage.megabytes,
    }


@click.command(help=__doc__)
@click.option("--count", type=click.IntRange(10), default=100, show_default=True, help="Tasks to generate.")
def main(count: int) -> None:
    # The commands come first: a child's peak memory starts from its parent's, which the textbook way swells.
    rows = [generating(count, "hold"), generating(count // 4, "blind")]
    tasks = GeneratedTasks(seed=SEED, yardstick="hold")[:TEXTBOOK_TASKS]
    show(
        [
            *rows,
            {"way": "hold, textbook", "tasks": len(tasks), "s a task": mean(map(textbook_seconds, tasks))},
        ]
    )


if __name__ == "__main__":
    main()
