import numpy as np
import pytest


@pytest.fixture
def description():
    """upper ─9 h→ bridge ─3 h→ lower ─12 h→ town"""
    return {
        "id": "creek",
        "dams": [
            {
                "id": "upper",
                "flows_into": "bridge",
                "travel_hours": 9,
                "pools_ft": {"min": 100, "guide": 110, "flood_top": 130},
                "elevation_ft_af": [[100, 10_000], [120, 50_000], [140, 130_000]],
                "release_max_cfs": 5000,
                "ramp_up_cfs_per_hour": 100,
            },
            {
                "id": "lower",
                "flows_into": "town",
                "travel_hours": 12,
                "pools_af": {"min": 5000, "guide": 20_000, "flood_top": 80_000, "max": 100_000},
                "release_min_cfs": 50,
                "release_max_cfs": 8000,
            },
        ],
        "gauges": [
            {"id": "bridge", "flows_into": "lower", "travel_hours": 3, "control_cfs": 4000},
            {
                "id": "town",
                "stages_ft": {"minor": 15, "major": 20},
                "rating_ft_cfs": [[10, 4000], [20, 12_000]],
                "damage_weight": 2,
            },
        ],
    }


@pytest.fixture
def record_lines():
    """Twenty days of six-hour rows, with a crest on 8 January."""
    wave = np.exp(-(((np.arange(80) - 29) / 6) ** 2))
    lines = [
        "time,upper_inflow_cfs,lower_inflow_cfs,bridge_local_cfs,town_local_cfs,"
        "upper_release_cfs,lower_release_cfs,upper_elevation_ft,lower_storage_af"
    ]
    for step, size in enumerate(wave):
        flows = ",".join(
            f"{base + crest * size:.1f}"
            for base, crest in [(400, 7000), (300, 3000), (100, 2500), (500, 7000)]
        )
        time = f"2020-01-{1 + step // 4:02}T{6 * (step % 4):02}:00-08:00"
        lines.append(f"{time},{flows},{400 + step},700,115,{21_000 + step}")
    return lines
