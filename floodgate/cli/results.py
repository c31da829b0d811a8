"""`floodgate results`"""

from __future__ import annotations

from pathlib import Path

import click

from oracle.cli.batch import exit_on_fault
from oracle.cli.table import printable
from sim.errors import InputError
from sim.io.files import write_text


@click.command()
@click.argument("folder", default="results", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--add", "run", type=click.Path(path_type=Path), metavar="RUN", help="Add this run instead.")
@click.option("--name", metavar="NAME", help="The new entry's name.  [default: that of the run's folder]")
@click.option("--write", is_flag=True, help="Write the table again, as after removing an entry.")
@click.option("--all", "whole", is_flag=True, help="Grade baselines on every task, and not only on a sample.")
@exit_on_fault()
def command(folder: Path, run: Path | None, name: str | None, write: bool, whole: bool) -> None:
    """Grade every entry in FOLDER (by default, results) again, and check its table of results."""
    from floodgate.runs.results import TABLE, Results

    if name is not None and not run:
        raise click.UsageError("--name is for --add")
    results, table = Results(folder), folder / TABLE
    if run:
        done = f"Added {results.add(run, name)}"
    else:
        results.regrade(whole_baselines=whole)
        done = f"Entries whose grades are right: {len(results.entries)}"
    if run or write:
        write_text(table, results.table())
    elif not table.is_file() or table.read_text("utf-8", errors="replace") != results.table():
        raise InputError(f"{table}: is not the table of these entries; --write writes it again")
    click.echo(printable(done))
