"""An episode's tools as Inspect offers them, and what one reply of a model does to the episode."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from inspect_ai.model import ModelOutput
from inspect_ai.tool import ToolCall, ToolInfo, ToolParams

from floodgate.episodes import Episode, Turn
from floodgate.evals.workspace import CALLS, PYTHON
from floodgate.runs.transcript import ToolUse
from sim.errors import unknown

_BROKEN_ARGUMENTS = "the tool's arguments are not valid JSON, or are cut off"


def tool_infos(episode: Episode) -> list[ToolInfo]:
    parameters = ToolParams.model_validate(episode.tool_schema())
    return [
        ToolInfo(name=name, description=text, parameters=parameters) for name, text in episode.tools().items()
    ]


class Response(NamedTuple):
    turn: Turn | None
    """None if the reply only simulated or ran code."""
    uses: list[ToolUse]
    """One for each tool call, in order."""
    verdict_told: bool
    """Whether a tool's result already holds the turn's message."""


def respond(episode: Episode, output: ModelOutput, known: Sequence[str], ran: Mapping[int, str]) -> Response:
    """Every reply spends a simulation, a run of code or a try, so every episode ends.

    `known` names the model's tools. `ran` has the results of its code, by the call's place in the reply.

    The engine reads the arguments itself. Inspect's own tool runner would refuse some that it accepts, and
    would apply a second commit in one reply to a decision that the model has not seen. Here the last counts.
    """
    calls = output.message.tool_calls or []
    if not calls:
        return Response(_commit_text(episode, output), [], False)
    budget = episode.simulations_left
    commits = [call for call in calls if call.function in known and call.function not in ("simulate", PYTHON)]
    results = [
        None if call in commits else ran.get(place) or _simulate(episode, call, known)
        for place, call in enumerate(calls)
    ]
    if commits and commits[-1].parse_error:
        turn = episode.refuse(_BROKEN_ARGUMENTS)
    elif commits:
        options = episode.tool_options(commits[-1].arguments)
        turn = episode.commit(episode.tool_answer(_argument(episode, commits[-1]), **options))
    elif episode.simulations_left == budget and not ran:
        turn = episode.refuse("the reply neither ran a simulation nor gave an answer")
    else:
        turn = None
    uses = [
        ToolUse(
            name=call.function,
            arguments=call.parse_error or json.dumps(call.arguments, ensure_ascii=False, default=str),
            result=result or (turn.message if turn else ""),
            ran=place in ran and not call.parse_error,
        )
        for place, (call, result) in enumerate(zip(calls, results, strict=True))
    ]
    return Response(turn, uses, bool(commits))


def _commit_text(episode: Episode, output: ModelOutput) -> Turn:
    if output.stop_reason == "model_length":
        return episode.refuse("the conversation does not fit the model's context")
    if output.stop_reason == "max_tokens":
        # Any answer in it may be a draft: where the chat template opens a thought, no marker shows it.
        return episode.refuse("the reply was cut off at the token limit")
    return episode.commit(output.completion)


def _simulate(episode: Episode, call: ToolCall, known: Sequence[str]) -> str:
    if call.function not in known:
        return f"Refused: {unknown('tool', call.function, known)}"
    if call.function == PYTHON:
        return f"Refused: no calls of {PYTHON} are left: each decision has {CALLS}. Give your answer."
    if call.parse_error:
        return f"Refused: {_BROKEN_ARGUMENTS}"
    return episode.use_tool(call.function, _argument(episode, call), **episode.tool_options(call.arguments))


def _argument(episode: Episode, call: ToolCall) -> Any:
    """The call's answer. Some models leave out the argument's name, so all the arguments may be it."""
    return call.arguments.get(episode.answer_field, call.arguments)
