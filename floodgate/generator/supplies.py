"""Supply tasks on synthetic systems: some reservoirs catch more than they need, and the others less."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from floodgate.generator.redraws import require_gain
from floodgate.generator.seeds import Key
from floodgate.supply.common import in_a_row
from oracle.solution import with_reference
from oracle.supply.answers import solve_supply
from sim.supply.config import ReservoirConfig, build_monthly_params
from sim.supply.task import SupplyTask
from sim.supply.weather import DEMAND, MONTHS, RAIN


class Hardship(NamedTuple):
    reservoirs: int
    days: int
    seasons: float
    """The amplitude of ln(rain) through the year."""
    drought: bool


HARDSHIPS = {
    "easy": Hardship(2, 90, 0.2, drought=False),
    "medium": Hardship(3, 180, 0.6, drought=False),
    "hard": Hardship(5, 365, 0.7, drought=True),
}


def draw_supply(reservoirs: int | None, key: Key, difficulty: str, *, solved: bool) -> SupplyTask:
    """Draw a task, which holds its weather and no seed. Raise `Redraw` if it is not worth playing."""
    hardship = HARDSHIPS[difficulty]
    config = _system(key.rng("system"), reservoirs or hardship.reservoirs, hardship)
    weather = config.climate(hardship.days).draw(key.rng("weather")).round(4)
    fields = {"format": 1, "kind": "supply", "id": "generated", "horizon": hardship.days, "config": config}
    task = SupplyTask.model_validate(
        fields
        | {"grader": difficulty, "rain": weather[:, RAIN].tolist(), "demand": weather[:, DEMAND].tolist()}
    )
    plan = solve_supply(task)
    require_gain(plan.replayed, plan.lazy)  # the gain that a real plan makes
    return with_reference(task, plan) if solved else task


def _system(rng: np.random.Generator, size: int, hardship: Hardship) -> ReservoirConfig:
    capacity = rng.uniform(6, 15, size).round(1)
    demand = capacity * rng.uniform(0.01, 0.025, size)
    rain = demand * rng.permutation(np.geomspace(0.35, 2.2, size))
    rain *= rng.uniform(0.9, 1.15) * demand.sum() / rain.sum()
    seasons = np.exp(hardship.seasons * np.cos(2 * np.pi * (np.array(MONTHS) / 12 - rng.random())))
    seasons /= seasons[: round(hardship.days / 30.4)].mean()
    fields = in_a_row(capacity.tolist()) | {
        "initial_storage": (capacity * rng.uniform(0.2, 0.8, size)).round(2).tolist(),
        "max_transfer_per_pair": round(float(np.abs(rain - demand).max() * rng.uniform(1, 2)), 3),
        "rain_monthly_params": build_monthly_params(
            np.outer(rain, [1, rng.uniform(0.6, 1.2)]).round(4).tolist(),
            dict(zip(MONTHS, seasons.round(2).tolist(), strict=True)),
        ),
        "demand_monthly_params": build_monthly_params(np.outer(demand, [1, 0.2]).round(4).tolist()),
    }
    if hardship.drought:
        start = int(rng.integers(30, hardship.days - 60))
        fields |= {
            "drought_start_day": start,
            "drought_end_day": start + int(rng.integers(20, 60)),
            "drought_rain_scale": round(rng.uniform(0, 0.3), 2),
            "drought_demand_scale": round(rng.uniform(1.1, 1.6), 2),
        }
    return ReservoirConfig.model_validate(fields)
