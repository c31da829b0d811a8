"""`floodgate build`"""

from __future__ import annotations

from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import click

from floodgate.builder.tiers import TIERS
from oracle.batch import exit_on_fault, jobs_option, json_option
from sim.errors import InputError, located
from sim.flood.network import MOST_STEPS
from sim.flood.task import MOST_SCENARIOS

_STEPS = click.IntRange(1, MOST_STEPS)


def _day_or_time(text: str) -> date | datetime:
    with suppress(ValueError):
        return date.fromisoformat(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    raise ValueError(f"{text!r} is not a day or time such as 2025-02-13 or 2025-02-13T06:00Z")


def _check_distinct(**files: str | None) -> None:
    seen: dict[Path, str] = {}
    for option, path in files.items():
        if path and (other := seen.setdefault(Path(path).resolve(), option)) != option:
            raise InputError(f"--{option}: {path} is also --{other}, and would be overwritten")


@click.command()
@click.option("--basin", "basin_file", required=True, metavar="BASIN.json", help="The dams and gauges.")
@click.option("--record", "record_file", required=True, metavar="RECORD.csv", help="Their flows.")
@click.option(
    "--start",
    "starts",
    required=True,
    multiple=True,
    type=_day_or_time,
    metavar="DATE",
    help="When a task starts. May be repeated.",
)
@click.option("--out", required=True, metavar="TASKS.jsonl", help="The task file to write.")
@click.option(
    "--tier",
    "tiers",
    multiple=True,
    type=click.Choice(list(TIERS), case_sensitive=False),
    default=["base"],
    help="May be repeated.  [default: base]",
)
@click.option("--steps", type=_STEPS, metavar="N", help="The horizon.  [default: 10 days' worth]")
@click.option(
    "--commit-steps", type=_STEPS, metavar="N", help="Of each live decision.  [default: a day's worth]"
)
@click.option(
    "--scenarios",
    type=click.IntRange(0, MOST_SCENARIOS),
    metavar="N",
    help="In each forecast; 0 for plan mode only.  [default: 8]",
)
@click.option("--seed", type=int, default=0, help="Changes the forecasts.")
@click.option("--name", help="How task ids begin.  [default: the basin's id]")
@click.option("--operator", metavar="FILE", help="Also write the record's releases, as submissions.")
@json_option
@jobs_option
def command(
    basin_file: str,
    record_file: str,
    starts: tuple[date | datetime, ...],
    out: str,
    tiers: tuple[str, ...],
    steps: int | None,
    commit_steps: int | None,
    scenarios: int | None,
    seed: int,
    name: str | None,
    operator: str | None,
    as_json: bool,
    jobs: int,
) -> None:
    """Build solved flood tasks from a basin and a record of its flows."""
    from floodgate.builder.basin import load_basin
    from floodgate.builder.history import recorded_tasks
    from floodgate.builder.record import read_record
    from floodgate.builder.sets import write_set
    from floodgate.builder.tasks import Builder

    with exit_on_fault():
        _check_distinct(basin=basin_file, record=record_file, out=out, operator=operator)
        basin = load_basin(basin_file)
        record = read_record(record_file, basin)
        with located(basin_file):
            builder = Builder(basin, record.step_hours, steps, commit_steps, scenarios)
        chosen = [TIERS[tier] for tier in dict.fromkeys(tiers)]
        tasks = list(recorded_tasks(builder, record, starts, chosen, name=name, seed=seed))
        if operator and not any(task.meta and task.meta["operator"]["source"] == "record" for task in tasks):
            raise InputError("--operator: needs the base tier, and every dam's releases in the record")
        write_set(tasks, out, operator=operator, jobs=jobs, as_json=as_json)
