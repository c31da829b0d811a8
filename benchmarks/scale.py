"""Ten times the usual size, one way at a time: `python -m benchmarks.scale`.

Each case runs in a process of its own, for its peak memory. Times are CPU seconds, compiling included.
"""

from __future__ import annotations

import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import floodgate
from benchmarks.measuring import show
from floodgate.agents import FLOOD_AGENTS
from floodgate.basins import Basin, load_basin
from floodgate.builder.tasks import Builder, Window
from oracle.cli.batch import run_jobs
from sim.flood.physics import hold
from sim.io.files import shipped_data

FLOODS = {
    "4 dams, 40 steps, 8 scenarios": {},
    "40 dams": {"copies": 10},
    "400 steps": {"steps": 400},
    "64 scenarios": {"scenarios": 64},
}
SUPPLIES = {"5 reservoirs, 1 year": (5, 365), "50 reservoirs": (50, 365), "10 years": (5, 3650)}


def flood(copies: int = 1, steps: int = 40, scenarios: int = 8) -> floodgate.FloodTask:
    """A sample task, repeated in time, or in rivers that meet at one last gauge."""
    fields = load_basin(shipped_data() / "basin.json").model_dump(exclude_none=True)
    *upper, last = fields["gauges"]

    def renamed(place: dict[str, Any], copy: int) -> dict[str, Any]:
        names = {key: place[key] for key in ("id", "flows_into") if place[key] != last["id"]}
        return place | {key: f"{name}{copy}" for key, name in names.items()}

    last |= {
        "control_cfs": copies * last["control_cfs"],
        "rating_ft_cfs": [(ft, copies * cfs) for ft, cfs in last["rating_ft_cfs"]],
    }
    dams, gauges = (
        [renamed(place, copy) for copy in range(copies) for place in places]
        for places in (fields["dams"], upper)
    )
    builder = Builder(
        Basin.model_validate(fields | {"dams": dams, "gauges": [*gauges, last]}),
        6,
        steps,
        scenarios=scenarios,
    )
    sample, rng = floodgate.load_task("cumberland-2025-04-02-base"), np.random.default_rng()

    def repeated(flows: Any) -> Any:
        storms = np.tile(flows[:, :40], steps // 40) * rng.uniform(0.7, 1.2, steps // 40).repeat(40)
        return hold(storms, builder.span)

    inflow, local, state = (
        repeated(sample.truth.inflow_cfs),
        repeated(sample.truth.local_cfs),
        sample.initial_state,
    )
    window = Window(
        sample.start,
        np.tile(inflow, (copies, 1)) * rng.uniform(0.8, 1.2, (4 * copies, 1)),
        np.vstack([np.tile(local[:-1], (copies, 1)), copies * local[-1]]),
        np.tile(state.storage_af, copies),
        np.tile(state.past_releases_cfs, (copies, 1)),
    )
    return builder.task("large", window)


def timed(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(case: str) -> dict[str, Any]:
    floodgate.solve(floodgate.load_task("task1_easy-0"))  # imports the solver
    if case in FLOODS:
        task = flood(**FLOODS[case])
        times = {"solve, s": timed(lambda: floodgate.solve(task))}
        played = {
            "releases_cfs": task.network.by_dam(floodgate.play(task, "live", FLOOD_AGENTS["rule-curve"]))
        }
        task = task.model_copy(
            update={"reference": {"digest": task.digest, "optimum": 0, "lazy": 1, "lazy_regret": 1}}
        )
        times["grade a live episode, s"] = timed(lambda: floodgate.grade(task, played | {"mode": "live"}))
    else:
        size, days = SUPPLIES[case]
        config = floodgate.load_task("task3_hard-0").config.model_dump()
        copies = size // 5
        config |= {
            k: config[k] * copies
            for k in ("capacities", "initial_storage", "penalty_shortage", "penalty_overflow")
        }
        config |= {k: {m: p * copies for m, p in config[k].items()} for k in config if k.endswith("_params")}
        prices = np.tile(config["transfer_cost_matrix"], (copies, copies)) + np.random.default_rng().uniform(
            0, 0.1, (size, size)
        )
        config |= {"n_reservoirs": size, "transfer_cost_matrix": prices.tolist(), "seed": int(time.time())}
        task = floodgate.SupplyTask(format=1, kind="supply", id="large", horizon=days, config=config)
        times = {"solve, s": timed(lambda: floodgate.solve(task))}
    return {"case": case, **times, "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10}


if __name__ == "__main__":
    show([row for case in (*FLOODS, *SUPPLIES) for row in run_jobs(measure, [case], 2)])
