"""`floodgate curate`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from floodgate.basins.provenance import NOTES, Label
from floodgate.cli._options import basin_option, curation_options
from oracle.cli.batch import exit_on_fault, force_option
from oracle.cli.table import printable
from sim.io.files import together
from sim.outputs import check_outputs


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="[NAME=]FILE[:COLUMN]...")
@basin_option
@curation_options(dates_required=False)
@click.option(
    "--label",
    type=click.Choice(list(NOTES), case_sensitive=False),
    default="assumed",
    show_default=True,
    help="The label for files that have no column 'label'. Give real if they were measured.",
)
@force_option
@exit_on_fault()
def command(
    files: tuple[str, ...], basin_file: str, out: Path, label: Label, force: bool, **options: Any
) -> None:
    """Make a record from spreadsheets of levels, releases and flows, at any intervals.

    NAME says what a file's headers do not: a dam or gauge, or a series such as town_flow_cfs. COLUMN is a
    header, a column's number, or a pathname in a HEC-DSS file.
    """
    from floodgate.basins import load_basin
    from floodgate.records.curation.curate import curate
    from floodgate.records.curation.measured import read_measurements
    from floodgate.records.curation.report import folder_outputs, write_folder
    from floodgate.records.curation.settings import CurationSettings
    from floodgate.records.spreadsheets import Source

    settings, basin = CurationSettings(**options), load_basin(basin_file)
    sources = [Source.parse(file) for file in files]
    outputs = folder_outputs(out, basin=settings.fit_travel)
    check_outputs(outputs, inputs=[basin_file, *(source.path for source in sources)], force=force)
    curated = curate(basin, read_measurements(basin, sources, label), settings)
    with together(*(path for path, _ in outputs)):
        summary = write_folder(out, curated, basin=settings.fit_travel)
    click.echo(printable(summary))
