"""`python -m floodgate.cumberland.fit`: make data/basin-record.json again."""

from __future__ import annotations

from functools import partial

import click

from floodgate.basins import Basin, load_basin
from floodgate.basins.basin import write_basin
from floodgate.cumberland.operation import with_recorded_operation
from floodgate.cumberland.prices import Flood, assumed_prices, fit_prices, standing, with_prices
from floodgate.records.cumberland import cumberland_record, read_dams
from floodgate.records.curation.report import BASIN
from floodgate.records.downloads import fetch_files
from floodgate.sets import water_year
from floodgate.sets.recipes.cumberland_record import DAYS, RECIPE, flood_starts
from oracle.cli.batch import exit_on_fault, force_option
from sim.io.files import shipped_data
from sim.outputs import FileKind, check_outputs

FLOODS = 120  # twice as many as the set has, since only half may be fitted to
NAME = "cumberland-record"
NOTE = (
    "Inflows, levels and releases are the Corps' own daily record. Gauge flows are derived from the flows "
    "through Cordell Hull and Old Hickory dams."
)
_FITTED_BASIN = FileKind("the fitted Cumberland basin", lambda path: load_basin(path).id == NAME)


def assumed_basin() -> Basin:
    """The v1 sets' basin, without the ids of the agencies' series, which this record does not use."""
    fields = load_basin(shipped_data() / BASIN).model_dump(exclude_defaults=True)
    for place in *fields["dams"], *fields["gauges"]:
        for agency in "cwms", "usgs", "nws":
            place.pop(agency, None)
    return Basin.model_validate(fields | {"id": NAME, "notes": {"derived": NOTE}, "prices": {}})


@click.command()
@click.argument("out")
@force_option
@exit_on_fault()
def command(out: str, force: bool) -> None:
    """Fit the Cumberland's basin to the odd water years of its record, and test it on the even ones."""
    check_outputs([(out, _FITTED_BASIN)], inputs=[shipped_data() / BASIN], force=force)
    say = partial(click.echo, err=True)
    dams = read_dams(fetch_files(RECIPE.downloads, say))
    basin = with_recorded_operation(assumed_basin(), dams)
    record = cumberland_record(dams, basin)
    starts = flood_starts(basin, record, FLOODS)
    odd = [Flood(basin, record, start, DAYS) for start in starts if water_year(start) % 2]
    prices = fit_prices(odd, say)
    write_basin(out, with_prices(basin, prices))
    click.echo(f"odd years, fitted prices: {standing(odd, prices)}")
    even = [Flood(basin, record, start, DAYS) for start in starts if not water_year(start) % 2]
    click.echo(f"even years, assumed prices: {standing(even, assumed_prices(basin))}")
    click.echo(f"even years, fitted prices: {standing(even, prices)}")


if __name__ == "__main__":
    command(prog_name="python -m floodgate.cumberland.fit")
