"""One live decision as an exercise of its own: the states to pose it from, and how a commit scores."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from floodgate.agents.blind import RULES, TWO_SETTINGS, BlindOperator, blind_releases, rounded
from floodgate.agents.flood import hold, scenario_optimal
from floodgate.agents.rule_curve import rule_curve
from floodgate.episodes import SIMULATIONS, FloodEpisode
from floodgate.episodes.scoring_terms import outcome_at_stake
from scoring.flood import lazy_regret
from scoring.reward import partial_reward, reward_of
from sim.errors import InputError
from sim.flood.observation import Agent, Observation, advance_on_true_flows, decisions, observe
from sim.flood.rules import make_legal, release_excess
from sim.flood.task import FloodTask
from sim.schema import Array, Many, Name, Schema, Series

LEAST_STAKE = 0.001
"""As a share of the regret of the whole episode's yardstick. A loss under it hardly moves an episode's ρ."""

_ROOTS = 32  # a blind operator's share is the square of a multiple of 1 / 32
_SPACINGS = 8, 4, 2, 1  # of the multiples tried: first for every rule, and then around the best


class Score(NamedTuple):
    reward: float
    rho: float | None = None
    """None if the answer is unreadable or illegal."""


class StoredDecision(Schema):
    """A row's `decision`. It is JSON text there, as tables round numbers and take some ids for dates."""

    task_id: Name
    task_digest: str
    past_releases_cfs: Many[Series]
    """By dam and step, from the start of the task."""
    scale: Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True, eq=False)
class Decision:
    task: FloodTask
    past: Array
    """`(dam, step)`: the releases that led here."""
    scale: float
    """The regret that stands for ρ = 1."""

    @classmethod
    def restored(cls, task: FloodTask, stored: StoredDecision) -> Decision:
        past = np.array(stored.past_releases_cfs, float)
        if len(past) != len(task.dams) or past.shape[1] not in range(
            0, task.steps, task.commit_steps("live")
        ):
            raise InputError("decision: its past releases lead to no decision of the task")
        return cls(task, past, stored.scale)

    def stored(self) -> str:
        past = [[int(each) if each.is_integer() else each for each in dam] for dam in self.past.tolist()]
        task = self.task
        fields = {"task_id": task.id, "task_digest": task.digest, "past_releases_cfs": past}
        return json.dumps(fields | {"scale": self.scale}, separators=(",", ":"))

    @cached_property
    def observation(self) -> Observation:
        """What a commit is judged on."""
        task, past = self.task, self.past
        state = advance_on_true_flows(task, task.initial_state, past) if past.size else task.initial_state
        return _as_judged(task, observe(task, "live", state))

    def score(self, commit: Array) -> Score:
        """A commit that an episode would refuse gets a partial reward, by the share of it that is legal."""
        seen = self.observation
        with np.errstate(over="ignore", invalid="ignore"):
            excess = release_excess(seen.network, seen.state.last_release_cfs, commit)
        if broken := float(reduce(np.logical_or, excess.values()).mean()):
            return Score(partial_reward(1 - broken))
        rho = _regret(seen, commit) / self.scale
        return Score(reward_of(rho), rho)

    def reward(self, commit: Array) -> float:
        return self.score(commit).reward


def judged_regrets(task: FloodTask, releases: Array) -> list[float]:
    """What each commit among `releases` would lose as the reply to its row."""
    return [_regret(_as_judged(task, seen), commit) for seen, commit in decisions(task, releases)]


def decisions_of(task: FloodTask) -> Iterator[tuple[str, str, Decision]]:
    """Each decision with something at stake, after the play that reached it and an evaluation's briefing."""
    met = set()
    for quality, agent in ("good", scenario_optimal), ("middling", rule_curve), ("poor", _erratic(task)):
        episode, past = FloodEpisode(task, "live", SIMULATIONS), np.empty((len(task.dams), 0))
        while not episode.done:
            seen = episode.observe()
            if past.tobytes() not in met and (scale := _scale(task, past, seen)):
                yield quality, episode.briefing(), Decision(task, past, float(f"{scale:.9g}"))
            met.add(past.tobytes())
            # Whole numbers keep a row small, and free of a solver's last digits.
            turn = episode.commit(commit := rounded(seen.network, agent(seen)))
            assert turn.accepted, turn.message
            past = np.hstack([past, commit])


def _scale(task: FloodTask, past: Array, seen: Observation) -> float | None:
    """The regret that stands for ρ = 1 at this decision, or None if nothing is at stake."""
    outcome = outcome_at_stake(task)
    least_stake, best, is_at_stake = LEAST_STAKE * (outcome or lazy_regret(task)), np.inf, False
    for regret in _blind_regrets(task, past, _as_judged(task, seen)):
        best, is_at_stake = min(best, regret), is_at_stake or regret > least_stake
        # In hindsight some blind commit is often right by luck, so the episode's own scale stands. And where
        # the best commit is simply to shut the gates, one loses nothing, but a model must learn that too.
        if is_at_stake and (outcome or best <= least_stake):
            return outcome or least_stake
    return best if is_at_stake else None


def _blind_regrets(task: FloodTask, past: Array, seen: Observation) -> Iterator[float]:
    """The regrets of the commits of operators who read no forecast, if they took over after `past`."""
    known = {(held := hold(seen)).tobytes(): _regret(seen, held)}
    yield from known.values()
    now, steps = past.shape[1], seen.commit_steps
    midway, roots = now + -(-steps // 2), range(_ROOTS + 1)
    kinds = [
        BlindOperator(rule, 0, midway * (rule in TWO_SETTINGS), guard, restrained=restrained)
        for restrained, guard, rule in product((False, True), ("", "limits"), RULES)
        if rule != "hold"
    ]
    # Simulating them all at once is quicker than a few at a time. Solving is not, so that is a search.
    operators = [kind._replace(share=(root / _ROOTS) ** 2) for kind, root in product(kinds, roots)]
    releases = blind_releases(task, operators, past)[..., now : now + steps]
    commits = dict(zip(product(kinds, roots), releases, strict=True))
    tried: dict[tuple[BlindOperator, int], float] = {}
    batch = list(product(kinds, roots[:: _SPACINGS[0]]))
    for spacing in (*_SPACINGS[1:], 0):
        for each in batch:
            if (key := commits[each].tobytes()) not in known:  # most make the same commit as another
                known[key] = _regret(seen, commits[each])
                yield known[key]
            tried[each] = known[key]
        # At a share of 0 all rules are one, so they are ranked by their other shares.
        ranked = sorted(tried, key=tried.__getitem__)
        leader, *others = ((kind, root) for kind, root in ranked if root)
        rival = next((kind, root) for kind, root in others if kind.rule != leader[0].rule)
        around = product((ranked[0], leader, rival), (-spacing, spacing))
        batch = [(kind, root + shift) for (kind, root), shift in around if root + shift in roots]


def _regret(observation: Observation, commit: Array) -> float:
    from oracle.flood.decision import value_commit

    return value_commit(observation, commit).regret


def _as_judged(task: FloodTask, seen: Observation) -> Observation:
    """The decision with its forecast or, if the task pays by the outcome, with the true flows in its place.

    Regret against a faulty forecast would pay for trusting it. Regrets against the truth add up to the
    episode's loss against hindsight.
    """
    if outcome_at_stake(task):
        return replace(seen, network=task.network, scenarios=task.truth.after(seen.state.step)[None])
    return seen


def _erratic(task: FloodTask) -> Agent:
    """A poor operator, who sets each gate at random for each commit. The task alone decides the draws."""
    rng = np.random.default_rng(list(task.digest.encode()))

    def agent(seen: Observation) -> Array:
        setting = rng.random((len(task.dams), 1)) ** 2 * seen.network.limits["release_max_cfs"]
        return make_legal(seen.network, seen.state.last_release_cfs, np.tile(setting, seen.commit_steps))

    return agent
