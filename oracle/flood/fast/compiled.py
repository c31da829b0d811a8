"""The Pyomo model as matrices: compiled once for each network, then cut and tiled for each decision."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from cachetools import cached
from scipy import sparse

from oracle.flood.limits import FIRST_STAGE, WEATHER, Layout, limits, weather
from oracle.flood.model import template_model
from oracle.flood.segments import parts
from oracle.highs import Bounds, Optimum, Program
from oracle.matrices import matrices_of, matrix_cache
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.schema import Array, Indices

# `decided` marks what belongs to the first stage when its step lies within the commit.
_COLUMN = np.dtype(
    [("position", np.intp), ("step", np.intp), ("weather", bool), ("decided", bool)]
    + [(name, float) for name in ("anchor", "start", "end", "slope", "floor")]
)
_ROW = np.dtype([("step", np.intp), ("decided", bool), ("low", float), ("high", float)])


class Template:
    """One scenario of the whole horizon, with each row and column tagged by its step."""

    def __init__(self, network: Network) -> None:
        self.layout = layout = Layout(network)
        model = template_model(network, layout)
        form = matrices_of(model)

        def column(slope: float, name: str, place: int, step: int, index: int) -> tuple[Any, ...]:
            curve = layout.segments[name][place]
            tags = layout.position(name, place, step), step, name in WEATHER, name in FIRST_STAGE
            return *tags, curve.anchor, *curve.edges[index : index + 2], slope, 0 if index else curve.floor

        columns = zip(form.cost, form.columns, strict=True)
        self.columns = np.array([column(slope, *variable.index()) for slope, variable in columns], _COLUMN)
        rows = zip(form.rows, form.bounds.row_low, form.bounds.row_high, strict=True)
        self.rows = np.array(
            [(row.index()[1], row.parent_component() is model.change, *bounds) for row, *bounds in rows], _ROW
        )
        self.matrix = form.matrix
        self.nbytes = self.columns.nbytes + self.rows.nbytes + 12 * self.matrix.nnz


class _Columns:
    """Some of a template's columns, and how quantities split into them."""

    def __init__(self, columns: Any) -> None:
        self.position, self.anchor, self.start, self.end = (
            columns[name].copy() for name in ("position", "anchor", "start", "end")
        )

    def parts(self, quantities: Array) -> Array:
        return parts(quantities[..., self.position], self.anchor, self.start, self.end)


class Stage:
    """The LPs of one decision: `scenario` for a single future, and `two_stage` for all of them.

    The past and the weather move to the right-hand side. The first stage's rows and columns come first;
    in `two_stage` they stand once, and the rest are repeated for each scenario.
    """

    def __init__(self, template: Template, start: int, commit_steps: int, scenarios: int) -> None:
        self._layout, self._start, self._scenarios = template.layout, start, scenarios

        def first_stage_first(tags: Any, kept: Any) -> tuple[Any, int]:
            first = kept & tags["decided"] & (tags["step"] < start + commit_steps)
            return np.concatenate([np.flatnonzero(first), np.flatnonzero(kept & ~first)]), int(first.sum())

        free = (template.columns["step"] >= start) & ~template.columns["weather"]
        columns, n = first_stage_first(template.columns, free)
        rows, m = first_stage_first(template.rows, template.rows["step"] >= start)
        self._first_columns, self._first_rows = n, m
        cut = template.matrix[rows]
        given = np.flatnonzero(~free & (abs(cut).sum(axis=0) > 0))
        self._free, self._given = _Columns(template.columns[columns]), _Columns(template.columns[given])
        self._given_matrix = cut[:, given]
        self._positions, first, self._quantity = np.unique(
            self._free.position, return_index=True, return_inverse=True
        )
        self._anchors = self._free.anchor[first]
        self._row_low, self._row_high = template.rows["low"][rows], template.rows["high"][rows]

        matrix, cost = cut[:, columns], template.columns["slope"][columns]
        self.floor = float(template.columns["floor"][columns].sum())
        self.scenario = Program(matrix, cost)
        linking, own = (
            sparse.vstack([matrix[m:, :n]] * scenarios),
            sparse.block_diag([matrix[m:, n:]] * scenarios),
        )
        # The sum over scenarios, not the mean, so that the costs match the single scenario's.
        self.two_stage = Program(
            sparse.block_array([[matrix[:m, :n], None], [linking, own]]),
            np.concatenate([cost[:n] * scenarios, np.tile(cost[n:], scenarios)]),
        )
        leeway = np.nan_to_num(self._layout.leeway[self._free.position], posinf=0)
        leeway = abs(matrix).multiply(leeway).max(axis=1).toarray()
        self.row_leeway = self._join_rows(
            [np.where(self._row_low == self._row_high, np.inf, leeway)] * scenarios
        )
        """How far each row of `two_stage` commonly moves. Equations always bind."""
        self.nbytes = 3 * self.scenario.nbytes + self.two_stage.nbytes + self.row_leeway.nbytes

    def scenario_bounds(self, observation: Observation, commit: Array) -> list[Bounds]:
        """Each scenario's LP once the commit is made."""
        low, high, row_low, row_high = self._bounds(observation, commit)
        return [Bounds(low, high, *rows) for rows in zip(row_low, row_high, strict=True)]

    def two_stage_bounds(
        self, observation: Observation, commit: Array | None = None, dams: Indices | None = None
    ) -> Bounds:
        """Over every commit, or over those in which `dams` release as in `commit`."""
        low, high, row_low, row_high = self._bounds(observation, commit, dams)
        return Bounds(self._tile(low), self._tile(high), self._join_rows(row_low), self._join_rows(row_high))

    def committed(self, bounds: Bounds, observation: Observation, commit: Array) -> Bounds:
        """The observation's `two_stage_bounds` for a commit, from those over every commit."""
        low, high = (self._tile(self._free.parts(each)) for each in limits(self._layout, observation, commit))
        return bounds._replace(column_low=low, column_high=high)

    def join(self, by_scenario: Any) -> Any:
        """A value for each column of `two_stage`, from those for the columns of each scenario."""
        n = self._first_columns
        return np.concatenate([by_scenario[0][:n], *(each[n:] for each in by_scenario)])

    def _join_rows(self, by_scenario: Any) -> Any:
        m = self._first_rows
        return np.concatenate([by_scenario[0][:m], *(each[m:] for each in by_scenario)])

    def _tile(self, values: Array) -> Any:
        return self.join([values] * self._scenarios)

    def segments(self) -> tuple[Indices, Array, Array, Array]:
        """For each column of `two_stage`: which of `quantities` it is part of, its anchor, start and end."""
        free = self._free
        return self._owners(), self._tile(free.anchor), self._tile(free.start), self._tile(free.end)

    def _owners(self) -> Any:
        return self.join(self._quantity + len(self._positions) * np.arange(self._scenarios)[:, None])

    def quantities(self, values: Array) -> Array:
        """What the columns of `two_stage` add up to, scenario by scenario. The first has the first stage."""
        anchors = np.tile(self._anchors, self._scenarios)
        return anchors + np.bincount(self._owners(), values, len(anchors))

    def leeway(self) -> Array:
        """How far each of `quantities` commonly moves from one optimum to another."""
        return np.tile(self._layout.leeway[self._positions], self._scenarios)

    def _bounds(self, observation: Observation, commit: Array | None, dams: Indices | None = None) -> Bounds:
        """The columns' bounds, which all scenarios share, and the rows' for each scenario."""
        low, high = limits(self._layout, observation, commit, dams)
        known = weather(self._layout, observation) + np.where(low == high, low, 0.0)
        shift = (self._given_matrix @ self._given.parts(known).T).T
        rows = (np.ascontiguousarray(bound - shift) for bound in (self._row_low, self._row_high))
        return Bounds(self._free.parts(low), self._free.parts(high), *rows)

    def stack(self, solved: list[Optimum]) -> Indices:
        """The basic variables of a start for `two_stage`, from the scenarios' optima under one commit."""
        rows, columns = self.scenario.matrix.shape
        n, m = self._first_columns, self._first_rows
        basic = []
        for index, optimum in enumerate(solved):
            column, row = optimum.basic >= n, -1 - optimum.basic >= m
            moved = optimum.basic + index * ((columns - n) * column - (rows - m) * row)
            basic.append(moved[column | row] if index else moved)
        return np.concatenate(basic)

    def plans(self, optimum: Optimum) -> Array:
        """The releases in an optimum of `two_stage`, `(scenario, dam, step)`. All begin with the commit."""
        values, n = optimum.values, self._first_columns
        by_scenario = np.hstack(
            [np.tile(values[:n], (self._scenarios, 1)), values[n:].reshape(self._scenarios, -1)]
        )
        quantities = np.zeros((self._scenarios, self._layout.size))
        quantities[:, self._free.position] = self._free.anchor
        np.add.at(quantities.T, self._free.position, by_scenario.T)
        return quantities[:, self._layout.at("release", self._start)]

    def marginal_costs(self, optimum: Optimum, name: str) -> Array:
        """What one cfs more of `inflow` or `local` would add to a one-scenario optimum, `(place, step)`."""
        slopes = np.zeros(self._layout.size)
        slopes[self._given.position] = -(self._given_matrix.T @ optimum.duals)
        return slopes[self._layout.at(name, self._start)] + 0.0


@cached(matrix_cache(), key=lambda network: network.key, condition=threading.Condition())
def _template(network: Network) -> Template:
    return Template(network)


def stage_key(observation: Observation) -> tuple[str, int, int, int]:
    """Observations with the same key have the same matrices."""
    network, state = observation.network, observation.state
    return network.key, state.step, observation.commit_steps, len(observation.scenarios)


@cached(matrix_cache(), key=stage_key, lock=threading.Lock())
def stage_of(observation: Observation) -> Stage:
    return Stage(_template(observation.network), *stage_key(observation)[1:])
