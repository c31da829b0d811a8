"""The search for the best policy that never looks at a flow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from scoring.flood import lazy_regret, plan_answers
from scoring.reward import LEGAL_FLOOR, reward_of
from sim.flood.physics import simulate
from sim.flood.rules import breaches, make_legal
from sim.flood.task import FloodTask
from sim.schema import Array, Mode

PERIODS = 10  # a schedule cuts the horizon into this many
POPULATION, ELITE = 48, 8
MAX_DONORS = 48  # tasks whose optimum is copied to the others
MAX_DAMS_APART = 12  # up to this many dams, the simple schedules are also tried on each dam alone


class Policy(NamedTuple):
    """Wanted releases as shares of each dam's largest, ramped legally. A leading axis makes it a batch."""

    shares: Array
    """`(..., dam or 1, period)`. The periods cut any horizon evenly."""
    held: Array | float = 0.0
    """Adds this much of the release that the dam starts with."""
    full: Array | float = 0.0
    """Adds this share for a lake that starts full, and in proportion for one that is less so."""

    def releases(self, task: FloodTask) -> Array:
        limits, state = task.network.limits, task.initial_state
        floor, ceiling = limits["storage_min_af"], limits["storage_max_af"]
        fullness = (state.storage_af[:, None] - floor) / np.maximum(ceiling - floor, 1e-9)
        shares = self.shares + self.full * fullness
        wanted = shares * limits["release_max_cfs"] + self.held * state.last_release_cfs
        periods = np.arange(task.steps) * wanted.shape[-1] // task.steps
        return make_legal(task.network, state.last_release_cfs, wanted[..., periods])

    def pick(self, index: int) -> Policy:
        """One of a batch of schedules."""
        return self._replace(shares=self.shares[index])


Score = Callable[[Policy], Array]


def quick_rewards(task: FloodTask, mode: Mode, plans: Array) -> Array:
    """Rewards without an LP: a legal plan's own, and a guess at an episode's, to be confirmed by a grade."""
    outcome = simulate(task.network, task.initial_state, task.truth, plans)
    if mode == "plan":
        optimum, lazy = plan_answers(task)
        scale = lazy - optimum
    else:  # on average, what a policy costs more than the yardstick adds as much to the yardstick's regret
        lazy = float(simulate(task.network, task.initial_state, task.truth, task.lazy_releases(mode)).cost)
        scale = lazy_regret(task)
    rho = 1 + (outcome.cost - lazy) / scale
    rewards = np.array([reward_of(max(0.0, each)) for each in rho.tolist()])
    if mode == "plan":
        excess = breaches(task.network, outcome)
        rewards[np.any(list(excess.values()), axis=(0, 2, 3))] = LEGAL_FLOOR
    return rewards


def search(tasks: Sequence[FloodTask], mode: Mode, rounds: int, *, same_dams: bool) -> dict[str, Policy]:
    """The best policy of each family on these tasks. With `same_dams`, each dam has a schedule of its own."""

    def score(batch: Policy) -> Array:
        rewards: Array = np.mean([quick_rewards(task, mode, batch.releases(task)) for task in tasks], axis=0)
        return rewards

    families = {"constant": _constants(), "two settings": _two_settings()}
    best = {name: batch.pick(int(score(batch).argmax())) for name, batch in families.items()}
    start = max(best.values(), key=lambda policy: score(policy._replace(shares=policy.shares[None]))[0])
    dams = len(tasks[0].dams) if same_dams else 1
    if 1 < dams <= MAX_DAMS_APART:
        start = _dam_by_dam(score, start, dams, np.vstack([batch.shares for batch in families.values()]))
    best["schedule"] = _evolve(score, start, dams, rounds, sees_lakes=False)
    best["schedule by starting state"] = _evolve(score, best["schedule"], dams, rounds, sees_lakes=True)
    if same_dams and len((donors := _copies(tasks[:MAX_DONORS])).shares):
        best["copied plan"] = donors.pick(int(score(donors).argmax()))
    return best


def _constants() -> Policy:
    return Policy((np.linspace(0, 1, 21) ** 2)[:, None, None] * np.ones(PERIODS))


def _two_settings() -> Policy:
    """Shut and then open, and open and then shut, by any amount and at any time."""
    late = np.arange(PERIODS) >= np.arange(1, PERIODS)[:, None]
    shares = np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1])[:, None, None] * np.vstack([late, ~late])
    return Policy(shares.reshape(-1, 1, PERIODS))


def _copies(tasks: Sequence[FloodTask]) -> Policy:
    """Each task's stored optimum, to be played on the others."""
    plans = [
        np.array([stored.releases_cfs[dam.id] for dam in task.dams])
        / np.maximum(task.network.limits["release_max_cfs"], 1e-9)
        for task in tasks
        if (stored := task.fresh_reference) and stored.releases_cfs
    ]
    return Policy(np.array(plans))


def _dam_by_dam(score: Score, start: Policy, dams: int, choices: Array) -> Policy:
    """Give each dam in turn the best of the simple schedules, or leave it as it is."""
    shares = np.broadcast_to(start.shares, (dams, PERIODS))
    for dam in range(dams):
        batch = np.tile(shares, (1 + len(choices), 1, 1))
        batch[1:, dam] = choices[:, 0]
        shares = batch[score(Policy(batch)).argmax()]
    return Policy(shares)


def _evolve(score: Score, start: Policy, dams: int, rounds: int, *, sees_lakes: bool) -> Policy:
    """Improve a policy by the cross-entropy method, always keeping the best so far.

    Part of the noise is shared by all dams or all periods. With `sees_lakes`, `held` and `full` vary too.
    """
    rng = np.random.default_rng(0)
    best = np.stack([np.broadcast_to(part, (dams, PERIODS)) for part in start])
    centre = best
    for spread in np.geomspace(0.12, 0.015, rounds):
        shapes = [(dams, PERIODS), (1, PERIODS), (dams, 1), (1, 1)]
        noise = sum(rng.normal(0, spread / 2, (POPULATION, 3, *shape)) for shape in shapes)
        # Where one wrong release costs more than many right ones gain, only small, local changes get through.
        noise *= rng.uniform(0.1, 1.5, (POPULATION, 1, 1, 1)) * (rng.random((POPULATION, 3, dams, 1)) < 0.5)
        batch = centre + noise * np.array([1, 3 * sees_lakes, 2 * sees_lakes])[:, None, None]
        batch[:2] = best, centre
        order = np.argsort(-score(Policy(*batch.swapaxes(0, 1))), kind="stable")
        best, centre = batch[order[0]], batch[order[:ELITE]].mean(axis=0)
    return Policy(*best)
