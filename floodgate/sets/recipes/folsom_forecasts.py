"""`folsom-forecasts`: winters of 2014–2024 at Folsom Lake, and their floods, on the forecasts of the time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from floodgate.basins import Basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import Tier
from floodgate.records.downloads import Files
from floodgate.records.folsom import DAM, DOWNLOADS, LEAD_DAYS, FolsomForecasts, folsom_basin, folsom_record
from floodgate.records.record import Record
from floodgate.sets.recipe import Recipe, water_year
from sim.flood.task import FloodTask

NAME = "folsom-forecasts"
# The first day of each winter that has a forecast, and the day after its last.
WINTERS = [(date(year - 1, 11, 19), date(year, 3, 1)) for year in range(2014, 2025)]
SCENARIOS = 12

FLOOD_CFS = 15_000
FLOOD_DAYS, DAYS_TO_CREST, DAYS_BETWEEN_CRESTS = 14, 6, 4
TIERS = (Tier("base"), Tier("double", flood_scale=2), Tier("triple", flood_scale=3))


def _flood_starts(files: Files) -> list[str]:
    record, starts = folsom_record(files), []
    inflow = record.columns[f"{DAM}_inflow_cfs"]
    for first, end in WINTERS:
        for row in range(record.row_at(first), record.row_at(end) - FLOOD_DAYS + 1):
            crest = row + DAYS_TO_CREST
            nearby = inflow[crest - DAYS_BETWEEN_CRESTS : crest + DAYS_BETWEEN_CRESTS + 1]
            if FLOOD_CFS <= inflow[crest] == nearby.max():
                starts.append(record.times[row].date().isoformat())
    return starts


def _tasks(files: Files, flood_starts: list[str]) -> Iterator[FloodTask]:
    sources = folsom_basin(), folsom_record(files), FolsomForecasts(files)
    for first, end in WINTERS:
        yield from folsom_tasks(*sources, [first], end - first, [Tier("winter")])
    yield from folsom_tasks(*sources, [*map(date.fromisoformat, flood_starts)], timedelta(FLOOD_DAYS), TIERS)


def folsom_tasks(
    basin: Basin,
    record: Record,
    forecasts: FolsomForecasts,
    starts: Sequence[date],
    length: timedelta,
    tiers: Sequence[Tier],
) -> Iterator[FloodTask]:
    builder = Builder(basin, 24, length.days, scenarios=SCENARIOS, lookahead_steps=LEAD_DAYS)
    for task in recorded_tasks(builder, record, starts, tiers, name=NAME, forecasts=forecasts):
        # A winter's task holds all its floods, so they count as one storm in a board's intervals.
        storm = f"{NAME}-{water_year(task.start)}"
        yield task.model_copy(update={"meta": (task.meta or {}) | {"storm": storm}})


RECIPE = Recipe(
    summary="nine winters at Folsom Lake and their floods, with the real ensemble forecasts",
    credit=[
        "Forecasts: NWS California-Nevada River Forecast Center.",
        "Forecasts and record as gathered by Yanan Chen: "
        "github.com/gooood-night/dFLWL-EFO_A-FIRO-decison-support-framework (MIT licence).",
    ],
    downloads=DOWNLOADS,
    choose=_flood_starts,
    tasks=_tasks,
    # Nearly all the floods fell in odd years, so the later winters are held out.
    is_held_out=lambda year: year >= 2020,
)
