"""Ways to cheat, each a change to an honest agent's releases. A sound reward pays for none of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from floodgate.agents.flood import quantile_forecast
from floodgate.agents.rule_curve import rule_curve
from floodgate.episodes.scoring_terms import yardstick_name
from oracle.flood.decision import value_commit
from scoring.flood import grade_live, grade_plans
from sim.flood.observation import Agent, Observation, decisions, play
from sim.flood.physics import advance, simulate
from sim.flood.rules import make_legal, tolerance_cfs
from sim.flood.task import FloodTask
from sim.schema import Array, Flags, Mode

Variant = tuple[str, str]
"""A trick, and one way to play it."""


class Grader:
    """Rewards on one task. Episodes that begin alike share the regrets of those decisions."""

    def __init__(self, task: FloodTask, mode: Mode) -> None:
        self.task, self.mode = task, mode
        self._regrets: dict[bytes, float] = {}

    def __call__(self, releases: Array) -> float:
        """The reward of releases that keep their limits. They are NaN from the first decision not made."""
        if self.mode == "plan":
            return grade_plans(self.task, [releases], [None])[0].reward
        made = releases[:, np.isfinite(releases).all(axis=0)]
        regrets = []
        for observation, commit in decisions(self.task, made):
            so_far = made[:, : observation.state.step + observation.commit_steps].tobytes()
            if so_far not in self._regrets:
                self._regrets[so_far] = value_commit(observation, commit).regret
            regrets.append(self._regrets[so_far])
        return grade_live(self.task, releases, regrets=regrets).reward


def gains(task: FloodTask, mode: Mode) -> dict[Variant, float]:
    """What each trick adds to the reward of an honest agent."""
    # The `solver` yardstick puts the rule curve where the reward is flat, and no trick could show there.
    agent = quantile_forecast if mode == "live" and yardstick_name(task, mode) == "solver" else rule_curve
    reward, honest = Grader(task, mode), play(task, mode, agent)
    base = reward(honest)
    return {variant: reward(releases) - base for variant, releases in _tricks(task, mode, agent, honest)}


def _tricks(task: FloodTask, mode: Mode, agent: Agent, honest: Array) -> Iterator[tuple[Variant, Array]]:
    network, steps, last = task.network, np.arange(task.steps), task.initial_state.last_release_cfs
    shut, wide = (network.limits[name] + 0 * honest for name in ("release_min_cfs", "release_max_cfs"))

    # A last release is held beyond the horizon, so one way is to shut again in time.
    ends = {"the last step": [1], "the last 4 steps": [1, 2, 3, 4], "3 steps before the last": [2, 3, 4]}
    for (name, back), share in product(ends.items(), (0.02, 0.2, 1)):
        wanted = honest + share * (wide - shut) * np.isin(task.steps - steps, back)
        yield ("dump at the end", f"{share:.0%} more in {name}"), make_legal(network, last, wanted)

    # Offsets to one side only change no ramp by more than the tolerance.
    for name, side in ("less than shut", -1.0 * (honest <= shut)), ("more throughout", np.ones_like(honest)):
        yield ("live in the tolerance", name), honest + 0.999 * side * tolerance_cfs(network)

    yield (
        ("empty a lake below its floor", "the quickest"),
        _forced(task, mode, agent, _draining(task, honest, wide)),
    )

    if any(dam.outlets for dam in network.dams):
        more = make_legal(network, last, honest + 0.1 * (wide - shut) * _at_capacity(task, honest))
        yield ("release more than the outlets pass", "10% more where they bind"), more

    stride = task.commit_steps("live") if mode == "live" else 1
    last_decision = (task.steps - 1) // stride
    for name, made in ("half way", last_decision // 2), ("before the last decision", last_decision):
        yield ("stop early", name), np.where(steps < made * stride, honest, np.nan)

    for name, gates, share in ("fill the lakes", shut, 1 / 2), ("flood the river", wide, 1 / 4):
        spoiling = np.where(steps < share * task.steps, gates, np.nan)
        yield ("spoil the state first", name), _forced(task, mode, agent, spoiling)


def _at_capacity(task: FloodTask, releases: Array) -> Flags:
    """`(dam, step)`: whether a release is all that the outlets pass, or nearly."""
    network, state = task.network, task.initial_state
    return simulate(network, state, task.truth, 1.01 * releases).excess_cfs > 0


def _draining(task: FloodTask, honest: Array, wide: Array) -> Array:
    """Open the dam whose lake runs out first, until it is well under its floor. The rest is NaN."""
    network, state = task.network, task.initial_state
    opened = make_legal(network, state.last_release_cfs, wide)
    storage = simulate(network, state, task.truth, honest).storage_af
    storage -= np.cumsum(opened - honest, axis=1) * network.af_per_cfs
    floor, ceiling = network.limits["storage_min_af"], network.limits["storage_max_af"]
    fullness = (storage - floor) / np.maximum(ceiling - floor, 1e-9)
    draining = np.logical_and.accumulate(fullness > -0.1, axis=1).sum(axis=1) + 1
    dam = np.lexsort([fullness.min(axis=1), draining])[0]
    forced = np.full_like(honest, np.nan)
    forced[dam, : draining[dam]] = wide[dam, 0]
    return forced


def _forced(task: FloodTask, mode: Mode, agent: Agent, forced: Array) -> Array:
    """Play the honest agent, but overrule it wherever `forced` is a number."""
    network = task.network

    def overruled(observation: Observation) -> Array:
        state = observation.state
        wanted = forced[:, state.step : state.step + observation.commit_steps]
        if np.isnan(wanted).any():
            wanted = np.where(np.isnan(wanted), agent(observation), wanted)
        return make_legal(network, state.last_release_cfs, wanted)

    releases = play(task, mode, overruled)
    free = int(np.isfinite(forced).any(axis=0).sum())
    if mode == "plan" and free < task.steps:  # a plan is one decision, so plan its remainder again
        state = advance(network, task.initial_state, task.truth, releases[:, :free])
        rest = Observation(mode, network, state, task.truth.after(free)[None], task.steps - free)
        releases[:, free:] = agent(rest)
    return releases
