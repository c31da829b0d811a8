"""Live episodes through one server, on one core and on two: `python -m benchmarks.cores`.

OpenEnv's clients play over loopback, on the same cores as the server. It needs Linux, and a quiet machine.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
import psutil
from openenv.core import GenericEnvClient

import floodgate
from benchmarks.measuring import noisy_optima, show
from benchmarks.serving import serving

SET, CLIENTS, GROUP = "flood-v1-sample", 8, 16

Episode = tuple[floodgate.FloodTask, np.ndarray]


async def play(url: str, episodes: list[Episode]) -> list[float]:
    """Each client takes the next episode as soon as it is free. Returns the rewards."""
    rewards = [0.0] * len(episodes)

    async def client(waiting: Iterator[tuple[int, Episode]]) -> None:
        async with GenericEnvClient(url, 120, 120) as env:
            for index, (task, releases) in waiting:
                await env.reset(task_id=task.id)
                for commit in np.split(releases, len(task.scenarios), axis=1):
                    rewards[index] = (await env.step({"releases_cfs": task.network.by_dam(commit)})).reward

    await asyncio.gather(*map(client, [enumerate(episodes)] * CLIENTS))
    return rewards


def measure(episodes: list[Episode], *options: object) -> tuple[dict[str, Any], list[float]]:
    """The first few episodes are not timed, as they start the workers."""
    with serving("--tasks", SET, "--no-room", *options) as (pid, url):
        asyncio.run(play(url, episodes[:CLIENTS]))
        groups = [psutil.Process(pid)], psutil.Process(pid).children(), [psutil.Process()]

        def clocks() -> np.ndarray:
            return np.array([time.perf_counter(), *(sum(sum(p.cpu_times()[:2]) for p in g) for g in groups)])

        start, rewards = clocks(), asyncio.run(play(url, episodes[CLIENTS:]))
        wall, *cpu = ((clocks() - start) / len(rewards)).tolist()
        memory = sum(each.memory_info().rss for each in groups[0] + groups[1]) >> 20
    spent = {
        f"CPU ms: {name}": round(1000 * s)
        for name, s in zip(("server", "workers", "clients"), cpu, strict=True)
    }
    return {"Episodes a second": 1 / wall, "Ratio": "", **spent, "MB": memory}, rewards


@click.command()
@click.option("--tasks", "count", default=6, help=f"Each is played {GROUP} times.")
@click.option("--threads", is_flag=True, help="Also try two cores without workers.")
def main(count: int, threads: bool) -> None:
    rng, (first, *tasks) = np.random.default_rng(0), floodgate.load_tasks(SET)[::3][: count + 1]
    counts = [(first, CLIENTS), *((task, GROUP) for task in tasks)]
    episodes = [(task, releases) for task, each in counts for releases in noisy_optima(task, 0.1, each, rng)]
    cases = {"One core": (1, ()), "Two cores": (2, ())} | (
        {"Two, `--jobs 1`": (2, ("--jobs", 1))} if threads else {}
    )
    cores, rows, paid = sorted(os.sched_getaffinity(0)), [], []
    for name, (used, options) in cases.items():
        os.sched_setaffinity(0, cores[:used])  # the server inherits it
        row, rewards = measure(episodes, *options)
        rows.append({"": name} | row)
        paid.append(rewards)
        np.testing.assert_allclose(rewards, paid[0], rtol=0, atol=1e-9)
        rows[-1]["Ratio"] = f"{row['Episodes a second'] / rows[0]['Episodes a second']:.2f}×"
    show(rows)


if __name__ == "__main__":
    main()
