"""Large and long live floods: `python -m benchmarks.scale [CASE]...`.

The episode is the rule curve's. Each figure is CPU time in a process of its own.
"""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import floodgate
from benchmarks.measuring import show
from floodgate.agents import FLOOD_AGENTS
from floodgate.generator import GeneratedTasks
from oracle.cli.batch import run_jobs
from sim.tasks import as_task

CASES = "4 dams", "14 dams", "30 dams", "30 days", "300 days"
LOOKAHEAD_DAYS = 14


def generated(**options: Any) -> floodgate.FloodTask:
    return GeneratedTasks("flood", 5, yardstick="hold", solved=False, **options).first_draw(0)


def season(days: int) -> floodgate.FloodTask:
    """A flood on the Cumberland over and over, with eight drawn scenarios for each day's decision."""
    task, rng = generated(), np.random.default_rng(days)
    fields, day = task.model_dump(mode="json"), task.live.commit_steps
    steps, ahead = days * day, LOOKAHEAD_DAYS * day
    series = {"inflow_cfs": fields["dams"], "local_cfs": fields["gauges"]}
    for name, places in series.items():
        for place in places:
            place[name] = (0.4 * np.resize(place[name], steps + len(place[name]) - task.steps)).tolist()

    def scenarios(flows: list[float], start: int) -> Any:
        seen = np.array(flows[start : len(flows) - max(0, steps - start - ahead)])
        return (seen * rng.lognormal(0, 0.3, (8, 1))).tolist()

    forecasts = [
        {name: {each["id"]: scenarios(each[name], start) for each in series[name]} for name in series}
        for start in range(0, steps, day)
    ]
    live = {"commit_steps": day, "lookahead_steps": ahead, "forecasts": forecasts}
    return as_task(fields | {"format": 2, "steps": steps, "live": live})


def played(task: floodgate.FloodTask) -> tuple[floodgate.FloodTask, dict[str, Any]]:
    """The task with stand-ins for its stored answers, which take no part in the work, and an episode."""
    answers = {"digest": task.digest, "optimum": 0, "lazy": 1, "lazy_regret": 1, "hindsight": 0}
    releases = task.network.by_dam(floodgate.play(task, "live", FLOOD_AGENTS["rule-curve"]))
    return task.model_copy(update={"reference": answers}), {"mode": "live", "releases_cfs": releases}


def measure(job: tuple[str, Callable[..., object]]) -> tuple[float, int]:
    """The seconds, and the peak memory in MB."""
    (count, unit), work = job[0].split(), job[1]
    work(*played(generated(dams=1, days=2)))  # it pays for the imports
    episode = played(generated(dams=int(count)) if unit == "dams" else season(int(count)))
    start = time.process_time()
    work(*episode)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def row(case: str) -> dict[str, Any]:
    [(seconds, peak)] = run_jobs(measure, [(case, floodgate.grade)], 2)
    found = {"": case, "Grade, s": seconds, "Peak MB": peak}
    if case.endswith("dams"):
        [(found["Explain, s"], _)] = run_jobs(measure, [(case, floodgate.explain)], 2)
    return found


if __name__ == "__main__":
    show(list(map(row, sys.argv[1:] or CASES)))
