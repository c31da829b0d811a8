"""`willamette-record`: the largest floods of 1970–2008 at the Willamette's eleven dams."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from floodgate.builder.floods import largest_floods
from floodgate.builder.history import recorded_tasks
from floodgate.builder.limits import with_recorded_limits
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.records.downloads import Files
from floodgate.records.record import Record
from floodgate.records.willamette import DOWNLOADS, willamette_basin, willamette_record
from floodgate.sets.recipe import Recipe
from sim.flood.task import FloodTask

FLOODS, DAYS = 32, 10


def _sources(files: Files) -> tuple[Builder, Record]:
    basin = willamette_basin()
    record = willamette_record(files, basin)
    return Builder(with_recorded_limits(basin, record, DAYS, lambda _: None), 24, DAYS), record


def _flood_starts(files: Files) -> list[str]:
    starts = largest_floods(*_sources(files), FLOODS)
    return sorted(start.date().isoformat() for start in starts)


def _tasks(files: Files, starts: list[str]) -> Iterator[FloodTask]:
    days = [*map(date.fromisoformat, starts)]
    return recorded_tasks(*_sources(files), days, [TIERS["base"]], name="willamette-record")


RECIPE = Recipe(
    summary="the largest floods of 1970–2008 at the Willamette's eleven dams",
    credit=[
        "Inflows and releases: Bonneville Power Administration. Gauges: U.S. Geological Survey. "
        "Dams' figures: U.S. Army Corps of Engineers.",
        "As gathered in github.com/jehill17/Willamette.",
    ],
    downloads=DOWNLOADS,
    choose=_flood_starts,
    tasks=_tasks,
)
