"""`floodgate fetch`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from floodgate.cli._options import Command, basin_option, curation_options
from oracle.cli.batch import Progress, exit_on_fault, force_option
from oracle.cli.table import printable
from sim.errors import located
from sim.extras import needs_extra
from sim.io.files import together
from sim.outputs import check_outputs

ADDRESSES = {
    "CWMS": "https://cwms-data.usace.army.mil/cwms-data/",
    "USGS": "https://api.waterdata.usgs.gov",
    "NWPS": "https://api.water.noaa.gov/nwps/v1",
    "IEM": "https://mesonet.agron.iastate.edu",
}


def _address_options(command: Command) -> Command:
    for name, address in reversed(ADDRESSES.items()):
        command = click.option(
            f"--{name.lower()}-url",
            default=address,
            envvar=f"FLOODGATE_{name}_URL",
            show_default=True,
            show_envvar=True,
            metavar="URL",
        )(command)
    return command


@click.command()
@basin_option
@curation_options(dates_required=True)
@click.option(
    "--retries",
    type=click.IntRange(0, 20),
    default=6,
    show_default=True,
    help="How often to repeat a request that fails.",
)
@_address_options
@force_option
@exit_on_fault()
def command(basin_file: str, out: Path, retries: int, force: bool, **options: Any) -> None:
    """Fetch a basin's record and river forecasts from the agencies, and curate them."""
    from floodgate.basins import load_basin
    from floodgate.records.curation.report import folder_outputs
    from floodgate.records.curation.settings import CurationSettings

    with needs_extra("data"):
        from floodgate.records.agencies.fetch import check_sources, fetch
        from floodgate.records.agencies.service import Service

    services = {n: Service(n, options.pop(f"{n.lower()}_url"), out / "raw", retries) for n in ADDRESSES}
    settings = CurationSettings(**options)
    outputs = folder_outputs(out, basin=True, forecasts=True)
    check_outputs(outputs, inputs=[basin_file], force=force)
    written = [path for path, _ in outputs]
    basin = load_basin(basin_file)
    with located(basin_file):
        check_sources(basin)
    with Progress("places", lambda: len(basin.places)) as progress, together(*written):
        lines = fetch(basin, services, settings, out, progress.advance)
    for line in lines:
        click.echo(printable(line))
