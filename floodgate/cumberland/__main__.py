"""`python -m floodgate.cumberland`: make the shipped files again."""

from __future__ import annotations

from pathlib import Path

import click

from floodgate.basins import load_basin
from floodgate.basins.cumberland.reconstruction import SEED, TIMES, comparison, reconstruct
from floodgate.builder.sets import write_set
from floodgate.cumberland.real import real_tasks
from floodgate.cumberland.sample import sample_tasks
from floodgate.records.record import write_record
from oracle.cli.batch import exit_on_fault, jobs_option
from sim.io.files import shipped_data


@click.group()
def main() -> None:
    """Make the shipped Cumberland files again."""


@main.command()
@click.argument("out")
@click.option("--seed", type=click.IntRange(0), default=SEED, show_default=True)
def record(out: str, seed: int) -> None:
    """Reconstruct the record, and print how it compares with the published figures."""
    with exit_on_fault():
        columns, shares = reconstruct(load_basin(shipped_data() / "basin.json"), seed)
        write_record(out, TIMES, {"label": "reconstructed"}, columns)
        click.echo(comparison(columns, shares))


@main.command()
@click.argument("out")
@jobs_option
def sample(out: str, jobs: int) -> None:
    """Build flood-v1-sample from the shipped basin and record."""
    with exit_on_fault():
        write_set(list(sample_tasks(shipped_data())), out, jobs=jobs)


@main.command()
@click.argument("folder", type=Path)
@jobs_option
def real(folder: Path, jobs: int) -> None:
    """Build FOLDER/tasks.jsonl from what `floodgate fetch` wrote there, with the Corps' releases."""
    with exit_on_fault():
        write_set(
            list(real_tasks(folder)), folder / "tasks.jsonl", operator=folder / "corps.jsonl", jobs=jobs
        )


if __name__ == "__main__":
    main(prog_name="python -m floodgate.cumberland")
