"""A reply's reward beside a new episode's grade, in CPU time on one core: `python -m benchmarks.training`.

Each row gets 16 replies: its demonstration, with noise of up to a share of each dam's largest release in
every step, made legal. No solve is remembered from the making of the rows, nor from one row to the next.
"""

from __future__ import annotations

import json
import time

import click
import numpy as np

import floodgate
from benchmarks.measuring import noisy_optima, show, submissions
from floodgate.episodes.answers import Dams, read_releases
from floodgate.training import DecisionReward, demonstrations
from floodgate.training.decisions import Decision, StoredDecision
from oracle.flood.fast.warm import WARM_STARTS
from sim.flood.rules import make_legal

GROUP = 16


def noisy_replies(task: floodgate.FloodTask, row: dict, noise: float, rng: np.random.Generator) -> list[str]:
    seen = Decision.restored(task, StoredDecision.model_validate_json(row["decision"])).observation
    reasons, answer = row["completion"][0]["content"].split("\n")
    best = read_releases(answer, Dams.of(task), seen.commit_steps)
    wanted = best + rng.uniform(-noise, noise, (GROUP, *best.shape)) * task.network.limits["release_max_cfs"]
    commits = make_legal(task.network, seen.state.last_release_cfs, wanted).round()
    return [f"{reasons}\n{json.dumps({'releases_cfs': task.network.by_dam(each)})}" for each in commits]


def from_cold(work, *arguments) -> tuple[float, object]:
    WARM_STARTS.clear()
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


@click.command()
@click.option("--tasks", "count", default=3, help="How many shipped tasks to draw.")
@click.option("--noise", "noises", multiple=True, type=float, default=(0.1, 0.3))
@click.option("--seed", type=int, help="By default a fresh one.")
def main(count: int, noises: tuple[float, ...], seed: int | None) -> None:
    rng, shipped = np.random.default_rng(seed), floodgate.load_tasks("flood-v1-sample")
    tasks = [shipped[index] for index in rng.permutation(len(shipped))[:count]]
    making, rows = from_cold(demonstrations, tasks)  # this also compiles the river, for both sides
    reward, by_id, table = DecisionReward(tasks), {task.id: task for task in tasks}, []
    for noise in noises:
        episodes, replies = [], []
        for task in tasks:
            for submission in submissions(task, noisy_optima(task, noise, 3, rng), "live"):
                episodes.append(from_cold(floodgate.grade, task, submission)[0])
        for row in rows:
            group = noisy_replies(by_id[row["task_id"]], row, noise, rng)
            seconds, rewards = from_cold(reward, group, [row["decision"]] * GROUP)
            assert min(rewards) >= 0.2  # all were legal, so all were solved
            replies.append(seconds / GROUP)
        reply, episode = 1000 * float(np.mean(replies)), 1000 * float(np.mean(episodes))
        table.append(
            {
                "noise": f"{noise:.0%}",
                "a reply, ms": reply,
                "an episode, ms": episode,
                "ratio": episode / reply,
            }
        )
    show(table)
    earned = reward([row["completion"] for row in rows], [row["decision"] for row in rows])
    click.echo(
        f"{len(rows)} demonstrations took {making / len(rows):.2f} s each, and earn {np.mean(earned):.3f}, "
        f"or at least {min(earned):.3f}"
    )


if __name__ == "__main__":
    main()
