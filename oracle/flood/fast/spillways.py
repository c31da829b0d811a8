"""Solving a stage whose outlet tables have kinks, and so binaries."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from oracle.errors import InfeasibleError, UnprovenError
from oracle.flood.fast.stage import Stage, expected_cost
from oracle.highs import Basis, Bounds, Optimum, Program, minimise, search_integer
from sim.flood.observation import Observation
from sim.schema import Array

MAX_WORK = 20_000_000  # nodes × columns: a limit that, unlike one of time, is the same on every machine


def minimise_exactly(
    stage: Stage, observation: Observation, bounds: Bounds, start: Basis | None = None
) -> Optimum:
    """The optimum of `stage.two_stage` with whole binaries. It is an LP's, so it has duals and a basis."""
    relaxed = minimise(stage.two_stage, bounds, start)
    if not stage.layout.structure.kinks:
        return relaxed
    binaries = stage.columns_of("reached")

    def given(reached: Array) -> Optimum:
        low, high = bounds.column_low.copy(), bounds.column_high.copy()
        low[binaries] = high[binaries] = reached
        return minimise(stage.two_stage, bounds._replace(column_low=low, column_high=high), relaxed.basis)

    # Often the relaxed optimum loses nothing by keeping to the stretches that its lakes lie in.
    dams, kinks = zip(*stage.layout.structure.kinks, strict=True)
    before = np.roll(stage.read(relaxed.values, "storage"), 1, axis=-1)
    before[..., 0] = observation.state.storage_af
    with suppress(InfeasibleError):
        rounded = given((before[:, dams] >= np.array(kinks)[:, None]).astype(float))
        if math.isclose(rounded.objective, relaxed.objective, rel_tol=1e-10):
            return rounded

    # Flows are counted in the LP's unit here too, but a binary must stay 0 or 1.
    program, integer = stage.two_stage, np.zeros(len(bounds.column_low), bool)
    integer[binaries] = True
    units = program.units._replace(columns=np.where(integer, 1.0, program.units.columns))
    whole = Program(program.matrix, program.cost, integer, units)
    bound, found, finished = search_integer(whole, bounds, max(1, MAX_WORK // len(integer)))
    if found is None or not finished:
        raise UnprovenError(expected_cost(stage, observation, bound))
    return given(found[binaries].round())
