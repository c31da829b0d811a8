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
from floodgate.episodes.scoring_terms import is_ranked_by_outcome, yardstick_words
from floodgate.plots.scenes import Scene, scene_of
from floodgate.plots.scores import regret_panel
from floodgate.review.endings import ending
from floodgate.review.explanations import describe_faults, describe_payers, describe_worst, when
from floodgate.review.reviews import Named, Review, review_of
from floodgate.room.choices import choices
from floodgate.room.kinds import decision_view, pages_for
from floodgate.room.pages import Page, Visit, about, charts, data_url, image
from floodgate.runs import Transcript, TranscriptTurn
from sim.runs import EpisodeRecord
from sim.tasks import Task
from sim.units import units_of

_MAX_FRAMES = 30  # a long episode skips days when it is replayed automatically
_CACHED_BYTES = 4 * 2**20  # of JSON; an upload may take 30 times its size once it is parsed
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
    record: EpisodeRecord | None = None
    """For an episode of a run."""
    is_going: bool = False
    """Whether that run is being played now."""

    @property
    def is_graded(self) -> bool:
        return self.record is None or self.record.grade is not None

    def page(self, visit: Visit, *, at_end: bool = False) -> Page:
        review = _review(self.task, self.submission)
        # An episode that stopped early has a page for the decision at which it stopped: a plan's first.
        stopped = ending(self.record, is_going=self.is_going)
        shown = 1 if stopped and review.mode == "plan" else len(review.commits)
        last = shown if self.is_graded else shown - 1
        at = visit.count("go" if visit.get("go") else "at", 1, last + 1, last + 1 if at_end else 1) - 1
        values = {
            "section": _SECTIONS.get(self.address, self.address),
            "replay": self,
            "ending": stopped,
            "at": at,
            "shown": shown,
            "last": last,
            "running": None,
        }
        if at == shown:
            return Page("result", values | self._result(review, visit))
        values |= self._decision(review, at, visit)
        if visit.get("run") and not self.post and at < last:
            onward = min(last, at + math.ceil(shown / _MAX_FRAMES)) + 1
            values["running"] = urlencode(self.state | {"at": onward, "run": 1})
        return Page("replay", values)

    def _decision(self, review: Review, at: int, visit: Visit) -> dict[str, Any]:
        task, is_live = self.task, review.mode == "live"
        best = review.explained(at * review.commit_steps) if at < review.legal else None
        if is_live:
            episode = start_episode(task, "live")
            for earlier in review.commits[:at]:
                episode.commit(earlier)
            view = decision_view(episode, visit, review.commits[at] if best else None)
        else:
            others = review.others() if self.is_graded else {}
            label = review.comparison(self.player).label if self.player in others else self.player
            steps = (first := at * review.commit_steps), first + review.commits[at].shape[1]
            view = about(task) | charts(self._scene(label, others), visit, shaded=steps) | {"mode": "plan"}
        table = choices(review, at, best)
        return view | {
            "periods": view["decisions"] if is_live else len(review.commits),
            "choices": table,
            "best": best,
            "when": best and when(task, *review.steps_of(best)),
            "lost": (lost := best["regret"] if best and review.is_loss(best["regret"]) else 0),
            "payers": describe_payers(task, best) if best and lost else [],
            "faults": describe_faults(task, table["faults"]) if table["rows"] else [],
            "turns": self._turns(at) if is_live or at == 0 else [],
        }

    def _turns(self, decision: int) -> list[TranscriptTurn]:
        """Those in which anything was said. An agent's accepted array is in the table already."""
        turns = (
            [turn for turn in self.transcript.turns if turn.decision == decision] if self.transcript else []
        )
        return [
            turn for turn in turns if turn.reply or turn.reasoning or turn.tool_calls or not turn.accepted
        ]

    def _result(self, review: Review, visit: Visit) -> dict[str, Any]:
        task, graded, worst = self.task, review.grade, review.worst
        label, rewards, baselines, others = review.comparison(
            self.player, thorough=bool(visit.get("thorough"))
        )
        faults = {"Broken rules": graded.violations, "Limits crossed": graded.get("breaches", [])}
        broken = graded.violations[0].get("step", review.legal) if graded.violations else 0
        turns = self.transcript.turns if self.transcript else ()
        return (about(task) | charts(self._scene(label, others), visit)) | {
            "mode": graded.mode,
            "again": {"task": task.id, "mode": review.mode},
            "period": pages_for(task).turn,
            "grade": graded,
            "yardstick": yardstick_words(task, graded.mode),
            "by_outcome": is_ranked_by_outcome(task, graded.mode),
            "label": label,
            "flaw": review.flaw,
            "baselines": baselines,
            "rewards": sorted(rewards.items(), key=lambda item: -item[1]),
            "regrets": worst and image(regret_panel(task, review.spans)),
            "worst": worst and review.steps_of(worst)[0] // review.commit_steps,
            "sentences": describe_worst(review),
            "faults": {
                heading: describe_faults(task, listed) for heading, listed in faults.items() if listed
            },
            "broken": broken // review.commit_steps,
            "refusals": [turn for turn in turns if turn.accepted is False],
            "download": data_url("application/json", _as_json(self.submission)),
        }

    def _scene(self, label: str, others: Named) -> Scene:
        return scene_of(self.task, [(label, self.submission), *others.items()])


def _as_json(submission: Mapping[str, Any]) -> bytes:
    return to_json(submission, inf_nan_mode="null")


@cached(
    LRUCache(_CACHED_BYTES, lambda review: max(len(_as_json(review.submission)), _CACHED_BYTES // 16)),
    key=lambda task, made: (task.id, task.digest, units_of(task.meta), _as_json(made)),
    lock=threading.Lock(),
)
def _review(task: Task, submission: Mapping[str, Any]) -> Review:
    """Cache the review, so that stepping through an episode grades it only once."""
    return review_of(task, submission)
