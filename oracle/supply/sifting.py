"""Solving an LP in which few of many columns are ever used, as with transfers among many reservoirs."""

from __future__ import annotations

import numpy as np

from oracle.highs import Bounds, Program, basis_of, minimise
from sim.schema import Array, Flags

_TOLERANCE = 1e-7  # HiGHS's own, on reduced costs


def sift(program: Program, bounds: Bounds, optional: Flags) -> tuple[float, Array]:
    """The optimum and its values. The `optional` columns rest at 0, and the LP has a solution without them.

    They are let in, the most promising first, until the duals show that no other would lower the cost.
    """
    rows, cost = program.matrix.shape[0], program.cost
    columns, waiting, start = np.flatnonzero(~optional), optional & (bounds.column_high > 0), None
    while True:
        low, high = bounds.column_low[columns], bounds.column_high[columns]
        part = Program(program.matrix[:, columns], cost[columns])
        optimum = minimise(part, bounds._replace(column_low=low, column_high=high), start, list_basic=True)
        gain = optimum.duals @ program.matrix - cost
        useful = np.flatnonzero(waiting & (gain > _TOLERANCE * program.cost_unit))
        if not useful.size:
            values = np.zeros(len(cost))
            values[columns] = optimum.values
            return optimum.objective, values
        entering = useful[np.argsort(-gain[useful], kind="stable")[: rows // 3]]
        columns, waiting[entering] = np.concatenate([columns, entering]), False
        start = basis_of(optimum.basic, rows, len(columns))
