"""What format 2 costs: outlets and moving levels beside format 1, and seasons of growing length."""

from __future__ import annotations

import time
from itertools import islice
from typing import Any

import numpy as np

import floodgate
from oracle.flood.fast.stage import STAGES
from oracle.flood.fast.warm import WARM_STARTS
from sim.flood.rules import make_legal
from sim.tasks import TaskFile, as_task


def with_outlets_and_levels(task: floodgate.FloodTask, *, spillways: bool = True) -> floodgate.FloodTask:
    """Each dam gets a spillway whose crest is near its pool, and a guide that rises through the task."""
    fields = task.model_dump(mode="json", exclude={"reference"}) | {"format": 2}
    for dam in fields["dams"]:
        low, high, most = dam["storage_min_af"], dam["storage_max_af"], dam["release_max_cfs"]
        crest = max(dam["storage_af"], (2 * low + high) / 3)
        points = [[low, 0.3 * most], [crest, 0.5 * most], [crest + (high - crest) / 4, 1.2 * most]]
        dam["outlets"] = {"storage_af_cfs": points if spillways else points[::2], "rate": 100}
        rise = np.linspace(0, (high - low) / 50, task.steps)
        for hinge in dam["storage_cost"] + dam["end_storage_cost"]:
            side = "below" if hinge["above"] is None else "above"
            if low < hinge[side] < high:
                hinge[side] = (hinge[side] + rise).tolist()
    return as_task(fields)


def season(task: floodgate.FloodTask, days: int, lookahead_days: int = 14) -> floodgate.FloodTask:
    """The task's flood over and over, with eight drawn scenarios for each day's decision."""
    fields, rng = task.model_dump(mode="json", exclude={"reference"}), np.random.default_rng(days)
    day = round(24 / task.step_hours)
    steps, ahead = days * day, lookahead_days * day
    series = {"inflow_cfs": fields["dams"], "local_cfs": fields["gauges"]}
    for name, places in series.items():
        for place in places:
            place[name] = (0.4 * np.resize(place[name], steps + len(place[name]) - task.steps)).tolist()

    def scenarios(flows: list[float], start: int) -> Any:
        seen = np.array(flows[start : len(flows) - max(0, steps - start - ahead)])
        return (seen * rng.lognormal(0, 0.3, (8, 1))).tolist()

    forecasts = [
        {
            name: {place["id"]: scenarios(place[name], start) for place in places}
            for name, places in series.items()
        }
        for start in range(0, steps, day)
    ]
    live = {"commit_steps": day, "lookahead_steps": ahead, "forecasts": forecasts}
    # Without spillways, as their binaries would take minutes to solve for the reference of a long season.
    fields |= {"format": 2, "steps": steps, "live": live}
    return with_outlets_and_levels(as_task(fields), spillways=False)


def seconds(task: floodgate.FloodTask, episodes: int) -> list[float]:
    """The CPU time of each episode on a solved task that the grader has not met."""
    task, rng = floodgate.with_reference(task), np.random.default_rng(0)
    best = np.array(list(floodgate.solve(task, "live").releases_cfs.values()))
    STAGES.clear()
    WARM_STARTS.clear()
    times = []
    for _ in range(episodes):
        wanted = best + rng.normal(0, 0.1, best.shape) * task.network.limits["release_max_cfs"]
        releases = make_legal(task.network, task.initial_state.last_release_cfs, wanted)
        start = time.process_time()
        floodgate.grade(task, {"mode": "live", "releases_cfs": task.network.by_dam(releases)})
        times.append(time.process_time() - start)
    return times


def main() -> None:
    tasks = [task for task in islice(TaskFile("flood-v1-test"), 4) if isinstance(task, floodgate.FloodTask)]
    plain, added = np.mean(
        [[seconds(each, 9) for each in (t, with_outlets_and_levels(t))] for t in tasks], axis=0
    )
    for name, part in ("first episode", slice(1)), ("later ones", slice(1, None)):
        one, two = plain[part].mean(), added[part].mean()
        print(f"{name}: format 1 {one:.3f} s, with outlets and moving levels {two:.3f} s ({two / one:.2f}×)")
    for days in 30, 60, 120:
        [time_] = seconds(season(tasks[0], days), 1)
        print(f"{days} days with a 14-day look-ahead: {time_:.2f} s, {time_ / days:.4f} s a day")


if __name__ == "__main__":
    main()
