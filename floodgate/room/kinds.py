"""What the room does differently for each kind of task."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from floodgate.episodes import Episode
from floodgate.plots.river import river_panel
from floodgate.review import places
from floodgate.room import flood, flood_words, supply
from floodgate.room.forms import Form
from floodgate.room.pages import Visit, about, charts, image
from floodgate.room.views import Lesson, View
from sim.flood.task import FloodTask
from sim.kinds import for_kind
from sim.schema import Array
from sim.tasks import Task

_MAX_TRANSFERS_AHEAD = 2**17  # the best plans of a larger supply task would not stay in their cache


class Pages(NamedTuple):
    turn: str
    """What a decision is called."""
    form: Callable[[Any, Mapping[str, str]], Form]
    view: Callable[[Any, Array | None, int, Array | None], View]
    beside: tuple[str, ...]
    """The headings of the charts that stand beside the form's groups, one for each."""
    teacher: str
    lesson: Callable[[Any, Any], Lesson]
    rules: Callable[[Any], dict[str, list[str]]]
    terms: tuple[str, ...] = ()
    """Those of the glossary that its charts use."""
    map: Callable[[Any], dict[str, Any] | None] = lambda task: None
    other_mode: Callable[[Any], str | None] = lambda episode: None
    keeps_typing: bool = False
    """Whether the next decision's form starts with what was typed for this one."""
    can_review_ahead: Callable[[Any], bool] = lambda task: True
    """Whether it pays to review the task's episode while it is still being played."""


@cached(LRUCache(64), key=lambda task: (task.network.digest, *places.names(task).values()), lock=Lock())
def _river(task: FloodTask) -> dict[str, Any]:
    return image(river_panel(task))


PAGES = {
    "flood": Pages(
        turn="Decision",
        form=flood.form,
        view=flood.view,
        beside=("Releases", "Lakes"),
        teacher="the oracle",
        lesson=flood.lesson,
        rules=flood_words.rules,
        terms=("scenario", "control flow", "flood stages", "guide", "flood pool", "outlets"),
        map=_river,
        other_mode=lambda episode: "plan" if episode.mode == "live" else episode.task.live and "live",
    ),
    "supply": Pages(
        turn="Day",
        form=supply.form,
        view=supply.view,
        beside=("Reservoirs",),
        teacher="a planner",
        lesson=supply.lesson,
        rules=supply.rules,
        keeps_typing=True,
        can_review_ahead=lambda task: task.horizon * task.network.size**2 <= _MAX_TRANSFERS_AHEAD,
    ),
}


def pages_for(task: Task) -> Pages:
    return for_kind(PAGES, task, "the control room")


def decision_view(episode: Episode, visit: Visit, choice: Array | None, repeats: int = 1) -> dict[str, Any]:
    """What a page shows of the decision. Without a `choice`, the gates are held or nothing is moved."""
    task, pages = episode.task, pages_for(episode.task)
    view = pages.view(episode, choice, repeats, None)
    return (about(task) | charts(view.scene, visit, view.window)) | {
        "decision": episode.decision,
        "decisions": episode.decisions,
        "mode": episode.mode,
        "when": view.when,
        "outlook": view.effect,
        "rules": pages.rules(episode),
        "map": pages.map(task),
    }
