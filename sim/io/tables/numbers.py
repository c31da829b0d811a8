"""Numbers with decimal points or commas, thousands separators, and the agencies' marks for no value."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from sim.errors import InputError
from sim.io.tables.table import Table
from sim.schema import LARGEST, Array

NO_VALUE = (-999.0, -9999.0, -99999.0, -999999.0)

_NO_VALUE_TEXT = re.compile(
    r"|nan|n[/.]?[ad]\.?|null|none|m|miss(ing)?|no ?data|gap|[-–—*?.]+|#[a-z/0]+[!?]?"
    r"|ice|eqp|ssn|dis|bkw|rat|mnt|fld|dry|zfl|pr|tst|art|brt"  # the reasons that the USGS and CDEC give
    r"|[-+]?[0-9][.,]?[0-9]*e\+?3[0-9]",  # about the largest float, which HEC-DSS and NetCDF write
    re.IGNORECASE,
)
_MARKS = {".": ",", ",": "."}  # each decimal mark, and the thousands separator that goes with it
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '’][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"(?:[eE][-+]?[0-9]+)?"
    )
    for mark, group in _MARKS.items()
}
_PLAIN = {mark: str.maketrans({mark: ".", **dict.fromkeys(f"{group} '’")}) for mark, group in _MARKS.items()}


def read_numbers(table: Table, columns: Sequence[int]) -> list[Array]:
    """These columns, with NaN for no value. They share a decimal mark, so one clear cell settles `1,234`."""
    if table.expects_point:
        with suppress(ValueError):
            return [_plain(table.columns[column]) for column in columns]
    readings: dict[str, dict[str, float]] = {}
    needs: dict[str, tuple[int, str]] = {}  # for each mark, the first cell that only it can read
    doubtful = None  # the first cell that the two marks read differently
    for column in columns:
        for cell in dict.fromkeys(table.columns[column]):
            values = readings[cell] = _readings(cell)
            if not values or any(abs(value) > LARGEST for value in values.values()):
                fault = f"is larger than {LARGEST:.0e}" if values else "is not a number"
                raise InputError(f"{table.quote(column, cell)} {fault}")
            if len(values) == 1:
                needs.setdefault(next(iter(values)), (column, cell))
            elif abs(values["."] - values[","]) > 0:
                doubtful = doubtful or (column, cell)
    if len(needs) == 2:
        raise InputError(
            f"{table.quote(*needs[','])} has a decimal comma, but {table.quote(*needs['.'])} has a "
            "decimal point: use one throughout"
        )
    if doubtful and not needs and not table.expects_point:
        raise InputError(
            f"{table.quote(*doubtful)} could hold a decimal mark or a thousands separator: save the "
            "numbers without thousands separators, and one of them with other than three decimals"
        )
    mark = next(iter(needs), ".")
    return [gaps_as_nan(np.array([readings[cell][mark] for cell in table.columns[c]])) for c in columns]


def holds_numbers(cells: Sequence[str]) -> bool:
    return any(not math.isnan(value) for cell in set(cells) for value in _readings(cell).values())


def _plain(cells: list[str]) -> Array:
    """The quick way, for a column as programs write it. Raises `ValueError` for any other."""
    values = np.array([*map(_plain_number, cells)])
    if "_" in "".join(cells) or (np.abs(values) > LARGEST).any():
        raise ValueError
    return gaps_as_nan(values)


def _plain_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        if _NO_VALUE_TEXT.fullmatch(cell):
            return math.nan
        raise


def gaps_as_nan(values: Array) -> Array:
    return np.where(np.isin(values, NO_VALUE), np.nan, values)


def _readings(cell: str) -> dict[str, float]:
    """A cell's value under each decimal mark that can read it."""
    if not cell.isascii():
        if "No" in map(unicodedata.category, cell):  # the footnote's mark in 120¹ would become a digit
            return {}
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if _NO_VALUE_TEXT.fullmatch(cell):
        return dict.fromkeys(_MARKS, math.nan)
    if cell[0] + cell[-1] == "()":  # as accountants write a negative number
        cell = f"-{cell[1:-1]}"
    return {mark: float(cell.translate(_PLAIN[mark])) for mark in _MARKS if _NUMBER[mark].fullmatch(cell)}
