"""Rewards for whole batches of completions."""

from __future__ import annotations

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from floodgate.episodes.answers import Dams, read_releases
from floodgate.training.decisions import Decision, Score, StoredDecision
from floodgate.training.sources import TaskFinder, Tasks
from scoring.flood import LiveGrade, grade_plans
from scoring.reward import LEGAL_FLOOR, Grade
from sim.errors import InputError, located
from sim.flood.task import FloodTask
from sim.kinds import require_kind
from sim.schema import Array

_log = logging.getLogger(__name__)


def dense_reward(grade: Grade | Score) -> float:
    """Rank answers as the reward does, but keep a slope among poor ones, where weak models start.

    In an unfinished live flood, each commit earns its part of the partial reward by how good it was. So one
    more commit always earns more, and a finished episode more than any unfinished one.
    """
    if grade.rho is not None:
        return LEGAL_FLOOR + (1 - LEGAL_FLOOR) / (1 + grade.rho)
    if isinstance(grade, LiveGrade) and grade.regrets:
        part = grade.reward / len(grade.regrets)
        scale = grade.lazy_regret * part / LEGAL_FLOOR  # the yardstick's mean regret for one decision
        return sum(part / (1 + regret / scale) for regret in grade.regrets)
    return grade.reward


class _ReplyReward(ABC):
    __name__ = "floodgate"  # what TRL calls the reward in its logs

    def __init__(
        self, tasks: Tasks | None = None, *, dense: bool = False, stop_tokens: Collection[int] | None = None
    ) -> None:
        """A reply whose `completion_ids` end with none of the `stop_tokens` was cut off, and gets 0.

        By default they are those of TRL's `GRPOTrainer`, if that is the caller.
        """
        self._find, self._dense, self._stop_tokens = TaskFinder(tasks), dense, stop_tokens

    def _rewards(
        self, completions: Sequence[Any], keys: Sequence[Sequence[Any]], columns: Mapping[str, Any]
    ) -> list[float]:
        """`keys` are the columns that say which row a completion answers."""
        rewards, cut_off = [0.0] * len(completions), self._cut_off(columns)
        groups: dict[tuple[str, ...], list[int]] = {}
        for index in range(len(completions)):
            if index not in cut_off:
                row = tuple(str(key[index] or "") if index < len(key) else "" for key in keys)
                groups.setdefault(row, []).append(index)
        for row, indices in groups.items():
            try:
                scores = self._scores(row, {index: _reply_of(completions[index]) for index in indices})
            except Exception as fault:
                _log.error("%d completions for %.100r get 0: %s", len(indices), row[0], fault)
                continue
            for index, score in scores.items():
                rewards[index] = dense_reward(score) if self._dense else score.reward
        return rewards

    def _cut_off(self, columns: Mapping[str, Any]) -> set[int]:
        """Their answers may be drafts: where the chat template opens a thought, no marker shows it."""
        # TRL passes no tokenizer, but `log_metric` is a method of the trainer.
        trainer = getattr(columns.get("log_metric"), "__self__", None)
        stops = getattr(trainer, "eos_token_ids", None) if self._stop_tokens is None else self._stop_tokens
        if not stops or (tokens := columns.get("completion_ids")) is None:
            return set()
        return {index for index, ids in enumerate(tokens) if not len(ids) or int(ids[-1]) not in stops}

    @abstractmethod
    def _scores(self, row: tuple[str, ...], replies: Mapping[int, str]) -> Mapping[int, Grade | Score]:
        """The scores of those replies to one row that can be read."""


class PlanReward(_ReplyReward):
    """Grades replies to plan-mode prompts. It never raises, as one bad row must not end a training run.

    A reply without a readable plan gets 0, and a plan that breaks rules its partial reward. A fault that is
    not the model's, such as an unknown task, gives 0 to the whole group and is logged as an error.
    """

    def __call__(
        self,
        completions: Sequence[Any],
        task_id: Sequence[str] = (),
        mode: Sequence[str] = (),
        **columns: Any,
    ) -> list[float]:
        """`completions` are texts or chat messages; `task_id` and `mode` are the dataset's columns."""
        return self._rewards(completions, [task_id, mode, columns.get("task_digest", ())], columns)

    def _scores(self, row: tuple[str, ...], replies: Mapping[int, str]) -> Mapping[int, Grade]:
        task_id, mode, digest = row
        task = require_kind(FloodTask, self._find(task_id, digest), "grading one reply")
        if mode not in ("", "plan"):
            other = "DecisionReward" if mode == "decision" else "FloodTools"
            raise InputError(f"one reply can answer a task only in plan mode; use {other}")
        plans = _readable(replies, task, task.steps)
        return dict(zip(plans, grade_plans(task, list(plans.values()), [None] * len(plans)), strict=True))


class DecisionReward(_ReplyReward):
    """Grades replies to decision rows, by the regret that an episode's grade would give the same commit.

    ρ is that regret over the best blind commit's. On a task that is ranked by the outcome, it is what the
    commit adds to the episode's `outcome_rho`. Faults and broken rules are treated as by `PlanReward`.
    """

    def __call__(
        self, completions: Sequence[Any], decision: Sequence[str] = (), **columns: Any
    ) -> list[float]:
        """`completions` are texts or chat messages; `decision` is the dataset's column."""
        return self._rewards(completions, [decision], columns)

    def _scores(self, row: tuple[str, ...], replies: Mapping[int, str]) -> Mapping[int, Score]:
        if not row[0]:
            raise InputError("the row has no `decision`; make it with prompts(tasks, 'decision')")
        with located("decision"):
            stored = StoredDecision.model_validate_json(row[0])
        task = require_kind(FloodTask, self._find(stored.task_id, stored.task_digest), "a decision row")
        decision = Decision.restored(task, stored)
        commits = _readable(replies, task, decision.observation.commit_steps)
        return {index: decision.score(commit) for index, commit in commits.items()}


def _readable(replies: Mapping[int, str], task: FloodTask, steps: int) -> dict[int, Array]:
    dams, releases = Dams.of(task), {}
    for index, reply in replies.items():
        with suppress(InputError):
            releases[index] = read_releases(reply, dams, steps)
    return releases


def _reply_of(completion: Any) -> str:
    """The model's last message as text, ending with any tool calls that the trainer has parsed out of it."""
    messages = completion if isinstance(completion, list) else [completion]
    own = [each for each in messages if not isinstance(each, Mapping) or each.get("role") != "tool"]
    message = own[-1] if own else ""
    calls = message.get("tool_calls") if isinstance(message, Mapping) else None
    return f"{text_of(message)}\n{json.dumps(calls, default=str)}" if calls else text_of(message)


def text_of(message: Any) -> str:
    """The text of a chat message, without the parts that are marked as thinking."""
    content = message.get("content") if isinstance(message, Mapping) else message
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, Mapping)]
        said = [part for part in parts if part.get("type", "text") in ("text", "input_text", "output_text")]
        return "\n".join(str(part.get("text", "")) for part in said)
    return content if isinstance(content, str) else ""
