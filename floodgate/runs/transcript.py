"""What was said in an episode, turn by turn, and how it ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from sim.runs import EpisodeRecord, RunFormat, Tokens
from sim.schema import Schema

if TYPE_CHECKING:
    from floodgate.episodes import Episode


class ToolUse(Schema):
    name: str
    arguments: str
    """The arguments are kept as text, because a model may write NaN, which JSON cannot hold."""
    result: str
    ran: bool = False
    """Whether it was code that went to the sandbox."""


class TranscriptTurn(Schema):
    """One reply of a model, or one answer of an agent."""

    decision: int
    """The decision's number, counted from 0."""
    situation: str | None = None
    """What a model was shown, on its first turn of the decision."""
    reply: str = ""
    """Empty for an agent's accepted array or object, which the submission holds."""
    reasoning: str | None = None
    stop_reason: str | None = None
    tool_calls: tuple[ToolUse, ...] = ()
    accepted: bool | None = None
    """None if the turn only simulated."""
    message: str = ""
    tokens: Tokens | None = None


class Transcript(Schema):
    format: RunFormat = 2
    episode: EpisodeRecord
    instructions: str | None = None
    """What a model was shown before each situation."""
    turns: tuple[TranscriptTurn, ...] = ()


def transcript_of(
    episode: Episode,
    repeat: int,
    turns: Sequence[TranscriptTurn],
    seconds: float,
    *,
    failure: str | None = None,
    instructions: str | None = None,
) -> Transcript:
    """Record the episode as it stands, and grade it if it is over."""
    ending: Literal["finished", "refused", "failed", "interrupted"]
    if failure or not episode.done:
        ending, reason, grade = "failed" if failure else "interrupted", failure, None
    else:
        ending, reason = ("refused", turns[-1].message) if episode.refusals else ("finished", None)
        grade = episode.grade().to_dict()
    record = EpisodeRecord.model_validate(
        {
            "task_id": episode.task.id,
            "repeat": repeat,
            "ending": ending,
            "reason": reason,
            "decisions": episode.decision,
            "tokens": Tokens.total([turn.tokens for turn in turns if turn.tokens]),
            "seconds": round(seconds, 3),
            "grade": grade,
            "submission": episode.submission(),
        }
    )
    return Transcript(episode=record, instructions=instructions, turns=tuple(turns))
