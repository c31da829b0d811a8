"""The tables of a basin file: storage or flow by level, and the guide by day."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from sim.errors import InputError
from sim.schema import Amount, Array, Many, Number

MAX_ROWS = 100_000

Pairs = tuple[tuple[Number, Number], ...]


def _rises(table: Pairs) -> Pairs:
    for before, after in pairwise(table):
        if after[0] <= before[0] or after[1] <= before[1]:
            raise ValueError(f"both columns should rise, but {list(after)} follows {list(before)}")
    return table


Table = Annotated[Pairs, Field(min_length=2, max_length=MAX_ROWS, fail_fast=True), AfterValidator(_rises)]


def _never_falls(table: Pairs) -> Pairs:
    for before, after in pairwise(table):
        if after[0] <= before[0] or after[1] < before[1]:
            raise ValueError(
                f"levels should rise and flows not fall, but {list(after)} follows {list(before)}"
            )
    return table


Outlets = Annotated[
    Many[tuple[Number, Amount]], Field(min_length=1, max_length=MAX_ROWS), AfterValidator(_never_falls)
]


def day_of_year(day: str) -> int:
    """Of `MM-DD`, in a leap year."""
    try:
        return date.fromisoformat(f"2000-{day}").timetuple().tm_yday
    except ValueError:
        raise ValueError(f"{day!r} is not a month and day, such as '04-15'") from None


def _goes_round_the_year(curve: dict[str, float]) -> dict[str, float]:
    return dict(sorted(curve.items(), key=lambda point: day_of_year(point[0])))


RuleCurve = Annotated[
    dict[Annotated[str, Field(pattern=r"^[0-9]{2}-[0-9]{2}$")], Number],
    Field(min_length=1, fail_fast=True),
    AfterValidator(_goes_round_the_year),
]


def look_up(table: Pairs, feet: float) -> float:
    """The storage or flow at a level. A table is never extended by guesswork."""
    if not table[0][0] <= feet <= table[-1][0]:
        raise InputError(f"{feet:g} ft is outside the table ({table[0][0]:g} to {table[-1][0]:g} ft)")
    return float(np.interp(feet, *np.array(table).T))


def looked_up(table: Sequence[Sequence[float]], values: Array) -> Array:
    """Storages or flows, from levels. A table is never extended, so a level outside it gives NaN."""
    levels, amounts = np.array(table).T
    return np.asarray(np.interp(values, levels, amounts, left=np.nan, right=np.nan))
