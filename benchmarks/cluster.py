"""Grading on a local Dask cluster of one worker and of two: `python -m benchmarks.cluster`."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
from distributed import LocalCluster

import floodgate
from benchmarks.measuring import noisy_optima, python, show, submissions, write_lines


def main(folder: Path) -> None:
    rng, tasks = np.random.default_rng(), floodgate.load_tasks("flood-v1-sample")
    episodes = [
        line for task in tasks for line in submissions(task, noisy_optima(task, 0.1, 32, rng), "live")
    ]
    grade = "-m", "scoring.grade", write_lines(folder / "episodes", episodes), "--json"
    seconds = {"one process": python(*grade).seconds}
    for count in 1, 2:
        options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": "ERROR"}
        with LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster:
            seconds[f"Dask, {count} worker(s)"] = python(
                *grade, "--scheduler", cluster.scheduler_address
            ).seconds
    base = seconds["Dask, 1 worker(s)"]
    show(
        [{f"{len(episodes)} live episodes": where, "s": s, "speed": base / s} for where, s in seconds.items()]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
