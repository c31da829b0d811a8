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
NOISE, RATE = (0.1, 0.03), (3e-3, 1e-4)  # at first and at last; noise is in the policy's units of flow
MINIBATCHES, CLIP = 4, 0.2
DISCOUNT = 0.6  # a release has mostly passed the gauges within two decisions


def learn(envs: Any, gates: Gates, rounds: int, rng: np.random.Generator) -> Iterator[Perceptron]:
    """The policy at first, and after each round, in which every environment plays one episode."""
    size, sample = envs.single_action_space.shape[0], []
    observations, info = envs.reset(seed=0)
    while "cost" not in info:
        sample.append(gates.features(observations))
        observations, _, _, _, info = envs.step(0.2 * rng.uniform(-1, 1, (envs.num_envs, size)))
    policy = Perceptron(np.vstack(sample), size, rng)
    adam = Adam(policy.layers)
    yield policy
    for progress in np.linspace(0, 1, rounds):
        noise, rate = (float(first + progress * (last - first)) for first, last in (NOISE, RATE))
        features, means, draws, advantages = play(envs, gates, policy, noise, rng)
        for rows in np.array_split(rng.permutation(len(features)), MINIBATCHES):
            now = policy(features[rows])
            offsets = draws[rows] + (means[rows] - now) / noise
            ratio = np.exp(((draws[rows] ** 2 - offsets**2).sum(axis=1) / 2).clip(max=1))
            is_clipped = np.sign(advantages[rows]) * (ratio - 1) > CLIP
            slopes = (advantages[rows] * ratio * ~is_clipped)[:, None] * offsets
            # A gate that is set far below shut would never be tried again.
            slopes += 0.2 * np.maximum(-noise - now, 0)
            adam.climb(policy.gradients(slopes / len(rows)), rate)
        yield policy


def play(envs: Any, gates: Gates, policy: Perceptron, noise: float, rng: np.random.Generator) -> list[Any]:
    """One episode in each environment. Each decision's features, mean, noise and advantage, as rows."""
    storms, size = envs.num_envs // PLAYS, envs.single_action_space.shape[0]
    observations, info = envs.reset(seed=rng.integers(2**32, size=storms).repeat(PLAYS).tolist())
    decisions, rewards, owed = [], [], []
    while "cost" not in info:
        means = policy(features := gates.features(observations))
        half = rng.standard_normal((envs.num_envs // 2, 1, size), np.float32)
        draws = np.hstack([half, -half]).reshape(means.shape)
        decisions.append((features, means, draws))
        owed.append(owed_at_the_end(gates, observations))
        observations, reward, _, _, info = envs.step(gates.actions(observations, means + noise * draws))
        rewards.append(reward)

    # Peaks and storage are paid for at the end. Charging them as they come tells which decision caused them.
    gains = np.array(rewards) * info["lazy"] - np.diff(owed, axis=0, append=0)
    for step in reversed(range(len(gains) - 1)):
        gains[step] += DISCOUNT * gains[step + 1]
    gains = gains.reshape(len(gains), storms, PLAYS)
    gains -= gains.mean(axis=-1, keepdims=True)
    stakes = np.sqrt(np.square(gains).mean(axis=(0, 2), keepdims=True))
    advantages = gains / np.maximum(
        stakes, 2 * np.median(stakes) + 1e-9
    )  # or one overtopping swamps the rest
    return [
        *(np.vstack(each) for each in zip(*decisions, strict=True)),
        advantages.ravel().astype(np.float32),
    ]


def owed_at_the_end(gates: Gates, observations: Any) -> Any:
    """A guess at the last step's charges: for the peaks so far or foreseen, and for the lakes as they are."""
    _, fill, _, peak, _, local = gates.parts(observations)
    curves, low, high = (
        gates.network.curves,
        *(gates.network.limits[f"storage_{e}_af"] for e in ("min", "max")),
    )
    peaks = np.maximum(peak, local[:, 1].max(axis=-1))[..., None] * gates.control
    lakes = curves["end_storage_cost"](low + fill[..., None] * (high - low), gates.network.steps - 1)
    return curves["peak_cost"](peaks).sum(axis=(1, 2)) + lakes.sum(axis=(1, 2))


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
