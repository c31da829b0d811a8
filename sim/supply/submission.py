"""An agent's transfers for a supply task."""

from __future__ import annotations

from typing import Annotated, Any, NoReturn

import numpy as np
from pydantic import BeforeValidator, StrictFloat

from sim.errors import InputError
from sim.schema import Array, Many
from sim.submission import Submission


def _as_lists(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else value


class SupplySubmission(Submission):
    transfers: Annotated[Many[Many[Many[StrictFloat]]], BeforeValidator(_as_lists)]
    replayed: Any = None
    exact: Any = None

    def plan(self, size: int, horizon: int) -> Array:
        """`(day, from, to)`. It may stop before the horizon: that costs reward, and is no error."""
        if len(self.transfers) > horizon:
            raise InputError(f"transfers: has {len(self.transfers)} days for a horizon of {horizon}")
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
