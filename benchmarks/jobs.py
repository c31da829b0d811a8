"""What `interfaces` times, and the textbook way to do each: a Pyomo model built anew for every LP.

To grade, the textbook way is given the task's stored answers, as FloodGate is.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pyomo.environ as pyo

from benchmarks.measuring import submissions
from benchmarks.textbook import textbook_regrets, textbook_value
from floodgate import FloodTask, SupplyTask, Task
from oracle.supply.model import hindsight_model
from scoring.reward import reward_of
from sim.flood.observation import decisions, observe
from sim.schema import Array, Mode


class Episodes(NamedTuple):
    """Legal episodes of one task, in the forms that the interfaces take."""

    task: Task
    mode: Mode
    submissions: list[dict[str, Any]]
    answers: list[list[dict[str, Any]]]
    """`[episode][decision]`"""
    actions: Array | None
    """Gymnasium's, if it has this mode."""


def draw_episodes(task: Task, mode: Mode, count: int, rng: np.random.Generator) -> Episodes:
    if isinstance(task, SupplyTask):
        best, (i, j) = np.array(task.reference.transfers), np.triu_indices(task.network.size, 1)
        shares = (best[:, i, j] - best[:, j, i]) / task.config.max_transfer_per_pair
        actions = shares * rng.uniform(0.5, 1, (count, *shares.shape))
        made = _submitted(task, actions)
        return Episodes(task, mode, made, [[{"transfers": t} for t in m["transfers"]] for m in made], actions)
    if mode == "plan":  # the optimum and holding both keep the storage limits, and so does a mix of them
        best, share = np.array(list(task.reference.releases_cfs.values())), rng.random((count, 1, 1))
        actions, made = None, submissions(task, share * best + (1 - share) * task.lazy_releases("live"), mode)
    else:
        shape = len(task.scenarios), len(task.dams) * task.live.commit_steps
        actions = rng.uniform(-0.2, 0.3, shape) + rng.uniform(-0.1, 0.1, (count, *shape))
        made = _submitted(task, actions)
    answers = [
        [{"releases_cfs": task.network.by_dam(commit)} for _, commit in decisions(task, _releases(m), mode)]
        for m in made
    ]
    return Episodes(task, mode, made, answers, actions)


def make_env(task: Task, **options: Any) -> gymnasium.Env:
    return gymnasium.make(f"floodgate.gym:FloodGate/{task.kind.title()}-v0", task=task, **options)


def _submitted(task: Task, actions: Array) -> list[dict[str, Any]]:
    env, made = make_env(task, **{"reward": "cost"} if isinstance(task, FloodTask) else {}), []
    for episode in actions:
        env.reset()
        for action in episode:
            env.step(action)
        made.append(env.unwrapped.submission())
    return made


def _releases(submission: dict[str, Any]) -> Array:
    return np.array(list(submission["releases_cfs"].values()))


def textbook_reward(task: Task, submission: dict[str, Any]) -> float:
    stored = task.reference
    if isinstance(task, SupplyTask):
        cost = textbook_supply(task, np.array(submission["transfers"]))
    elif submission["mode"] == "plan":
        cost = textbook_value(observe(task, "plan", task.initial_state), _releases(submission))
    else:
        return reward_of(sum(textbook_regrets(task, _releases(submission))) / stored.lazy_regret)
    return reward_of((cost - stored.optimum) / (stored.lazy - stored.optimum))


def textbook_answer(task: Task, mode: Mode, solution: dict[str, Any]) -> float:
    """The optimum or, live, holding's regret. The best episode's LPs are solved in the solution's states."""
    if isinstance(task, SupplyTask):
        return textbook_supply(task)
    values = [textbook_value(seen) for seen, _ in decisions(task, _releases(solution), mode)]
    return values[0] if mode == "plan" else sum(textbook_regrets(task, task.lazy_releases("live")))


def textbook_supply(task: SupplyTask, transfers: Array | None = None) -> float:
    """The hindsight bound, or the cost of some transfers. That takes the MILP, as the LP may spill early."""
    model = hindsight_model(task.network, task.initial_storage, task.weather, exact=transfers is not None)
    for day, made in enumerate(() if transfers is None else transfers):
        for pair, transfer in model.day[day].transfer.items():
            transfer.fix(made.item(pair))
    pyo.assert_optimal_termination(pyo.SolverFactory("highs").solve(model, options={"mip_rel_gap": 0}))
    return pyo.value(model.cost)
