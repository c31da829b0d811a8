"""Ensemble Forecast Operations, the rule by which forecast-informed dams are run.

The method is that of Delaney and others (2020). The risk tolerances are those for Folsom Lake in Yanan Chen's
repository `dFLWL-EFO_A-FIRO-decison-support-framework` (MIT licence).
"""

from __future__ import annotations

import numpy as np

from floodgate.agents.levels import flood_pool_top, guide_storage, over_steps
from floodgate.agents.rule_curve import River
from floodgate.agents.safeguards import Safeguards, nearest_legal
from sim.errors import InputError
from sim.flood.observation import Observation
from sim.flood.rules import ramp_origin
from sim.schema import Array

# The chance of passing the threshold that is tolerated, by the lead in days. It runs straight between them.
RISK_TOLERANCE = {5: 0.0, 6: 0.10, 15: 0.37}


def ensemble_operations(observation: Observation) -> Array:
    """Release just enough that, at each lead, the chance of passing the storage threshold is tolerable.

    The threshold is the guide, as a task charges for water above it. The release keeps to the room in the
    channel, unless the flood pool would then overflow on the mean forecast.
    """
    network, state, scenarios = observation.network, observation.state, observation.scenarios
    if len(network.dams) != 1:
        raise InputError(f"ensemble-operations runs one dam, and the task has {len(network.dams)}")
    [dam], steps, river = network.dams, range(state.step, network.steps), River(observation)
    threshold = over_steps(guide_storage, dam, steps) / network.af_per_cfs  # volumes are in cfs-steps
    top_af, room = over_steps(flood_pool_top, dam, steps), river.room(0)
    safeguards = Safeguards(network, dam, river.inflow(0), top_af.min())

    lead_days = np.arange(1, len(steps) + 1) * network.step_hours / 24
    tolerance = np.interp(lead_days, list(RISK_TOLERANCE), list(RISK_TOLERANCE.values()))
    volume = weighted_quantile(scenarios.inflow_cfs[:, 0].cumsum(axis=1), scenarios.shares, 1 - tolerance)
    leads = max(observation.commit_steps, int((lead_days <= max(RISK_TOLERANCE)).sum()))
    storage = state.storage_af[0] / network.af_per_cfs
    surplus = (storage + volume - threshold)[:leads]

    last = ramp_origin(network, state.last_release_cfs)[0, 0]
    commit = np.zeros((1, observation.commit_steps))
    for step in range(observation.commit_steps):
        needed = np.max((surplus[step:] - commit.sum()) / np.arange(1, leads - step + 1))
        wanted = safeguards.override(
            step, storage, min(needed, room[step]), top_af[step] / network.af_per_cfs
        )
        commit[0, step] = last = nearest_legal(dam, last, wanted)
        storage += river.inflow(0)[step] - last
    return commit


def weighted_quantile(values: Array, probabilities: Array, quantile: Array | float) -> Array:
    """The least of the scenarios' values, on the first axis, that is passed with at most 1 − `quantile`."""
    order = np.argsort(values, axis=0)
    reached = probabilities[order].cumsum(axis=0) >= quantile - 1e-9
    chosen = np.take_along_axis(order, reached.argmax(axis=0)[None], axis=0)
    least: Array = np.take_along_axis(values, chosen, axis=0)[0]
    return least
