"""The recipe of the set `flood-v1-sample`."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from pathlib import Path

from floodgate.basins import load_basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.records.record import read_record
from sim.flood.task import FloodTask
from sim.tasks import load_tasks

STARTS = (*(date(2025, 2, day) for day in range(13, 17)), *(date(2025, 4, day) for day in range(1, 5)))


def sample_tasks(data: Path) -> Iterator[FloodTask]:
    """The 24 tasks, not yet solved, from a folder with `basin.json` and `record.csv.gz`.

    The basin is taken as it is stated. The forecasts are one random draw that is part of the set, so they
    come from its own file, and all else is built again.
    """
    basin = load_basin(data / "basin.json")
    record = read_record(data / "record.csv.gz", basin)
    builder = Builder(basin, record.step_hours, scenarios=0)
    forecasts = {task.id: task.live for task in load_tasks("flood-v1-sample") if isinstance(task, FloodTask)}
    for task in recorded_tasks(builder, record, STARTS, list(TIERS.values())):
        yield task.model_copy(update={"live": forecasts[task.id]})
