"""The same live episodes through every interface, beside the textbook way: `python -m benchmarks.interfaces`.

Tasks come from a fresh seed. Times are wall seconds an episode. A command's start-up is included; a server's,
and imports here, are not. Each interface starts without warm bases, and must give the same rewards.
"""

from __future__ import annotations

import json
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gymnasium
import inspect_ai
import numpy as np
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import floodgate
from benchmarks.measuring import show, submissions, write_lines
from benchmarks.soak import through_server
from benchmarks.textbook import textbook_regrets
from floodgate.episodes import start_episode
from floodgate.generator import GeneratedTasks
from oracle.flood.warm import WARM_STARTS
from scoring.reward import reward_of
from sim.schema import Array

SIZES = {"Cumberland": ({}, 32), "12 dams": ({"dams": 12}, 8)}  # the generator's options, and the episodes


class Case(NamedTuple):
    task: floodgate.FloodTask
    file: Path
    actions: Array
    plans: Array


Way = Iterator[Callable[[], list[float]]]


def commits(case: Case, plan: Array) -> list[Array]:
    return np.split(plan, len(case.task.scenarios), axis=1)


def in_gymnasium(task: floodgate.FloodTask, actions: Array) -> tuple[list[float], Array]:
    env, rewards, plans = gymnasium.make("floodgate.gym:FloodGate/Flood-v0", task=task), [], []
    for episode in actions:
        env.reset()
        rewards.append([env.step(action) for action in episode][-1][-1]["grade"]["reward"])
        plans.append(list(env.unwrapped.submission()["releases_cfs"].values()))
    return rewards, np.array(plans)


def python(case: Case) -> Way:
    yield lambda: [
        floodgate.grade(case.task, each).reward for each in submissions(case.task, case.plans, "live")
    ]


def gym(case: Case) -> Way:
    yield lambda: in_gymnasium(case.task, case.actions)[0]


def engine(case: Case) -> Way:
    def play(plan: Array) -> float:
        episode = start_episode(case.task)
        for commit in commits(case, plan):
            episode.briefing()
            episode.commit(json.dumps(case.task.network.by_dam(commit)))
        return episode.grade().reward

    yield lambda: [play(plan) for plan in case.plans]


def command(start: list[str], case: Case) -> Way:
    file = write_lines(case.file.with_name("played.jsonl"), submissions(case.task, case.plans, "live"))
    line = [sys.executable, "-m", *start, file, "--tasks", case.file, "--json"]
    yield lambda: [json.loads(each)["reward"] for each in subprocess.check_output(line).splitlines()]


def server(case: Case) -> Way:
    with through_server(str(case.file)) as (_, play):
        yield lambda: [play(case.task, plan) for plan in case.plans]


def inspect(case: Case) -> Way:
    answers = (
        json.dumps(case.task.network.by_dam(each)) for plan in case.plans for each in commits(case, plan)
    )
    usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    replies = [ModelOutput.from_content("mock", text).model_copy(update={"usage": usage}) for text in answers]

    def evaluate() -> list[float]:
        [log] = inspect_ai.eval(
            "floodgate/flood_live",
            get_model("mockllm/model", custom_outputs=replies),
            task_args={"tasks": str(case.file)},
            epochs=len(case.plans),
            max_samples=1,
            log_dir=str(case.file.with_name("logs")),
            display="none",
            ctl_server=False,
        )
        return [next(iter(sample.scores.values())).as_float() for sample in log.samples]

    yield evaluate


WAYS = {
    "floodgate.grade": python,
    "python -m scoring.grade": partial(command, ["scoring.grade"]),
    "floodgate grade": partial(command, ["floodgate", "grade"]),
    "Gymnasium": gym,
    "the engine, in text": engine,
    "the server": server,
    "Inspect, mock model": inspect,
}


def main(folder: Path) -> None:
    rng, rows = np.random.default_rng(), {name: {"interface": name} for name in ("the textbook way", *WAYS)}
    for size, (options, count) in SIZES.items():
        task, file = GeneratedTasks("flood", secrets.token_hex(), **options)[1], folder / "tasks.jsonl"
        floodgate.write_tasks(file, [task])
        shape = len(task.scenarios), len(task.dams) * task.live.commit_steps
        actions = rng.uniform(-0.2, 0.3, shape) + rng.uniform(-0.1, 0.1, (count, *shape))
        rewards, plans = in_gymnasium(task, actions)

        start = time.perf_counter()
        assert np.isclose(
            reward_of(sum(textbook_regrets(task, plans[0])) / task.reference.lazy_regret), rewards[0]
        )
        rows["the textbook way"][f"{size}, s"] = textbook = time.perf_counter() - start
        for name, way in WAYS.items():
            WARM_STARTS.clear()
            with contextmanager(way)(Case(task, file, actions, plans)) as play:
                start = time.perf_counter()
                np.testing.assert_allclose(sorted(play()), sorted(rewards), atol=1e-9)
                seconds = (time.perf_counter() - start) / count
            rows[name] |= {f"{size}, s": seconds, f"{size}, ratio": round(textbook / seconds)}
    show(list(rows.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
