"""Flood tasks from synthetic storms, and the reasons to draw one again."""

from __future__ import annotations

import threading

from cachetools import LRUCache, cached

from floodgate.basins import Basin
from floodgate.builder.narrowing import passable_share, within_design_flood
from floodgate.builder.sets import holding_is_legal
from floodgate.generator.redraws import Redraw, require_gain
from floodgate.generator.seeds import Key
from floodgate.generator.storms import SEVERITIES, Storms
from oracle.flood.answers import solve_flood
from oracle.solution import with_reference
from sim.errors import InputError
from sim.flood.task import FloodTask


def draw_flood(basin: Basin, key: Key, difficulty: str, *, solved: bool) -> FloodTask:
    """Draw a task, and raise `Redraw` if it is not worth playing."""
    storms = _storms(basin, difficulty)
    window = storms.draw(key)
    task = within_design_flood(storms.builder.task("generated", window, seed=key.number("forecasts")))
    if not holding_is_legal(task):
        raise Redraw("holding is illegal")
    if passable_share(task).min() < 1:
        raise Redraw("a scenario passes a storage limit")
    try:
        plan = solve_flood(task, "plan")
    except InputError:  # holding is legal, so it was refused for having nothing to gain
        raise Redraw("doing nothing is nearly best") from None
    assert plan.optimum is not None and plan.lazy is not None
    require_gain(plan.optimum, plan.lazy)
    return with_reference(task, plan) if solved else task


@cached(
    LRUCache(16), key=lambda basin, difficulty: (basin.model_dump_json(), difficulty), lock=threading.Lock()
)
def _storms(basin: Basin, difficulty: str) -> Storms:
    return Storms(basin, SEVERITIES[difficulty])
