"""What an agent knows when it decides, and the loop that plays a task."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sim.errors import InputError
from sim.flood.network import Network
from sim.flood.physics import Flows, State, advance
from sim.flood.task import FloodTask
from sim.schema import Array, Mode


@dataclass(frozen=True, eq=False)
class Observation:
    """Everything needed to value a commit. In live mode it holds nothing of the true future.

    Plan mode is the special case of one decision, whose single scenario is the truth, and in which
    the storage limits are rules.
    """

    mode: Mode
    network: Network
    """With a look-ahead, its `steps` end where the look-ahead does."""
    state: State
    scenarios: Flows
    """Possible futures from `state.step` on, scenarios on the first axis."""
    commit_steps: int
    """How many steps this decision commits."""


Agent: TypeAlias = Callable[[Observation], Array]
"""Answers an observation with its commit, shaped `(dam, commit_steps)`."""


def observe(task: FloodTask, mode: Mode, state: State) -> Observation:
    """The decision that `state` faces."""
    commit_steps = task.commit_steps(mode)
    if mode == "plan":
        network, scenarios = task.network, task.truth[None]
    else:
        network = task.network.until(task.horizon(state.step))
        scenarios = task.scenarios[state.step // commit_steps]
    return Observation(mode, network, state, scenarios, min(commit_steps, task.steps - state.step))


def advance_on_true_flows(task: FloodTask, state: State, commit: Array) -> State:
    """The state after `commit`, under the true flows."""
    return advance(task.network, state, task.truth.after(state.step), commit)


def decisions(task: FloodTask, releases: Array, mode: Mode = "live") -> Iterator[tuple[Observation, Array]]:
    """Each decision that `releases`, shaped `(dam, step)`, covers: what was known, and what was committed."""
    state, length = task.initial_state, task.commit_steps(mode)
    for step in range(0, releases.shape[1], length):
        if step:
            state = advance_on_true_flows(task, state, releases[:, step - length : step])
        yield observe(task, mode, state), releases[:, step : step + length]


def play(task: FloodTask, mode: Mode, agent: Agent) -> Array:
    """An agent's releases over the whole task, `(dam, step)`."""
    state, commits = task.initial_state, []
    while state.step < task.steps:
        observation = observe(task, mode, state)
        commit, shape = agent(observation), (len(task.dams), observation.commit_steps)
        if not isinstance(commit, np.ndarray) or commit.shape != shape:
            found = getattr(commit, "shape", type(commit).__name__)
            raise InputError(
                f"step {state.step}: the agent should return an array of the shape {shape}, not {found}"
            )
        commits.append(commit.astype(float))
        state = advance_on_true_flows(task, state, commits[-1])
    return np.hstack(commits)
