"""Flood episodes that step together. The single environment is a batch of one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from floodgate.gym.flood_spaces import fill_in, releases_for
from floodgate.gym.flood_tasks import Packed
from scoring.flood import grade_live
from sim.flood.curves import Curves
from sim.flood.observation import observe
from sim.flood.physics import Flows, State, advance, simulate
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS, DAM_LIMITS
from sim.schema import Array, Flags


class _StackedCurves(Curves):
    """Each episode's own curves, from arrays shaped `(episode, hinge, place, step)`."""

    def __init__(self, levels: Array, slopes: Array) -> None:
        self._levels, self.slopes = (np.ascontiguousarray(each.swapaxes(0, 1)) for each in (levels, slopes))


class FloodBatch:
    """Episodes on one river that are at the same step. Every array has them on its first axis."""

    def __init__(self, packed: Sequence[Packed], task_format: int) -> None:
        self._format, self._river = task_format, packed[0].river
        self._stack(packed)
        numbers, network = self._numbers, self._river.network
        storage, past, peak = (
            numbers[name].copy() for name in ("storage_af", "past_releases_cfs", "peak_cfs")
        )
        self.state = State(0, storage, past, peak, np.zeros(len(packed)))
        self._releases = np.zeros((len(packed), len(network.dams), network.steps))
        self._losses = np.zeros((len(packed), len(packed[0].outlooks) - 1))
        self._decision = 0

    def _stack(self, packed: Sequence[Packed]) -> None:
        self.packed, self._tasks = packed, [each.task for each in packed if each.task is not None]
        self._numbers = numbers = np.frombuffer(b"".join(each.numbers for each in packed), self._river.layout)
        self._truth = Flows(numbers["inflow_cfs"], numbers["local_cfs"])
        # The physics reads limits and prices from these two alone, and broadcasts over their leading axis.
        self._network = self._river.network.unchecked_copy()
        vars(self._network).update(
            limits={name: numbers[name].copy() for name in DAM_LIMITS},
            curves={
                name: _StackedCurves(numbers[f"{name} levels"], numbers[f"{name} slopes"])
                for name in COST_TERMS
            },
        )

    def keep(self, kept: Flags) -> None:
        """Go on with only these episodes."""
        self._stack(list(compress(self.packed, kept)))
        self.state = _part(self.state, kept)
        self._releases, self._losses = self._releases[kept], self._losses[kept]

    @property
    def done(self) -> bool:
        return self.state.step == self._network.steps

    @property
    def releases(self) -> Array:
        """`(episode, dam, step)`: the commits so far."""
        return self._releases[..., : self.state.step]

    def observe(self) -> Any:
        observations = np.array([each.outlooks[self._decision] for each in self.packed])
        fill_in(observations, self._network, self.state, self._numbers["gauge_scale"], self._format)
        return observations

    def step(self, actions: Array) -> Array:
        """Commit what the actions stand for, and return the rewards."""
        network, before = self._network, self.state
        steps, truth = (
            min(self._river.commit_steps, network.steps - before.step),
            self._truth.after(before.step),
        )
        commits = releases_for(network, before, actions, steps)
        after = advance(network, before, truth, commits)
        if after.step < network.steps:
            losses = after.cost - before.cost
        else:  # the end also pays for the peaks, the storage left, and the water on its way
            self._cost = simulate(network, before, truth, commits).cost
            losses = self._cost - before.cost - self._numbers["least"]
        for index, task in enumerate(self._tasks):
            if self.packed[index].by_regret:
                losses[index] = _regret(task, _part(before, index), commits[index])
        self._releases[..., before.step : after.step], self._losses[:, self._decision] = commits, losses
        self.state, self._decision = after, self._decision + 1
        rewards: Array = -losses / self._numbers["reward_scale"]
        return rewards

    def final_info(self) -> dict[str, Any]:
        """What the last step reports. In place of each value is a list, with one for each episode."""
        if self._tasks:
            regrets = (
                lost.tolist() if each.by_regret else None
                for each, lost in zip(self.packed, self._losses, strict=True)
            )
            played = zip(self._tasks, self._releases, regrets, strict=True)
            return {"grade": [grade_live(task, made, None, lost).to_dict() for task, made, lost in played]}
        return {
            "cost": self._cost.tolist(),
            "lazy": self._numbers["lazy"].tolist(),
            "releases_cfs": self._network.by_dam(self._releases.swapaxes(0, 1)),
        }


def _part(state: State, episodes: int | Flags) -> State:
    storage, past, peak = state.storage_af, state.past_releases_cfs, state.peak_cfs
    return State(state.step, storage[episodes], past[episodes], peak[episodes], state.cost[episodes])


def _regret(task: FloodTask, state: State, commit: Array) -> float:
    from oracle.flood.decision import value_commit

    return value_commit(observe(task, "live", state), commit).regret
