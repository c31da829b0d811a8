"""A learner's action, checked."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim.errors import InputError
from sim.schema import Array
from sim.supply.submission import refuse_nan


def read_action(action: Any, shape: tuple[int, ...] | None) -> Array:
    """The action as a finite array in Fortran order. It may still lie outside its box."""
    try:
        shares = np.asarray(action, float, order="F")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"action: should be an array of numbers, with the shape {shape}") from None
    if shares.shape != shape:
        raise InputError(f"action: should have the shape {shape}, not {shares.shape}")
    if np.isfinite(shares).all():
        return shares
    if np.isnan(shares).any():
        refuse_nan(shares, "action")
    return shares.clip(-1, 1)
