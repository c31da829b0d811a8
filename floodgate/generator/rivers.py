"""Synthetic basins, in proportions near those of the Cumberland's lakes and channels."""

from __future__ import annotations

from typing import Any

import numpy as np

from floodgate.basins import Basin
from floodgate.generator.prices import with_drawn_prices
from floodgate.generator.seeds import Key
from sim.errors import InputError, counted

MAX_DAMS = 30
IN_SERIES = 0.3  # the chance that a dam lies just above another
DAMS_PER_GAUGE = 2.5

_AF_PER_INCH_MI2 = 640 / 12
_STAGES = {"action": 1.1, "minor": 1.4, "moderate": 1.7, "major": 2.0}  # times the control flow


def random_basin(dams: int, seed: int | str = 0) -> Basin:
    """A tree of rivers with that many dams, in series and in parallel, and a gauge for every few.

    Its ramps are slow, its routes spread, its guides move, and its outlets bind at low pool.
    """
    if not 1 <= dams <= MAX_DAMS:
        raise InputError(f"dams: should be 1 to {MAX_DAMS}, not {dams}")
    rng = Key(str(seed)).rng("basin")
    gauges = [f"gauge_{index + 1}" for index in range(int(np.ceil(dams / DAMS_PER_GAUGE)))]
    lakes = [f"dam_{index + 1}" for index in range(dams)]

    # Every place flows into an earlier one, and the first dams give each gauge one of its own.
    below = {name: gauges[rng.integers(index)] for index, name in enumerate(gauges) if index}
    below |= dict(zip(lakes, gauges, strict=False))
    for index in range(len(gauges), dams):
        choices = lakes[:index] if rng.random() < IN_SERIES else gauges
        below[lakes[index]] = choices[rng.integers(len(choices))]

    own_mi2 = {name: rng.lognormal(np.log(1200), 0.6) for name in lakes}
    drained_mi2 = own_mi2 | {name: rng.lognormal(np.log(700), 0.4) for name in gauges}
    for name in reversed(below):
        drained_mi2[below[name]] += drained_mi2[name]

    def place(name: str, longest_hours: int) -> dict[str, Any]:
        if name not in below:
            return {"id": name}
        hours = int(rng.integers(6, longest_hours + 1))
        spread = int(hours * rng.uniform(0.2, 0.8))
        return {"id": name, "flows_into": below[name], "travel_hours": hours, "spread_hours": spread}

    basin = Basin.model_validate(
        {
            "id": "river",
            "name": f"A generated river with {counted(dams, 'dam')}",
            "dams": [place(name, 24) | _dam(rng, own_mi2[name], drained_mi2[name]) for name in lakes],
            "gauges": [place(name, 24) | _gauge(rng, drained_mi2[name]) for name in gauges],
        }
    )
    return with_drawn_prices(basin, rng)


def _dam(rng: np.random.Generator, own_mi2: float, drained_mi2: float) -> dict[str, Any]:
    inches = rng.uniform([2, 2, 1, 4, 10], [6, 5, 3, 8, 14])  # of runoff, from each level to the next
    levels = [_rounded(level) for level in np.cumsum(inches) * own_mi2 * _AF_PER_INCH_MI2]
    floor, guide, bottom, top, _ = levels
    most = _rounded(drained_mi2 * rng.uniform(10, 20))
    # Outlets pass the square root of their head, and the whole release only well into the flood pool.
    heads = np.array([rng.uniform(0.02, 0.1), 0.4, 1])
    storages = floor + (heads - heads[0]) / (1 - heads[0]) * (rng.uniform(bottom, top) - floor)
    return {
        "pools_af": dict(zip(("min", "guide", "flood_bottom", "flood_top", "max"), levels, strict=True)),
        "rule_curve_af": {"03-10": guide, "04-10": _rounded(rng.uniform((floor + guide) / 2, bottom))},
        "outlets_af_cfs": [
            (round(storage), _rounded(most * head**0.5))
            for storage, head in zip(storages, heads, strict=True)
        ],
        "release_min_cfs": _rounded(drained_mi2 * rng.uniform(0, 0.1)),
        "release_max_cfs": most,
        "ramp_up_cfs_per_hour": _rounded(most / rng.uniform(24, 72)),
        "ramp_down_cfs_per_hour": _rounded(most / rng.uniform(36, 144)),
    }


def _gauge(rng: np.random.Generator, drained_mi2: float) -> dict[str, Any]:
    control = drained_mi2 * rng.uniform(5.5, 8)
    return {
        "control_cfs": _rounded(control),
        "stages_cfs": {stage: _rounded(control * times) for stage, times in _STAGES.items()},
    }


def _rounded(value: float) -> int:
    return round(float(f"{value:.3g}"))
