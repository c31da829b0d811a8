"""Why a task has no legal plan."""

from __future__ import annotations

from dataclasses import replace

from oracle.errors import UnprovenError
from oracle.flood.decision import best_decision
from sim.flood.curves import Hinge
from sim.flood.network import Network
from sim.flood.observation import observe
from sim.flood.physics import simulate
from sim.flood.task import Dam, FloodTask
from sim.flood.terms import DAM_LIMITS


def conflict(task: FloodTask) -> str:
    """Name the limit that cannot be kept, from the plan that strays least beyond them all.

    Only a storage limit or the outlets can conflict, as holding keeps the release and ramp limits.
    """
    elastic = _elastic(task.network)
    # Live mode is the one in which these limits are prices and not rules.
    observation = replace(observe(task, "plan", task.initial_state), mode="live", network=elastic)
    try:
        nearest = best_decision(observation, exact=True).commit
    except UnprovenError:
        return "dams: no plan is legal, as none keeps within both the storage limits and the outlets"
    outcome = simulate(elastic, task.initial_state, task.truth, nearest)
    beyond, forced = outcome.costs["storage_cost"], outcome.costs["outlet_cost"]
    index, step = divmod(int(max(beyond, forced, key=lambda cost: cost.max()).argmax()), task.steps)
    dam, miss = task.dams[index], f"{beyond[index, step]:.6g} af"
    if forced.max() > beyond.max():
        limit, causes = "outlets", ["release_min_cfs and ramp_down_cfs keep its release above them"]
        miss = f"{outcome.excess_cfs[index, step]:.6g} cfs"
    elif outcome.storage_af[index, step] > dam.storage_max_af:
        limit, causes = "storage_max_af", _too_full(dam)
    else:
        limit, causes = "storage_min_af", _too_empty(dam, step)
    level = "" if limit == "outlets" else f" ({getattr(dam, limit):.12g})"
    return (
        f"dams[{index}].{limit}: no plan is legal: {dam.id!r} cannot keep its {limit}{level}, as "
        f"{' and '.join(causes)}; the nearest plan misses it by {miss} at step {step}"
    )


def _elastic(network: Network) -> Network:
    """The network in which nothing costs but a broken limit."""
    dams = []
    for dam in network.dams:
        beyond = Hinge(below=dam.storage_min_af, rate=1), Hinge(above=dam.storage_max_af, rate=1)
        # Dearer than any storage that it could spare, so that outlets are blamed only if they must be.
        rate = min(2 * network.steps * network.af_per_cfs, 1e9)
        outlets = dam.outlets and dam.outlets.model_copy(update={"rate": rate})
        limits = {name: getattr(dam, name) for name in ("id", *DAM_LIMITS)}
        dams.append(limits | {"storage_cost": beyond, "outlets": outlets})
    return network.model_copy(update={"dams": dams, "gauges": [{"id": gauge} for gauge in network.gauge_ids]})


def _too_full(dam: Dam) -> list[str]:
    causes = (
        [f"it starts above it, at {dam.storage_af:.12g} af"] if dam.storage_af > dam.storage_max_af else []
    )
    gates = (
        "its outlets, release_max_cfs and ramp_up_cfs" if dam.outlets else "release_max_cfs and ramp_up_cfs"
    )
    return [*causes, f"{gates} let too little out"]


def _too_empty(dam: Dam, step: int) -> list[str]:
    lowest = min(range(step + 1), key=dam.inflow_cfs.__getitem__)
    causes = {
        f"it starts below it, at {dam.storage_af:.12g} af": dam.storage_af < dam.storage_min_af,
        f"its inflow is negative (inflow_cfs[{lowest}] is {dam.inflow_cfs[lowest]:g})": dam.inflow_cfs[lowest]
        < 0,
        "release_min_cfs lets too much out": dam.release_min_cfs > 0,
        "ramp_down_cfs shuts its gates too slowly": dam.past_releases_cfs[-1] - dam.ramp_down_cfs
        > dam.release_min_cfs,
    }
    return [cause for cause, holds in causes.items() if holds] or ["the dams below it need its water"]
