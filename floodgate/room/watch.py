"""The pages on which a visitor watches a baseline play."""

from __future__ import annotations

from floodgate.agents import FLOOD_AGENTS, SUPPLY_AGENTS
from floodgate.review.reviews import baseline
from floodgate.room.pages import Page, Visit
from floodgate.room.play import choices
from floodgate.room.replay import Replay


def watch(visit: Visit) -> Page:
    if not visit.get("task"):
        agents = {"flood": list(FLOOD_AGENTS), "supply": list(SUPPLY_AGENTS)}
        return Page(
            "choose", {"title": "Watch", "section": "watch", "agents": agents, "tasks": choices(visit)}
        )
    task, agent = visit.task(), visit.get("agent")
    submission = baseline(task, agent, visit.mode())
    state = {"task": task.id, "agent": agent, "mode": submission["mode"]}
    return Replay(task, submission, agent, "watch", state).page(visit)
