"""What the three shipped tasks share. All their parameters are assumed, and describe no real basin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scoring.supply import score, tally
from sim.supply.physics import WaterBalance, noticeable_loss
from sim.supply.task import Grader

SHORTAGE_PENALTY = 1.0
OVERFLOW_PENALTY = 10 * SHORTAGE_PENALTY


def in_a_row(capacities: Sequence[float]) -> dict[str, Any]:
    """Reservoirs in a row: pumping costs 0.2 to a neighbour, and 0.1 more for each one passed."""
    n = len(capacities)
    return {
        "n_reservoirs": n,
        "capacities": capacities,
        "transfer_cost_matrix": [[(abs(i - j) + 1) / 10 * (i != j) for j in range(n)] for i in range(n)],
        "penalty_shortage": [SHORTAGE_PENALTY] * n,
        "penalty_overflow": [OVERFLOW_PENALTY] * n,
    }


def rain(*mus: float, spread: float) -> list[tuple[float, float]]:
    """Each reservoir's `(mu, sigma)`. A `spread` above 1 gives dry days and downpours."""
    return [(mu, round(spread * mu, 6)) for mu in mus]


def demand(*means: float) -> list[tuple[float, float]]:
    return [(mu, round(0.2 * mu, 6)) for mu in means]


def score_result(grader: Grader, result: Mapping[str, Any]) -> float:
    """A grader's score for what `ReservoirEnv.run_episode` returns."""
    days = WaterBalance(*(np.array(result[name]) for name in WaterBalance._fields))
    rains, demands, drought = (np.array(result[name]) for name in ("rain", "demand", "drought_active"))
    counts = tally(days, rains, demands, drought, noticeable_loss(np.array(result["capacity"])))
    return float(score(grader, counts.sum(-1)))
