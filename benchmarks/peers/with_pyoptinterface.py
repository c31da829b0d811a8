"""PyOptInterface: the model is kept, is sent only the bounds that changed, and goes on from its basis."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import pyoptinterface as poi
from pyoptinterface import highs

from benchmarks.peers.matrix import HIGHS_OPTIONS, Array, Decision, Lp


class Solver:
    def __init__(self, lp: Lp) -> None:
        self.lp, self.model, self.sent = lp, highs.Model(), None
        for name, value in HIGHS_OPTIONS.items():
            self.model.set_raw_parameter(name, value)

    def _build(self, bounds: Array) -> None:
        model, (matrix, limit, equalities, cost) = self.model, self.lp.whole
        continuous, linear = poi.VariableDomain.Continuous, poi.ScalarAffineFunction
        self.columns = [model.add_variable(continuous, low, high) for low, high in bounds.T.tolist()]
        values, columns, limits = matrix.data.tolist(), matrix.indices.tolist(), limit.tolist()
        for row, (start, end) in enumerate(pairwise(matrix.indptr.tolist())):
            sense = poi.Eq if row < equalities else poi.Leq
            model.add_linear_constraint(linear(values[start:end], columns[start:end]), sense, limits[row])
        model.set_objective(linear(cost.tolist(), range(len(cost))))

    def __call__(self, known: Decision, commit: Array | None) -> float:
        model, bounds = self.model, self.lp.bounds(known, commit)
        if self.sent is None:
            self._build(bounds)
        else:
            changed = np.flatnonzero((bounds != self.sent).any(axis=0))
            for column, low, high in zip(changed.tolist(), *bounds[:, changed].tolist(), strict=True):
                model.set_variable_bounds(self.columns[column], low, high)
        self.sent = bounds
        model.optimize()
        assert model.get_model_attribute(poi.ModelAttribute.TerminationStatus).name == "OPTIMAL"
        return model.get_obj_value()
