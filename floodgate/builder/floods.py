"""Finding a record's largest floods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime

import numpy as np

from floodgate.basins import Basin
from floodgate.builder.history import cut_window
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS, Tier
from floodgate.records.record import Record
from sim.errors import InputError, counted

VOLUME_HOURS = 72
CREST_SHARE = 0.4  # the share of the horizon before the crest, which gives time to get ready


def largest_floods(
    builder: Builder,
    record: Record,
    count: int,
    tiers: Sequence[Tier] = (TIERS["base"],),
    note: Callable[[str], None] = lambda _: None,
) -> list[datetime]:
    """Starts for the floods with the most uncontrolled water in three days, largest first. None overlap.

    A flood that the record has gaps in is passed over, and `note` is told why.
    """
    lead, span = round(CREST_SHARE * builder.network.steps), builder.span
    taken = np.zeros(len(record.times), bool)
    starts: list[datetime] = []
    for crest in crests(builder.basin, record):
        if taken[crest]:
            continue
        before = record.rows_before(crest, lead + round(24 / record.step_hours))
        day = record.times[max(before.start, crest - lead)].date()
        row = next(row for row in range(before.start, crest + 1) if record.times[row].date() == day)
        if taken[row : row + span].any():
            continue
        taken[row : row + span] = True
        try:
            for tier in tiers:
                cut_window(builder, record, row, tier)
        except InputError as reason:
            note(f"passed over the flood of {record.times[crest].date()}: {reason}")
            continue
        starts.append(record.times[row])
        if len(starts) == count:
            return starts
    found = counted(len(starts), "separate flood")
    raise InputError(f"--largest: {record.file} has {found} to make a task of, not {count}")


def crests(basin: Basin, record: Record) -> list[int]:
    """The rows at which three days' uncontrolled water is at a peak, largest first."""
    # The lakes' inflows and the local flow where the river leaves the basin count all the water, once.
    names = [f"{dam.id}_inflow_cfs" for dam in basin.dams]
    names += [f"{gauge.id}_local_cfs" for gauge in basin.gauges if gauge.flows_into is None]
    flow = np.nansum([record.columns[name] for name in names], axis=0)
    width = min(len(flow), max(1, round(VOLUME_HOURS / record.step_hours)))
    volume = np.convolve(flow, np.ones(width), "same").round(3)  # so that ties fall alike on every machine
    is_crest = (np.diff(volume, prepend=-np.inf) > 0) & (np.diff(volume, append=-np.inf) <= 0)
    return sorted(np.flatnonzero(is_crest).tolist(), key=lambda row: -volume[row])
