"""Telling a code for a missing value, such as 998877 or −901, from a flood or a true negative flow."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pandas as pd

from sim.io.tables.table import Table
from sim.schema import Array

KEEP = "if it is a true value, write `yes` beside it in a column `keep`"

_CODE_DIGITS = re.compile(
    r"-?(?:([789])\1{3,}\d?(?:\.\1+)?|99+\.9+|99+88+77+)"  # as in 8888, 99998, 999.9 and 998877
    r"|-(?:90[12]|99\d?|([5-8])\2{2,}(?:\.\2+)?)"  # as in −901, −99 and −777
)
_LARGE = 50_000  # in cfs or acre-feet: no river rises so far from nearly nothing, and is back in one step


def find_codes(table: Table, rows: Sequence[int], written: Array, size: float, quantity: str) -> list[int]:
    """Which of `rows`, in order of time, hold a code in a column whose unit has this size."""
    if table.find("filled") is not None:  # a curated record, whose sources were screened
        return []
    keep = table.find("keep")
    values = pd.Series(written[rows], list(rows)).dropna()
    return [
        row
        for row in values.index[are_codes(values, size, quantity)]
        if keep is None or not table.columns[keep][row]
    ]


def are_codes(values: pd.Series[float], size: float, quantity: str) -> pd.Series[bool]:
    """A list of codes is never whole, so they are known by how they stand in their series.

    A code stands alone, or in a run of equal values, far from its neighbours. A flood rises and recedes, and
    the noise that makes an inflow negative does so more than once. Less is asked of a code's usual digits.
    """
    coded = values.isin([value for value in values.unique() if _CODE_DIGITS.fullmatch(f"{value:.10g}")])
    plain = values.mask(coded).abs()

    def neighbour(way: int) -> pd.Series[float]:
        return plain.iloc[::way].ffill().shift().where(values.iloc[::way].diff() != 0).ffill().iloc[::way]

    beside = pd.concat([neighbour(1), neighbour(-1)], axis=1)
    alone = values.abs() > 50 * beside.max(axis=1)
    rest = values[~coded & ~alone]
    highest, lowest = rest.max(), min(rest.min(), 0)
    codes = coded & (values > 4 * beside.max(axis=1)) & (alone | (values > highest))
    codes |= coded & (values < 2 * lowest)
    codes |= alone & (values.abs() > 2 * rest.abs().max()) & (values.abs() * size > _LARGE)
    if quantity in ("inflow_cfs", "local_cfs", "evaporation_cfs"):  # these are balances, and can be negative
        codes |= values < -10 * max(values[values > values.min()].abs().max(), 500 / size)
    elif quantity in ("release_cfs", "flow_cfs") and values[values < 0].nunique() <= 2:
        codes |= values < -beside.min(axis=1).clip(lower=50)  # a river that does flow back does so by degrees
    elif quantity in ("storage_af", "elevation_ft"):
        codes |= (values == 0) & (beside.min(axis=1) > rest.median() / 2) & (rest.median() > 0)
    return codes
