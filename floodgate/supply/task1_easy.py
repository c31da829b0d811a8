"""Two reservoirs for a month: one gets more rain than it needs, and the other less."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final

from floodgate.supply.common import demand, in_a_row, rain, score_result
from sim.supply.config import ReservoirConfig, build_monthly_params

TASK_ID = "task1_easy"
TASK_HORIZON = 30
GRADER: Final = "easy"


def get_task1_config(seed: int = 0) -> ReservoirConfig:
    return ReservoirConfig(
        **in_a_row([10, 10]),
        initial_storage=(7, 4),
        max_transfer_per_pair=0.8,
        rain_monthly_params=build_monthly_params(rain(1.6, 0.4, spread=0.4)),
        demand_monthly_params=build_monthly_params(demand(1.0, 1.1)),
        seed=seed,
    )


def grade(result: Mapping[str, Any]) -> float:
    """The score, from 0 to 1, of what `ReservoirEnv.run_episode` returns."""
    return score_result(GRADER, result)
