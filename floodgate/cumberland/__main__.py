"""`python -m floodgate.cumberland`: make the shipped files again."""

from __future__ import annotations

from pathlib import Path

import click

from floodgate.basins import load_basin
from floodgate.builder.sets import OPERATOR_FILE, write_set
from floodgate.cumberland.real import real_tasks
from floodgate.cumberland.reconstruction import SEED, TIMES, comparison, reconstruct
from floodgate.cumberland.sample import sample_tasks
from floodgate.records.curation.report import BASIN, RECORD
from floodgate.records.record import write_record
from oracle.cli.batch import exit_on_fault, force_option, jobs_option
from sim.io.files import shipped_data
from sim.outputs import TASK_FILE, FileKind, check_outputs, header_and_first_row

_RECONSTRUCTION = FileKind(
    "a reconstructed record", lambda path: header_and_first_row(path)[1][1:2] == ["reconstructed"]
)


@click.group()
def main() -> None:
    """Make the shipped Cumberland files again."""


@main.command()
@click.argument("out")
@click.option("--seed", type=click.IntRange(0), default=SEED, show_default=True)
@force_option
def record(out: str, seed: int, force: bool) -> None:
    """Reconstruct the record, and print how it compares with the published figures."""
    with exit_on_fault():
        basin = shipped_data() / BASIN
        check_outputs([(out, _RECONSTRUCTION)], inputs=[basin], force=force)
        columns, shares = reconstruct(load_basin(basin), seed)
        write_record(out, TIMES, {"label": "reconstructed"}, columns)
        click.echo(comparison(columns, shares))


@main.command()
@click.argument("out")
@force_option
@jobs_option
def sample(out: str, force: bool, jobs: int) -> None:
    """Build flood-v1-sample from the shipped basin and record, with the forecasts that it has."""
    with exit_on_fault():
        data = shipped_data()
        check_outputs([(out, TASK_FILE)], inputs=[data / BASIN, data / RECORD], force=force)
        write_set(list(sample_tasks(data)), out, yardstick="hold", jobs=jobs)


@main.command()
@click.argument("folder", type=Path)
@force_option
@jobs_option
def real(folder: Path, force: bool, jobs: int) -> None:
    """Build FOLDER/tasks.jsonl from what `floodgate fetch` wrote there, with the Corps' releases."""
    with exit_on_fault():
        out, operator = folder / "tasks.jsonl", folder / "corps.jsonl"
        check_outputs([(out, TASK_FILE), (operator, OPERATOR_FILE)], force=force)
        write_set(list(real_tasks(folder)), out, yardstick="hold", operator=operator, jobs=jobs)


if __name__ == "__main__":
    main(prog_name="python -m floodgate.cumberland")
