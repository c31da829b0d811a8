"""Flood tasks from synthetic storms, and the reasons to draw one again."""

from __future__ import annotations

import threading
from dataclasses import replace

from cachetools import LRUCache, cached

from floodgate.agents.yardstick import YardstickName, with_yardstick, yardstick_is_legal
from floodgate.basins import Basin
from floodgate.builder.narrowing import passable_share, within_design_flood
from floodgate.generator.redraws import Redraw, require_gain
from floodgate.generator.seeds import Key
from floodgate.generator.storms import SEVERITIES, Storms
from oracle.flood.answers import lazy_cost, solve_flood
from oracle.solution import with_reference
from oracle.threshold import is_negligible
from sim.errors import InputError
from sim.flood.task import FloodTask


def draw_flood(
    basin: Basin, yardstick: YardstickName, key: Key, difficulty: str, *, solved: bool
) -> FloodTask:
    """Draw a task, and raise `Redraw` if it is not worth playing."""
    storms = _storms(basin, difficulty)
    window = storms.draw(key)
    task = within_design_flood(storms.builder.task("generated", window, seed=key.number("forecasts")))
    if not yardstick_is_legal(task):
        raise Redraw("holding is illegal")
    if passable_share(task).min() < 1:
        raise Redraw("a scenario passes a storage limit")
    try:
        plan = solve_flood(task, "plan")
    except InputError:  # holding is legal, so it was refused for having nothing to gain
        raise Redraw("doing nothing is nearly best") from None
    assert plan.optimum is not None and plan.lazy is not None
    require_gain(plan.optimum, plan.lazy)
    task = with_yardstick(task, yardstick)
    if yardstick == "hold":
        return with_reference(task, plan) if solved else task
    if is_negligible((lazy := lazy_cost(task)) - plan.optimum, lazy):
        raise Redraw("the yardstick is already best")
    # Whether a task is drawn again must not depend on `solved`, so its answers are found either way.
    answered = with_reference(task, replace(plan, lazy=lazy))
    if not (answered.reference and answered.reference.lazy_regret):
        raise Redraw("the yardstick is already best")
    return answered if solved else task


@cached(
    LRUCache(16), key=lambda basin, difficulty: (basin.model_dump_json(), difficulty), lock=threading.Lock()
)
def _storms(basin: Basin, difficulty: str) -> Storms:
    return Storms(basin, SEVERITIES[difficulty])
