"""`floodgate fetch`"""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import click

from floodgate.cli._options import Command, basin_option, curation_options
from oracle.cli.batch import Progress, Workers, exit_on_fault, force_option, jobs_option
from oracle.cli.table import printable
from sim.errors import InputError, counted, located, unknown
from sim.extras import needs_extra
from sim.io.files import reading, together, writing
from sim.outputs import TASK_FILE, check_outputs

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
def _from_agencies(basin_file: str, out: Path, retries: int, force: bool, **options: Any) -> None:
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


@click.command()
@click.argument("name", required=False)
@click.option("--out", metavar="FILE", help="Also write the set's tasks to this file.")
@force_option
@jobs_option
@exit_on_fault()
def _named_set(name: str | None, out: str | None, force: bool, jobs: Workers) -> None:
    """Download and build the named set NAME, and print where it is. With no name, list the sets.

    FLOODGATE_MIRROR, a URL or a folder, replaces the source, and FLOODGATE_CACHE moves the cache.
    """
    from floodgate.sets import pinned_sets
    from floodgate.sets.recipe import load_recipe

    sets = pinned_sets()
    if name is None:
        if out:
            raise click.UsageError("give a set's NAME, or --basin")
        for each in sets.values():
            summary = "" if each.split else f": {load_recipe(each.recipe).summary}"
            count = counted(len(each.task_ids), "task")
            click.echo(f"{'  ' * bool(each.split)}{each.name} ({count}){summary}")
        return
    if name not in sets:
        raise InputError(unknown("named set", name, list(sets)))
    check_outputs([(out, TASK_FILE)], inputs=[each.path for each in sets.values()], force=force)
    path = sets[name].built(jobs)
    if out:
        with reading(path) as source, writing(out) as copy:
            shutil.copyfileobj(source, copy)
    click.echo(printable(str(out or path)))


class _Fetch(click.Command):
    """The two forms share a name and little else, so each is a command of its own."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        given = {argument.partition("=")[0] for argument in args}
        if "--help" in given:
            return super().make_context(info_name, ["--help"], parent, **extra)
        form = _from_agencies if given & {"--basin", "--from", "--to"} else _named_set
        return form.make_context(info_name, args, parent, **extra)

    def get_help(self, ctx: click.Context) -> str:
        return "\n\n".join(form.get_help(ctx) for form in (_named_set, _from_agencies))


command = _Fetch(
    "fetch",
    help="""Fetch a named set of real floods, or a basin's record from the agencies.

    With NAME, it takes only --out, --force, --jobs and --scheduler, and needs none.
    With no arguments, it lists the sets.
    """,
    params=list({each.name: each for each in (*_from_agencies.params, *_named_set.params)}.values()),
)
