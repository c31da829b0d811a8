"""How large a supply task may be solved, and how far its MILP is searched."""

from __future__ import annotations

from sim.errors import InputError

# Within both, a solve fits in 2 GB. They count the LP's columns of transfers, and its water balances.
MAX_LP_TRANSFERS = 2_000_000
MAX_LP_BALANCES = 100_000

MAX_MILP_TRANSFERS = 50_000
MAX_MILP_BALANCES = 2_000
MAX_NODES = 100


def check_solvable(reservoirs: int, days: int) -> None:
    """Refuse a task whose LP is too large. With a stored reference it needs no LP, and can be graded."""
    max_days = min(MAX_LP_TRANSFERS // reservoirs**2, MAX_LP_BALANCES // reservoirs)
    if days > max_days:
        raise InputError(
            f"horizon: {days:,} days of {reservoirs} reservoirs are too many to solve; the limit is "
            f"{max_days:,} days (days × reservoirs² up to {MAX_LP_TRANSFERS:,}, and days × reservoirs up to "
            f"{MAX_LP_BALANCES:,})"
        )


def node_limit(reservoirs: int, days: int) -> int:
    """How many nodes of the MILP to search. It is 0 where even the first would take too long."""
    is_small = days * reservoirs**2 <= MAX_MILP_TRANSFERS and days * reservoirs <= MAX_MILP_BALANCES
    return MAX_NODES if is_small else 0
