"""An episode's tools as Inspect offers them, and what one reply of a model does to the episode."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from inspect_ai.model import ModelOutput
from inspect_ai.tool import ToolCall, ToolInfo, ToolParams
from inspect_ai.util import JSONSchema

from floodgate.episodes import Episode, FloodEpisode, Turn
from floodgate.runs.transcript import ToolUse
from sim.errors import unknown


def tool_infos(episode: Episode) -> list[ToolInfo]:
    """Every field is required and no other allowed, as providers' strict modes demand."""
    numbers = JSONSchema(type="array", items=JSONSchema(type="number"))
    answer = JSONSchema(type="array", items=numbers, description="A row for each sender.")
    if isinstance(episode, FloodEpisode):
        dams = list(episode.network.dam_ids)
        answer = JSONSchema(
            type="object",
            properties=dict.fromkeys(dams, numbers),
            required=dams,
            additionalProperties=False,
            description="Each dam's releases in cfs, step by step.",
        )
    parameters = ToolParams(properties={episode.answer_field: answer}, required=[episode.answer_field])
    return [
        ToolInfo(name=name, description=text, parameters=parameters) for name, text in episode.tools().items()
    ]


class Response(NamedTuple):
    turn: Turn | None
    """None if the reply only simulated."""
    uses: list[ToolUse]
    """One for each tool call, in order."""
    verdict_told: bool
    """Whether a tool's result already holds the turn's message."""


def respond(episode: Episode, output: ModelOutput, *, tools: bool) -> Response:
    """Every reply spends a simulation or a try, so every episode ends.

    The engine reads the arguments itself. Inspect's own tool runner would refuse some that it accepts, and
    would apply a second commit in one reply to a decision that the model has not seen.
    """
    calls = output.message.tool_calls or []
    if not calls:
        return Response(_commit_text(episode, output), [], False)
    known, budget = list(episode.tools()) if tools else [], episode.simulations_left
    commits = [call for call in calls if call.function in known and call.function != "simulate"]
    results = [None if call in commits else _simulate(episode, call, known) for call in calls]
    if any(call.parse_error for call in commits):
        turn = episode.refuse("the tool's arguments are not valid JSON, or are cut off")
    elif commits:
        answers = [_argument(episode, call) for call in commits]
        labelled = [{episode.answer_field: answer} for answer in answers]
        turn = episode.commit(answers[0] if len(answers) == 1 and isinstance(answers[0], str) else labelled)
    elif episode.simulations_left == budget:
        turn = episode.refuse("the reply neither ran a simulation nor gave an answer")
    else:
        turn = None
    uses = [
        ToolUse(
            name=call.function,
            arguments=call.parse_error or json.dumps(call.arguments, ensure_ascii=False, default=str),
            result=result or (turn.message if turn else ""),
        )
        for call, result in zip(calls, results, strict=True)
    ]
    return Response(turn, uses, bool(commits))


def _commit_text(episode: Episode, output: ModelOutput) -> Turn:
    if output.stop_reason == "model_length":
        return episode.refuse("the conversation does not fit the model's context")
    if output.stop_reason == "max_tokens" and not output.completion.strip():
        return episode.refuse("the reply reached the token limit before any answer")
    return episode.commit(output.completion)


def _simulate(episode: Episode, call: ToolCall, known: list[str]) -> str:
    if call.function not in known:
        return f"Refused: {unknown('tool', call.function, known)}"
    if call.parse_error:
        return "Refused: the tool's arguments are not valid JSON, or are cut off"
    return episode.use_tool(call.function, _argument(episode, call))


def _argument(episode: Episode, call: ToolCall) -> Any:
    """Some models leave out the argument's name, or give it another."""
    return call.arguments.get(episode.answer_field, call.arguments)
