"""An agent's transfers for a supply task."""

from __future__ import annotations

from typing import Annotated, Any, NoReturn

import numpy as np
from pydantic import StrictFloat, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from sim.errors import InputError, counted
from sim.schema import Array, Many
from sim.submission import Submission, as_number


def _read_transfers(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Plain numbers pass in bulk. Only if that fails are they searched for numbers written as text."""
    days = value.tolist() if isinstance(value, np.ndarray) else value
    try:
        return validate(days)
    except ValidationError:
        return validate(_unquoted(days, levels=3))


def _unquoted(value: object, levels: int) -> object:
    if levels and isinstance(value, list | tuple):
        return [_unquoted(item, levels - 1) for item in value]
    number = as_number(value) if isinstance(value, str) else None
    return value if number is None else number


class SupplySubmission(Submission):
    transfers: Annotated[Many[Many[Many[StrictFloat]]], WrapValidator(_read_transfers)]
    replayed: Any = None
    exact: Any = None

    def plan(self, size: int, horizon: int) -> Array:
        """The transfers by day, sender and receiver. Stopping before the horizon only costs reward."""
        if len(self.transfers) > horizon:
            raise InputError(
                f"transfers: has {counted(len(self.transfers), 'day')} for a horizon of {horizon}"
            )
        plan = np.empty((len(self.transfers), size, size))
        for day, transfers in enumerate(self.transfers):
            plan[day] = square(transfers, size, f"transfers[{day}]")
        if np.isnan(plan).any():
            refuse_nan(plan)
        return plan


def square(transfers: Any, size: int, field: str = "transfers") -> Array:
    """One day's transfers as an array, `(from, to)`."""
    try:
        matrix = np.asarray(transfers, float)
    except (TypeError, ValueError, OverflowError):
        found = "has rows of unequal length, or values that are not numbers"
    else:
        if matrix.shape == (size, size):
            return matrix
        found = f"has the shape {matrix.shape}"
    raise InputError(f"{field}: should be {size} rows (from) of {size} numbers (to), but {found}")


def refuse_nan(values: Array, field: str = "transfers") -> NoReturn:
    place = "".join(f"[{index}]" for index in np.argwhere(np.isnan(values))[0])
    raise InputError(f"{field}{place}: should be a number, not NaN")
