"""The set `cumberland-record`: the Cumberland's largest floods of 1974–2019, with the Corps' releases."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from floodgate.basins import Basin
from floodgate.basins.forecast_errors import ForecastErrors
from floodgate.builder.floods import largest_floods
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.records.cumberland import DOWNLOADS, basin_in, cumberland_record, read_dams, record_basin
from floodgate.records.downloads import Files
from floodgate.records.record import Record
from floodgate.records.resops import CREDIT
from floodgate.sets.recipe import Recipe
from sim.flood.task import FloodTask

FLOODS = 60
DAYS = 14


def flood_starts(basin: Basin, record: Record, count: int) -> list[datetime]:
    """The first days of the largest floods. Each moves by up to a day, so that crests keep to no one step."""
    builder = Builder(basin, record.step_hours, DAYS, scenarios=0)
    starts = largest_floods(builder, record, count)
    return [start + timedelta(days=start.toordinal() % 3 - 1) for start in starts]


def _choose(files: Files) -> list[str]:
    basin = record_basin()
    record = cumberland_record(read_dams(files), basin)
    return sorted(f"{start:%Y-%m-%d}" for start in flood_starts(basin, record, FLOODS))


def _tasks(files: Files, starts: list[str]) -> Iterator[FloodTask]:
    # A shift of some hours only smears a daily crest, and makes the scenarios wetter than the truth.
    basin = record_basin().model_copy(update={"forecast_errors": ForecastErrors(timing_hours=0)})
    record = cumberland_record(read_dams(files), basin)
    for start in map(date.fromisoformat, starts):
        builder = Builder(basin_in(basin, start.year), record.step_hours, DAYS)
        yield from recorded_tasks(builder, record, [start], [TIERS["base"]])


RECIPE = Recipe(
    summary=f"the {FLOODS} largest floods of 1974–2019 at four Cumberland dams, with the Corps' releases",
    credit=[f"U.S. Army Corps of Engineers, by way of {CREDIT}"],
    downloads=[*DOWNLOADS.values()],
    choose=_choose,
    tasks=_tasks,
)
