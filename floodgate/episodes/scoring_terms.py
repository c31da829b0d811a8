"""What a task says of how it is scored: its yardstick, and whether it is ranked by the outcome.

Only names from the table here are shown, since a `meta` may hold anything.
"""

from __future__ import annotations

from oracle.threshold import is_negligible
from scoring.flood import LiveGrade, outcome_scale
from scoring.reward import Grade
from sim.flood.task import FloodTask
from sim.schema import Mode
from sim.tasks import Task

_YARDSTICKS = {
    "hold": "doing nothing",
    "blind": "the best operator who reads no forecast",
    "solver": "the best of several simple operators and solvers",
    "given": "the task's own yardstick",
}


def yardstick_name(task: Task, mode: Mode) -> str:
    """What stands for ρ = 1: `hold`, `blind`, `solver`, or `given` for releases that `meta` does not name."""
    if not isinstance(task, FloodTask):
        return "hold"
    # A search is named even where it chose holding, because that choice tells of the future.
    if (stated := (task.meta or {}).get("yardstick")) in ("blind", "solver"):
        return str(stated)
    return "given" if task.gives_yardstick(mode) else "hold"


def yardstick_words(task: Task, mode: Mode) -> str:
    """The same as a phrase that can follow "against"."""
    return _YARDSTICKS[yardstick_name(task, mode)]


def is_ranked_by_outcome(task: Task, mode: Mode) -> bool:
    """Only a live grade has an outcome."""
    return mode == "live" and (task.meta or {}).get("ranked_by") == "outcome"


def outcome_at_stake(task: FloodTask) -> float | None:
    """The loss against hindsight that stands for ρ = 1, if the task pays by the outcome."""
    if not is_ranked_by_outcome(task, "live"):
        return None
    least, lazy = outcome_scale(task)
    return None if is_negligible(lazy - least, lazy) else lazy - least


def ranked_reward(task: Task, grade: Grade) -> float:
    """The reward that the task is ranked by. Where nothing could be gained in the outcome, it is regret's."""
    outcome = grade.outcome_reward if isinstance(grade, LiveGrade) else None
    return outcome if outcome is not None and is_ranked_by_outcome(task, "live") else grade.reward
