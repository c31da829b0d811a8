"""What the room does differently for each kind of task."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from floodgate.episodes import Episode
from floodgate.room.decisions import flood_view, supply_view
from floodgate.room.forms import ReleaseForm, TransferForm
from floodgate.room.pages import Visit, about
from sim.kinds import for_kind
from sim.schema import Array
from sim.tasks import Task

_MAX_TRANSFERS_AHEAD = 2**17  # the best plans of a larger supply task would not stay in their cache


class Pages(NamedTuple):
    form: Callable[[Any, Mapping[str, str]], ReleaseForm | TransferForm]
    view: Callable[[Any, Visit, Array | None, int], dict[str, Any]]
    keeps_typing: bool
    """Whether the next decision's form starts with what was typed for this one."""
    can_review_ahead: Callable[[Any], bool]
    """Whether it pays to review the task's episode while it is still being played."""


PAGES = {
    "flood": Pages(ReleaseForm, flood_view, False, lambda task: True),
    "supply": Pages(
        TransferForm,
        supply_view,
        True,
        lambda task: task.horizon * task.network.size**2 <= _MAX_TRANSFERS_AHEAD,
    ),
}


def pages_for(task: Task) -> Pages:
    return for_kind(PAGES, task, "the control room")


def decision_view(episode: Episode, visit: Visit, choice: Array | None, repeats: int = 1) -> dict[str, Any]:
    """What the page shows of the decision. Without a `choice`, the gates are held or nothing is moved."""
    view = pages_for(episode.task).view(episode, visit, choice, repeats)
    progress = {"decision": episode.decision, "decisions": episode.decisions, "mode": episode.mode}
    return about(episode.task) | progress | view | {"instructions": episode.instructions()}
