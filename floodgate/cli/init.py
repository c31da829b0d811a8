"""`floodgate init`"""

from __future__ import annotations

import shlex
from datetime import date
from pathlib import Path

import click

from floodgate.basins import write_basin
from floodgate.basins.starter import BASIN, starter_record
from floodgate.cli._options import note
from floodgate.records.record import write_record
from oracle.cli.batch import exit_on_fault
from sim.errors import InputError, located
from sim.io.files import together

_STARTS_SHOWN = 3


def write_starter(folder: Path) -> tuple[Path, Path]:
    """Write the starter basin and its record, never over a file, and return their paths."""
    basin, record = _new_files(folder)
    times, columns = starter_record()
    with together(basin, record):
        write_basin(basin, BASIN)
        write_record(record, times, {"label": "assumed"}, columns)
    return basin, record


def write_dam(folder: Path, asked: str) -> list[date]:
    """The same for a dam in ResOpsUS. Returns when its fair floods start, largest first."""
    from floodgate.builder.fitting import fitted_basin
    from floodgate.dams.catalog import fetch_dam
    from floodgate.dams.mending import mended
    from floodgate.dams.operation import derive, row_labels
    from floodgate.dams.trial import fair_floods

    basin_file, record_file = _new_files(folder)
    dam, recorded = fetch_dam(asked, note)
    with located(f"{dam} ({dam.id}) makes no fair task"):
        days = mended(recorded, note)
        basin, record = derive(dam, days)
        # `build` fits it in the same way, after any edits.
        starts = fair_floods(fitted_basin(basin, record), record)
    with together(basin_file, record_file):
        write_basin(basin_file, basin)
        write_record(record_file, record.times, row_labels(days), record.columns)
    click.echo(f"{dam} ({dam.id}), as it was run from {record.times[0].year} to {record.times[-1].year}:\n")
    for place in basin.places.values():
        for field, origin in place.origins.items():
            click.echo(f"  {field:16} {origin}")
    click.echo()
    return starts


def _new_files(folder: Path) -> tuple[Path, Path]:
    basin, record = folder / "basin.json", folder / "record.csv"
    for path in basin, record:
        if path.exists():
            raise InputError(f"{path}: already exists, and is left as it is: name another folder")
    return basin, record


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@click.option(
    "--dam",
    metavar="NAME_OR_ID",
    help="Download this US dam's record from ResOpsUS, and derive its basin from how it was run.",
)
@exit_on_fault()
def command(folder: Path, dam: str | None) -> None:
    """Write a working basin and its record into DIR, to edit into your own: a made-up one, or a real dam."""
    if dam is None:
        write_starter(folder)
        floods = "--largest 2"
    else:
        floods = " ".join(f"--start {day}" for day in write_dam(folder, dam)[:_STARTS_SHOWN])
    basin, record, tasks = (
        shlex.quote(str(folder / name)) for name in ("basin.json", "record.csv", "tasks.jsonl")
    )
    click.echo(
        f"Wrote {basin} and {record}. Edit them, and then:\n\n"
        f"  floodgate check {basin} {record}\n"
        f"  floodgate build --basin {basin} --record {record} {floods} --out {tasks}"
    )
