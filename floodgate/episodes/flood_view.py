"""A flood observation as JSON, and back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from sim.flood.live import stack_scenarios
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.physics import State
from sim.flood.task import FloodTask
from sim.schema import Array

Facts: TypeAlias = dict[str, dict[str, Any]]

# Only these keys of a `meta` are shown to agents, because any other might reveal the future.
_STATIC_FACTS = (
    *("name", "flows_into", "pools_af", "pools_ft", "elevation_ft_af"),
    *("control_cfs", "stages_cfs", "stages_ft", "rating_ft_cfs"),
)


def place_facts(task: FloodTask) -> Facts:
    """What an operator knows of each dam and gauge besides its limits and costs: names, pools and stages."""
    metas = {dam.id: dam.meta for dam in task.dams} | {gauge.id: gauge.meta for gauge in task.gauges}
    return {
        name: {k: v for k, v in (meta or {}).items() if k in _STATIC_FACTS} for name, meta in metas.items()
    }


def outlet_capacity(network: Network, storage_af: Array) -> Array:
    """What the outlets pass at these storages, shaped `(..., dam, step)`. Infinite without a table."""
    capacity = np.full(storage_af.shape, np.inf)
    for index, dam in enumerate(network.dams):
        if dam.outlets:
            capacity[..., index, :] = dam.outlets.capacity(storage_af[..., index, :])
    return capacity


def state_fields(network: Network, state: State) -> dict[str, Any]:
    peaks = [peak if math.isfinite(peak) else None for peak in state.peak_cfs.tolist()]
    return {
        "network": network.model_dump(mode="json", exclude_none=True),
        "step": state.step,
        "storage_af": network.by_dam(state.storage_af),
        "past_releases_cfs": network.by_dam(state.past_releases_cfs),
        "peak_cfs": dict(zip(network.gauge_ids, peaks, strict=True)),
        "cost_so_far": state.cost,
    }


def decision_fields(observation: Observation) -> dict[str, Any]:
    network, scenarios, now = observation.network, observation.scenarios, observation.state.step
    gauges = enumerate(zip(network.gauge_ids, network.gauge_steps, strict=True))
    flows: dict[str, Any] = {
        "inflow_cfs": network.by_dam(scenarios.inflow_cfs.swapaxes(0, 1)),
        "local_cfs": {name: scenarios.local_cfs[:, g, : end - now].tolist() for g, (name, end) in gauges},
    }
    if scenarios.probabilities is not None:
        flows["probabilities"] = scenarios.probabilities.tolist()
    return {"commit_steps": observation.commit_steps, "scenarios": flows}


def read_observation(fields: Mapping[str, Any]) -> Observation:
    """A flood episode's structured observation, as the arrays that agents and the oracle take."""
    network = Network.model_validate(fields["network"])
    dams, gauges, scenarios = network.dam_ids, network.gauge_ids, fields["scenarios"]
    peaks = [fields["peak_cfs"][gauge] for gauge in gauges]
    state = State(
        step=fields["step"],
        storage_af=np.array([fields["storage_af"][dam] for dam in dams], float),
        past_releases_cfs=np.array([fields["past_releases_cfs"][dam] for dam in dams], float),
        peak_cfs=np.array([-np.inf if peak is None else peak for peak in peaks], float),
        cost=fields["cost_so_far"],
    )
    inflows, locals_ = [scenarios["inflow_cfs"][d] for d in dams], [scenarios["local_cfs"][g] for g in gauges]
    flows = stack_scenarios(inflows, locals_, scenarios.get("probabilities"))
    return Observation(fields["mode"], network, state, flows, fields["commit_steps"])
