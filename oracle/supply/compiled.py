"""The Pyomo model as matrices: one day is compiled for each network, and chained for any number of days."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pyomo.core as pyo
from cachetools import cached
from pyomo.repn import generate_standard_repn
from scipy import sparse

from oracle.highs import Bounds, Program
from oracle.matrices import Matrices, matrices_of, matrix_cache
from oracle.supply.model import GIVEN, hindsight_model, inflows_and_withdrawals, template_model
from sim.schema import Array, Flags, Indices
from sim.supply.physics import SupplyNetwork

_cache, _cache_lock = matrix_cache(), threading.Condition()


class DayTemplate:
    """One day's LP. Its data moves to the right-hand side, and a row that caps one variable becomes a bound.

    Columns, rows and caps are read from the model, so whatever is added to `define_day` is compiled too.
    """

    def __init__(self, network: SupplyNetwork, band_prices: Array | None) -> None:
        model = template_model(network, band_prices)
        form = matrices_of(model)
        _check_compilable(model, form)
        column = {id(variable): index for index, variable in enumerate(form.columns)}

        # A variable that no row uses has no column, so it is given one of zeros at the end.
        matrix = sparse.hstack([form.matrix, sparse.csr_array((len(form.rows), 1))], format="csr")

        def columns(variables: Iterable[Any]) -> Indices:
            return np.array([column.get(id(variable), len(column)) for variable in variables], np.intp)

        decisions = [v for v in model.component_data_objects(pyo.Var) if id(v) in column and not _is_given(v)]
        own = columns(decisions)
        today, before = matrix[:, own], matrix[:, columns(model.before.values())]
        storage_of_day = sparse.eye_array(matrix.shape[1], format="csr")[columns(model.storage.values())][
            :, own
        ]
        yesterday = before @ storage_of_day
        given = matrix[:, columns(v for name in GIVEN for v in getattr(model, name, {}).values())]

        # A cap reads `decision + data ≤ constant`. Yesterday's storage is a decision, so no cap holds it.
        low, high, row_low, row_high = form.bounds
        is_cap = (np.diff(today.indptr) == 1) & (today.sum(axis=1) == 1) & (row_low == -np.inf)
        is_cap &= np.diff(before.indptr) == 0
        self.today, self.yesterday, self.given = today[~is_cap], yesterday[~is_cap], given[~is_cap]
        self.capped, self.cap_given, self.cap_constant = (
            today[is_cap].indices,
            given[is_cap],
            row_high[is_cap],
        )
        self.cost = form.cost[own]
        self.bounds = Bounds(low[own], high[own], row_low[~is_cap], row_high[~is_cap])
        self.is_transfer = np.array([v.parent_component() is model.transfer for v in decisions])
        pairs = [v.index() for v in compress(decisions, self.is_transfer)]
        self.pairs = tuple(np.array(pairs, np.intp).reshape(-1, 2).T)
        self.nbytes = 2048 + 12 * form.matrix.nnz + 48 * len(own)


def _is_given(variable: Any) -> bool:
    return variable.parent_component().name in GIVEN


def _check_compilable(model: Any, form: Matrices) -> None:
    """Refuse a model whose compiled form would be another LP. Pyomo itself refuses what is not linear."""
    for variable, cost in zip(form.columns, form.cost, strict=True):
        if not variable.is_continuous():
            raise NotImplementedError(f"the supply LP cannot be compiled: {variable} is not continuous")
        if cost and _is_given(variable):
            raise NotImplementedError(f"the supply LP cannot be compiled: {variable} is data, but has a cost")
    if generate_standard_repn(model.cost.expr).constant or not model.cost.is_minimizing():
        raise NotImplementedError(
            "the supply LP cannot be compiled: it must minimise, and have no fixed cost"
        )


class Chain:
    """The LP of `days` days, in which each starts with the storage that the one before it left."""

    def __init__(self, template: DayTemplate, days: int) -> None:
        self._template, self._days = template, days
        today = sparse.kron(sparse.eye_array(days), template.today, format="csc")
        yesterday = sparse.kron(sparse.eye_array(days, k=-1), template.yesterday, format="csc")
        self.program = Program(today + yesterday, np.tile(template.cost, days))
        self.nbytes = self.program.nbytes + template.nbytes

    def bounds(self, storage: Array, weather: Array, widths: Array | None) -> Bounds:
        """The LP's bounds for a starting storage, a weather and, if it has bands, their widths."""
        template, before = self._template, np.zeros((self._days, len(storage)))
        before[0] = storage
        data = before, inflows_and_withdrawals(weather), widths  # in the order of GIVEN
        given = np.hstack([part.reshape(self._days, -1) for part in data if part is not None]).T
        low, high, row_low, row_high = (np.tile(bound, (self._days, 1)) for bound in template.bounds)
        np.minimum.at(high.T, template.capped, template.cap_constant[:, None] - template.cap_given @ given)
        shift = (template.given @ given).T
        return Bounds(low.ravel(), high.ravel(), (row_low - shift).ravel(), (row_high - shift).ravel())

    def is_transfer(self) -> Flags:
        return np.tile(self._template.is_transfer, self._days)

    def transfers(self, values: Array, size: int) -> Array:
        """The plan in a solution, `(day, from, to)`."""
        plan, (sources, targets) = np.zeros((self._days, size, size)), self._template.pairs
        plan[:, sources, targets] = values.reshape(self._days, -1)[:, self._template.is_transfer]
        return plan


@cache
def _check_days_are_chained() -> None:
    """Refuse a `hindsight_model` that states more than its days do, by comparing the two on a small case."""
    ones, pumps, days = np.ones(3), 1 - np.eye(3), 3
    network, weather = SupplyNetwork(2 * ones, pumps, pumps, ones, ones), np.ones((days, 2, 3))
    template, stated = DayTemplate(network, None), matrices_of(hindsight_model(network, ones, weather))
    chained = np.sort(np.tile(template.cost, days))
    rows = days * (template.today.shape[0] + len(template.capped))
    if len(stated.rows) != rows or not np.array_equal(np.sort(stated.cost), chained):
        raise NotImplementedError("the supply LP cannot be compiled: it has rows or costs outside define_day")


def _key(network: SupplyNetwork, band_prices: Array | None, days: int | None = None) -> tuple[Any, ...]:
    return "supply", network.key, None if band_prices is None else band_prices.tobytes(), days


@cached(_cache, key=_key, condition=_cache_lock)
def _template(network: SupplyNetwork, band_prices: Array | None) -> DayTemplate:
    template = DayTemplate(network, band_prices)
    _check_days_are_chained()
    return template


@cached(_cache, key=_key, condition=_cache_lock)
def chain_of(network: SupplyNetwork, band_prices: Array | None, days: int) -> Chain:
    return Chain(_template(network, band_prices), days)
