"""The speed of `FloodGate/Flood-v0` beside its peer, in CPU time: `python -m benchmarks.flood_vector`.

The peer environment needs the `bench` extra.
"""

from __future__ import annotations

from typing import Any

import gymnasium

from benchmarks.supply import ENVS, Work, compare, peer, single
from floodgate.generator import GeneratedTasks

ENV = "floodgate.gym:FloodGate/Flood-v0"


def vector(task: Any, episodes: int = 3, warm_up: int = 8) -> Work:
    """Whole episodes. The steps that reset them take time, and do not count."""
    envs = gymnasium.make_vec(ENV, ENVS, task=task, reward="cost")
    envs.reset(seed=0)
    for _ in range(warm_up):  # a task is drawn and packed when it first comes up
        envs.reset()
    actions = [envs.action_space.sample() for _ in range(8)]

    def work() -> int:
        steps = 0
        for _ in range(episodes):
            ended = False
            while not ended:
                ended = envs.step(actions[steps % len(actions)])[2].all()
                steps += 1
            envs.step(actions[0])
        return steps * ENVS

    return work


def main() -> None:
    steppers = {
        "MO-Gymnasium water-reservoir-v0": peer(),
        "Flood-v0": single(gymnasium.make(ENV, reward="cost"), steps=200),
        f"Flood-v0 × {ENVS}, flood-v1-sample": vector("flood-v1-sample"),
        f"Flood-v0 × {ENVS}, {ENVS} generated tasks": vector(GeneratedTasks(size=ENVS, draw_prices=True)),
    }
    compare("steps a second", steppers)


if __name__ == "__main__":
    main()
