"""The pages on which a person plays. A page carries the commits so far, and each visit replays them.

So no two tabs can share an episode, and the server has no session to cap or free.
"""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError

from floodgate.episodes import Episode, start_episode
from floodgate.review.reviews import oracle, review_of
from floodgate.room.kinds import PAGES, decision_view, pages_for
from floodgate.room.pages import Page, Visit, task_choices
from floodgate.room.replay import Replay
from sim.errors import InputError

_PAST_COMMITS = TypeAdapter(list[tuple[PositiveInt, Any]])
"""A page's commits so far, as pairs: how many decisions in a row had an answer, and that answer."""
_DAMAGED_PAGE_MESSAGE = "this page's episode does not fit its task; start again"


def choose(visit: Visit) -> Page:
    return Page("choose", {"title": "Play", "section": "play", "agents": None, "tasks": choices(visit)})


def choices(visit: Visit) -> dict[str, Any]:
    return {kind: task_choices(visit.catalog, kind) for kind in PAGES}


def play(visit: Visit) -> Page:
    if not visit.get("task"):
        return choose(visit)
    episode = start_episode(visit.task(), visit.mode())
    pages = pages_for(episode.task)
    try:
        made = _PAST_COMMITS.validate_json(visit.get("made") or "[]")
    except ValidationError:
        raise InputError(_DAMAGED_PAGE_MESSAGE) from None
    for repeats, answer in made:
        _commit(episode, repeats, answer)

    action, typed = visit.get("do"), dict(visit.fields)
    if action == "commit" and not episode.done:
        form = pages.form(episode, typed)
        if not any(field.fault for field in form.fields):
            _commit(episode, form.repeats, form.answer)
            made.append((form.repeats, form.answer))
            action, typed = "committed", typed if pages.keeps_typing else {}

    state = {"task": episode.task.id, "mode": episode.mode, "made": json.dumps(made, separators=(",", ":"))}
    if episode.done:
        return Replay(episode.task, episode.submission(), "you", "play", state, post=True).page(
            visit, at_end=True
        )
    form = pages.form(episode, typed)
    faults = [field for field in form.fields if field.fault]
    # Enter previews, and then the focus is on Commit, so that Enter twice makes a decision.
    focus = faults[0].name if faults else "commit" if action == "preview" else form.fields[0].name
    values = decision_view(episode, visit, form.values if form.can_preview else None, form.repeats)
    values |= {
        "section": "play",
        "state": state,
        "form": form,
        "faults": faults,
        "focus": focus,
        "did": action,
    }
    return Page(
        "play", values, prepare=partial(_solve_ahead, episode) if action in ("", "committed") else None
    )


def _solve_ahead(episode: Episode) -> None:
    """Fill the caches from which the grade's page is made, while the player thinks."""
    task = episode.task
    oracle(task, episode.mode)
    if episode.decision and pages_for(task).can_review_ahead(task):
        _ = review_of(task, episode.submission()).spans


def _commit(episode: Episode, repeats: int, answer: Any) -> None:
    for _ in range(repeats):
        if episode.done or not episode.commit({episode.answer_field: answer}).accepted:
            raise InputError(_DAMAGED_PAGE_MESSAGE)
