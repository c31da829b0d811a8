"""What a page tells of a decision, in a form that suits every kind of task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from floodgate.plots.scenes import Scene


class Table(NamedTuple):
    """The first cell of each row is its heading."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


class Effect(NamedTuple):
    """What a choice is expected to do."""

    cost: float
    basis: str
    """What that cost covers and assumes."""
    idle_cost: float
    idling: str
    """What the choice is compared with, in words that can follow "than"."""
    warnings: list[str]
    table: Table


class View(NamedTuple):
    scene: Scene
    when: str
    effect: Effect | None
    """A sketch has none."""
    window: tuple[int, int] | None = None
    """The steps to plot, if the episode is too long to show whole."""


class Lesson(NamedTuple):
    """A commit that has been made, beside a better player's."""

    sentences: list[str]
    table: Table
    regret: float | None = None
