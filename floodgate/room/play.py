"""The pages on which a person plays. A page's address carries the commits so far, and a visit replays them.

So no two tabs share an episode, Back undoes a commit, and the server has no session to cap or free.
"""

from __future__ import annotations

import base64
import json
import threading
import zlib
from functools import partial
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlencode

import numpy as np
from cachetools import LRUCache, cached
from pydantic import FiniteFloat, PositiveInt, TypeAdapter
from starlette.responses import JSONResponse, RedirectResponse, Response

from floodgate.episodes import Episode, start_episode
from floodgate.review.reviews import review_of
from floodgate.room import first_flood
from floodgate.room.home import home
from floodgate.room.kinds import decision_view, pages_for
from floodgate.room.pages import Page, Visit, charts, macros
from floodgate.room.replay import Replay
from floodgate.server.limits import MAX_MESSAGE_SIZE
from sim.errors import InputError
from sim.schema import Mode
from sim.tasks import Task

MAX_ADDRESS = 6_000
"""Proxies refuse an address of much more. A longer episode stays in the form, which is then posted."""

Commits: TypeAlias = list[tuple[int, list[list[float]]]]
"""Pairs: how many decisions in a row had an answer, and that answer."""

_COMMITS: TypeAdapter[Commits] = TypeAdapter(list[tuple[PositiveInt, list[list[FiniteFloat]]]])
_DAMAGED_PAGE_MESSAGE = "this page's episode does not fit its task; start again"


def play(visit: Visit) -> Page | Response:
    if not visit.get("task"):
        return home(visit)
    task, made, typed, action = visit.task(), visit.get("made"), dict(visit.fields), visit.get("do")
    pages, episode = pages_for(task), _replayed(task, visit.mode(), made)
    if action == "commit" and not episode.done and not (form := pages.form(episode, typed)).faults:
        made = _packed([*_unpacked(made), (form.repeats, form.choice.tolist())])
        typed = {each.name: each.text for each in form.fields if each.text and pages.keeps_typing}
        kept = {"pictures": "1"} if visit.get("pictures") else {}
        query = urlencode({"task": task.id, "mode": episode.mode, "made": made} | kept | typed)
        if len(query) <= MAX_ADDRESS:
            return RedirectResponse(f"play?{query}", 303)
        episode, action = _replayed(task, episode.mode, made), ""

    state = {"task": task.id, "mode": episode.mode, "made": made}
    if episode.done:
        return Replay(task, episode.submission(), "you", "play", state, post=True).page(visit, at_end=True)
    form, lesson = pages.form(episode, typed), None
    if action == "lesson" and episode.decision:
        lesson = pages.lesson(_replayed(task, episode.mode, _packed(_unpacked(made)[:-1])), episode)
    values = decision_view(episode, visit, form.choice, form.repeats) | {
        "section": "play",
        "pages": pages,
        "state": state,
        "form": form,
        "did": action,
        "lesson": lesson,
        "tip": first_flood.tip(episode),
        "other_mode": pages.other_mode(episode),
        "max_address": MAX_ADDRESS,
    }
    return Page("play", values, prepare=None if action else partial(_solve_ahead, episode))


def preview(visit: Visit) -> Response:
    """What the script needs to follow the boxes. With `settled`, it is a sketch, which needs no solver.

    `settled` is what the boxes held at the last whole preview, as a query.
    """
    task = visit.task()
    pages, episode = pages_for(task), _replayed(task, visit.mode(), visit.get("made"))
    if episode.done:
        raise InputError("the episode is over, so there is nothing to preview")
    form, settled = pages.form(episode, visit.fields), None
    if "settled" in visit.fields:
        settled = pages.form(episode, dict(parse_qsl(visit.get("settled")))).choice
    view = pages.view(episode, form.choice, form.repeats, settled)
    drawn = charts(view.scene, visit, view.window)["charts"]
    reply: dict[str, Any] = {
        "charts": {chart["id"]: chart["data"] for group in drawn.values() for chart in group},
        "fields": {
            f.name: {"value": f.value, "low": f.low, "high": f.high, "fault": f.fault} for f in form.fields
        },
    }
    if view.effect:
        show = macros("parts.html", {"outlook": view.effect, "form": form, "did": ""})
        reply["parts"] = {"expected": show.expected(), "verdict": show.verdict()}
    return JSONResponse(reply)


@cached(
    LRUCache(32),
    # A cached episode keeps its task alive, so no other task can take that id.
    key=lambda task, mode, made: (id(task), mode, made),
    lock=threading.Lock(),
)
def _replayed(task: Task, mode: Mode | None, made: str) -> Episode:
    """Visitors share the episode, so nothing may be committed to it."""
    episode = start_episode(task, mode)
    for repeats, answer in _unpacked(made):
        for _ in range(repeats):
            if (
                episode.done
                or len(set(map(len, answer))) != 1
                or not episode.commit(np.array(answer)).accepted
            ):
                raise InputError(_DAMAGED_PAGE_MESSAGE)
    return episode


def _packed(commits: Commits) -> str:
    return base64.urlsafe_b64encode(
        zlib.compress(json.dumps(commits, separators=(",", ":")).encode())
    ).decode()


def _unpacked(made: str) -> Commits:
    try:
        text = made and zlib.decompressobj().decompress(base64.urlsafe_b64decode(made), MAX_MESSAGE_SIZE)
        return _COMMITS.validate_json(text) if made else []
    except (ValueError, zlib.error):
        raise InputError(_DAMAGED_PAGE_MESSAGE) from None


def _solve_ahead(episode: Episode) -> None:
    """Fill the caches from which the grade's page is made, while the player thinks."""
    review = review_of(episode.task, episode.submission())
    review.others()
    if episode.decision and pages_for(episode.task).can_review_ahead(episode.task):
        _ = review.spans
