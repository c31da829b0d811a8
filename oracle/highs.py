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
_STEEPEST_EDGE = {"simplex_dual_edge_weight_strategy": 2}
_PROVEN = {"mip_rel_gap": 1e-8, "mip_abs_gap": 1e-8, "mip_feasibility_tolerance": 1e-8}


class Bounds(NamedTuple):
    column_low: Array
    column_high: Array
    row_low: Array
    row_high: Array


class Program:
    """The matrix and costs of a family of LPs that differ only in their bounds."""

    def __init__(
        self,
        matrix: Any,
        cost: Array,
        integer: Flags | None = None,
        *,
        unit: float = 1.0,
        cost_unit: float | None = None,
    ) -> None:
        """HiGHS's tolerances are absolute, so it counts an LP's values in `unit`, and costs likewise."""
        self.matrix, self.unit, self.cost_unit = sparse.csc_array(matrix), unit, cost_unit or _cost_unit(cost)
        self.cost = cost / self.cost_unit
        self.integrality = np.zeros(len(cost), np.int32) if integer is None else integer.astype(np.int32)

    def like(self, matrix: Any, cost: Array) -> Program:
        """Another LP in the same units."""
        return Program(matrix, cost, unit=self.unit, cost_unit=self.cost_unit)

    @property
    def nbytes(self) -> int:
        return int(12 * self.matrix.nnz + 16 * len(self.cost))


def _cost_unit(cost: Array) -> float:
    """Bring the costs near 1, but keep the least far above the tolerance. A power of two loses no digits."""
    sizes = np.log2(np.abs(cost[cost != 0]))
    return 2.0 ** round(min((sizes.min() + sizes.max()) / 2, sizes.min() + 9)) if sizes.size else 1.0


@dataclass(frozen=True)
class Optimum:
    objective: float
    basis: Basis
    basic: Indices
    """The basic variables, if they were asked for: a column's index, or −1 − a row's."""
    _solution: highspy.HighsSolution
    _unit: float
    _cost_unit: float

    @property
    def values(self) -> Array:
        values = self._solution.col_value
        return np.fromiter(values, float, len(values)) * self._unit

    @property
    def duals(self) -> Array:
        """How the objective changes with each row's bound."""
        return np.array(self._solution.row_dual) * self._cost_unit


_Held: TypeAlias = tuple[Program, Bounds]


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
    far: bool = False,
) -> Optimum:
    """Solve from the basis `start`, or from cold. If it is `far`, exact edge weights repay their cost.

    The result depends on the arguments alone, except that if `warm`, the last digits and the choice among
    ties may depend on the thread's last solve: where only columns' bounds differ, only those are sent.
    """
    highs, held, _solvers.holds = _solvers.highs, _solvers.holds if warm else None, None
    if program.unit != 1:
        bounds = Bounds(*(each / program.unit for each in bounds))
    status = _run(highs, program, bounds, start, _QUICK | (_STEEPEST_EDGE if far else {}), held)
    if status not in (_Status.kOptimal, _Status.kTimeLimit):
        # A poor start can fail where HiGHS's defaults succeed, so only they may call an LP infeasible.
        status = _run(highs, program, bounds, None, {})
    _require_optimum(highs, status)
    _solvers.holds = (program, bounds) if warm else None
    return Optimum(
        highs.getObjectiveValue() * program.cost_unit * program.unit,
        highs.getBasis(),
        highs.getBasicVariables()[1] if list_basic else np.empty(0, np.intp),
        highs.getSolution(),
        program.unit,
        program.cost_unit,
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
    values = np.array(solution.col_value) if solution.value_valid else None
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
    if start is not None:
        highs.setBasis(start)
    highs.run()
    if not chosen:
        highs.resetThreadScheduler(True)
    return highs.getModelStatus()


def _load(highs: Any, program: Program, bounds: Bounds, held: _Held | None) -> Any:
    low, high, *rows = bounds
    if held and held[0] is program and all(map(np.array_equal, held[1][2:], rows)):
        changed = np.flatnonzero((low != held[1].column_low) | (high != held[1].column_high))
        return highs.changeColsBounds(len(changed), changed, low[changed], high[changed])
    matrix = program.matrix
    return highs.passModel(
        *(matrix.shape[1], matrix.shape[0], matrix.nnz),
        *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), 0.0),
        *(program.cost, *bounds, matrix.indptr, matrix.indices, matrix.data, program.integrality),
    )


def basis_of(basic: Indices, rows: int, columns: int) -> Basis:
    """The basis with these basic variables. HiGHS puts the others at the bounds that suit their costs."""
    status = np.full(columns + rows, highspy.HighsBasisStatus.kNonbasic, dtype=object)
    status[basic] = highspy.HighsBasisStatus.kBasic
    basis = Basis()
    basis.col_status, basis.row_status = status[:columns].tolist(), status[: columns - 1 : -1].tolist()
    basis.valid, basis.alien = True, False
    return basis
