"""The Pyomo model as matrices: one day is compiled for each network, and chained for any number of days."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from cachetools import cached
from scipy import sparse

from oracle.highs import Bounds, Program
from oracle.matrices import matrices_of, matrix_cache
from oracle.supply.model import template_model
from sim.schema import Array, Flags
from sim.supply.physics import SupplyNetwork

_GIVEN = "before", "rain", "demand", "width"


class DayTemplate:
    """One day's LP. What is given moves to the right-hand side, and caps on one variable become bounds."""

    def __init__(self, network: SupplyNetwork, band_prices: Array | None) -> None:
        model = template_model(network, band_prices)
        form = matrices_of(model)
        column = {id(variable): index for index, variable in enumerate(form.columns)}

        def columns(*names: str) -> Any:
            variables = (v for name in names for v in getattr(model, name, {}).values())
            return np.array([column[id(variable)] for variable in variables], np.intp)

        own = columns("transfer", "storage", "shortage", "overflow", "band")
        caps = np.array([row.parent_component().name in ("unmet", "within") for row in form.rows])
        rows, capping = form.matrix[~caps], form.matrix[caps]
        # Picks a day's storage out of its variables.
        storage = sparse.eye_array(len(form.columns), format="csr")[columns("storage")][:, own]
        self.today, self.yesterday = rows[:, own], rows[:, columns("before")] @ storage
        self.given, self.given_caps = rows[:, columns(*_GIVEN)], capping[:, columns(*_GIVEN)]
        self.capped = capping[:, own].indices
        self.cost = form.cost[own]
        low, high, row_low, row_high = form.bounds
        self.bounds = Bounds(low[own], high[own], row_low[~caps], row_high[~caps])
        self.pairs = tuple(np.array(list(model.transfer), np.intp).reshape(-1, 2).T)
        self.nbytes = 2048 + 12 * form.matrix.nnz + 48 * len(own)


class Chain:
    """The LP of `days` days, in which each starts with the storage that the one before it left."""

    def __init__(self, template: DayTemplate, days: int) -> None:
        self._template, self._days = template, days
        today = sparse.kron(sparse.eye_array(days), template.today, format="csc")
        yesterday = sparse.kron(sparse.eye_array(days, k=-1), template.yesterday, format="csc")
        self.program = Program(today + yesterday, np.tile(template.cost, days))
        self.nbytes = self.program.nbytes + template.nbytes

    def bounds(self, storage: Array, weather: Array, widths: Array | None) -> Bounds:
        template, before = self._template, np.zeros((self._days, len(storage)))
        before[0] = storage
        given = np.hstack([a.reshape(self._days, -1) for a in (before, weather, widths) if a is not None]).T
        low, high, row_low, row_high = (np.tile(bound, (self._days, 1)) for bound in template.bounds)
        high[:, template.capped] = -(template.given_caps @ given).T
        shift = (template.given @ given).T
        return Bounds(low.ravel(), high.ravel(), (row_low - shift).ravel(), (row_high - shift).ravel())

    def is_transfer(self) -> Flags:
        return np.tile(np.arange(len(self._template.cost)) < len(self._template.pairs[0]), self._days)

    def transfers(self, values: Array, size: int) -> Array:
        """The plan in a solution, `(day, from, to)`."""
        plan, (sources, targets) = np.zeros((self._days, size, size)), self._template.pairs
        plan[:, sources, targets] = values.reshape(self._days, -1)[:, : len(sources)]
        return plan


def _key(network: SupplyNetwork, band_prices: Array | None, days: int | None = None) -> tuple[Any, ...]:
    return network.key, None if band_prices is None else band_prices.tobytes(), days


@cached(matrix_cache(), key=_key, condition=threading.Condition())
def _template(network: SupplyNetwork, band_prices: Array | None) -> DayTemplate:
    return DayTemplate(network, band_prices)


@cached(matrix_cache(), key=_key, lock=threading.Lock())
def chain_of(network: SupplyNetwork, band_prices: Array | None, days: int) -> Chain:
    return Chain(_template(network, band_prices), days)
