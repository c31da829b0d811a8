"""A scene is what the panels of one episode show. Each kind of task has a class of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from floodgate.plots.flood import FloodScene
from floodgate.plots.supply import SupplyScene
from sim.kinds import for_kind
from sim.tasks import Task

Scene: TypeAlias = FloodScene | SupplyScene

_SCENES: dict[str, type[Scene]] = {"flood": FloodScene, "supply": SupplyScene}


def scene_class(task: Task) -> Any:
    """The class whose methods take this task."""
    return for_kind(_SCENES, task, "a plot")


def scene_of(task: Task, named: Iterable[tuple[str, Mapping[str, Any]]]) -> Scene:
    """What each submission led to. The first is the player's."""
    scene: Scene = scene_class(task).of(task, list(named))
    return scene
