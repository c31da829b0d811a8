"""What pumping at fixed rates earns on the shipped supply tasks: `python -m benchmarks.supply_blind`.

The rates are fitted by the cross-entropy method, and tested on other seeds.
"""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

from floodgate.supply.shipped import FAMILIES

ENV = "floodgate.gym:FloodGate/Supply-v0"
CANDIDATES, ELITE, WEATHERS, GENERATIONS = 64, 10, 16, 30
TEST_SEEDS = range(3000, 3030)


def play(envs: Any, actions: np.ndarray, seeds: list[int]) -> Any:
    _, info = envs.reset(seed=seeds)
    while not info:
        info = envs.step(actions)[-1]
    return info["grade"]


def blind_reward(task: str) -> float:
    envs = gymnasium.make_vec(ENV, CANDIDATES * WEATHERS, task=task, weather="fresh")
    rng, mean, spread = np.random.default_rng(0), np.zeros(envs.action_space.shape[1]), 1.0
    for generation in range(GENERATIONS):
        rates = (mean + spread * rng.standard_normal((CANDIDATES, len(mean)))).clip(-1, 1)
        seeds = [10_000 + generation * WEATHERS + index for index in range(WEATHERS)]
        costs = play(envs, rates.repeat(WEATHERS, axis=0), seeds * CANDIDATES)["cost"]
        elite = rates[costs.reshape(CANDIDATES, WEATHERS).mean(axis=1).argsort()[:ELITE]]
        mean, spread = elite.mean(axis=0), elite.std(axis=0) + 0.05
    envs = gymnasium.make_vec(ENV, len(TEST_SEEDS), task=task, weather="fresh", grade=True)
    return float(play(envs, np.tile(mean, (len(TEST_SEEDS), 1)), list(TEST_SEEDS))["reward"].mean())


if __name__ == "__main__":
    for family in FAMILIES:
        print(f"{family}: {blind_reward(f'{family}-0'):.3f}")
