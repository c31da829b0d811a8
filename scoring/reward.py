"""From regret to reward, for every kind of task."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from sim.results import Result

LEGAL_FLOOR = 0.2
"""Any whole, legal answer earns more than this, and any other less."""
RHO_SCALE = 0.25


def reward_of(rho: float) -> float:
    """1 for the best answer (ρ = 0), and 0.215 for the task's yardstick (ρ = 1)."""
    return LEGAL_FLOOR + (1 - LEGAL_FLOOR) * math.exp(-rho / RHO_SCALE)


def partial_reward(share: float) -> float:
    """For an answer of which only `share` is there and legal."""
    return LEGAL_FLOOR * share


@dataclass(frozen=True, kw_only=True, eq=False)
class Grade(Result):
    OPTIONAL = ("id",)

    id: Any
    """The submission's own label."""
    reward: float
    rho: float | None
    """Regret as a share of the yardstick's. None if a rule is broken."""
    cost: float | None
    """On the true flows. None if it cannot be computed."""
    violations: list[Any]
