"""What a named set is made from."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from importlib import import_module
from typing import Any

from floodgate.records.downloads import Download, Files
from floodgate.sets import recipes
from sim.flood.task import FloodTask


def water_year(day: date) -> int:
    """The year in which the day's water year ends, on 30 September. It keeps a winter's floods together."""
    return day.year + (day.month >= 10)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    summary: str
    """One line, on what the set holds."""
    credit: Sequence[str]
    """Whose data it is. Every task carries this."""
    downloads: Sequence[Download]
    choose: Callable[[Files], Any] = lambda _: None
    """Any search, such as for the largest floods. Users never run it, as its result is pinned, as JSON."""
    tasks: Callable[[Files, Any], Iterable[FloodTask]]
    """Makes the tasks from the files and the choices, with no solver, so that they are the same everywhere.

    Their ids begin with the set's name. The yardstick, reference, credit and split are added later.
    """
    is_held_out: Callable[[int], bool] = lambda year: year % 2 == 0
    """Whether a water year's tasks are in the split `test`, and not in `train`."""


def recipe_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(recipes.__path__)]


def load_recipe(name: str) -> Recipe:
    recipe: Recipe = import_module(f"{recipes.__name__}.{name.replace('-', '_')}").RECIPE
    return recipe
