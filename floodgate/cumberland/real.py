"""The recipe of the set `flood-v1-real`: the sample set's starts and tiers, on the agencies' record."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from floodgate.basins import load_basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.cumberland.sample import STARTS
from floodgate.records.curation.report import BASIN, FORECASTS, RECORD
from floodgate.records.issued import Forecasts
from floodgate.records.record import read_record
from sim.errors import InputError
from sim.flood.task import FloodTask

NAME = "cumberland-real"


def real_tasks(folder: Path) -> Iterator[FloodTask]:
    """The 24 tasks, not yet solved, from the folder that `floodgate fetch` wrote."""
    basin = load_basin(folder / BASIN)
    record = read_record(folder / RECORD, basin)
    if (label := record.label(range(len(record.times)))) not in ("real", "derived"):
        raise InputError(f"{record.file}: is {label}, not the agencies' record, which `floodgate fetch` gets")
    builder, forecasts = Builder(basin, record.step_hours), Forecasts(folder / FORECASTS, basin)
    return recorded_tasks(builder, record, STARTS, list(TIERS.values()), name=NAME, forecasts=forecasts)
