"""Telling a code for a missing value, such as 998877 or −901, from a flood or a true negative flow."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from sim.io.tables.table import Table
from sim.schema import Array, Flags

KEEP = "if it is a true value, write `yes` beside it in a column `keep`"

_CODE_DIGITS = re.compile(
    r"-?(?:([789])\1{3,}\d?(?:\.\1+)?|99+\.9+|99+88+77+)"  # as in 8888, 99998, 999.9 and 998877
    r"|-(?:90[12]|99\d?|([5-8])\2{2,}(?:\.\2+)?)"  # as in −901, −99 and −777
)
_LARGE = 50_000  # in cfs or acre-feet: no river rises so far from nearly nothing, and is back in one step


def find_codes(table: Table, rows: Sequence[int], written: Array, size: float, quantity: str) -> list[int]:
    """Which of `rows`, in order of time, hold a code in a column whose unit has this size."""
    known = np.array(rows, np.intp)[~np.isnan(written[list(rows)])]
    codes: list[int] = known[are_codes(written[known], size, quantity)].tolist()
    if not codes or table.find("filled") is not None:  # a curated record's sources were screened already
        return []
    keep = table.find("keep")
    return [row for row in codes if keep is None or not table.columns[keep][row]]


def are_codes(series: Array, size: float, quantity: str) -> Flags:
    """A list of codes is never whole, so they are known by how they stand in their series.

    A code stands alone, or in a run of equal values, far from its neighbours. A flood rises and recedes, and
    the noise that makes an inflow negative does so more than once. Less is asked of a code's usual digits.
    """
    begins_run = np.diff(series, prepend=np.nan) != 0
    values = series[begins_run]
    sizes = np.abs(values)
    large = np.unique(values[sizes >= 99]).tolist()
    coded = np.isin(values, [value for value in large if _CODE_DIGITS.fullmatch(f"{value:.10g}")])
    if len(values) < 2 or coded.all():
        return np.zeros(len(series), bool)
    # The sizes of the nearest values on each side that have no code's digits.
    plain, at = np.flatnonzero(~coded), np.arange(len(values))
    padded = np.pad(sizes[plain], 1, constant_values=np.nan)
    before, after = padded[np.searchsorted(plain, at)], padded[np.searchsorted(plain, at, "right") + 1]
    smaller, larger = np.fmin(before, after), np.fmax(before, after)

    alone = sizes > 50 * larger
    rest = values[~coded & ~alone]
    codes = coded & (values > 4 * larger) & (alone | (values > rest.max()))
    codes |= coded & (values < 2 * rest.min(initial=0))
    codes |= alone & (sizes > 2 * np.abs(rest).max()) & (sizes * size > _LARGE)
    if quantity in ("inflow_cfs", "local_cfs", "evaporation_cfs"):  # these are balances, and can be negative
        codes |= values < -10 * sizes[values > values.min()].max(initial=500 / size)
    elif quantity in ("release_cfs", "flow_cfs") and len(np.unique(values[values < 0])) <= 2:
        codes |= values < -np.maximum(smaller, 50)  # a river that does flow back does so by degrees
    elif quantity in ("storage_af", "elevation_ft") and (usual := np.median(series)) > 0:
        codes |= (values == 0) & (smaller > usual / 2)
    return np.asarray(codes[begins_run.cumsum() - 1])
