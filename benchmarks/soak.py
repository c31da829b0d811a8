"""Live episodes on one new river after another, in one process or through the server.

`python -m benchmarks.soak` prints the resident memory as they go, and checks a sample of rewards against cold
solves. The tasks are of format 2, with 1 to 30 dams, unless `--tasks` names a file or a set.
"""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import click
import numpy as np
import psutil

import floodgate
from benchmarks.measuring import noisy_optima, show, submissions
from benchmarks.serving import serving
from floodgate.generator.recipes import read_recipe
from oracle.flood.answers import regrets
from scoring.reward import reward_of
from sim.schema import Array
from sim.tasks import TaskFile, parse_task

# The dams of each size of river, and how many in a round have it. Large ones take most of the time even so.
SIZES = {(1, 4): 8, (5, 12): 3, (13, 30): 1}
ROWS = 10

Player = tuple[psutil.Process, Callable[[floodgate.FloodTask, Array], float]]


@contextmanager
def in_process(*_: object) -> Iterator[Player]:
    def play(task: floodgate.FloodTask, plan: Array) -> float:
        return floodgate.grade(task, *submissions(task, plan[None], "live")).reward

    yield psutil.Process(), play


@contextmanager
def through_server(*options: object) -> Iterator[Player]:
    from openenv.core import GenericEnvClient

    with (
        serving("--no-room", *options) as (pid, url),
        GenericEnvClient(base_url=url, message_timeout_s=600).sync() as env,
    ):

        def play(task: floodgate.FloodTask, plan: Array) -> float:
            env.reset(task_id=task.id, mode="live")
            for commit in np.split(
                plan, range(task.live.commit_steps, task.steps, task.live.commit_steps), 1
            ):
                result = env.step({"releases_cfs": task.network.by_dam(commit)})
            return result.reward

        yield psutil.Process(pid), play


def new_rivers(recipes: list[Path]) -> Iterator[floodgate.FloodTask]:
    sources = list(map(read_recipe, recipes))
    for turn in count():
        for source, share in zip(sources, SIZES.values(), strict=True):
            yield from (source[turn * share + each] for each in range(share))


def write_recipes(folder: Path, seed: int) -> list[Path]:
    recipes = [folder / f"up-to-{most}.json" for _, most in SIZES]
    for path, dams in zip(recipes, SIZES, strict=True):
        path.write_text(json.dumps({"seed": seed, "dams": dams, "yardstick": "hold", "name": path.stem}))
    return recipes


def drawn_from(tasks: str, rng: np.random.Generator) -> Iterator[floodgate.FloodTask]:
    documents = TaskFile(tasks).documents
    while True:
        task = parse_task(documents[rng.integers(len(documents))])
        if task.reference.releases_cfs and task.reference.lazy_regret:
            yield task


def megabytes(process: psutil.Process) -> int:
    """With its workers."""
    return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) >> 20


def soak(player: Player, tasks: Iterator[floodgate.FloodTask], group: int, seconds: float, seed: int) -> None:
    (process, play), rng = player, np.random.default_rng(seed)
    rows, dams, misses, start = [], [], [], time.perf_counter()
    while len(rows) < ROWS:
        task = next(tasks)
        plans = noisy_optima(task, 0.1, group, rng)
        rewards = [play(task, plan) for plan in plans]
        dams.append(len(task.dams))
        if len(dams) % 5 == 0:
            cold = reward_of(sum(regrets(task, plans[-1], warm=False)) / task.reference.lazy_regret)
            misses.append(abs(cold - rewards[-1]))
        if (spent := time.perf_counter() - start) > seconds * (len(rows) + 1) / ROWS:
            played = {"s": round(spent), "tasks": len(dams), "episodes": len(dams) * group}
            rows.append(played | {"most dams": max(dams), "MB": megabytes(process)})
    show(rows)
    click.echo(
        f"Of {len(misses)} rewards, the furthest from a cold solve's is {max(misses, default=0):.1e} off."
    )


@click.command(help=__doc__)
@click.option("--tasks", help="Draw the tasks from this file or set.")
@click.option("--minutes", default=10.0, show_default=True)
@click.option("--group", default=8, show_default=True, help="Episodes of each task.")
@click.option("--seed", default=0)
@click.option("--server", is_flag=True)
def main(tasks: str | None, minutes: float, group: int, seed: int, server: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        recipes = write_recipes(Path(folder), seed)
        options = [f"--tasks={tasks}"] if tasks else [f"--generator={path}" for path in recipes]
        source = drawn_from(tasks, np.random.default_rng(seed)) if tasks else new_rivers(recipes)
        with (through_server if server else in_process)(*options) as player:
            soak(player, source, group, 60 * minutes, seed)


if __name__ == "__main__":
    main()
