"""The speed of supply tasks beside their peers, in CPU time: `python -m benchmarks.supply`.

The peer environment needs the `bench` extra.
"""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import gymnasium
import mo_gymnasium
import numpy as np

from benchmarks.measuring import show
from benchmarks.textbook import optimum_of
from floodgate.supply import Action, ReservoirEnv
from floodgate.supply.shipped import family_task
from oracle.supply.model import hindsight_model
from oracle.supply.plans import best_plan
from sim.supply.task import SupplyTask

TASK, ENV, ENVS = "task3_hard-0", "floodgate.gym:FloodGate/Supply-v0", 1024
ROUNDS = 9

Work = Callable[[], int]
"""Does some steps or solves, resets included, and says how many."""


def rates(works: dict[str, Work]) -> dict[str, float]:
    """Each one's median rate. They take turns, so that a busy machine slows all alike."""
    seen: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(ROUNDS + 1):
        for name, work in works.items():
            start = time.process_time()
            done = work()
            seen[name].append(done / (time.process_time() - start))
    return {name: float(np.median(each[1:])) for name, each in seen.items()}


def single(env: Any, steps: int = 3650) -> Work:
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(steps)]

    def work() -> int:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return steps

    return work


def peer() -> Work:
    with warnings.catch_warnings(action="ignore"):  # the peer's spaces warn of their own precision
        return single(mo_gymnasium.make("water-reservoir-v0"))


def vector(**options: Any) -> Work:
    envs = gymnasium.make_vec(ENV, num_envs=ENVS, task=TASK, **options)
    envs.reset(seed=0)
    actions = [envs.action_space.sample() for _ in range(8)]

    def work() -> int:
        for step in range(366):  # the last resets, and does not count
            envs.step(actions[step % len(actions)])
        return 365 * ENVS

    return work


def reservoir_env(episodes: int = 10) -> Work:
    env, rng = ReservoirEnv.from_task(TASK), np.random.default_rng(0)
    actions = [Action(transfers=day) for day in rng.uniform(0, 0.05, (365, 5, 5)).tolist()]

    def work() -> int:
        for _ in range(episodes):
            env.reset()
            for action in actions:
                env.step(action)
        return episodes * len(actions)

    return work


def bound(solve: Callable[[Any], float], seeds: Iterator[int]) -> int:
    solve(family_task("task3_hard", next(seeds)))
    return 1


def compare(unit: str, works: dict[str, Work]) -> None:
    """The first is the peer."""
    measured = rates(works)
    first = next(iter(measured.values()))
    show([{"what": name, unit: rate, "× peer": rate / first} for name, rate in measured.items()])


def hindsight_bound(task: SupplyTask) -> float:
    return best_plan(task.network, task.initial_storage, task.weather).cost


def textbook_supply(task: SupplyTask) -> float:
    return optimum_of(hindsight_model(task.network, task.initial_storage, task.weather))


def main() -> None:
    steppers = {
        "MO-Gymnasium water-reservoir-v0": peer(),
        "ReservoirEnv": reservoir_env(),
        "Supply-v0": single(gymnasium.make(ENV, task=TASK)),
        f"Supply-v0 × {ENVS}": vector(),
        f"Supply-v0 × {ENVS}, fresh weather": vector(weather="fresh"),
    }
    compare("steps a second", steppers)
    task = family_task("task3_hard", 100)
    assert np.isclose(textbook_supply(task), hindsight_bound(task), rtol=1e-9)
    solvers = {"textbook Pyomo": textbook_supply, "compiled": hindsight_bound}
    compare("bounds a second", {name: partial(bound, solve, count(101)) for name, solve in solvers.items()})


if __name__ == "__main__":
    main()
