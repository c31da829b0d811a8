"""A decision's LPs as matrices: its rows with a column for each segment, repeated for each scenario."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from cachetools import cached
from scipy import sparse

from oracle.flood.fast.template import cut_of
from oracle.flood.fast.units import scale_of, units_of
from oracle.flood.layout import WEATHER, Layout
from oracle.flood.limits import limits, weather
from oracle.flood.segments import parts
from oracle.flood.structure import Structure
from oracle.highs import Bounds, Optimum, Program, Units
from oracle.matrices import matrix_cache
from sim.flood.observation import Observation
from sim.schema import Array, Indices


class Stage:
    """The LPs of one decision: `scenario` for a single future, and `two_stage` for all of them.

    The past and the weather move to the right-hand side. The first stage's rows and columns come first;
    in `two_stage` they stand once, and the rest are repeated for each scenario.
    """

    def __init__(self, observation: Observation, structure: Structure) -> None:
        self.layout = layout = Layout(observation, structure)
        self._cut = cut = cut_of(layout)
        self._check_past(observation)
        segments, scenarios = layout.segments, observation.scenarios
        chosen, self._quantity = segments.of_values(cut.free)
        self._position = segments.owner[chosen]
        self._start, self._end = segments.start[chosen], segments.end[chosen]
        self._anchor, self._scenarios = segments.anchor[self._position], len(scenarios)
        self._first_columns = int(np.searchsorted(self._quantity, cut.first_free))
        self._anchored = cut.matrix @ segments.anchor[cut.free]
        self.floor = float(segments.floor[cut.free].sum())

        # Costs are summed over the scenarios, not averaged, so that they match the single scenario's.
        self._weights = np.ones(len(scenarios))
        if scenarios.probabilities is not None:
            self._weights = scenarios.shares * len(scenarios)
        matrix, cost = cut.matrix[:, self._quantity], segments.slope[chosen]
        columns, rows, ranked = units_of(observation, layout, cut)
        units = Units(columns[self._quantity], rows, ranked)
        self.scenario = Program(matrix, cost, units=units)
        summed = self.join(np.outer(self._weights, cost))
        summed[: self._first_columns] = cost[: self._first_columns] * len(scenarios)
        units = Units(self._tile(units.columns), self._join_rows([rows] * len(scenarios)), ranked)
        self.two_stage = Program(self._repeated(matrix), summed, units=units)
        self.owners = self.join(self._quantity + len(cut.free) * np.arange(len(scenarios))[:, None])
        """For each column of `two_stage`: which of `quantities` it is part of."""
        self._anchors = np.tile(segments.anchor[cut.free], len(scenarios))
        self._leeway, row_leeway = self._leeways(observation)
        self.row_leeway = self._join_rows([row_leeway] * len(scenarios))
        """How far each row of `two_stage` commonly moves. Equations always bind."""
        self.nbytes = 6 * self.scenario.nbytes + self.two_stage.nbytes + 3 * self.owners.nbytes

    def _check_past(self, observation: Observation) -> None:
        low, high = limits(self.layout, observation)
        known = low == high
        for name in WEATHER:
            known[self.layout.at(name)] = True
        assert known[self._cut.given].all(), "the model reads a past value that `limits` does not fix"

    def _repeated(self, matrix: Any) -> Any:
        entries, (m, n) = matrix.tocoo(), (self._cut.first_rows, self._first_columns)
        rows, columns = matrix.shape[0] - m, matrix.shape[1] - n
        scenario = np.arange(self._scenarios, dtype=np.int32)[:, None]
        kept = (entries.row >= m) | (scenario == 0)
        where = entries.row + scenario * rows, entries.col + scenario * columns * (entries.col >= n)
        return sparse.csc_array(
            (np.broadcast_to(entries.data, kept.shape)[kept], (where[0][kept], where[1][kept])),
            shape=(m + self._scenarios * rows, n + self._scenarios * columns),
        )

    def _leeways(self, observation: Observation) -> tuple[Array, Array]:
        """How far each quantity and row commonly moves between optima. Only the speed depends on it.

        A quantity with limits in live mode must have no finite leeway, as a working set drops its bounds.
        """
        layout, cut, network = self.layout, self._cut, observation.network
        leeway, span = (
            np.zeros(layout.size),
            network.limits["release_max_cfs"] - network.limits["release_min_cfs"],
        )
        unit = scale_of(observation).unit
        leeway[layout.at("storage")] = unit + 3 * span * network.af_per_cfs
        for flows, feeders in zip(layout.at("flow"), layout.structure.feeders[len(span) :], strict=True):
            leeway[flows] = unit + sum(w * span.item(dam) for dam, _, w in feeders) / 4
        moved = leeway.copy()
        moved[layout.at("release")] = span / 4
        moved[layout.at("storage")] /= 8
        rows = np.where(cut.low == cut.high, np.inf, abs(cut.matrix) @ moved[cut.free])
        return np.where(leeway > 0, leeway, np.inf)[cut.free], rows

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
        low, high = (self._tile(self._parts(each)) for each in limits(self.layout, observation, commit))
        return bounds._replace(column_low=low, column_high=high)

    def _bounds(self, observation: Observation, commit: Array | None, dams: Indices | None = None) -> Bounds:
        """The columns' bounds, which all scenarios share, and the rows' for each scenario."""
        cut, (low, high) = self._cut, limits(self.layout, observation, commit, dams)
        known = weather(self.layout, observation) + np.where(low == high, low, 0.0)
        shift = (cut.given_matrix @ known[:, cut.given].T).T + self._anchored
        rows = (np.ascontiguousarray(bound - shift) for bound in (cut.low, cut.high))
        return Bounds(self._parts(low), self._parts(high), *rows)

    def _parts(self, values: Array) -> Array:
        return parts(values[self._position], self._anchor, self._start, self._end)

    def join(self, by_scenario: Any) -> Any:
        """A value for each column of `two_stage`, from those for the columns of each scenario."""
        n = self._first_columns
        return np.concatenate([by_scenario[0][:n], *(each[n:] for each in by_scenario)])

    def _join_rows(self, by_scenario: Any) -> Any:
        m = self._cut.first_rows
        return np.concatenate([by_scenario[0][:m], *(each[m:] for each in by_scenario)])

    def _tile(self, values: Any) -> Any:
        return self.join([values] * self._scenarios)

    def total(self, solved: Sequence[Optimum]) -> float:
        """The objective of `two_stage`, from each scenario's under one commit."""
        return float(self._weights @ [each.objective for each in solved])

    def stack(self, solved: Sequence[Optimum]) -> Indices:
        """The basic variables of a start for `two_stage`, from the scenarios' optima under one commit."""
        rows, columns = self.scenario.matrix.shape
        n, m = self._first_columns, self._cut.first_rows
        basic = []
        for index, optimum in enumerate(solved):
            column, row = optimum.basic >= n, -1 - optimum.basic >= m
            moved = optimum.basic + index * ((columns - n) * column - (rows - m) * row)
            basic.append(moved[column | row] if index else moved)
        return np.concatenate(basic)

    def segments(self) -> tuple[Array, Array, Array]:
        """The anchor, start and end of each column of `two_stage`."""
        return self._tile(self._anchor), self._tile(self._start), self._tile(self._end)

    def quantities(self, values: Array) -> Array:
        """What the columns of `two_stage` add up to, scenario by scenario. The first has the first stage."""
        return self._anchors + np.bincount(self.owners, values, len(self._anchors))

    def leeway(self) -> Array:
        """How far each of `quantities` commonly moves from one optimum to another."""
        return np.tile(self._leeway, self._scenarios)

    def read(self, values: Array, name: str) -> Array:
        """A quantity in a solution of `two_stage`, `(scenario, place, step)` from the decision on."""
        free, first = self.quantities(values).reshape(self._scenarios, -1), self._cut.first_free
        free[:, :first] = free[0, :first]
        by_position = np.zeros((self._scenarios, self.layout.size))
        by_position[:, self._cut.free] = free
        return by_position[:, self._ahead(name)]

    def columns_of(self, name: str) -> Indices:
        """The columns of a second-stage quantity that has no curve, in the shape that `read` gives."""
        column = np.zeros(self.layout.size, np.intp)
        column[self._position] = np.arange(len(self._position))
        own = len(self._position) - self._first_columns
        return column[self._ahead(name)] + own * np.arange(self._scenarios)[:, None, None]

    def expected(self, amounts: Array, name: str) -> Array:
        """Amounts for the columns of `two_stage`, summed to a quantity's `(place, step)`, for a scenario."""
        sums = np.bincount(self._tile(self._position), amounts, self.layout.size)
        return sums[self._ahead(name)] / self._scenarios

    def marginal_costs(self, optimum: Optimum, name: str) -> Array:
        """What one cfs more of `inflow` or `local` would add to a one-scenario optimum, `(place, step)`."""
        slopes = np.zeros(self.layout.size)
        slopes[self._cut.given] = -(self._cut.given_matrix.T @ optimum.duals)
        return slopes[self._ahead(name)] + 0.0

    def _ahead(self, name: str) -> Indices:
        return self.layout.at(name, max(self.layout.steps.start, self.layout.quantities[name].steps.start))


def expected_cost(stage: Stage, observation: Observation, total: float) -> float:
    """The expected cost of the whole horizon, from the `total` of the scenarios' objectives."""
    return observation.state.cost + stage.floor + total / len(observation.scenarios)


def stage_key(observation: Observation, *, exact: bool = False) -> Hashable:
    """Observations with the same key have the same matrices."""
    network, scenarios = observation.network, observation.scenarios
    # Only the structure of exact outlets depends on more than the network and the mode.
    structure = Structure.of(observation, exact=True) if exact or observation.mode == "plan" else None
    steps = observation.state.step, observation.commit_steps
    return network.key, structure, steps, scenarios.shares.tobytes(), scale_of(observation)


STAGES = matrix_cache()


@cached(STAGES, key=stage_key, lock=threading.Lock())
def stage_of(observation: Observation, *, exact: bool = False) -> Stage:
    return Stage(observation, Structure.of(observation, exact=exact))
