"""The made-up basin that `floodgate init` writes. It uses most of what a basin file can say."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

import numpy as np

from sim.flood.network import AF_PER_CFS_HOUR
from sim.schema import Array

BASIN = {
    "id": "creek",
    "name": "Example Creek",
    "time_zone": "UTC",
    "notes": {"assumed": "The flows are made up, as an example."},
    "dams": [
        {
            "id": "lake",
            "name": "Example Lake",
            "flows_into": "town",
            "travel_hours": 12,
            "pools_ft": {"min": 500, "guide": 520, "flood_top": 560, "max": 570},
            "elevation_ft_af": [[500, 10_000], [520, 40_000], [540, 85_000], [560, 145_000], [570, 180_000]],
            "rule_curve_ft": {"03-01": 520, "05-15": 535, "09-01": 535, "11-15": 520},
            "outlets_ft_cfs": [[500, 5000], [520, 8000], [560, 12_000]],
            "release_min_cfs": 100,
            "release_max_cfs": 8000,
            "ramp_up_cfs_per_hour": 500,
            "ramp_down_cfs_per_hour": 500,
        }
    ],
    "gauges": [
        {
            "id": "town",
            "name": "Example Town",
            "control_cfs": 6000,
            "stages_ft": {"action": 14, "minor": 16, "moderate": 19, "major": 22},
            "rating_ft_cfs": [[2, 0], [8, 2000], [14, 7000], [22, 18_000], [28, 30_000]],
        }
    ],
}
_FIRST, _STEP_HOURS, _STEPS = datetime(2024, 1, 1, tzinfo=UTC), 6, 200
_CRESTS = ((45, 12_000), (135, 9000))  # the step, and the inflow in cfs


def starter_record() -> tuple[list[datetime], dict[str, Array]]:
    """The times and columns of the basin's record, which has two floods."""
    steps = np.arange(_STEPS)
    waves = sum(cfs * np.exp(-(((steps - at) / np.where(steps < at, 4, 8)) ** 2)) for at, cfs in _CRESTS)
    inflow, local = np.round(400 + waves), np.round(300 + 0.6 * np.roll(waves, -1))
    # The operator passes the inflow and a share of the flood pool, but less while the town's river is high.
    releases, storage = [400.0], [40_000.0]
    for flow, downstream in zip(inflow, local, strict=True):
        wanted = min(400 + (storage[-1] - 40_000) / 4, max(100, 6000 - 1.3 * downstream))
        releases.append(round(np.clip(wanted, max(100, releases[-1] - 3000), releases[-1] + 3000)))
        storage.append(storage[-1] + (flow - releases[-1]) * _STEP_HOURS * AF_PER_CFS_HOUR)
    columns = {
        "lake_inflow_cfs": inflow,
        "lake_release_cfs": np.array(releases[1:]),
        "lake_storage_af": np.round(storage[:-1]),
        "town_local_cfs": local,
    }
    return [_FIRST + timedelta(hours=_STEP_HOURS * step) for step in range(_STEPS)], columns
