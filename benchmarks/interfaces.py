"""Each job through every interface, beside the textbook way: `python -m benchmarks.interfaces`.

Tasks come from a fresh seed. Times are wall milliseconds an episode or a task. A command's start-up, with
its compiling of the model, is included; a server's start-up, and imports here, are not. Each interface starts
without warm bases, and must give the textbook way's result and the same results as the others.
"""

from __future__ import annotations

import gc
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
from typing import Any

import click
import inspect_ai
import numpy as np
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from openenv.core import GenericEnvClient

import floodgate
from benchmarks.jobs import (
    Episodes,
    draw_episodes,
    make_env,
    textbook_answer,
    textbook_reward,
    textbook_supply,
)
from benchmarks.measuring import show, write_lines
from benchmarks.serving import serving
from floodgate.episodes import start_episode
from floodgate.generator import GeneratedTasks
from floodgate.supply import Action, ReservoirEnv
from oracle.flood.fast.warm import WARM_STARTS
from sim.schema import Mode

SIZES = {
    "flood": {"Cumberland": {}, "12 dams": {"dams": 12}},
    "supply": {"2 × 90 days": {"difficulty": "easy"}, "12 × 365 days": {"difficulty": "hard", "dams": 12}},
}
# The kind and mode, and for each size, how many episodes of one task are graded and how many tasks solved.
JOBS = {
    "live floods": ("flood", "live", (32, 4), (1, 1)),
    "flood plans": ("flood", "plan", (128, 64), (16, 8)),
    "supply": ("supply", "live", (16, 4), (16, 2)),
}
PEER = "the textbook way"

Way = Iterator[Callable[[], list[float]]]
"""Gets ready, and yields the work to be timed."""


def python(case: Episodes, _: Path) -> Way:
    yield lambda: [floodgate.grade(case.task, each).reward for each in case.submissions]


def command(start: list[str], case: Episodes, file: Path) -> Way:
    played = write_lines(file.with_name("played.jsonl"), case.submissions)
    yield lambda: [each["reward"] for each in json_of(*start, played, "--tasks", file)]


def gym(case: Episodes, _: Path) -> Way:
    env = make_env(case.task)

    def play(actions: Any) -> float:
        env.reset()
        return [env.step(action) for action in actions][-1][-1]["grade"]["reward"]

    yield lambda: list(map(play, case.actions))


def reservoir_env(case: Episodes, _: Path) -> Way:
    env = ReservoirEnv.from_task(case.task)

    def play(answers: list[Any]) -> float:
        env.reset()
        for answer in answers:
            env.step(Action(**answer))
        return env.grade().reward

    yield lambda: list(map(play, case.answers))


def engine(case: Episodes, _: Path) -> Way:
    def play(replies: list[str]) -> float:
        episode = start_episode(case.task, case.mode)
        episode.briefing()
        for reply in replies:
            episode.reply_to(episode.commit(reply))
        return episode.grade().reward

    replies = [list(map(json.dumps, answers)) for answers in case.answers]
    yield lambda: list(map(play, replies))


def server(case: Episodes, file: Path) -> Way:
    def play(answers: list[Any]) -> float:
        env.reset(task_id=case.task.id, mode=case.mode)
        return sum(env.step(answer).reward for answer in answers)

    with serving("--tasks", file) as (_, url), GenericEnvClient(url).sync() as env:
        yield lambda: list(map(play, case.answers))


def inspect(case: Episodes, file: Path) -> Way:
    usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    replies = [
        ModelOutput.from_content("mock", json.dumps(answer)).model_copy(update={"usage": usage})
        for answers in case.answers
        for answer in answers
    ]

    def evaluate() -> list[float]:
        [log] = inspect_ai.eval(
            "floodgate/supply" if case.task.kind == "supply" else f"floodgate/flood_{case.mode}",
            get_model("mockllm/model", custom_outputs=replies),
            task_args={"tasks": str(file)},
            epochs=len(case.answers),
            max_samples=1,
            log_dir=str(file.with_name("logs")),
            display="none",
            ctl_server=False,
        )
        return [next(iter(sample.scores.values())).as_float() for sample in log.samples]

    yield evaluate


def ways(case: Episodes) -> dict[str, Callable[[Episodes, Path], Way]]:
    return {
        "floodgate.grade": python,
        "python -m scoring.grade": partial(command, ["scoring.grade"]),
        "floodgate grade": partial(command, ["floodgate", "grade"]),
        **({} if case.actions is None else {"Gymnasium": gym}),
        **({"ReservoirEnv": reservoir_env} if case.task.kind == "supply" else {}),
        "the engine, in text": engine,
        "the server": server,
        "Inspect, mock model": inspect,
    }


def json_of(*arguments: object) -> list[dict[str, Any]]:
    printed = subprocess.check_output([sys.executable, "-m", *map(str, arguments), "--json"])
    return list(map(json.loads, printed.splitlines()))


def timed(work: Callable[[], list[Any]]) -> tuple[list[Any], float]:
    """The results, and the seconds for each."""
    WARM_STARTS.clear()
    gc.collect()  # or the next to be timed would pay for the textbook way's models
    start = time.perf_counter()
    results = work()
    return results, (time.perf_counter() - start) / len(results)


def grading(tasks: GeneratedTasks, mode: Mode, count: int, file: Path) -> dict[str, float]:
    """The textbook way grades only the first episode."""
    case, seconds = draw_episodes(tasks[1], mode, count, np.random.default_rng()), {}
    floodgate.write_tasks(file, [case.task])
    rewards = [floodgate.grade(case.task, each).reward for each in case.submissions]
    found, seconds[PEER] = timed(lambda: [textbook_reward(case.task, case.submissions[0])])
    np.testing.assert_allclose(found, rewards[:1], atol=1e-6, err_msg=PEER)
    for name, way in ways(case).items():
        with contextmanager(way)(case, file) as play:
            found, seconds[name] = timed(play)
        np.testing.assert_allclose(sorted(found), sorted(rewards), rtol=0, atol=1e-9, err_msg=name)
    return seconds


def solving(generated: GeneratedTasks, mode: Mode, count: int, file: Path) -> dict[str, float]:
    floodgate.write_tasks(file, tasks := generated[:count])
    solvers = {
        "floodgate.solve": lambda: [floodgate.solve(task, mode) for task in tasks],
        "python -m oracle.solve": partial(json_of, "oracle.solve", file, "--mode", mode),
        "floodgate solve": partial(json_of, "floodgate", "solve", file, "--mode", mode),
    }
    solved = {name: timed(work) for name, work in solvers.items()}
    solutions, _ = solved["floodgate.solve"]
    answers, textbook = timed(lambda: list(map(textbook_answer, tasks, [mode] * count, solutions)))
    for name, (solutions, _) in solved.items():
        found = [each.get("lazy_regret") or each["optimum"] for each in solutions]
        np.testing.assert_allclose(found, answers, rtol=1e-6, atol=1e-9, err_msg=name)
    return {PEER: textbook} | {name: seconds for name, (_, seconds) in solved.items()}


def table(title: str, by_size: dict[str, dict[str, float]]) -> None:
    rows: dict[str, dict[str, Any]] = {}
    for size, seconds in by_size.items():
        for name, each in seconds.items():
            row = rows.setdefault(name, {title: name})
            row |= {f"{size}, ms": 1000 * each, f"{size}, × textbook": seconds[PEER] / each}
    show(list(rows.values()))


@click.command()
@click.option("--job", "jobs", multiple=True, type=click.Choice(list(JOBS)), help="Only this one.")
@click.option("--small", is_flag=True, help="Only the small inputs.")
def main(jobs: tuple[str, ...], small: bool) -> None:
    textbook_supply(floodgate.load_task("task1_easy-0"))  # Pyomo imports much at its first solve
    with tempfile.TemporaryDirectory() as folder:
        for job in jobs or JOBS:
            kind, mode, graded, solved = JOBS[job]
            sizes = list(SIZES[kind].items())[: 1 if small else None]
            for verb, measure, counts in ("Grading", grading, graded), ("Solving", solving, solved):
                by_size = {}
                for (size, options), count in zip(sizes, counts, strict=False):
                    tasks = GeneratedTasks(kind, secrets.token_hex(), **options)
                    by_size[size] = measure(tasks, mode, count, Path(folder, "tasks.jsonl"))
                table(f"{verb} {job}", by_size)


if __name__ == "__main__":
    main()
