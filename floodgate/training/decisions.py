"""One live decision as an exercise of its own: the states to pose it from, and how a commit scores."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from floodgate.agents.blind import RULES, TWO_SETTINGS, BlindOperator, blind_releases, rounded
from floodgate.agents.flood import hold, scenario_optimal
from floodgate.agents.rule_curve import rule_curve
from floodgate.episodes import start_episode
from floodgate.episodes.scoring_terms import is_ranked_by_outcome
from oracle.threshold import is_negligible
from scoring.flood import lazy_regret, outcome_scale
from scoring.reward import partial_reward, reward_of
from sim.errors import InputError
from sim.flood.observation import Agent, Observation, advance_on_true_flows, decisions, observe, play
from sim.flood.rules import make_legal, release_excess
from sim.flood.task import FloodTask
from sim.schema import Array, Many, Name, Schema, Series

LEAST_STAKE = 0.001
"""As a share of the regret of the whole episode's yardstick. A loss under it hardly moves an episode's ρ."""

_GRID = 0.25  # between the square roots of the first shares tried
_REFINEMENTS = 3  # each halves that spacing around the best operators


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
        if len(past) != len(task.dams) or past.shape[1] not in _starts(task):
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
        return _judged_after(self.task, self.past)

    def briefing(self) -> str:
        """What a model that had made the same commits would read in an evaluation."""
        episode = start_episode(self.task, "live")
        for _, commit in decisions(self.task, self.past):
            turn = episode.commit(commit)
            assert turn.accepted, turn.message
        return episode.briefing()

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


def outcome_at_stake(task: FloodTask) -> float | None:
    """The loss against hindsight that stands for ρ = 1, if the task pays by the outcome."""
    if not is_ranked_by_outcome(task, "live"):
        return None
    least, lazy = outcome_scale(task)
    return None if is_negligible(lazy - least, lazy) else lazy - least


def judged_regrets(task: FloodTask, releases: Array) -> list[float]:
    """What each commit among `releases` would lose as the reply to its row."""
    return [_regret(_as_judged(task, seen), commit) for seen, commit in decisions(task, releases)]


def decisions_of(task: FloodTask) -> Iterator[tuple[str, Decision]]:
    """Each decision with something at stake, and the play that reached it. No state comes twice."""
    outcome, met = outcome_at_stake(task), set()
    least_stake = LEAST_STAKE * (outcome or lazy_regret(task))
    for quality, agent in ("good", scenario_optimal), ("middling", rule_curve), ("poor", _erratic(task)):
        releases = play(task, "live", _in_whole_cfs(agent))
        for step in _starts(task):
            past = releases[:, :step]
            if past.tobytes() in met:
                continue
            met.add(past.tobytes())
            regrets = blind_regrets(task, past)
            # Where the best commit is simply to shut the gates, some blind operator loses nothing. A model
            # must learn those decisions too, so they stay, and are measured against the least stake.
            if max(regrets) > least_stake:
                # In hindsight some blind commit is often right by luck, so the episode's scale stands.
                scale = outcome or max(min(regrets), least_stake)
                yield quality, Decision(task, past, float(f"{scale:.9g}"))


def blind_regrets(task: FloodTask, past: Array) -> list[float]:
    """The regrets of the commits of operators who read no forecast, if they took over after `past`."""
    seen, now = _judged_after(task, past), past.shape[1]
    regrets = {(held := hold(seen)).tobytes(): _regret(seen, held)}
    tried: dict[BlindOperator, float] = {}

    def try_out(operators: list[BlindOperator]) -> None:
        commits = blind_releases(task, operators, past)[..., now : now + seen.commit_steps]
        for operator, commit in zip(operators, commits, strict=True):
            if commit.tobytes() not in regrets:
                regrets[commit.tobytes()] = _regret(seen, commit)
            tried[operator] = regrets[commit.tobytes()]

    # Most of these make the same commit as another, which is solved only once.
    midway = now + -(-seen.commit_steps // 2)
    try_out(
        [
            BlindOperator(
                rule, float(root) ** 2, midway * (rule in TWO_SETTINGS), guard, restrained=restrained
            )
            for restrained in (False, True)
            for guard in ("", "limits")
            for rule in RULES
            if rule != "hold"
            for root in np.arange(0, 1 + _GRID / 2, _GRID)
        ]
    )
    for spacing in _GRID / 2 ** np.arange(1, _REFINEMENTS + 1):
        # At a share of 0 all rules are one, so they are ranked by their other shares.
        ranked = sorted(tried, key=tried.__getitem__)
        leader, *others = (each for each in ranked if each.share)
        rival = next(each for each in others if each.rule != leader.rule)
        try_out(
            [
                each._replace(share=float(np.clip(each.share**0.5 + shift, 0, 1)) ** 2)
                for each in (ranked[0], leader, rival)
                for shift in (-spacing, spacing)
            ]
        )
    return list(regrets.values())


def _regret(observation: Observation, commit: Array) -> float:
    from oracle.flood.decision import value_commit

    return value_commit(observation, commit).regret


def _starts(task: FloodTask) -> range:
    return range(0, task.steps, task.commit_steps("live"))


def _judged_after(task: FloodTask, past: Array) -> Observation:
    state = advance_on_true_flows(task, task.initial_state, past) if past.size else task.initial_state
    return _as_judged(task, observe(task, "live", state))


def _as_judged(task: FloodTask, seen: Observation) -> Observation:
    """The decision with its forecast or, if the task pays by the outcome, with the true flows in its place.

    Regret against a faulty forecast would pay for trusting it. Regrets against the truth add up to the
    episode's loss against hindsight.
    """
    if outcome_at_stake(task):
        return replace(seen, network=task.network, scenarios=task.truth.after(seen.state.step)[None])
    return seen


def _in_whole_cfs(agent: Agent) -> Agent:
    """Whole numbers keep a row small, and free of a solver's last digits."""
    return lambda seen: rounded(seen.network, agent(seen))


def _erratic(task: FloodTask) -> Agent:
    """A poor operator, who sets each gate at random for each commit. The task alone decides the draws."""
    rng = np.random.default_rng(list(task.digest.encode()))

    def agent(seen: Observation) -> Array:
        setting = rng.random((len(task.dams), 1)) ** 2 * seen.network.limits["release_max_cfs"]
        return make_legal(seen.network, seen.state.last_release_cfs, np.tile(setting, seen.commit_steps))

    return agent
