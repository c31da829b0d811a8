"""`us-dams`: the largest floods at dams across the United States, one dam to a task."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import pandas as pd

from floodgate.builder.fitting import fitted_basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder, usual_steps
from floodgate.dams.catalog import DAM_LIST, ListedDam, read_dam_list
from floodgate.dams.mending import mended
from floodgate.dams.operation import derive
from floodgate.dams.trial import BASE, fair_floods
from floodgate.records.downloads import Files
from floodgate.records.resops import CREDIT, dam_download, read_resops
from floodgate.sets.recipe import Recipe
from sim.flood.task import FloodTask

# Drawn at random from the dams with long records. Caddo Dam (1192) was drawn too, but is a weir.
DAMS = (
    *(114, 198, 214, 300, 450, 467, 477, 509, 575, 597, 601, 836, 868, 936, 948, 982, 1003, 1023, 1032, 1112),
    *(1120, 1122, 1124, 1125, 1587, 1606, 1650, 1699, 1703, 1707, 1712, 1718, 1741, 1755, 1782, 1848, 1864),
    *(1872, 7311),
)
FLOODS_A_DAM = 4


def choose(files: Files) -> dict[str, Any]:
    """For each dam, the end prices that LPs fitted, and its largest fair floods in which no day is mended."""
    choices = {}
    for dam, days in _dams(files):
        basin, record = derive(dam, days)
        basin = fitted_basin(basin, record)
        mends, span = days.derived | days.filled, timedelta(days=usual_steps(24))
        starts = [day for day in fair_floods(basin, record) if not mends[str(day) : str(day + span)].any()]
        choices[str(dam.id)] = {
            "prices": basin.dams[0].model_dump(mode="json", exclude_none=True).get("prices"),
            "starts": [*map(str, starts[:FLOODS_A_DAM])],
        }
    return choices


def tasks(files: Files, choices: dict[str, Any]) -> Iterator[FloodTask]:
    for dam, days in _dams(files):
        chosen = choices[str(dam.id)]
        basin, record = derive(dam, days)
        priced = basin.with_places([basin.dams[0].model_copy(update={"prices": chosen["prices"]})])
        basin = fitted_basin(priced, record)
        starts = [*map(date.fromisoformat, chosen["starts"])]
        yield from recorded_tasks(Builder(basin, 24), record, starts, BASE, name=f"us-dams-{basin.id}")


def _dams(files: Files) -> Iterator[tuple[ListedDam, pd.DataFrame]]:
    listed = {dam.id: dam for dam in read_dam_list(files[DAM_LIST])}
    for dam in (listed[each] for each in DAMS):
        yield dam, mended(read_resops(files[dam.download]), lambda _: None)


RECIPE = Recipe(
    summary=f"the largest floods at {len(DAMS)} US dams, with their operators' releases",
    credit=[CREDIT],
    downloads=[DAM_LIST, *map(dam_download, DAMS)],
    choose=choose,
    tasks=tasks,
)
