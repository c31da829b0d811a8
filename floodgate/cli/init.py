"""`floodgate init`"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from oracle.batch import exit_on_fault
from sim.files import together


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@exit_on_fault()
def command(folder: Path) -> None:
    """Write a small working basin and its record into DIR, to edit into your own."""
    from floodgate.builder.starter import write_starter

    with together(folder / "basin.json", folder / "record.csv"):
        basin, record = (shlex.quote(str(path)) for path in write_starter(folder))
    tasks = shlex.quote(str(folder / "tasks.jsonl"))
    click.echo(
        f"Wrote {basin} and {record}. Edit them, and then:\n\n"
        f"  floodgate check {basin} {record}\n"
        f"  floodgate build --basin {basin} --record {record} --largest 2 --out {tasks}"
    )
