"""`floodgate init`"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from floodgate.basins import write_basin
from floodgate.basins.starter import BASIN, starter_record
from floodgate.records.record import write_record
from oracle.cli.batch import exit_on_fault
from sim.errors import InputError
from sim.io.files import together


def write_starter(folder: Path) -> tuple[Path, Path]:
    """Write the starter basin and its record, never over a file, and return their paths."""
    basin, record = folder / "basin.json", folder / "record.csv"
    for path in basin, record:
        if path.exists():
            raise InputError(f"{path}: already exists, and is left as it is: name another folder")
    times, columns = starter_record()
    with together(basin, record):
        write_basin(basin, BASIN)
        write_record(record, times, {"label": "assumed"}, columns)
    return basin, record


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@exit_on_fault()
def command(folder: Path) -> None:
    """Write a small working basin and its record into DIR, to edit into your own."""
    basin, record, tasks = (
        shlex.quote(str(path)) for path in (*write_starter(folder), folder / "tasks.jsonl")
    )
    click.echo(
        f"Wrote {basin} and {record}. Edit them, and then:\n\n"
        f"  floodgate check {basin} {record}\n"
        f"  floodgate build --basin {basin} --record {record} --largest 2 --out {tasks}"
    )
