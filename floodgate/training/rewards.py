"""Rewards for whole batches of completions."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from floodgate.episodes.answers import Dams, read_releases
from floodgate.training.rows import Tasks, task_finder
from scoring.grading import grade_each
from scoring.reward import LEGAL_FLOOR, Grade
from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.kinds import require_kind

_log = logging.getLogger(__name__)


def dense_reward(grade: Grade) -> float:
    """Rank answers as the reward does, but keep a slope among poor ones, where weak models start."""
    return grade.reward if grade.rho is None else LEGAL_FLOOR + (1 - LEGAL_FLOOR) / (1 + grade.rho)


class PlanReward:
    """Grades replies to plan-mode prompts. It never raises, as one bad row must not end a training run.

    A reply without a readable plan gets 0, and a plan that breaks rules its partial reward. A fault that is
    not the model's, such as an unknown task, gives 0 to the whole group and is logged as an error.
    """

    __name__ = "floodgate"  # what TRL calls the reward in its logs

    def __init__(self, tasks: Tasks | None = None, *, dense: bool = False) -> None:
        self._find, self._dense = task_finder(tasks), dense

    def __call__(
        self, completions: Sequence[Any], task_id: Sequence[str] = (), mode: Sequence[str] = (), **_: Any
    ) -> list[float]:
        """`completions` are texts or chat messages; `task_id` and `mode` are the dataset's columns."""
        rewards = [0.0] * len(completions)
        groups: dict[tuple[str, str], list[int]] = {}
        for index in range(len(completions)):
            key = (
                str(task_id[index]) if index < len(task_id) else "",
                str(mode[index]) if index < len(mode) else "plan",
            )
            groups.setdefault(key, []).append(index)
        for (name, row_mode), indices in groups.items():
            try:
                for index, grade in self._grades(name, row_mode, {i: completions[i] for i in indices}):
                    rewards[index] = dense_reward(grade) if self._dense else grade.reward
            except Exception as fault:
                _log.error("%d completions for task %r get 0: %s", len(indices), name, fault)
        return rewards

    def _grades(self, task_id: str, mode: str, completions: dict[int, Any]) -> Iterator[tuple[int, Grade]]:
        task = require_kind(FloodTask, self._find(task_id), "grading one reply")
        if mode != "plan":
            raise InputError("one reply can answer a task only in plan mode; use FloodTools")
        dams, plans = Dams.of(task), {}
        for index, completion in completions.items():
            with suppress(InputError):
                plans[index] = task.network.by_dam(read_releases(_reply_of(completion), dams, task.steps))
        grades = grade_each(task, [{"releases_cfs": plan} for plan in plans.values()])
        for index, grade in zip(plans, grades, strict=True):
            if isinstance(grade, Exception):
                raise grade
            yield index, grade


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
