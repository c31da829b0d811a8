"""Grading live episodes on one core, beside Pyomo's own ways: `python -m benchmarks.live`.

Each submission is the task's optimum with its own noise, of up to a share of each dam's largest release in
every step, made legal. Times are CPU seconds. Every peer's regrets are checked against the fast path's.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

import click
import highspy
import numpy as np

import floodgate
from benchmarks.measuring import noisy_optima, show
from benchmarks.textbook import Persistent, textbook_regrets
from oracle.flood.fast.warm import WARM_STARTS
from sim.schema import Array

GROUP = 64


def fast_regrets(task: floodgate.FloodTask, releases: Array) -> list[float]:
    return floodgate.grade(task, {"mode": "live", "releases_cfs": task.network.by_dam(releases)}).regrets


def timed(way: Callable[..., list[float]], task: floodgate.FloodTask, episodes: Array) -> tuple[Array, Array]:
    """Each episode's seconds and regrets."""
    seconds, regrets = [], []
    for releases in episodes:
        start = time.process_time()
        regrets.append(way(task, releases))
        seconds.append(time.process_time() - start)
    return np.array(seconds), np.array(regrets)


def check(task: floodgate.FloodTask, peers: Array, ours: Array | list[float]) -> None:
    assert np.abs(peers - ours).max() < 1e-7 * task.reference.lazy_regret


@contextmanager
def inside_highs() -> Iterator[dict[str, float]]:
    """Count the seconds and simplex iterations that HiGHS's own `run` takes."""
    tally, run = {"seconds": 0.0, "iterations": 0.0}, highspy.Highs.run

    def counted(highs: highspy.Highs) -> highspy.HighsStatus:
        start = time.process_time()
        status = run(highs)
        tally["seconds"] += time.process_time() - start
        tally["iterations"] += highs.getInfoValue("simplex_iteration_count")[1]
        return status

    with patch.object(highspy.Highs, "run", counted):
        yield tally


@click.command()
@click.option("--tasks", "count", default=8, help="How many shipped tasks to draw.")
@click.option("--noise", "noises", multiple=True, type=float, default=(0.1, 0.02, 0.3))
@click.option("--seed", type=int, help="By default a fresh one.")
def main(count: int, noises: tuple[float, ...], seed: int | None) -> None:
    rng, persistent = np.random.default_rng(seed), Persistent()
    shipped = floodgate.load_tasks("flood-v1-sample")
    first, *tasks = (shipped[index] for index in rng.permutation(len(shipped))[: count + 1])

    def persistent_regrets(task: floodgate.FloodTask, releases: Array) -> list[float]:
        return textbook_regrets(task, releases, persistent.value)

    # The fast ways build their models once for a network, here on a task that is not measured.
    once = timed(fast_regrets, first, noisy_optima(first, 0.1, 1, rng))[0].tolist()
    # The textbook way starts from nothing, so noise does not matter to it. It goes before the persistent
    # models exist, and those are then frozen, so that no way pays for the garbage collector's scans of them.
    textbook = []
    for task in tasks:
        episode = noisy_optima(task, 0.1, 1, rng)
        seconds, regrets = timed(textbook_regrets, task, episode)
        check(task, regrets, fast_regrets(task, episode[0]))
        textbook += seconds.tolist()
    once += timed(persistent_regrets, first, noisy_optima(first, 0.1, 1, rng))[0].tolist()
    gc.collect()
    gc.freeze()

    rows, slow = [], np.mean(textbook)
    for noise in noises:
        WARM_STARTS.clear()
        measured = []
        for task in tasks:
            episodes = noisy_optima(task, noise, GROUP, rng)
            with inside_highs() as unseen:
                first_seconds, regrets = timed(fast_regrets, task, episodes[:1])
            with inside_highs() as seen:
                later_seconds, later_regrets = timed(fast_regrets, task, episodes[1:])
            peer, peer_regrets = timed(persistent_regrets, task, episodes[:6])
            check(task, peer_regrets, np.vstack([regrets, later_regrets[:5]]))
            total, decisions = first_seconds[0] + later_seconds.sum(), regrets.shape[1]
            measured.append(
                [
                    [first_seconds[0], peer[0], unseen["seconds"], unseen["iterations"] / decisions],
                    [
                        total / GROUP,
                        (peer[0] + (GROUP - 1) * peer[1:].mean()) / GROUP,
                        (unseen["seconds"] + seen["seconds"]) / GROUP,
                        (unseen["iterations"] + seen["iterations"]) / GROUP / decisions,
                    ],
                ]
            )
        cases = "a task not seen before", f"{GROUP} to one task"
        for case, (fast, peer, highs, iterations) in zip(
            cases, np.mean(measured, axis=0).tolist(), strict=True
        ):
            rows.append(
                {
                    "submissions": case,
                    "noise": f"{noise:.0%}",
                    "FloodGate, s": fast,
                    "textbook, s": float(slow),
                    "ratio": round(slow / fast),
                    "persistent, s": peer,
                    "its ratio": f"{peer / fast:.1f}",
                    "in HiGHS": f"{highs / fast:.0%}",
                    "iterations a decision": round(iterations),
                }
            )
    show(rows)
    click.echo(
        f"The first episode on a network, imports included: {once[0]:.2f} s (persistent: {once[1]:.1f} s)"
    )


if __name__ == "__main__":
    main()
