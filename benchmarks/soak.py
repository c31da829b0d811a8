"""Thousands of live episodes in one process, or through the server: `python -m benchmarks.soak`.

It prints the resident memory as they go (Linux only), and checks a sample of rewards against cold solves.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np

import floodgate
from benchmarks.measuring import noisy_optima, show, submissions
from benchmarks.serving import serving
from oracle.flood.answers import regrets
from scoring.reward import reward_of
from sim.schema import Array
from sim.tasks import TaskFile, parse_task

GROUP = 16
Player = tuple[int, Callable[[floodgate.FloodTask, Array], float]]


@contextmanager
def in_process(_: str) -> Iterator[Player]:
    yield os.getpid(), lambda task, plan: floodgate.grade(task, *submissions(task, plan[None], "live")).reward


@contextmanager
def through_server(tasks: str) -> Iterator[Player]:
    from openenv.core import GenericEnvClient

    with serving("--tasks", tasks) as (pid, url), GenericEnvClient(base_url=url).sync() as env:

        def play(task: floodgate.FloodTask, plan: Array) -> float:
            env.reset(task_id=task.id, mode="live")
            for commit in np.split(plan, len(task.scenarios), axis=1):
                result = env.step({"releases_cfs": task.network.by_dam(commit)})
            return result.reward

        yield pid, play


@click.command()
@click.option("--tasks", default="flood-v1-test")
@click.option("--episodes", default=5000)
@click.option("--server", is_flag=True)
def main(tasks: str, episodes: int, server: bool) -> None:
    documents, rng, rows, worst = TaskFile(tasks).documents, np.random.default_rng(), [], 0.0
    with (through_server if server else in_process)(tasks) as (pid, play):
        start, groups = time.perf_counter(), -(-episodes // GROUP)
        for group in range(1, groups + 1):
            task = parse_task(documents[rng.integers(len(documents))])
            plans = noisy_optima(task, 0.1, GROUP, rng)
            rewards = [play(task, plan) for plan in plans]
            if group % 5 == 0:
                cold = reward_of(sum(regrets(task, plans[-1], warm=False)) / task.reference.lazy_regret)
                worst = max(worst, abs(cold - rewards[-1]))
            if group * 10 // groups > len(rows):
                pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
                megabytes = pages * os.sysconf("SC_PAGE_SIZE") >> 20
                rows.append(
                    {"episodes": group * GROUP, "MB": megabytes, "s": round(time.perf_counter() - start)}
                )
    show(rows)
    click.echo(f"Of {groups // 5} rewards, the furthest from a cold solve's is {worst:.1e} off.")


if __name__ == "__main__":
    main()
