"""The pages on which a visitor watches a baseline play."""

from __future__ import annotations

from floodgate.agents import FLOOD_AGENTS, SUPPLY_AGENTS
from floodgate.review.reviews import baseline
from floodgate.room.pages import Page, Visit, task_choices
from floodgate.room.replay import Replay

_AGENTS = {"flood": FLOOD_AGENTS, "supply": SUPPLY_AGENTS}


def watch(visit: Visit) -> Page:
    if not visit.get("task"):
        tasks = {kind: task_choices(visit.catalog, kind) for kind in _AGENTS}
        return Page("watch", {"title": "Watch", "section": "watch", "agents": _AGENTS, "tasks": tasks})
    task, agent = visit.task(), visit.get("agent")
    submission = baseline(task, agent, visit.mode())
    state = {"task": task.id, "agent": agent, "mode": submission["mode"]}
    return Replay(task, submission, agent, "watch", state).page(visit)
