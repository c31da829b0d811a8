"""The one place that calls HiGHS: matrices and bounds in, a checked optimum out."""

from __future__ import annotations

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import highspy
import numpy as np
from scipy import sparse

from oracle.errors import InfeasibleError, SolverError
from sim.schema import Array, Flags, Indices

Basis: TypeAlias = highspy.HighsBasis

TIME_LIMIT_ENV, TIME_LIMIT = "FLOODGATE_SOLVE_SECONDS", 600.0

_Status = highspy.HighsModelStatus
# Warm starts take few iterations, so presolve and exact edge weights cost more than they save.
_QUICK = {"presolve": "off", "simplex_dual_edge_weight_strategy": 1}
# HiGHS's own scaling would undo ranked units, and its noise on the costs would drown the least of them.
_RANKED = _QUICK | {"simplex_scale_strategy": 0, "dual_simplex_cost_perturbation_multiplier": 0.0}
# Running a route backwards magnifies rounding at every step, so a factorisation may need safer pivots.
_STABLE = {"factor_pivot_threshold": 0.5}
_PROVEN = {"mip_rel_gap": 1e-8, "mip_abs_gap": 1e-8, "mip_feasibility_tolerance": 1e-8}


class Bounds(NamedTuple):
    column_low: Array
    column_high: Array
    row_low: Array
    row_high: Array


class Units(NamedTuple):
    """What HiGHS is to count as 1, as its tolerances are absolute."""

    columns: Array
    rows: Array
    ranked: bool = False
    """Whether they also steer the search: the smaller a unit, the sooner its bounds are looked after."""


class Program:
    """The matrix and costs of a family of LPs that differ only in their bounds."""

    def __init__(
        self, matrix: Any, cost: Array, integer: Flags | None = None, units: Units | None = None
    ) -> None:
        self.matrix, self.cost = sparse.csc_array(matrix), cost
        self.units = units = units or Units(np.ones(len(cost)), np.ones(matrix.shape[0]))
        self.cost_unit = _cost_unit(cost * units.columns)
        self.integrality = np.zeros(len(cost), np.int32) if integer is None else integer.astype(np.int32)
        factors = np.repeat(units.columns, np.diff(self.matrix.indptr)) / units.rows[self.matrix.indices]
        self.scaled_entries = self.matrix.data * factors
        self.scaled_cost = cost * units.columns / self.cost_unit

    def part(self, rows: Flags, columns: Flags) -> Program:
        """The same LP with only some rows and columns."""
        matrix = self.matrix
        kept = rows[matrix.indices] & np.repeat(columns, np.diff(matrix.indptr))
        starts = np.append(0, kept).cumsum(dtype=np.int32)[matrix.indptr[np.append(columns, True)]]
        entries = matrix.data[kept], rows.cumsum(dtype=np.int32)[matrix.indices[kept]] - 1, starts
        units = self.units._replace(columns=self.units.columns[columns], rows=self.units.rows[rows])
        shape = len(units.rows), len(units.columns)
        return Program(sparse.csc_array(entries, shape), self.cost[columns], units=units)

    @property
    def nbytes(self) -> int:
        return int(20 * self.matrix.nnz + 32 * len(self.cost) + 8 * self.matrix.shape[0])


def _cost_unit(cost: Array) -> float:
    """Bring the costs near 1, but keep the least far above the tolerance. A power of two loses no digits."""
    sizes = np.log2(np.abs(cost[cost != 0]))
    return 2.0 ** round(min((sizes.min() + sizes.max()) / 2, sizes.min() + 9)) if sizes.size else 1.0


@dataclass(frozen=True)
class Optimum:
    objective: float
    values: Array
    basis: Basis
    basic: Indices
    """The basic variables, if they were asked for: a column's index, or −1 − a row's."""
    _solution: highspy.HighsSolution
    _program: Program

    @property
    def duals(self) -> Array:
        """How the objective changes with each row's bound."""
        return np.array(self._solution.row_dual) * self._program.cost_unit / self._program.units.rows


class _Held(NamedTuple):
    """The LP that a solver still has, and where it ended."""

    program: Program
    bounds: Bounds
    basis: Basis


class _Solvers(threading.local):
    """One solver for each thread, which keeps its working memory from one LP to the next."""

    def __init__(self) -> None:
        self.highs: Any = highspy.Highs()  # its type stubs lack methods that it has
        self.holds: _Held | None = None


_solvers = _Solvers()


def minimise(
    program: Program,
    bounds: Bounds,
    start: Basis | None = None,
    *,
    list_basic: bool = False,
    warm: bool = False,
) -> Optimum:
    """Solve from the basis `start`, or from cold.

    The result depends on the arguments alone, except that with `warm` and a `start`, the last digits and the
    choice among ties may depend on the thread's last solve, as only what differs from it is sent.
    """
    highs, held, _solvers.holds = _solvers.highs, _solvers.holds if warm and start else None, None
    # Without noise on the costs the simplex could stall, so it gives way to the next attempt in good time.
    patience = {"simplex_iteration_limit": 10 * sum(program.matrix.shape)}
    quick = _RANKED | patience if program.units.ranked else _QUICK
    # A poor start can fail where HiGHS's defaults succeed, so only they may call an LP infeasible.
    for basis, options in (start, quick), (start, quick | _STABLE), (None, quick | _STABLE), (None, _STABLE):
        status, held = _run(highs, program, bounds, basis, options, held), None
        if status == _Status.kTimeLimit:
            break
        if status == _Status.kOptimal and (optimum := _checked(highs, program, bounds, list_basic)):
            _solvers.holds = _Held(program, bounds, optimum.basis) if warm else None
            return optimum
    _require_optimum(highs, status)
    raise SolverError("HiGHS found no optimum that keeps the LP's rows")


def _checked(highs: Any, program: Program, bounds: Bounds, list_basic: bool) -> Optimum | None:
    """HiGHS's optimum, unless rounding has spoilt it, which HiGHS itself can miss."""
    solution = highs.getSolution()
    scaled = np.fromiter(solution.col_value, float, len(program.cost))
    values = scaled * program.units.columns
    activity = program.matrix @ values
    beyond = np.maximum(bounds.row_low - activity, activity - bounds.row_high) / program.units.rows
    if not beyond.max(initial=0) <= 1e-6 + 1e-12 * np.abs(scaled).max(initial=0):
        return None
    basic = highs.getBasicVariables()[1] if list_basic else np.empty(0, np.intp)
    return Optimum(
        highs.getObjectiveValue() * program.cost_unit, values, highs.getBasis(), basic, solution, program
    )


# Presolve, heuristics and strong branching are not counted in nodes, and can take minutes for little gain.
_FEW_NODES = {
    "presolve": "off",
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_pscost_minreliable": 0,
    "mip_allow_cut_separation_at_nodes": False,
}


class IntegerOptimum(NamedTuple):
    bound: float
    """No solution costs less. It is the optimum if the search `finished`."""
    values: Array | None
    """The best solution that was found, if any."""
    finished: bool


def search_integer(program: Program, bounds: Bounds, max_nodes: int | None = None) -> IntegerOptimum:
    """Branch and bound. A limit of nodes, unlike one of time, stops at the same place on every machine."""
    highs, stop = highspy.Highs(), threading.Event()
    highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))
    options: dict[str, Any] = (
        _PROVEN if max_nodes is None else _PROVEN | _FEW_NODES | {"mip_max_nodes": max_nodes}
    )
    with ThreadPoolExecutor(1) as pool:  # it may take minutes, and only a waiting thread sees Ctrl-C
        try:
            status = pool.submit(_run, highs, program, bounds, None, options).result()
        finally:
            stop.set()
    finished, solution = status != _Status.kSolutionLimit, highs.getSolution()
    if finished:
        _require_optimum(highs, status)
    bound = highs.getObjectiveValue() if finished else highs.getInfo().mip_dual_bound
    values = np.array(solution.col_value) * program.units.columns if solution.value_valid else None
    return IntegerOptimum(bound * program.cost_unit, values, finished)


def _require_optimum(highs: Any, status: Any) -> None:
    if status in (_Status.kInfeasible, _Status.kUnboundedOrInfeasible):
        raise InfeasibleError("the LP has no solution")
    if status == _Status.kTimeLimit:
        raise SolverError(
            f"HiGHS found no optimum within {_time_limit():g} s; {TIME_LIMIT_ENV} sets this limit"
        )
    if status != _Status.kOptimal:
        raise SolverError(f"HiGHS found no optimum: {highs.modelStatusToString(status)}")


def _time_limit() -> float:
    """The seconds that one solve may take."""
    given = os.environ.get(TIME_LIMIT_ENV) or TIME_LIMIT
    with suppress(ValueError):
        if float(given) > 0:
            return float(given)
    raise SolverError(f"{TIME_LIMIT_ENV}: should be a number of seconds above 0, not {given!r}")


def _run(
    highs: Any,
    program: Program,
    bounds: Bounds,
    start: Basis | None,
    options: dict[str, Any],
    held: _Held | None = None,
) -> Any:
    # A thread's first solve fixes how many threads HiGHS may use on it. Leave that choice to the user's
    # own solves: go along with it if it is made, and otherwise undo ours.
    chosen = highs.getThreadSchedulerNumThreads() > 0
    highs.resetOptions()
    deadline = highs.getRunTime() + _time_limit()  # its clock counts all that it has ever run
    always = {"output_flag": False, "threads": 0 if chosen else 1, "time_limit": deadline}
    for option, value in (always | options).items():
        highs.setOptionValue(option, value)
    if _load(highs, program, bounds, held) == highspy.HighsStatus.kError:
        return _Status.kLoadError
    if start is not None and not (held and held.program is program and held.basis is start):
        highs.setBasis(start)
    highs.run()
    if not chosen:
        highs.resetThreadScheduler(True)
    return highs.getModelStatus()


def _load(highs: Any, program: Program, bounds: Bounds, held: _Held | None) -> Any:
    matrix, units = program.matrix, program.units
    scaled = [
        each / unit for each, unit in zip(bounds, (units.columns,) * 2 + (units.rows,) * 2, strict=True)
    ]
    if held and held.program is program:
        for change, at in (highs.changeColsBounds, 0), (highs.changeRowsBounds, 2):
            moved = np.flatnonzero((bounds[at] != held.bounds[at]) | (bounds[at + 1] != held.bounds[at + 1]))
            status = change(len(moved), moved, scaled[at][moved], scaled[at + 1][moved])
            if status == highspy.HighsStatus.kError:
                break
        return status
    return highs.passModel(
        *(matrix.shape[1], matrix.shape[0], matrix.nnz),
        *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), 0.0),
        *(program.scaled_cost, *scaled, matrix.indptr, matrix.indices),
        *(program.scaled_entries, program.integrality),
    )


def basis_of(basic: Indices, rows: int, columns: int) -> Basis:
    """The basis with these basic variables. HiGHS puts the others at the bounds that suit their costs."""
    status = np.full(columns + rows, highspy.HighsBasisStatus.kNonbasic, dtype=object)
    status[basic] = highspy.HighsBasisStatus.kBasic
    basis = Basis()
    basis.col_status, basis.row_status = status[:columns].tolist(), status[: columns - 1 : -1].tolist()
    basis.valid, basis.alien = True, False
    return basis
