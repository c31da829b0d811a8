"""Where the truth lies among the scenarios. In honest forecasts it takes every rank equally often."""

from __future__ import annotations

import numpy as np
from scipy import stats

from sim.flood.task import FloodTask
from sim.schema import Array


def rank_shares(task: FloodTask) -> Array:
    """How often 0, 1, 2… scenarios lie under the truth, at any decision, place and step. Ties are shared."""
    members = len(task.scenarios[0])
    ranks, counts = np.arange(members + 1), np.zeros(members + 1)
    for scenarios in task.scenarios:
        if len(scenarios) == members:
            start = task.steps - scenarios.inflow_cfs.shape[-1]
            truth, costed = task.truth.after(start), task.network.costed[:, start:]
            wetter = np.hstack(
                [
                    (scenarios.inflow_cfs - truth.inflow_cfs).reshape(members, -1),
                    (scenarios.local_cfs - truth.local_cfs)[:, costed],
                ]
            )
            lowest, highest = (wetter < 0).sum(axis=0)[:, None], (wetter <= 0).sum(axis=0)[:, None]
            counts += (((lowest <= ranks) & (ranks <= highest)) / (1 + highest - lowest)).sum(axis=0)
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
