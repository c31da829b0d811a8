"""What a submission led to, step by step, for frames and plots. It may stop early."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sim.flood.physics import hold, simulate
from sim.flood.rules import missing
from sim.flood.submission import FloodSubmission
from sim.flood.task import FloodTask
from sim.schema import LARGEST, Array
from sim.supply.physics import WaterBalance
from sim.supply.submission import SupplySubmission
from sim.supply.task import SupplyTask


class Trace(NamedTuple):
    """The water's course through an episode. Each array is `(..., dam or gauge, step)`."""

    releases_cfs: Array
    storage_af: Array
    """The storage at the end of each step."""
    flow_cfs: Array
    """The flow at each gauge, or NaN past the last step at which that gauge has a cost."""


def read_releases(task: FloodTask, submission: Mapping[str, Any]) -> Array:
    """The releases as `(dam, step)`, for as many steps as every dam has one that can be simulated."""
    releases = FloodSubmission.read(submission, task.id, task.digest).releases(task.network)
    absent = missing(np.where(np.abs(releases) <= LARGEST, releases, np.nan))
    return releases[:, ~absent.any(axis=0)]


def flood_trace(task: FloodTask, releases: Array) -> Trace:
    """Simulate on the true flows. If the releases stop early, nothing after their last step is shown."""
    steps, state = releases.shape[1], task.initial_state
    whole = hold(releases if steps else state.last_release_cfs, task.steps)
    outcome = simulate(task.network, state, task.truth, whole)
    flow = np.where(task.network.costed, outcome.flow_cfs, np.nan)
    return Trace(releases, outcome.storage_af[:, :steps], flow if steps == task.steps else flow[:, :steps])


def supply_trace(task: SupplyTask, submission: Mapping[str, Any]) -> WaterBalance:
    """The water balance of the days that were played, with days on the first axis."""
    read = SupplySubmission.read(submission, task.id, task.digest)
    return task.simulate(read.plan(task.network.size, task.horizon))
