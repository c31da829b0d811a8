"""Train a linear policy on FloodGate/Supply-v0 by evolution strategies, and test it beside the greedy agent.

    python examples/train_supply.py

It needs the `gym` extra and nothing else.
"""

from __future__ import annotations

import time
from typing import Any

import click
import numpy as np

import floodgate
from floodgate.agents.supply import greedy
from floodgate.supply import ReservoirEnv
from oracle.cli.batch import exit_on_fault
from sim.extras import needs_extra

with exit_on_fault(), needs_extra("gym"):
    import gymnasium

ENV = "floodgate.gym:FloodGate/Supply-v0"
PAIRS = 128  # of opposite nudges to the weights, each pair on one weather
NUDGE, STEP = 0.15, 0.04
TEST_SEEDS = range(1000, 1020)
FIRST_TRAINING_SEED = 1_000_000


def play(envs: Any, weights: np.ndarray, seeds: list[int]) -> dict[str, np.ndarray]:
    """One episode for each seed, each with its own `(action, input)` weights or all with the same."""
    observations, info = envs.reset(seed=seeds)
    weights, bias = weights[..., :-1].astype(np.float32), weights[..., -1]
    while "grade" not in info:
        actions = np.tanh((weights @ observations[..., None])[..., 0] + bias)
        observations, _, _, _, info = envs.step(actions)
    return info["grade"]


def train(task: str, generations: int) -> np.ndarray:
    envs = gymnasium.make_vec(ENV, num_envs=2 * PAIRS, task=task, weather="fresh")
    rng = np.random.default_rng(0)
    weights = np.zeros((envs.action_space.shape[1], envs.observation_space.shape[1] + 1))
    for generation in range(generations):
        first = FIRST_TRAINING_SEED + generation * PAIRS
        nudges = NUDGE * rng.standard_normal((PAIRS, *weights.shape))
        costs = play(envs, weights + np.concatenate([nudges, -nudges]), [*range(first, first + PAIRS)] * 2)[
            "cost"
        ]
        gains = costs[PAIRS:] - costs[:PAIRS]
        direction = np.tensordot(gains, nudges, 1)
        weights += STEP * direction / (direction.std() + 1e-12)
        if generation % 50 == 0:
            click.echo(f"generation {generation}: mean cost {costs.mean():.1f}", err=True)
    return weights


def greedy_reward(task_id: str, seed: int) -> float:
    task = floodgate.load_task(task_id)
    env = ReservoirEnv(task.config.with_seed(seed), task.horizon)  # the weather of `reset(seed=seed)`
    env.run_episode(greedy)
    return env.grade().reward


@click.command()
@click.option("--task", default="task3_hard-0", show_default=True)
@click.option("--generations", default=300, show_default=True)
def main(task: str, generations: int) -> None:
    start = time.perf_counter()
    weights = train(task, generations)
    click.echo(f"trained in {time.perf_counter() - start:.0f} s")
    envs = gymnasium.make_vec(ENV, num_envs=len(TEST_SEEDS), task=task, weather="fresh", grade=True)
    learned = play(envs, weights, list(TEST_SEEDS))["reward"]
    baseline = np.array([greedy_reward(task, seed) for seed in TEST_SEEDS])
    click.echo(f"mean reward on {len(TEST_SEEDS)} unseen seeds")
    click.echo(f"  policy: {learned.mean():.3f}\n  greedy: {baseline.mean():.3f}")
    click.echo(f"the policy wins on {(learned > baseline).sum()}")


if __name__ == "__main__":
    main()
