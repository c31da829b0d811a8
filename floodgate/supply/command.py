"""The agents' table, and the writing of the shipped set. Workers cannot import these from `__main__`."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

import click
import numpy as np

from floodgate.agents.baselines import supply_grade
from floodgate.agents.supply import SUPPLY_AGENTS
from floodgate.supply.shipped import FAMILIES, PROVENANCE, SEEDS, as_shipped, family_task
from oracle.cli.batch import (
    Item,
    Progress,
    Report,
    exit_on_fault,
    force_option,
    jobs_option,
    json_option,
    run_jobs,
)
from scoring.supply import SupplyGrade
from sim.outputs import TASK_FILE, check_outputs
from sim.supply.task import SupplyTask
from sim.tasks import write_tasks

_COLUMNS = "task", "agent", "reward", "reward_sd", "score", "cost", "optimum"

Done = TypeVar("Done")


def _grades(task: SupplyTask) -> dict[str, SupplyGrade]:
    return {name: supply_grade(task, name) for name in SUPPLY_AGENTS}


def _rows(family: str, grades: list[dict[str, SupplyGrade]]) -> Iterator[dict[str, Any]]:
    for name in SUPPLY_AGENTS:
        values = {
            field: [each[name][field] for each in grades] for field in ("reward", "score", "cost", "optimum")
        }
        means = {field: float(np.mean(series)) for field, series in values.items()}
        spread = float(np.std(values["reward"], ddof=1)) if len(grades) > 1 else None
        yield {"task": family, "agent": name, **means, "reward_sd": spread}


@click.command()
@click.option("--task", "families", multiple=True, type=click.Choice(list(FAMILIES)), help="Only this task.")
@click.option("--seeds", type=click.IntRange(1), default=len(SEEDS), show_default=True, help="How many.")
@click.option("--first-seed", type=click.IntRange(0), help="Count the seeds up from this one.  [default: 0]")
@click.option(
    "--private", is_flag=True, help="Use random seeds that nobody can guess, and keep none of them."
)
@click.option("--out", metavar="FILE", help="Write the tasks, solved, and print no table.")
@force_option
@json_option
@jobs_option
def command(
    families: tuple[str, ...],
    seeds: int,
    first_seed: int | None,
    private: bool,
    out: str | None,
    force: bool,
    as_json: bool,
    jobs: int,
) -> None:
    """Play the supply agents on the three tasks, and print their means over the seeds."""
    chosen = [family for family in FAMILIES if family in families or not families]
    if private and first_seed is not None:
        raise click.UsageError("give only one of --first-seed and --private")
    first = first_seed or 0
    shipped = 0 if private else len(SEEDS[first:])  # these come first, and the others are numbered from 0
    tasks = (
        family_task(family, secrets.randbits(128) if private else first + index, index - shipped)
        for family in chosen
        for index in range(seeds)
    )
    with exit_on_fault():
        check_outputs([(out, TASK_FILE)], force=force)
        with Progress("tasks", lambda: len(chosen) * seeds) as progress:

            def run(work: Callable[[SupplyTask], Done]) -> Iterator[Done]:
                for result in run_jobs(work, tasks, jobs):
                    progress.advance()
                    yield result

            if out:
                write_tasks(out, run(as_shipped))
                return
            report, grades = Report(progress, _COLUMNS, as_json=as_json), run(_grades)
            for family in chosen:
                for row in _rows(family, list(islice(grades, seeds))):
                    report.add(Item(row, PROVENANCE["note"]))
        report.finish()
