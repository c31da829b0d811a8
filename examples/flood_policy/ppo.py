"""Proximal policy optimisation, in which episodes on the same storm are each other's baseline.

A storm's luck moves its cost far more than any decision does. Comparing plays of one storm takes that luck
out, so no critic has to learn it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from policy import Gates, Perceptron

PLAYS = 4  # of each storm, in pairs with opposite noise
NOISE, RATE = (0.1, 0.015), (3e-3, 1e-4)  # at first and at last
MINIBATCHES, CLIP = 4, 0.2
DISCOUNT = 0.7  # a release has mostly passed the gauges within three decisions
RISK = 0.5  # the price of a cfs too many in the wettest forecast, which comes true too seldom to learn from


def learn(envs: Any, gates: Gates, rounds: int, rng: np.random.Generator) -> Iterator[Perceptron]:
    """The policy at first, and after each round, in which every environment plays one episode."""
    sample, *_ = play(envs, gates, lambda _: np.zeros((envs.num_envs, gates.outputs)), NOISE[0], rng)
    policy = Perceptron(sample, gates.outputs, rng)
    adam = Adam(policy.layers)
    yield policy
    for noise, rate in np.linspace(*zip(NOISE, RATE, strict=True), rounds).tolist():
        features, means, draws, advantages = play(envs, gates, policy, noise, rng)
        for rows in np.array_split(rng.permutation(len(features)), MINIBATCHES):
            offsets = draws[rows] + (means[rows] - policy(features[rows])) / noise
            ratio = np.exp(((draws[rows] ** 2 - offsets**2).sum(axis=1) / 2).clip(max=1))
            is_clipped = np.sign(advantages[rows]) * (ratio - 1) > CLIP
            slopes = (advantages[rows] * ratio * ~is_clipped)[:, None] * offsets
            adam.climb(policy.gradients(slopes / len(rows)), rate)
        yield policy


def play(envs: Any, gates: Gates, policy: Any, noise: float, rng: np.random.Generator) -> list[Any]:
    """One episode in each environment. Each decision's features, mean, noise and advantage, as rows."""
    storms = envs.num_envs // PLAYS
    observations, info = envs.reset(seed=rng.integers(2**32, size=storms).repeat(PLAYS).tolist())
    decisions, steps = [], []
    while "cost" not in info:
        view = gates.view(observations)
        means = policy(view.features)
        half = rng.standard_normal((envs.num_envs // 2, 1, gates.outputs), np.float32)
        draws = np.hstack([half, -half]).reshape(means.shape)
        actions, flooding = gates.act(view, means + noise * draws)
        observations, rewards, _, _, info = envs.step(actions)
        decisions.append((view.features, means, draws))
        steps.append((rewards, view.owed, flooding))

    # Peaks and storage are paid for at the end. Charging them as they come tells which decision caused them.
    rewards, owed, flooding = np.swapaxes(steps, 0, 1)
    gains = rewards * info["lazy"] - np.diff(owed, axis=0, append=0) - RISK * flooding
    for step in reversed(range(len(gains) - 1)):
        gains[step] += DISCOUNT * gains[step + 1]
    gains = gains.reshape(len(gains), storms, PLAYS)
    gains -= gains.mean(axis=-1, keepdims=True)
    # The greatest storms are scaled down, or one overtopping would swamp the rest.
    stakes = np.sqrt(np.square(gains).mean(axis=(0, 2), keepdims=True))
    advantages = (gains / np.maximum(stakes, 2 * np.median(stakes) + 1e-9)).astype(np.float32)
    return [*map(np.vstack, zip(*decisions, strict=True)), advantages.ravel()]


class Adam:
    def __init__(self, layers: list[Any]) -> None:
        self._layers, self._steps = layers, 0
        self._means, self._squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))

    def climb(self, gradients: list[Any], rate: float) -> None:
        self._steps += 1
        rate *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for layer, slope, mean, square in zip(
            self._layers, gradients, self._means, self._squares, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            layer += rate * mean / (np.sqrt(square) + 1e-8)
