"""All that is shown of a graded episode, by figures and by the control room alike."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cachetools import LRUCache, cached

from floodgate.agents.baselines import play_baseline, played_rewards, stored_rewards
from floodgate.episodes import start_episode
from floodgate.review import places
from floodgate.review.explanations import describe_decision
from floodgate.review.traces import read_releases, supply_trace
from oracle.solution import Solution, solve
from scoring.explanation import Decision, Explanation, explain, explain_commit
from scoring.grading import grade
from scoring.reward import Grade
from sim.flood.observation import decisions
from sim.flood.task import FloodTask
from sim.kinds import for_kind
from sim.schema import Array, Mode
from sim.supply.task import SupplyTask
from sim.tasks import Task
from sim.units import units_of

Span = tuple[int, int, float]
"""A decision's first step or day from 0, the one after its last, and its regret."""


@dataclass(frozen=True, eq=False)
class Review(ABC):
    """Each kind of task has a subclass, which `review_of` chooses."""

    task: Task
    submission: Mapping[str, Any]

    @cached_property
    def grade(self) -> Grade:
        return grade(self.task, self.submission)

    @cached_property
    def worst(self) -> Decision | None:
        """The decision that lost most."""
        return self._explained.worst

    @property
    def names(self) -> dict[str, str]:
        """What people call each place, by its id."""
        return {}

    def worst_in_words(self) -> list[str]:
        return describe_decision(self.worst, self.names, units_of(self.task.meta)) if self.worst else []

    def rewards(self, name: str) -> dict[str, float]:
        """This episode's reward under `name`, beside the baselines'. They play if the task stores none."""
        rewards = stored_rewards(self.task, self.mode) or _played_rewards(self.task, self.mode)
        return rewards | {name: self.grade.reward}

    @cached_property
    def _explained(self) -> Explanation:
        return explain(self.task, self.submission)

    @property
    @abstractmethod
    def mode(self) -> Mode:
        """The mode in which an episode would make this submission."""

    @property
    @abstractmethod
    def spans(self) -> list[Span]:
        """One for each legal decision."""

    @abstractmethod
    def commits(self) -> list[Array]:
        """The episode's commits, up to the first illegal one."""

    @abstractmethod
    def decision_at(self, step: int) -> int:
        """Which commit holds this step or day, each counted from 0."""

    @abstractmethod
    def others(self) -> dict[str, Mapping[str, Any]]:
        """The submissions to set beside this one, by name."""

    @abstractmethod
    def time_label(self, step: int) -> str: ...

    @abstractmethod
    def describe_fault(self, fault: Mapping[str, Any]) -> str:
        """One of the grade's violations or breaches, in words."""


class FloodReview(Review):
    task: FloodTask

    @property
    def mode(self) -> Mode:
        return "live" if self.submission.get("mode") == "live" else "plan"

    @cached_property
    def names(self) -> dict[str, str]:
        return places.names(self.task)

    @cached_property
    def spans(self) -> list[Span]:
        if self.mode == "plan":
            return [(each["first"], each["last"] + 1, each["regret"]) for each in self._explained.decisions]
        length, regrets = self.task.commit_steps("live"), enumerate(self.grade["regrets"])
        return [(k * length, min((k + 1) * length, self.task.steps), regret) for k, regret in regrets]

    @cached_property
    def worst(self) -> Decision | None:
        if self.mode == "plan" or not self.spans:
            return self._explained.worst
        # The grade has the regrets, so only one decision needs the many solves that share it among dams.
        _, end, _ = max(self.spans, key=lambda span: span[2])
        *_, last = decisions(self.task, read_releases(self.task, self.submission)[:, :end])
        return explain_commit(*last)

    def commits(self) -> list[Array]:
        releases = read_releases(self.task, self.submission)
        if self.mode == "plan":
            return [] if self.grade.violations else [releases]
        return [releases[:, first:end] for first, end, _ in self.spans]

    def decision_at(self, step: int) -> int:
        return step // self.task.commit_steps(self.mode)

    def others(self) -> dict[str, Mapping[str, Any]]:
        operator = places.operator(self.task)
        return {"oracle": oracle(self.task, self.mode), **dict([operator] if operator else [])}

    def time_label(self, step: int) -> str:
        time = places.time_of(self.task, step)
        return f"{time.day} {time:%b, %H:%M}"

    def describe_fault(self, fault: Mapping[str, Any]) -> str:
        what = "no release"
        if fault["amount"] is not None:
            limit, amount = units_of(self.task.meta).excess(fault["limit"], fault["amount"])
            what = f"{amount:,.6g} past {limit}"
        return f"{self.names[fault['dam']]}, {self.time_label(fault['step'])} (step {fault['step']}): {what}"


class SupplyReview(Review):
    task: SupplyTask

    @property
    def mode(self) -> Mode:
        return "live"

    @cached_property
    def spans(self) -> list[Span]:
        # An explanation counts days from 1.
        return [(each["first"] - 1, each["last"], each["regret"]) for each in self._explained.decisions]

    def commits(self) -> list[Array]:
        return list(supply_trace(self.task, self.submission).transfers)

    def decision_at(self, step: int) -> int:
        return step

    def others(self) -> dict[str, Mapping[str, Any]]:
        return {"hindsight plan": oracle(self.task, self.grade.mode)}

    def time_label(self, step: int) -> str:
        return f"day {step + 1}"

    def describe_fault(self, fault: Mapping[str, Any]) -> str:
        return f"The transfers stop before day {fault['day']}."


_REVIEWS: dict[str, type[Review]] = {"flood": FloodReview, "supply": SupplyReview}


def review_of(task: Task, submission: Mapping[str, Any]) -> Review:
    return for_kind(_REVIEWS, task, "a review")(task, submission)


def _key(task: Task, *rest: object) -> tuple[object, ...]:
    return task.id, task.digest, *rest


@cached(LRUCache(64), key=_key, condition=threading.Condition())
def baseline(task: Task, name: str, mode: Mode | None) -> dict[str, Any]:
    """The submission of a built-in agent."""
    return play_baseline(task, name, start_episode(task, mode).mode)


@cached(LRUCache(64), key=_key, condition=threading.Condition())
def oracle(task: Task, mode: Mode) -> Solution:
    """The oracle's solution. In live mode it knows only the forecasts."""
    return solve(task, mode)


@cached(LRUCache(256), key=_key, condition=threading.Condition())
def _played_rewards(task: Task, mode: Mode) -> dict[str, float]:
    return played_rewards(task, mode)
