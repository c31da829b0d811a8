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

STARTS = (*(date(2025, 2, day) for day in range(13, 17)), *(date(2025, 4, day) for day in range(1, 5)))


def sample_tasks(data: Path) -> Iterator[FloodTask]:
    """The 24 tasks, not yet solved, from a folder with `basin.json` and `record.csv.gz`."""
    basin = load_basin(data / "basin.json")
    record = read_record(data / "record.csv.gz", basin)
    return recorded_tasks(Builder(basin, record.step_hours), record, STARTS, list(TIERS.values()))
