"""`floodgate curate`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from floodgate.basins.provenance import NOTES, Label
from floodgate.cli._options import basin_option, curation_options
from oracle.cli.batch import exit_on_fault, force_option
from oracle.cli.table import printable
from sim.errors import located
from sim.io.files import together
from sim.outputs import check_outputs


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="[PLACE=]FILE...")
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

    PLACE is the dam or gauge of a file whose headers leave it out.
    """
    from floodgate.basins import load_basin
    from floodgate.records.columns import place_named
    from floodgate.records.curation.curate import curate
    from floodgate.records.curation.measured import read_measurements
    from floodgate.records.curation.report import folder_outputs, write_folder
    from floodgate.records.curation.settings import CurationSettings

    settings, basin = CurationSettings(**options), load_basin(basin_file)
    sources: list[tuple[str | None, str]] = []
    for file in files:
        place, equals, path = file.partition("=")
        with located(file):
            named = equals and not Path(file).exists()
            sources.append((place_named(basin, place), path) if named else (None, file))
    outputs = folder_outputs(out, basin=settings.fit_travel)
    check_outputs(outputs, inputs=[basin_file, *(path for _, path in sources)], force=force)
    curated = curate(basin, read_measurements(basin, sources, label), settings)
    with together(*(path for path, _ in outputs)):
        summary = write_folder(out, curated, basin=settings.fit_travel)
    click.echo(printable(summary))
