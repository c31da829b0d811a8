"""The tables of a basin file: storage or flow by level."""

from __future__ import annotations

from collections.abc import Sequence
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


def paired(levels: Array, amounts: Array) -> Pairs:
    return tuple(zip(levels.tolist(), amounts.tolist(), strict=True))


def look_up(table: Pairs, feet: float) -> float:
    """The storage or flow at a level. A table is never extended by guesswork."""
    if not table[0][0] <= feet <= table[-1][0]:
        raise InputError(
            f"{feet:.9g} ft is outside the table ({table[0][0]:.9g} ft to {table[-1][0]:.9g} ft)"
        )
    return float(np.interp(feet, *np.array(table).T))


def looked_up(table: Sequence[Sequence[float]], values: Array) -> Array:
    """The storages or flows at many levels. A table is never extended, so a level outside it gives NaN."""
    levels, amounts = np.array(table).T
    return np.asarray(np.interp(values, levels, amounts, left=np.nan, right=np.nan))
