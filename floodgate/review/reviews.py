"""All that is shown of a graded episode, by figures and by the control room alike.

Each part is solved when it is first asked for, and only once.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from floodgate.agents.baselines import baseline_names, play_baseline, stored_rewards
from floodgate.episodes import start_episode
from floodgate.review import places
from floodgate.review.traces import supply_trace
from oracle.solution import solve
from oracle.threshold import is_negligible
from scoring.explanation import Decision, explain, explain_commit
from scoring.flood import grade_live, lazy_regret, legal_part
from scoring.grading import grade
from scoring.reward import Grade, reward_of
from sim.flood.observation import decisions
from sim.flood.submission import FloodSubmission
from sim.flood.task import FloodTask
from sim.kinds import for_kind
from sim.schema import Array, Mode
from sim.supply.task import SupplyTask
from sim.tasks import Task, as_task

Span = tuple[int, int, float]
"""A decision's first step or day from 0, the one after its last, and its regret."""
Named = Mapping[str, Mapping[str, Any]]
"""Submissions, by their players' names."""

MAX_DAM_DECISIONS = 100
"""Past this many dams × decisions, others play only on request: each takes as long as the grade."""

_ORACLE = "scenario-optimal"


class Comparison(NamedTuple):
    label: str
    """The player's name, marked if another who is shown has it too."""
    rewards: dict[str, float]
    """The player's and the baselines'. Without baselines, the two marks of the scale stand for them."""
    baselines: list[str]
    others: Named


@dataclass(frozen=True, eq=False)
class Review(ABC):
    """Each kind of task has a subclass, which `review_of` chooses."""

    task: Task
    submission: Mapping[str, Any]

    @cached_property
    def grade(self) -> Grade:
        return grade(self.task, self.submission)

    @cached_property
    def spans(self) -> list[Span]:
        """One for each legal decision."""
        return [(*self.steps_of(each), each["regret"]) for each in self._explained]

    @property
    def worst(self) -> Decision | None:
        """The legal decision that lost most, if any lost anything."""
        first, _, regret = max(self.spans, key=lambda span: span[2], default=(0, 0, 0.0))
        return self.explained(first) if self.is_loss(regret) else None

    def explained(self, step: int) -> Decision:
        """What the legal decision that holds this step or day lost, and what the oracle would have done."""
        return next(each for each in self._explained if step < self.steps_of(each)[1])

    def explain_all(self) -> None:  # noqa: B027
        """Say that every decision will be asked for, so that their solves give the grade too."""

    def is_loss(self, regret: float) -> bool:
        """Whether it is more than the solver's rounding, beside what the yardstick loses."""
        return not is_negligible(regret, self._yardstick_regret)

    @property
    def is_large(self) -> bool:
        return False

    def comparison(self, name: str, *, thorough: bool = False, others: Named | None = None) -> Comparison:
        """Who is shown beside the player of this name. On a large task, others play only if `thorough`."""
        task, reward, plays = self.task, self.grade.reward, thorough or not self.is_large
        if not (rewards := stored_rewards(task, self.mode)) and plays:
            rewards = {each: self._reward_of(each) for each in baseline_names(task)}
        baselines = rewards or {"oracle": reward_of(0), "yardstick": reward_of(1)}
        others = self.others(thorough=thorough) if others is None else others
        is_taken = name in others or abs(baselines.get(name, reward) - reward) > 1e-5
        label = f"{name} (this episode)" if is_taken else name
        return Comparison(label, baselines | {label: reward}, list(rewards), others)

    def others(self, *, thorough: bool = False) -> Named:
        """The submissions to draw beside this one, by name."""
        return {"hindsight plan": oracle(self.task, "plan")}

    @property
    def _yardstick_regret(self) -> float:
        return float(self.grade["lazy"] - self.grade["optimum"])

    def _reward_of(self, name: str) -> float:
        if name == _ORACLE:
            return reward_of(0)
        is_this = baseline(self.task, name, self.mode) is self.submission
        return self.grade.reward if is_this else _baseline_reward(self.task, name, self.mode)

    @cached_property
    def _explained(self) -> list[Decision]:
        return explain(self.task, self.submission).decisions

    @property
    @abstractmethod
    def mode(self) -> Mode:
        """The mode in which an episode would make this submission."""

    @property
    @abstractmethod
    def commits(self) -> list[Array]:
        """What was decided, a commit or a plan's day at a time, up to a live episode's first illegal one.

        What is missing is NaN.
        """

    @property
    def violations(self) -> list[Any]:
        return self.grade.violations

    @property
    def flaw(self) -> str | None:
        """Why it earns less than any whole, legal answer, if it does."""
        limits = {violation["limit"] for violation in self.violations}
        return None if not limits else "is unfinished" if limits == {"missing"} else "breaks a rule"

    @property
    def legal(self) -> int:
        """How many of the commits stood."""
        return len(self.commits) - bool(self.violations)

    @property
    @abstractmethod
    def commit_steps(self) -> int: ...

    @staticmethod
    @abstractmethod
    def steps_of(decision: Decision) -> tuple[int, int]:
        """Its first step or day from 0, and the one after its last."""


@dataclass(frozen=True, eq=False)
class FloodReview(Review):
    task: FloodTask
    _live: dict[int, Decision] = field(default_factory=dict)
    """The live decisions that have been explained, by their first steps."""

    @property
    def mode(self) -> Mode:
        return "live" if self.submission.get("mode") == "live" else "plan"

    @cached_property
    def grade(self) -> Grade:
        if not self._live or len(self._live) < self.legal:
            return grade(self.task, self.submission)
        regrets = [self._live[first]["regret"] for first in sorted(self._live)]
        return grade_live(self.task, self._releases, regrets=regrets)

    @property
    def commit_steps(self) -> int:
        return self.task.review_steps

    # These two are not cached. On Python 3.11 a cached property has one lock for all reviews, and a plan's
    # violations need its grade while a live grade needs its violations, so two pages could deadlock.
    @property
    def commits(self) -> list[Array]:
        broken = self.violations if self.mode == "live" else []
        firsts = range(0, broken[0]["step"] + 1 if broken else self.task.steps, self.commit_steps)
        return [self._releases[:, first : first + self.commit_steps] for first in firsts]

    @property
    def violations(self) -> list[Any]:
        """A live grade would solve every decision, and these need no solver."""
        return self.grade.violations if self.mode == "plan" else legal_part(self.task, self._releases)[1]

    @property
    def legal(self) -> int:
        return 0 if self.mode == "plan" and self.violations else super().legal

    @cached_property
    def spans(self) -> list[Span]:
        if self.mode == "plan":
            return super().spans
        # The grade has the regrets. Only a decision that is shown needs the solves that share one among dams.
        length, regrets = self.commit_steps, enumerate(self.grade["regrets"])
        return [(k * length, min((k + 1) * length, self.task.steps), regret) for k, regret in regrets]

    def explain_all(self) -> None:
        if self.mode == "live":
            self._live.update((each["first"], each) for each in self._explained)

    def explained(self, step: int) -> Decision:
        if self.mode == "plan":
            return super().explained(step)
        if (first := step - step % self.commit_steps) not in self._live:
            *_, last = decisions(self.task, self._releases[:, : first + self.commit_steps])
            self._live[first] = explain_commit(*last)
        return self._live[first]

    @property
    def is_large(self) -> bool:
        task = self.task
        return self.mode == "live" and len(task.dams) * task.steps / self.commit_steps > MAX_DAM_DECISIONS

    def others(self, *, thorough: bool = False) -> Named:
        task, operator = self.task, places.operator(self.task)
        best: dict[str, Mapping[str, Any]]
        if self.is_large and not thorough and (plan := _stored_plan(task)):
            best = {"best plan in hindsight": plan}
        else:
            best = {"oracle": oracle(task, self.mode)}
        return best | dict([operator] if operator else [])

    @staticmethod
    def steps_of(decision: Decision) -> tuple[int, int]:
        return decision["first"], decision["last"] + 1

    @property
    def _yardstick_regret(self) -> float:
        return lazy_regret(self.task) if self.mode == "live" else super()._yardstick_regret

    @cached_property
    def _releases(self) -> Array:
        return FloodSubmission.read(self.submission, self.task.id, self.task.digest).releases(
            self.task.network
        )


class SupplyReview(Review):
    task: SupplyTask

    @property
    def mode(self) -> Mode:
        return "live"

    @property
    def commit_steps(self) -> int:
        return 1

    @cached_property
    def commits(self) -> list[Array]:
        played = supply_trace(self.task, self.submission).transfers
        return [*played, *[np.full(played.shape[1:], np.nan)] * bool(self.violations)]

    @staticmethod
    def steps_of(decision: Decision) -> tuple[int, int]:
        return decision["first"] - 1, decision["last"]  # an explanation counts days from 1


_REVIEWS: dict[str, type[Review]] = {"flood": FloodReview, "supply": SupplyReview}


def review_of(task: Task | Mapping[str, Any], submission: Mapping[str, Any]) -> Review:
    task = as_task(task)
    return for_kind(_REVIEWS, task, "a review")(task, submission)


def _key(task: Task, *rest: object) -> tuple[object, ...]:
    return task.id, task.digest, *rest


def baseline(task: Task, name: str, mode: Mode | None) -> dict[str, Any]:
    """The submission of a built-in agent, by default in the task's own mode."""
    return _baseline(task, name, start_episode(task, mode).mode)


_baseline = cached(LRUCache(64), key=_key, condition=threading.Condition())(play_baseline)


@cached(LRUCache(1024), key=_key, condition=threading.Condition())
def _baseline_reward(task: Task, name: str, mode: Mode) -> float:
    return grade(task, baseline(task, name, mode)).reward


@cached(LRUCache(64), key=_key, condition=threading.Condition())
def oracle(task: Task, mode: Mode) -> Mapping[str, Any]:
    """The best play, as a submission. In a live flood it knows only the forecasts."""
    if mode == "live" and _ORACLE in baseline_names(task):
        return baseline(task, _ORACLE, mode)
    return _stored_plan(task) or solve(task)


def _stored_plan(task: Task) -> dict[str, Any]:
    stored = task.fresh_reference
    return stored.model_dump(include={"releases_cfs", "transfers"}, exclude_none=True) if stored else {}
