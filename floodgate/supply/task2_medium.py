"""Three reservoirs before a monsoon that outruns the pumps, so room must be made in advance."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final

from floodgate.supply.common import demand, in_a_row, rain, score_result
from sim.supply.config import ReservoirConfig, build_monthly_params

TASK_ID = "task2_medium"
TASK_HORIZON = 180
GRADER: Final = "medium"


def get_task2_config(seed: int = 0) -> ReservoirConfig:
    return ReservoirConfig(
        **in_a_row([10, 12, 8]),
        initial_storage=(7, 5, 4),
        max_transfer_per_pair=0.14,
        rain_monthly_params=build_monthly_params(rain(0.125, 0.02, 0.02, spread=2.5), {5: 2.8, 6: 2.8}),
        demand_monthly_params=build_monthly_params(demand(0.2, 0.06, 0.05)),
        seed=seed,
    )


def grade(result: Mapping[str, Any]) -> float:
    """The score, from 0 to 1, of what `ReservoirEnv.run_episode` returns."""
    return score_result(GRADER, result)
