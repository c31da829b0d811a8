"""Telling, without an LP, whether holding is so poor a yardstick for a task that rewards come too easily."""

from __future__ import annotations

import numpy as np

from floodgate.agents.yardstick import simulated
from oracle.threshold import is_negligible
from scoring.reward import reward_of
from sim.flood.physics import hold
from sim.flood.rules import make_legal
from sim.flood.task import FloodTask
from sim.schema import Mode
from sim.tasks import Task

MAX_CONSTANT_REWARD = 0.35
MAX_REGRET_RATIO = 20  # of holding's regret to what it loses on the true flows

_SHARES = np.linspace(0, 1, 21) ** 2


def inflation(task: Task, mode: Mode) -> str | None:
    """The sign that the task's yardstick is inflated, if it is holding and the task's answers are stored."""
    if not isinstance(task, FloodTask) or task.gives_yardstick(mode):
        return None
    if not (stored := task.fresh_reference) or (mode == "live" and stored.lazy_regret is None):
        return None
    least = stored.optimum if mode == "plan" or stored.hindsight is None else stored.hindsight
    [(_, lazy)] = simulated(task, task.lazy_releases(mode)[None])
    if least is None or is_negligible(lazy - least, lazy):
        return None
    if mode == "live" and (ratio := (stored.lazy_regret or 0) / (lazy - least)) > MAX_REGRET_RATIO:
        return f"holding's regret is {ratio:,.0f} times what it loses on the true flows"

    wanted = hold(np.multiply.outer(_SHARES, task.network.limits["release_max_cfs"]), task.steps)
    results = simulated(task, make_legal(task.network, task.initial_state.last_release_cfs, wanted))
    costs = [np.inf if illegal and mode == "plan" else cost for illegal, cost in results]
    reward = reward_of(max(0.0, (min(costs) - least) / (lazy - least)))
    if reward <= MAX_CONSTANT_REWARD:
        return None
    share = _SHARES[np.argmin(costs)]
    return f"a constant {share:.0%} of the largest releases earns {reward:.2f} on the true flows"
