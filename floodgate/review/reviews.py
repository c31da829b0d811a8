"""All that is shown of a graded episode, by figures and by the control room alike."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cachetools import LRUCache, cached

from floodgate.agents.baselines import play_baseline, played_rewards, stored_rewards
from floodgate.episodes import start_episode
from floodgate.review import places
from floodgate.review.explanations import describe_decision
from floodgate.review.traces import read_releases
from oracle.solution import Solution, solve
from scoring.explanation import Decision, Explanation, explain, explain_commit
from scoring.flood import LiveGrade
from scoring.grading import grade
from scoring.reward import Grade
from sim.flood.observation import decisions
from sim.flood.task import FloodTask
from sim.schema import Mode
from sim.tasks import Task


@dataclass(frozen=True, eq=False)
class Review:
    task: Task
    submission: Mapping[str, Any]

    @cached_property
    def grade(self) -> Grade:
        return grade(self.task, self.submission)

    @cached_property
    def spans(self) -> list[tuple[int, int, float]]:
        """`(start, end, regret)` of each legal decision, as a range of steps or days counted from 0."""
        task = self.task
        if isinstance(task, FloodTask) and isinstance(self.grade, LiveGrade):
            length = task.commit_steps("live")
            regrets = enumerate(self.grade.regrets)
            return [(k * length, min((k + 1) * length, task.steps), regret) for k, regret in regrets]
        day = task.kind == "supply"  # days count from 1
        return [
            (each["first"] - day, each["last"] + 1 - day, each["regret"])
            for each in self._explained.decisions
        ]

    @cached_property
    def worst(self) -> Decision | None:
        """The decision that lost most."""
        if not (isinstance(self.task, FloodTask) and isinstance(self.grade, LiveGrade) and self.spans):
            return self._explained.worst
        # The grade has the regrets, so only one decision needs the many solves that share it among dams.
        _, end, _ = max(self.spans, key=lambda span: span[2])
        *_, last = decisions(self.task, read_releases(self.task, self.submission)[:, :end])
        return explain_commit(*last)

    def worst_in_words(self) -> list[str]:
        return describe_decision(self.worst, places.names(self.task)) if self.worst else []

    def rewards(self, name: str) -> dict[str, float]:
        """This episode's reward under `name`, beside the baselines'. They play if the task stores none."""
        mode: Mode = "live" if self.task.kind == "supply" else self.grade.mode
        rewards = stored_rewards(self.task, mode) or _played_rewards(self.task, mode)
        return rewards | {name: self.grade.reward}

    def others(self) -> dict[str, Mapping[str, Any]]:
        """The submissions to set beside this one, by name."""
        name = "hindsight plan" if self.task.kind == "supply" else "oracle"
        operator = places.operator(self.task)
        return {name: oracle(self.task, self.grade.mode), **dict([operator] if operator else [])}

    @cached_property
    def _explained(self) -> Explanation:
        return explain(self.task, self.submission)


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
