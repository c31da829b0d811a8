"""linopy: the model is kept with a persistent solver, which goes on from its basis."""

from __future__ import annotations

import linopy
import numpy as np
import xarray
from linopy.solvers import Solver as Persistent

from benchmarks.peers.matrix import HIGHS_OPTIONS, Array, Decision, Lp

linopy.options["semantics"] = "v1"


class Solver:
    def __init__(self, lp: Lp) -> None:
        self.lp, self.model, self.solver = lp, linopy.Model(sparse=True), None

    def _build(self, low: xarray.DataArray, high: xarray.DataArray) -> None:
        model, (matrix, limit, equalities, cost) = self.model, self.lp.whole
        self.columns = model.add_variables(low, high)
        # linopy takes no sparse matrix, so each row's terms are padded to the longest row's.
        filled = np.arange((terms := np.diff(matrix.indptr)).max()) < terms[:, None]
        coeffs, labels = np.zeros(filled.shape), np.full(filled.shape, -1)
        coeffs[filled], labels[filled] = matrix.data, matrix.indices
        dims, sign = ("row", "_term"), np.where(np.arange(len(limit)) < equalities, "=", "<=")
        rows = linopy.LinearExpression(
            xarray.Dataset({"coeffs": (dims, coeffs), "vars": (dims, labels)}), model
        )
        model.add_constraints(rows, xarray.DataArray(sign, dims="row"), xarray.DataArray(limit, dims="row"))
        total = xarray.Dataset({"coeffs": ("_term", cost), "vars": ("_term", np.arange(len(cost)))})
        model.add_objective(linopy.LinearExpression(total, model))
        self.solver = Persistent.from_name(
            "highs", model, "direct", dict(HIGHS_OPTIONS), track_updates=True, set_names=False
        )

    def __call__(self, known: Decision, commit: Array | None) -> float:
        bounds = self.lp.bounds(known, commit)
        if self.solver is None:
            self._build(*(xarray.DataArray(each, dims="column") for each in bounds))
            result = self.solver.solve()
        else:  # writing in place is much quicker than `Variable.update`
            self.columns.lower.values[:], self.columns.upper.values[:] = bounds
            result = self.solver.solve(self.model, disallow_rebuild=True)
        assert result.status.is_ok
        return result.solution.objective
