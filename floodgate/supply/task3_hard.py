"""Five reservoirs for a year: a wet spring falls on two of them, and a summer drought on all."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final

from floodgate.supply.common import demand, in_a_row, rain, score_result
from sim.supply.config import ReservoirConfig, build_monthly_params

TASK_ID = "task3_hard"
TASK_HORIZON = 365
GRADER: Final = "hard"

_RAIN_SEASONS = dict(enumerate([0.7, 0.8, 1.4, 2.2, 1.9, 0.9, 0.6, 0.5, 0.6, 0.7, 0.8, 0.8], start=1))
_DEMAND_SEASONS = {6: 1.1, 7: 1.2, 8: 1.2, 9: 1.1}


def get_task3_config(seed: int = 0) -> ReservoirConfig:
    return ReservoirConfig(
        **in_a_row([10, 12, 8, 15, 10]),
        initial_storage=(5, 6, 4, 7.5, 5),
        max_transfer_per_pair=0.07,
        rain_monthly_params=build_monthly_params(
            rain(0.15, 0.035, 0.12, 0.04, 0.03, spread=3), _RAIN_SEASONS
        ),
        demand_monthly_params=build_monthly_params(demand(0.24, 0.1, 0.19, 0.12, 0.08), _DEMAND_SEASONS),
        drought_start_day=200,
        drought_end_day=230,
        drought_rain_scale=0.1,
        drought_demand_scale=1.5,
        seed=seed,
    )


def grade(result: Mapping[str, Any]) -> float:
    """The score, from 0 to 1, of what `ReservoirEnv.run_episode` returns."""
    return score_result(GRADER, result)
