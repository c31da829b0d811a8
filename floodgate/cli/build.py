"""`floodgate build`"""

from __future__ import annotations

from datetime import date, datetime
from typing import TYPE_CHECKING

import click

from floodgate.builder.tiers import TIERS
from floodgate.cli._options import basin_option, day_or_time, note, yardstick_option
from oracle.cli.batch import exit_on_fault, force_option, jobs_option, json_option
from sim.errors import InputError, located
from sim.flood.live import MAX_SCENARIOS
from sim.flood.network import MAX_STEPS
from sim.outputs import TASK_FILE, check_outputs

if TYPE_CHECKING:
    from floodgate.agents.yardstick import YardstickName

_STEPS = click.IntRange(1, MAX_STEPS)


@click.command()
@basin_option
@click.option(
    "--record", "record_file", required=True, metavar="RECORD.csv", help="Their flows: CSV, Excel or HEC-DSS."
)
@click.option(
    "--forecasts",
    "forecasts_file",
    metavar="FILE",
    help="Forecasts or ensembles, as they were issued: a file or a folder.",
)
@click.option("--fill-forecasts", is_flag=True, help="Draw what --forecasts lacks around the true flows.")
@click.option(
    "--start",
    "starts",
    multiple=True,
    type=day_or_time,
    metavar="DATE",
    help="When a task starts. May be repeated.",
)
@click.option(
    "--largest", type=click.IntRange(1), metavar="N", help="Start before each of the N largest floods."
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
    "--commit-steps",
    type=_STEPS,
    metavar="N",
    help="The steps in each live decision.  [default: a day's worth]",
)
@click.option(
    "--lookahead-steps",
    type=_STEPS,
    metavar="N",
    help="The most steps that a live decision looks ahead.  [default: as far as the forecasts go]",
)
@click.option(
    "--scenarios",
    type=click.IntRange(0, MAX_SCENARIOS),
    metavar="N",
    help="The scenarios in each forecast; 0 for plan mode only.  [default: 8]",
)
@yardstick_option
@click.option("--seed", type=int, default=0, help="Changes the forecasts.")
@click.option("--name", help="How task ids begin.  [default: the basin's id]")
@click.option("--operator", metavar="FILE", help="Also write the record's releases, as submissions.")
@click.option("--as-stated", is_flag=True, help="Fit neither limits nor end prices to the record.")
@click.option("--save-basin", metavar="FILE", help="Also write the basin as it was fitted to the record.")
@force_option
@json_option
@jobs_option
@exit_on_fault()
def command(
    basin_file: str,
    record_file: str,
    forecasts_file: str | None,
    fill_forecasts: bool,
    starts: tuple[date | datetime, ...],
    largest: int | None,
    out: str,
    tiers: tuple[str, ...],
    steps: int | None,
    commit_steps: int | None,
    lookahead_steps: int | None,
    scenarios: int | None,
    yardstick: YardstickName,
    seed: int,
    name: str | None,
    operator: str | None,
    as_stated: bool,
    save_basin: str | None,
    force: bool,
    as_json: bool,
    jobs: int,
) -> None:
    """Build solved flood tasks from a basin and a record of its flows."""
    from floodgate.basins import load_basin, write_basin
    from floodgate.builder.fitting import FITTED_BASIN, fitted_basin
    from floodgate.builder.floods import largest_floods
    from floodgate.builder.history import recorded_tasks
    from floodgate.builder.sets import OPERATOR_FILE, has_recorded_releases, write_set
    from floodgate.builder.tasks import Builder
    from floodgate.records.issued import Forecasts
    from floodgate.records.record import read_record
    from floodgate.records.spreadsheets import Source

    if not starts and not largest:
        raise InputError("say when the tasks start, with --start DATE or --largest N")
    if fill_forecasts and not forecasts_file:
        raise InputError("--fill-forecasts: needs --forecasts")
    inputs = basin_file, *(Source.parse(file).path for file in (record_file, forecasts_file) if file)
    outputs = (out, TASK_FILE), (operator, OPERATOR_FILE), (save_basin, FITTED_BASIN)
    check_outputs(outputs, inputs=inputs, force=force)
    basin = load_basin(basin_file)
    record = read_record(record_file, basin)
    for text in record.notes:
        note(text)
    forecasts = Forecasts(forecasts_file, basin) if forecasts_file else None
    with located(basin_file):
        if not as_stated:
            basin = fitted_basin(basin, record, steps, note, jobs)
        builder = Builder(basin, record.step_hours, steps, commit_steps, scenarios, lookahead_steps)
    chosen = [TIERS[tier] for tier in dict.fromkeys(tiers)]
    if largest:
        starts += tuple(largest_floods(builder, record, largest, chosen, note))
    tasks = list(
        recorded_tasks(
            builder,
            record,
            starts,
            chosen,
            name=name,
            seed=seed,
            forecasts=forecasts,
            fill_forecasts=fill_forecasts,
        )
    )
    if operator and not any(map(has_recorded_releases, tasks)):
        raise InputError("--operator: needs the base tier, and every dam's releases in the record")
    if save_basin:
        write_basin(save_basin, basin)
    write_set(tasks, out, yardstick=yardstick, operator=operator, jobs=jobs, as_json=as_json)
