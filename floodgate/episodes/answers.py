"""An answer's releases or transfers, as an array."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from floodgate.episodes.near_json import entries
from floodgate.episodes.replies import AnswerForm, plain_name, read_number
from sim.errors import InputError, counted, unknown
from sim.flood.task import FloodTask
from sim.schema import Array, Number


class Dams:
    """Knows each dam by its id and by its name, however it is spelt."""

    def __init__(self, names: Mapping[str, str | None]) -> None:
        self.ids = list(names)
        spellings = {
            (plain_name(name).removesuffix(dropped) + added, dam)
            for dam, full_name in names.items()
            for name in (dam, full_name or dam)
            for dropped in ("", "dam")
            for added in ("", "dam")
        }
        # A spelling that fits two dams names neither.
        claims = Counter(spelling for spelling, _ in spellings)
        self._by_spelling = {
            spelling: dam for spelling, dam in spellings if spelling and claims[spelling] == 1
        }

    @classmethod
    def of(cls, task: FloodTask) -> Dams:
        return cls({dam.id: (dam.meta or {}).get("name") for dam in task.dams})

    def find(self, name: Any) -> str | None:
        return name if name in self.ids else self._by_spelling.get(plain_name(name))


def read_releases(answer: Any, dams: Dams, steps: int, *, may_stop_early: bool = False) -> Array:
    """The releases by dam and step. One number stands for all of a dam's steps.

    With `may_stop_early`, the steps after the last number that is given are NaN.
    """

    def has_shape(value: Any) -> bool:
        return any(dams.find(name) for name, _ in entries(value) or ())

    def padded(numbers: list[float]) -> list[float]:
        return numbers + [math.nan if may_stop_early else numbers[-1]] * (steps - len(numbers))

    def series(dam: str, given: Any) -> list[float]:
        given = _as_lists(given)
        if not _is_list(given):
            return padded([read_number(given, f"the release of {dam}")])
        if len(given) not in (range(1, steps + 1) if may_stop_early else (1, steps)):
            wanted = f"1 to {steps}" if may_stop_early else f"{steps}, or one for them all"
            raise InputError(f"{dam} has {counted(len(given), 'release')}, and needs {wanted}")
        return padded(
            [read_number(each, f"release {index + 1} of {dam}") for index, each in enumerate(given)]
        )

    value, _ = AnswerForm(("releasescfs", "releases"), has_shape, dams.find).last_in(_as_lists(answer))
    pairs = entries(value)
    if pairs is None:
        # Only a program may leave out the names: in a model's text, rows could be steps as well as dams.
        if _is_table(answer) and isinstance(value, list) and len(value) == len(dams.ids):
            return np.array([series(*row) for row in zip(dams.ids, value, strict=True)])
        raise InputError(f"releases_cfs should be an object, with a list for each of {', '.join(dams.ids)}")
    releases: dict[str, list[float]] = {}
    for name, given in pairs:
        if (dam := dams.find(name)) is None:
            raise InputError(unknown("dam", str(name), dams.ids))
        if releases.setdefault(dam, numbers := series(dam, given)) != numbers:
            raise InputError(f"{dam} is given twice, with different releases")
    if absent := [dam for dam in dams.ids if dam not in releases]:
        raise InputError(f"no releases are given for {', '.join(absent)}")
    return np.array([releases[dam] for dam in dams.ids])


def _as_lists(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _is_list(value: Any) -> bool:
    """A parsed object is a tuple too."""
    return isinstance(value, list | tuple) and entries(value) is None


def _is_table(answer: Any) -> bool:
    rows = answer if isinstance(answer, list) else [answer]
    return all(isinstance(row, list | np.ndarray) for row in rows)


def read_transfers(answer: Any, size: int) -> tuple[Array, int]:
    """A day's transfers, a row for each sender and a column for each receiver, and the days they stand."""
    if (matrix := _plain_transfers(answer, size)) is not None:
        return matrix, 1

    def has_shape(value: Any) -> bool:
        return isinstance(value, list) and bool(value) and all(isinstance(row, list) for row in value)

    value, options = AnswerForm(("transfers",), has_shape, options=("days",)).last_in(_as_lists(answer))
    days = 1.0 if options.get("days") is None else read_number(options["days"], "days")
    if days < 1 or not float(days).is_integer():
        raise InputError(f"days should be a whole number from 1, not {days:g}")
    rows, wanted = _as_lists(value), f"transfers should be {size} rows (from) of {size} numbers (to)"
    if not _is_list(rows):
        raise InputError(wanted)
    if len(rows) != size:
        raise InputError(f"{wanted}, but has {counted(len(rows), 'row')}")
    for i, row in enumerate(rows):
        if not _is_list(row) or len(row) != size:
            raise InputError(f"{wanted}, but transfers[{i}] is not a list of {size}")
    numbers = [read_number(rows[i][j], f"transfers[{i}][{j}]") for i, j in np.ndindex(size, size)]
    return np.reshape(numbers, (size, size)), int(days)


def _plain_transfers(answer: Any, size: int) -> Array | None:
    """A program's answer, which needs no searching. None for anything else."""
    if type(answer) is dict and len(answer) == 1:
        with suppress(ValidationError):
            return np.array(_square_matrix(size).validate_python(answer.get("transfers"), strict=True))
    return None


@cache
def _square_matrix(size: int) -> TypeAdapter[list[list[float]]]:
    length = Field(min_length=size, max_length=size)
    return TypeAdapter(Annotated[list[Annotated[list[Number], length]], length])
