"""Tasks as the rows of a dataset. Every value is text, a whole number or a list of chat messages."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, get_args

from floodgate.episodes import start_episode
from floodgate.episodes.scoring_terms import outcome_at_stake
from floodgate.training.decisions import decisions_of
from floodgate.training.sources import Tasks, each_task
from scoring.flood import grade_plans
from sim.errors import InputError
from sim.flood.observation import Observation
from sim.flood.task import FloodTask
from sim.kinds import require_kind
from sim.schema import Array
from sim.tasks import Task

Row: TypeAlias = dict[str, Any]
RowMode: TypeAlias = Literal["decision", "plan", "live"]


def prompts(tasks: Tasks, mode: RowMode | None = None) -> list[Row]:
    """A row for each task: its briefing as a chat `prompt`, its `task_id`, `task_digest` and `mode`.

    In mode `decision`, a flood has a row for each live decision with something at stake, in the states that
    good, middling and poor play reach. Such a row also has its `step`, the play that it was `reached_by`,
    and `decision`, which is all that `DecisionReward` reads.
    """
    check_mode(mode, completed=False)
    return [row for task in each_task(tasks) for row in rows_of(task, mode)]


def demonstrations(tasks: Tasks, mode: Literal["decision", "plan"] = "decision") -> list[Row]:
    """The rows of `prompts`, each with a `completion`: the LP's reasons, and its answer in round numbers."""
    check_mode(mode, completed=True)
    return [row for task in each_task(tasks) for row in rows_of(task, mode, completed=True)]


def check_mode(mode: str | None, *, completed: bool) -> None:
    allowed = ("decision", "plan") if completed else get_args(RowMode)
    if mode not in allowed and (completed or mode is not None):
        raise InputError(f"mode: should be {' or '.join(map(repr, allowed))}, not {mode!r}")


def rows_of(task: Task, mode: RowMode | None, *, completed: bool = False) -> Iterator[Row]:
    if mode == "decision":
        yield from _decision_rows(require_kind(FloodTask, task, "a decision row"), completed)
        return
    episode = start_episode(task, mode)
    row = _row(task, episode.mode, episode.briefing())
    if completed:
        flood = require_kind(FloodTask, task, "a demonstration")
        row |= _completion(episode.observe(), lambda plan: grade_plans(flood, [plan], [None])[0].reward)
    yield row


def _decision_rows(task: FloodTask, completed: bool) -> Iterator[Row]:
    if completed and outcome_at_stake(task):
        raise InputError(
            f"{task.id!r} is ranked by the outcome, so its decisions have no demonstration: the LP's answer "
            "would trust a faulty forecast, and hindsight's would use flows that the prompt lacks. Take its "
            "rows without completions, and demonstrations from other tasks"
        )
    for quality, briefing, decision in decisions_of(task):
        row = _row(task, "decision", briefing)
        row |= {"step": decision.past.shape[1], "reached_by": quality, "decision": decision.stored()}
        yield row | _completion(decision.observation, decision.reward) if completed else row


def _row(task: Task, mode: str, briefing: str) -> Row:
    prompt = [{"role": "user", "content": briefing}]
    return {"prompt": prompt, "task_id": task.id, "task_digest": task.digest, "mode": mode}


def _completion(observation: Observation, reward: Callable[[Array], float]) -> Row:
    from floodgate.training.completions import best_reply

    return {"completion": [{"role": "assistant", "content": best_reply(observation, reward)}]}
