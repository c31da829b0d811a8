"""A live decision's LP without what lies far from its optima, which HiGHS solves much sooner.

HiGHS's time goes mostly by an LP's size. A lake or a gauge uses only a stretch of its curve, so the far
segments are dropped, and the outermost that remain run on for ever. Most steps lie far below a gauge's
peak and a dam's outlets, so those rows are dropped too. As curves are convex, both can only lower a cost. An
optimum that keeps within every stretch and row is therefore the whole LP's. One that does not is never
reported: the set grows around it, and it is solved again.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oracle.flood.fast.stage import Stage
from oracle.flood.segments import parts
from oracle.highs import Basis, Bounds, Optimum, basis_of, minimise
from sim.schema import Array, Flags, Indices


class Vertex(NamedTuple):
    """An optimum of a stage's `two_stage`, from which another solve can start."""

    objective: float
    variables: Indices
    """The whole LP's number for each of the variables that it was solved with, numbered as in `basic`."""
    basic: Indices
    basis: Basis | None


class WorkingSet:
    """`stage.two_stage` with only some `rows`, and each quantity's segments from `least` to `most`."""

    def __init__(self, stage: Stage, least: Array, most: Array, rows: Flags) -> None:
        whole, quantity, (anchor, start, end) = stage.two_stage, stage.owners, stage.segments()
        kept = (end > least[quantity]) & (start < most[quantity])
        self._columns, self._rows, self._idle = (np.flatnonzero(each) for each in (kept, rows, ~rows))
        self.variables = np.concatenate([self._columns, -1 - self._rows[::-1]])
        self.program = whole.part(rows, kept)

        # A dropped segment is as full or as empty as it is anywhere in the stretch.
        self._dropped = np.where(kept, 0.0, parts(least[quantity], anchor, start, end))
        self.dropped_cost = float((whole.cost * self._dropped).sum())
        self._shift = (whole.matrix @ self._dropped)[rows]

        # Each stretch runs to the ends of its outermost segments.
        quantity, start, end = quantity[kept], start[kept], end[kept]
        self._least, self._most = least.copy(), most.copy()
        np.minimum.at(self._least, quantity, start)
        np.maximum.at(self._most, quantity, end)
        self._lowest = np.flatnonzero((start == self._least[quantity]) & np.isfinite(start))
        self._highest = np.flatnonzero((end == self._most[quantity]) & np.isfinite(end))
        arrays = (each for each in vars(self).values() if isinstance(each, np.ndarray))
        self.nbytes = self.program.nbytes + sum(each.nbytes for each in arrays)

    def narrow(self, bounds: Bounds) -> Bounds:
        """Restrict the full LP's bounds to this set."""
        low, high = bounds.column_low[self._columns], bounds.column_high[self._columns]
        low[self._lowest], high[self._highest] = -np.inf, np.inf
        return Bounds(low, high, *(bound[self._rows] - self._shift for bound in bounds[2:]))

    def values(self, optimum: Optimum) -> Array:
        """The whole LP's values, from an optimum of this set."""
        values = self._dropped.copy()
        values[self._columns] = optimum.values
        return values

    def duals(self, optimum: Optimum) -> Array:
        """Likewise. A dropped row does not bind."""
        duals = np.zeros(len(self._rows) + len(self._idle))
        duals[self._rows] = optimum.duals
        return duals

    def around(self, stage: Stage, bounds: Bounds, values: Array) -> WorkingSet:
        """This set if it holds these values of the whole LP, and otherwise a larger one that does."""
        quantities, slack = stage.quantities(values), _slack(stage, bounds, values)[self._idle]
        if (slack >= 0).all() and ((self._least <= quantities) & (quantities <= self._most)).all():
            return self
        rows, leeway = np.ones(len(stage.row_leeway), bool), stage.leeway()
        rows[self._idle] = slack <= stage.row_leeway[self._idle]
        least, most = (
            np.minimum(self._least, quantities - leeway),
            np.maximum(self._most, quantities + leeway),
        )
        return WorkingSet(stage, least, most, rows)

    def start(self, stage: Stage, vertex: Vertex) -> Basis:
        """The vertex's basis, translated if it is another set's: new rows are basic, and new columns not."""
        if vertex.basis is not None and vertex.variables is self.variables:
            return vertex.basis
        basic = _variables(stage) < 0
        basic[vertex.variables], basic[vertex.variables[vertex.basic]] = False, True
        return basis_of(np.flatnonzero(basic[self.variables]), *self.program.matrix.shape)


def first_vertex(stage: Stage, bounds: Bounds, scenarios: list[Optimum]) -> tuple[Vertex, WorkingSet]:
    """The scenarios' optima under one commit as one, and a working set around it."""
    values = stage.join([each.values for each in scenarios])
    quantities, leeway = stage.quantities(values), stage.leeway()
    rows = _slack(stage, bounds, values) <= stage.row_leeway
    vertex = Vertex(stage.total(scenarios), _variables(stage), stage.stack(scenarios), None)
    return vertex, WorkingSet(stage, quantities - leeway, quantities + leeway, rows)


def solve(
    stage: Stage, bounds: Bounds, vertex: Vertex, working: WorkingSet
) -> tuple[Vertex, WorkingSet, Optimum]:
    """The optimum of `stage.two_stage`, starting from `vertex`; a set that holds it; and that set's."""
    while True:  # each round but the last adds a segment or a row
        used, start = working, working.start(stage, vertex)
        optimum = minimise(used.program, used.narrow(bounds), start, list_basic=True, warm=True)
        vertex = Vertex(optimum.objective + used.dropped_cost, used.variables, optimum.basic, optimum.basis)
        if (working := used.around(stage, bounds, used.values(optimum))) is used:
            return vertex, working, optimum


def _variables(stage: Stage) -> Indices:
    rows, columns = stage.two_stage.matrix.shape
    return np.concatenate([np.arange(columns), np.arange(-rows, 0)])


def _slack(stage: Stage, bounds: Bounds, values: Array) -> Array:
    activity = stage.two_stage.matrix @ values
    return np.minimum(activity - bounds.row_low, bounds.row_high - activity)
