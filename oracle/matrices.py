"""A Pyomo model as matrices, and where they are kept."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat
from scipy import sparse

from oracle.highs import Bounds
from sim.schema import Array

CACHE_BYTES = 64 * 2**20

_compiling = threading.Lock()  # Pyomo makes no promise about threads


class Matrices(NamedTuple):
    matrix: Any
    cost: Array
    bounds: Bounds
    columns: list[Any]
    """Each column's variable. Unused ones are left out, and the order is not that of declaration."""
    rows: list[Any]
    """Each row's constraint."""


def matrices_of(model: Any) -> Matrices:
    with _compiling:
        form = LinearStandardFormCompiler().write(model, format=StandardFormFormat.MIXED_STANDARD_FORM)
    sense = np.array([row.bound_type for row in form.rows])
    bounds = Bounds(
        np.array([-np.inf if v.lb is None else v.lb for v in form.columns], float),
        np.array([np.inf if v.ub is None else v.ub for v in form.columns], float),
        np.where(sense <= 0, form.rhs, -np.inf),
        np.where(sense >= 0, form.rhs, np.inf),
    )
    rows = [row.constraint for row in form.rows]
    return Matrices(sparse.csr_array(form.A), form.c.toarray()[0], bounds, form.columns, rows)


def matrix_cache() -> LRUCache[Any, Any]:
    """For things with `nbytes`. One larger than the budget is kept alone, or every solve would rebuild it."""
    return LRUCache(CACHE_BYTES, getsizeof=lambda entry: min(entry.nbytes, CACHE_BYTES))
