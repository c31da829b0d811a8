"""A Pyomo model as matrices, and where they are kept."""

from __future__ import annotations

import builtins
import threading
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from scipy import sparse

from oracle.highs import Bounds
from sim.schema import Array

CACHE_BYTES = 64 * 2**20

_PYOMO_IMPORTS, _UNUSED = "pyomo.common.dependencies", ("scipy.stats", "scipy.integrate", "scipy.spatial")
_compiling = threading.Lock()  # Pyomo makes no promise about threads


class Matrices(NamedTuple):
    matrix: Any
    cost: Array
    bounds: Bounds
    columns: list[Any]
    """Each column's variable. Unused ones are left out, and the order is not that of declaration."""
    rows: list[Any]
    """Each row's constraint."""


@cache
def load_pyomo() -> None:
    """Import Pyomo in a fifth of the time. Call this before importing a model.

    Where it finds SciPy, Pyomo imports parts of it that no LP needs. They are skipped here, and SciPy
    still imports each when it is first used.
    """

    def skip_unused(name: str, globals: Any = None, *others: Any, **named: Any) -> Any:
        is_pyomo = globals and globals.get("__name__") == _PYOMO_IMPORTS
        return plain("scipy" if is_pyomo and name in _UNUSED else name, globals, *others, **named)

    with _compiling:
        plain, builtins.__import__ = builtins.__import__, skip_unused
        try:
            import_module(_PYOMO_IMPORTS)
        finally:
            builtins.__import__ = plain


def matrices_of(model: Any) -> Matrices:
    from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat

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


def matrix_cache(budget: int = CACHE_BYTES) -> LRUCache[Any, Any]:
    """For things with `nbytes`. One larger than the budget is kept alone, or every solve would rebuild it."""
    return LRUCache(budget, getsizeof=lambda entry: min(entry.nbytes, budget))
