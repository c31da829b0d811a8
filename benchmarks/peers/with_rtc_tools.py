"""RTC-Tools' ensemble optimisation. It transcribes every problem anew, and keeps no basis.

Each member has one scenario's matrix over a vector of its own, and the members agree on the first stage.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import casadi
import numpy as np
from rtctools._internal.alias_tools import AliasRelation
from rtctools.optimization.collocated_integrated_optimization_problem import (
    CollocatedIntegratedOptimizationProblem,
)
from scipy import sparse

from benchmarks.peers.matrix import HIGHS_OPTIONS, Array, Decision, Lp


class Ensemble(CollocatedIntegratedOptimizationProblem):
    ensemble_specific_bounds = True
    alias_relation, dae_residual, ensemble_size, dae_variables, extra_variables = (
        AliasRelation(),
        None,
        0,
        {},
        [],
    )

    def __init__(self, lp: Lp, bounds: Array) -> None:
        self.lp, self.limits, self.ensemble_size = lp, bounds, len(lp.shares)
        self.matrix = casadi.DM(sparse.csc_matrix(lp.scenario.matrix))
        self.extra_variables = [casadi.MX.sym("x", len(lp.scenario.cost))]
        self.dae_variables, self.dae_residual = defaultdict(list, time=[casadi.MX.sym("time")]), casadi.MX()
        super().__init__()

    def times(self, variable: str | None = None) -> Array:
        return np.arange(2.0)  # the least that it takes, as the steps are in the matrix

    def ensemble_member_probability(self, ensemble_member: int) -> float:
        return self.lp.shares[ensemble_member]

    def bounds(self, ensemble_member: int) -> dict[str, Any]:
        return {"x": tuple(self.limits[:, ensemble_member])}

    def objective(self, ensemble_member: int) -> casadi.MX:
        return casadi.dot(self.lp.scenario.cost, self.extra_variable("x", ensemble_member))

    def constraints(self, ensemble_member: int) -> list[tuple[Any, ...]]:
        own, first, (_, limit, equalities, _) = (
            self.extra_variable("x", ensemble_member),
            self.lp.first,
            self.lp.scenario,
        )
        rows = self.matrix @ own, np.where(np.arange(len(limit)) < equalities, 0, -np.inf), limit
        agreed = own[:first] - self.extra_variable("x", 0)[:first], 0, 0
        return [rows, agreed] if ensemble_member else [rows]

    def solver_options(self) -> dict[str, Any]:
        return super().solver_options() | {
            "casadi_solver": "qpsol",
            "solver": "highs",
            "highs": HIGHS_OPTIONS,
        }


class Solver:
    def __init__(self, lp: Lp) -> None:
        self.lp = lp

    def __call__(self, known: Decision, commit: Array | None) -> float:
        problem = Ensemble(self.lp, self.lp.scenario_bounds(known, commit))
        assert problem.optimize()
        return problem.objective_value
