"""Generating solved live tasks, beside the textbook way, in CPU time: `python -m benchmarks.generate`."""

from __future__ import annotations

import math
import os
import secrets
import tempfile
import time
from pathlib import Path

import click

from benchmarks.measuring import python
from benchmarks.textbook import textbook_regrets, textbook_value
from floodgate.generator import GeneratedTasks
from oracle.cli.table import format_table
from sim.flood.observation import observe
from sim.flood.task import FloodTask

SEED = secrets.token_hex()
TEXTBOOK_TASKS = 6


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


def generating(count: int) -> dict[str, float]:
    """The whole command, with its start and its file."""
    with tempfile.TemporaryDirectory() as folder:
        before, out = os.times(), Path(folder) / "tasks.jsonl"
        usage = python(
            "-m",
            "floodgate",
            "generate",
            "--seed",
            SEED,
            "--count",
            count,
            "--yardstick",
            "hold",
            "--out",
            out,
        )
        after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return {"tasks": count, "seconds": seconds, "peak MB": usage.megabytes}


@click.command(help=__doc__)
@click.option("--count", type=click.IntRange(10), default=1000, show_default=True, help="Tasks to generate.")
def main(count: int) -> None:
    # The commands come first: a child's peak memory starts from its parent's, which the textbook way swells.
    rows = [generating(count // 10), generating(count)]
    textbook = [
        textbook_seconds(task) for task in GeneratedTasks(seed=SEED, yardstick="hold")[:TEXTBOOK_TASKS]
    ]
    ours, theirs = rows[-1]["seconds"] / count, sum(textbook) / len(textbook)
    click.echo(format_table(rows, list(rows[0])))
    click.echo(
        f"\nAt these rates, 1,000 tasks take {1000 * ours:.0f} s, and 60 textbook ones {60 * theirs:.0f} s: "
        f"{theirs / ours:.1f} times as fast."
    )


if __name__ == "__main__":
    main()
