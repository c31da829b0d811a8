"""A live decision's LP without the segments that lie far from its optima, which HiGHS solves much sooner.

A lake or a gauge uses only a stretch of its curve, and HiGHS's time goes mostly by the number of columns.
So the far segments are dropped, and the outermost that remain run on for ever. As curves are convex, that
can only lower a cost, and within the stretch it changes none. An optimum that keeps within every stretch is
therefore the whole LP's. One that does not is never reported: its stretches grow, and it is solved again.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oracle.flood.compiled import Stage
from oracle.flood.segments import parts
from oracle.highs import Basis, Bounds, Optimum, Program, basis_of, minimise
from sim.schema import Array, Indices


class Vertex(NamedTuple):
    """An optimum of a stage's `two_stage`, from which another solve can start."""

    objective: float
    columns: Indices
    """Those that it was solved with, to which `basic` and `basis` refer."""
    basic: Indices
    basis: Basis | None


class WorkingSet:
    """`stage.two_stage` with only the segments that reach between each quantity's `least` and `most`."""

    def __init__(self, stage: Stage, least: Array, most: Array) -> None:
        whole, (quantity, anchor, start, end) = stage.two_stage, stage.segments()
        cost, kept = whole.cost * whole.cost_unit, (end > least[quantity]) & (start < most[quantity])
        self.columns = np.flatnonzero(kept)
        self.program = Program(whole.matrix[:, self.columns], cost[kept])

        # A dropped segment is as full or as empty as it is anywhere in the stretch.
        dropped = np.where(kept, 0.0, parts(least[quantity], anchor, start, end))
        self.dropped_cost, self._shift = float((cost * dropped).sum()), whole.matrix @ dropped
        self._base = stage.quantities(dropped)

        # Each stretch runs to the ends of its outermost segments.
        self._quantity, start, end = quantity[kept], start[kept], end[kept]
        self.least, self.most = least.copy(), most.copy()
        np.minimum.at(self.least, self._quantity, start)
        np.maximum.at(self.most, self._quantity, end)
        self._lowest = np.flatnonzero((start == self.least[self._quantity]) & np.isfinite(start))
        self._highest = np.flatnonzero((end == self.most[self._quantity]) & np.isfinite(end))
        arrays = (each for each in vars(self).values() if isinstance(each, np.ndarray))
        self.nbytes = self.program.nbytes + sum(each.nbytes for each in arrays)

    def narrow(self, bounds: Bounds) -> Bounds:
        """Its bounds, from the whole LP's."""
        low, high = bounds.column_low[self.columns], bounds.column_high[self.columns]
        low[self._lowest], high[self._highest] = -np.inf, np.inf
        return Bounds(low, high, bounds.row_low - self._shift, bounds.row_high - self._shift)

    def quantities(self, optimum: Optimum) -> Array:
        return self._base + np.bincount(self._quantity, optimum.values, len(self._base))

    def start(self, vertex: Vertex) -> Basis:
        """The vertex's basis, translated if it was found before the stretches last grew."""
        if vertex.basis is not None and vertex.columns is self.columns:
            return vertex.basis
        basic, is_column = vertex.basic.copy(), vertex.basic >= 0
        basic[is_column] = np.searchsorted(self.columns[:-1], vertex.columns[basic[is_column]])
        return basis_of(basic, *self.program.matrix.shape)


def first_vertex(stage: Stage, scenarios: list[Optimum]) -> tuple[Vertex, WorkingSet]:
    """The scenarios' optima under one commit as one, and a working set around it."""
    values, leeway = stage.quantities(stage.join([each.values for each in scenarios])), stage.leeway()
    objective, columns = sum(each.objective for each in scenarios), np.arange(len(stage.two_stage.cost))
    vertex = Vertex(objective, columns, stage.stack(scenarios), None)
    return vertex, WorkingSet(stage, values - leeway, values + leeway)


def solve(stage: Stage, bounds: Bounds, vertex: Vertex, working: WorkingSet) -> tuple[Vertex, WorkingSet]:
    """The optimum of `stage.two_stage`, starting from `vertex`, and a working set that holds it."""
    while True:  # each round but the last adds a segment
        start = working.start(vertex)
        optimum = minimise(working.program, working.narrow(bounds), start, list_basic=True, warm=True)
        objective, values = optimum.objective + working.dropped_cost, working.quantities(optimum)
        vertex = Vertex(objective, working.columns, optimum.basic, optimum.basis)
        if np.all((working.least <= values) & (values <= working.most)):
            return vertex, working
        least, most = values - stage.leeway(), values + stage.leeway()
        working = WorkingSet(stage, np.minimum(working.least, least), np.maximum(working.most, most))
