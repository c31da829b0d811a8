"""An episode that has been played, by anybody: each decision in turn, and then its grade."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from cachetools import LRUCache, cached
from pydantic_core import to_json

from floodgate.episodes import start_episode
from floodgate.episodes.scoring_terms import yardstick_words
from floodgate.plots.scenes import scene_of
from floodgate.plots.scores import regret_panel
from floodgate.review.reviews import Review, review_of
from floodgate.room.kinds import decision_view
from floodgate.room.pages import Page, Visit, about, charts, data_url, image
from floodgate.runs import Transcript
from sim.schema import Array
from sim.tasks import Task
from sim.units import units_of

_MAX_FRAMES = 30  # a long episode skips days when it is replayed automatically
_MAX_FAULTS_LISTED = 8
_SECTIONS = {"episode": "review"}


@dataclass(frozen=True)
class Replay:
    task: Task
    submission: Mapping[str, Any]
    player: str
    address: str
    state: dict[str, str]
    """The fields with which `address` gives this replay again."""
    post: bool = False
    """Whether `state` is too long for a link, and must be posted."""
    transcript: Transcript | None = None
    failure: str | None = None
    """Why the episode has no grade."""

    def page(self, visit: Visit, *, at_end: bool = False) -> Page:
        review = _review(self.task, self.submission)
        commits = review.commits()
        # An episode that stopped early has a page for the decision at which it stopped.
        shown = len(commits) + bool(review.grade.violations)
        last = shown - 1 if self.failure and shown else shown
        at = visit.count("go" if visit.get("go") else "at", 1, last + 1, last + 1 if at_end else 1) - 1
        values = {
            "section": _SECTIONS.get(self.address, self.address),
            "replay": self,
            "at": at,
            "shown": shown,
            "last": last,
            "running": None,
        }
        if at == shown:
            return Page("result", values | self._result(review, visit))
        values |= self._decision(review, commits, at, visit)
        if visit.get("run") and not self.post and at < last:
            onward = min(last, at + math.ceil(shown / _MAX_FRAMES)) + 1
            values["running"] = urlencode(self.state | {"at": onward, "part": values["part"], "run": 1})
        return Page("replay", values)

    def _decision(self, review: Review, commits: list[Array], at: int, visit: Visit) -> dict[str, Any]:
        task, graded = self.task, review.grade
        episode = start_episode(task, review.mode)
        for earlier in commits[:at]:
            episode.commit(earlier)
        commit = commits[at] if at < len(commits) else None
        turns = [turn for turn in self.transcript.turns if turn.decision == at] if self.transcript else []
        return decision_view(episode, visit, commit) | {
            "commit": None if commit is None else commit.tolist(),
            "regret": graded["regrets"][at] if commit is not None and "regrets" in graded else None,
            "turns": [
                turn for turn in turns if turn.reply or turn.reasoning or turn.tool_calls or not turn.accepted
            ],
        }

    def _result(self, review: Review, visit: Visit) -> dict[str, Any]:
        task, graded = self.task, review.grade
        scene = scene_of(task, [(self.player, self.submission), *review.others().items()])
        worst = max(review.spans, key=lambda span: span[2], default=None)
        faults = {
            heading: (
                len(listed),
                [review.describe_fault(each) for each in listed[:_MAX_FAULTS_LISTED]],
            )
            for heading, listed in (
                ("Broken rules", graded.violations),
                ("Limits crossed", graded.get("breaches")),
            )
            if listed
        }
        return (about(task) | charts(scene, visit)) | {
            "mode": graded.mode,
            "grade": graded,
            "yardstick": yardstick_words(task, graded.mode),
            "rewards": sorted(review.rewards(self.player).items(), key=lambda item: -item[1]),
            "regrets": image(regret_panel(task, review.spans)) if worst else None,
            "worst": worst and {"at": review.decision_at(worst[0]), "when": review.time_label(worst[0])},
            "sentences": review.worst_in_words(),
            "faults": faults,
            "download": data_url("application/json", _as_json(self.submission)),
        }


def _as_json(submission: Mapping[str, Any]) -> bytes:
    return to_json(submission, inf_nan_mode="null")


@cached(
    LRUCache(16),
    key=lambda task, made: (task.id, task.digest, units_of(task.meta), _as_json(made)),
    lock=threading.Lock(),
)
def _review(task: Task, submission: Mapping[str, Any]) -> Review:
    """Cache the review, so that stepping through an episode grades it only once."""
    return review_of(task, submission)
