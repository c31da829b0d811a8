"""An environment's flood tasks, each packed once into arrays that stack quickly."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from gymnasium.spaces import Box

from floodgate.episodes.scoring_terms import outcome_at_stake
from floodgate.generator import GeneratedTasks
from floodgate.gym.flood_spaces import BOUND, action_space, gauge_scale, outlooks
from floodgate.gym.tasks import Tasks, listed_tasks
from oracle.flood.answers import lazy_cost
from scoring.flood import lazy_regret, outcome_scale
from sim.errors import InputError
from sim.flood.network import Network
from sim.flood.task import FloodTask

DEFAULT_TASKS = "flood-v1-sample"
MAX_KEPT = 20_000  # a generator with more tasks than this seldom repeats one, so none is kept

Reward = Literal["ranked", "regret", "cost"]


@dataclass(frozen=True, eq=False)
class River:
    """What episodes must share to step as one batch. Their limits, prices, levels and flows may differ."""

    network: Network
    """Of the first task that was seen on it."""
    commit_steps: int
    layout: np.dtype[np.void]


@dataclass(frozen=True, eq=False)
class Packed:
    index: int
    id: str
    river: River
    numbers: bytes
    """One record of the river's `layout`."""
    outlooks: list[Any]
    task: FloodTask | None
    """Only grades need it, and it is ten times the size of the rest."""
    by_regret: bool
    """Whether its steps pay regrets, and not true costs."""


class FloodTasks:
    """The arguments that the single and the vector environment share."""

    def __init__(self, given: Tasks | None, reward: Reward) -> None:
        if reward not in get_args(Reward):
            raise InputError(f"reward: should be 'ranked', 'regret' or 'cost', not {reward!r}")
        self._reward, self._graded = reward, reward != "cost"
        self.task: Callable[[int], Any]
        if isinstance(given, GeneratedTasks):
            given.of_one_shape("flood")
            # Choosing a yardstick and refusing dull storms both take LPs, which the cost reward never solves.
            self.task = given.__getitem__ if self._graded else given.first_draw
            known, self._count = [given.first_draw(0)], len(given)
            self._keeps = not self._graded and self._count <= MAX_KEPT
        else:
            known = listed_tasks(DEFAULT_TASKS if given is None else given, FloodTask, "FloodGate/Flood-v0")
            self.task, self._count, self._keeps = known.__getitem__, len(known), True
        self._rivers: dict[object, River] = {}
        self._kept: dict[int, Packed] = {}

        self.format = max(task.format for task in known)
        shapes = {(action_space(task).shape, outlooks(task, self.format).shape[1]): task for task in known}
        if len(shapes) > 1:
            one, other, *_ = shapes.values()
            raise InputError(
                f"task: {one.id!r} and {other.id!r} differ in shape; all need the same numbers of dams, "
                "gauges, steps ahead and steps of travel, so give a list of those on one river"
            )
        [(_, size)] = shapes
        self.action_space = action_space(known[0])
        self.observation_space = Box(-BOUND, BOUND, (size,), np.float32)

    def draw(self, rng: np.random.Generator) -> Packed:
        index = int(rng.integers(self._count))
        if (packed := self._kept.get(index)) is None:
            packed = self._pack(index)
            if self._keeps:
                self._kept[index] = packed
        return packed

    def _pack(self, index: int) -> Packed:
        task: FloodTask = self.task(index)
        network, state, lazy = task.network, task.initial_state, lazy_cost(task)
        by_regret, least, scale = self._pay(task, lazy)
        numbers: dict[str, Any] = network.limits | {
            "storage_af": state.storage_af,
            "past_releases_cfs": state.past_releases_cfs,
            "peak_cfs": state.peak_cfs,
            "inflow_cfs": task.truth.inflow_cfs,
            "local_cfs": task.truth.local_cfs,
            "gauge_scale": gauge_scale(network),
            "lazy": np.array(lazy),
            "reward_scale": np.array(scale),
            "least": np.array(least),
        }
        for name, curves in network.curves.items():
            numbers[f"{name} levels"] = curves.levels(0, network.costed.shape[1])
            numbers[f"{name} slopes"] = curves.slopes
        layout = np.dtype([(name, float, values.shape) for name, values in numbers.items()])
        commit_steps, outlets = task.commit_steps("live"), tuple(dam.outlets for dam in task.dams)
        shared = task.step_hours, task.steps, network.gauge_steps, *network.place, task.routes, outlets
        river = self._rivers.setdefault((shared, commit_steps, layout), River(network, commit_steps, layout))
        record = np.concatenate([*numbers.values()], axis=None, dtype=float).tobytes()
        seen = list(outlooks(task, self.format))
        return Packed(index, task.id, river, record, seen, task if self._graded else None, by_regret)

    def _pay(self, task: FloodTask, lazy: float) -> tuple[bool, float, float]:
        """Whether the task pays regrets, the loss that is forgiven, and the loss beyond it that earns −1."""
        if self._reward == "cost":
            return False, 0.0, max(1.0, lazy)
        if self._reward == "ranked" and (stake := outcome_at_stake(task)):
            return False, outcome_scale(task)[0], stake
        return True, 0.0, lazy_regret(task)
