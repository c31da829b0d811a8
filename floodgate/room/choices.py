"""What was decided on one page of a replay, as a table beside what the oracle would have decided."""

from __future__ import annotations

from typing import Any

import numpy as np

from floodgate.review import places
from floodgate.review.reviews import FloodReview, Review, SupplyReview
from scoring.explanation import Decision
from sim.kinds import for_kind
from sim.units import units_of


def choices(review: Review, at: int, best: Decision | None) -> dict[str, Any]:
    """`best` explains the commit `at`, unless that is illegal. Without any figure, there are no rows."""
    table = for_kind(_TABLES, review.task, "a replay")(review, at, best)
    return table | {"rows": []} if np.isnan(review.commits[at]).all() else table


def _releases(review: FloodReview, at: int, best: Decision | None) -> dict[str, Any]:
    task, commit, size = review.task, review.commits[at], units_of(review.task.meta).flow.size
    steps = range(first := at * review.commit_steps, first + commit.shape[1])
    broken = {(fault["dam"], fault["step"]) for fault in review.violations}
    rows = [
        {
            "name": lake.name,
            "made": made / size,
            "lost": best["by_dam"][lake.id] if best and review.is_loss(best["by_dam"][lake.id]) else 0,
            "broken": [(lake.id, step) in broken for step in steps],
            "oracle": best and np.divide(best["oracle"][lake.id], size),
        }
        for lake, made in zip(places.lakes(task), commit, strict=True)
    ]
    is_daily = review.commit_steps * task.step_hours == 24
    return {
        "period": "Decision" if review.mode == "live" else "Day" if is_daily else "Part",
        "time": places.time_label(task, first, year=True),
        "times": [places.time_label(task, step).split(", ") for step in steps],
        "rows": rows,
        "faults": [fault for fault in review.violations if fault["step"] in steps],
    }


def _transfers(review: SupplyReview, at: int, best: Decision | None) -> dict[str, Any]:
    """A row for each pair of reservoirs between which either moved water."""
    made = review.commits[at]
    oracle = np.array(best["oracle"][at - review.steps_of(best)[0]]) if best else made
    rows = [
        {"name": f"From {i} to {j}", "made": made[i, j], "oracle": oracle[i, j]}
        for i, j in np.argwhere(np.maximum(made, oracle) > 1e-9)
    ]
    return {"period": "Day", "time": "", "rows": rows, "faults": [] if best else review.violations}


_TABLES: dict[str, Any] = {"flood": _releases, "supply": _transfers}
