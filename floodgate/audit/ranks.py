"""Where the truth lies among the scenarios. In honest forecasts it takes every rank equally often."""

from __future__ import annotations

import numpy as np
from scipy import stats

from sim.flood.task import FloodTask
from sim.schema import Array


def rank_shares(task: FloodTask) -> Array:
    """How often the truth takes each rank among the scenarios, over all decisions, places and steps.

    There is one rank more than the first forecast has scenarios. The truth counts as one more scenario of
    average probability. So it covers a stretch of the ranks, which begins at the probability of the drier
    scenarios and is widened by those that tie with it.
    """
    assert task.live
    members = len(task.scenarios[0])
    ranks, counts = np.arange(members + 1), np.zeros(members + 1)
    for decision, scenarios in enumerate(task.scenarios):
        if len(scenarios) == members:
            start = decision * task.live.commit_steps
            truth = task.truth.without_last(task.steps - task.horizon(start)).after(start)
            costed = task.network.until(task.horizon(start)).costed[:, start:]
            wetter_by = np.hstack(
                [
                    (scenarios.inflow_cfs - truth.inflow_cfs).reshape(members, -1),
                    (scenarios.local_cfs - truth.local_cfs)[:, costed],
                ]
            )
            weights = members * scenarios.shares
            first, last = (weights @ (wetter_by < 0))[:, None], (weights @ (wetter_by <= 0))[:, None] + 1
            overlap = np.maximum(0.0, np.minimum(last, ranks + 1) - np.maximum(first, ranks))
            counts += (overlap / (last - first)).sum(axis=0)
    return counts / counts.sum()


def flatness(shares: Array) -> float:
    """The chance of a histogram as uneven as this, `(task, rank)`, if the forecasts are honest.

    Values within a task are far from independent, so the tasks are the sample: this is a t-test of each
    rank's share, with Bonferroni's correction.
    """
    tasks, ranks = shares.shape
    error = np.maximum(shares.std(axis=0, ddof=1) / np.sqrt(tasks), 1e-9)
    worst = np.abs((shares.mean(axis=0) - 1 / ranks) / error).max()
    return min(1.0, float(2 * ranks * stats.t.sf(worst, tasks - 1)))
