"""Small supply tasks for tests: random ones, and one that can be solved by hand."""

import numpy as np

from sim.supply.config import build_monthly_params
from sim.tasks import validate_task


def pair_config(**changes):
    """A wet reservoir and a dry one, as a config's fields."""
    return {
        "n_reservoirs": 2,
        "capacities": [4, 4],
        "initial_storage": [4, 0],
        "transfer_cost_matrix": [[0, 0.5], [0.25, 0]],
        "penalty_shortage": [1, 1],
        "penalty_overflow": [10, 10],
        "max_transfer_per_pair": 3,
        "rain_monthly_params": build_monthly_params([(1, 0), (0, 0)]),
        "demand_monthly_params": build_monthly_params([(0, 0), (1, 0)]),
        "seed": 0,
    } | changes


def pair(config=None, **changes):
    """Each day 1 overflows and 1 is short, which costs 11, unless 1 is moved, which costs 0.5."""
    fields = {
        "format": 1,
        "kind": "supply",
        "id": "pair",
        "horizon": 4,
        "config": pair_config(**config or {}),
    }
    return validate_task(fields | changes)


def random_task(seed, size=None, horizon=12, unit=1.0):
    """Uneven penalties and tight pumps, so that every limit comes into play. Volumes are in `unit`."""
    rng = np.random.default_rng(seed)
    n = size or int(rng.integers(1, 5))
    capacities = rng.uniform(1, 5, n) * unit
    config = {
        "n_reservoirs": n,
        "capacities": capacities,
        "initial_storage": capacities * rng.uniform(-0.2, 1.2, n).clip(0, 1),
        "transfer_cost_matrix": rng.uniform(0, 0.5, (n, n)),
        "penalty_shortage": rng.uniform(0.5, 4, n),
        "penalty_overflow": rng.uniform(1, 10, n),
        "max_transfer_per_pair": rng.uniform(0.3, 2) * unit,
        "rain_monthly_params": build_monthly_params(rng.uniform(0, [2, 1], (n, 2)) * unit, {2: 1.5}),
        "demand_monthly_params": build_monthly_params(rng.uniform(0, [2, 0.4], (n, 2)) * unit),
        "drought_start_day": 4,
        "drought_end_day": 6,
        "drought_rain_scale": 0.1,
        "drought_demand_scale": 1.5,
        "seed": seed,
    }
    grader = ("easy", "medium", "hard")[seed % 3]
    fields = {"id": f"random-{seed}", "horizon": horizon, "config": config, "grader": grader}
    return validate_task({"format": 1, "kind": "supply", **fields})


def random_plans(task, count, seed=0):
    """With negatives, a diagonal and far more than can be moved."""
    rng, n = np.random.default_rng(seed), task.network.size
    return rng.normal(size=(count, task.horizon, n, n)) * rng.uniform(0, 3, (count, 1, 1, 1))
