"""How an episode of a run ended, or that it has not, in words."""

from __future__ import annotations

from floodgate.episodes.base import MAX_REFUSALS
from sim.runs import EpisodeRecord

_STATUS = {
    "finished": "finished",
    "refused": "ended by refusals",
    "failed": "failed",
    "interrupted": "stopped",
}


def status(record: EpisodeRecord | None, *, is_going: bool) -> str:
    """A run saves an episode as "interrupted" after each decision, so only the run knows if it goes on."""
    if record is None:
        return "waiting" if is_going else "not played"
    return "in play" if is_going and record.ending == "interrupted" else _STATUS[record.ending]


def ending(record: EpisodeRecord | None, *, is_going: bool = False) -> list[str]:
    """Why an episode did not reach its last decision. Nothing if it did."""
    if record is None or record.ending == "finished":
        return []
    reason = record.reason or "no reason was recorded"
    if record.ending == "refused":
        return [f"{MAX_REFUSALS} answers in a row were refused, which ended the episode.", reason]
    if record.ending == "failed":
        return ["The episode failed, so it has no grade. Resuming the run tries it again.", reason]
    if is_going:
        return ["The episode is still being played, so it has no grade yet."]
    return ["The run was stopped during this episode, so it has no grade. Resuming the run plays it on."]
