"""A live decision's LP as a sparse matrix, built by hand from the fields of a task file.

The weather and the past are fixed columns, so only columns' bounds change from one solve to the next.
Costs lack their constant, which cancels in a regret.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

Array = np.ndarray
Fields = dict[str, Any]
WEATHER = "id", "meta", "storage_af", "past_releases_cfs", "inflow_cfs", "local_cfs"
# Devex pricing without presolve was the quickest that we found.
HIGHS_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "simplex_dual_edge_weight_strategy": 1,
    "presolve": "off",
}


class Decision(NamedTuple):
    step: int
    storage: Array
    past: Array
    peak: Array
    forecast: Fields


class Rows(NamedTuple):
    """`matrix @ x` is 0 in the first `equalities` rows, and at most `limit` in the others."""

    matrix: sparse.csr_array
    limit: Array
    equalities: int
    cost: Array


class River:
    """What the tasks of one basin have in common."""

    def __init__(self, task: Fields) -> None:
        self.dams, self.gauges, self.steps = task["dams"], task["gauges"], task["steps"]
        self.volume, self.commit = task["step_hours"] * 3600 / 43560, task["live"]["commit_steps"]
        self.lookahead = task["live"].get("lookahead_steps", self.steps)
        self.tails = [len(gauge["local_cfs"]) - self.steps for gauge in self.gauges]
        place = {each["id"]: index for index, each in enumerate(self.dams + self.gauges)}
        self.feeders: list[list[tuple[int, int, float]]] = [[] for _ in place]
        for route in task["routes"]:
            shares = ((place[route["from"]], lag, w) for lag, w in enumerate(route["weights"]) if w)
            self.feeders[place[route["to"]]] += shares
        self.memory = max([1, *(lag for feeders in self.feeders for _, lag, _ in feeders)])
        terms = [{k: v for k, v in each.items() if k not in WEATHER} for each in self.dams + self.gauges]
        self.key = repr((terms, self.feeders, self.tails, self.volume, self.commit, self.lookahead))

    def decisions(self, task: Fields, releases: Array) -> Iterator[tuple[Decision, Array]]:
        """What each decision knew, and what it committed."""
        dams, memory, steps = task["dams"], self.memory, self.steps
        past = [(dam["past_releases_cfs"][:1] * memory + dam["past_releases_cfs"])[-memory:] for dam in dams]
        released = np.hstack([past, releases])
        flow = np.array(
            [each.get("inflow_cfs") or each["local_cfs"][:steps] for each in dams + task["gauges"]]
        )
        flow = flow.astype(float)
        for place, feeders in enumerate(self.feeders):
            for dam, lag, weight in feeders:
                flow[place] += weight * released[dam, memory - lag : memory - lag + steps]
        gains = self.volume * (flow[: len(dams)] - releases)
        for forecast, now in zip(task["live"]["forecasts"], range(0, steps, self.commit), strict=True):
            storage = [dam["storage_af"] for dam in dams] + gains[:, :now].sum(axis=1)
            peak = flow[len(dams) :, :now].max(axis=1, initial=-np.inf)
            known = Decision(now, storage, released[:, now : now + memory], peak, forecast)
            yield known, releases[:, now : now + self.commit]


class Lp:
    """Each quantity of one scenario is the sum of a column for each straight piece of its cost curve."""

    def __init__(self, river: River, now: int, shares: tuple[float, ...]) -> None:
        self.river, self.shares, self._now = river, np.array(shares), now
        steps = min(river.steps - now, river.lookahead)
        self._commit = commit = min(river.commit, steps)
        self._pieces: list[Array] = []
        self._size, dams, last = 0, river.dams, steps - 1

        # The first stage comes first: all scenarios share its quantities.
        self._past = np.array([self._add(river.memory) for _ in dams])
        self._start = self._add(len(dams))
        self._release = np.array([self._add(commit, dam.get("release_cost")) for dam in dams])
        change = np.array([self._add(commit, dam.get("change_cost")) for dam in dams])
        tables = {d: dam["outlets"]["storage_af_cfs"] for d, dam in enumerate(dams) if "outlets" in dam}
        hulls = {d: _lines(_hull(points)) for d, points in tables.items()}
        self._at_hand = [
            (d, line, self._add(1)) for d in tables for line in _lines(tables[d]) if line not in hulls[d]
        ]
        first = self._size

        def later(name: str) -> Array:
            return np.array([self._add(steps - commit, dam.get(name), commit) for dam in dams])

        release = self._releases = np.hstack([self._release, later("release_cost")])
        self._change = change = np.hstack([change, later("change_cost")])
        self._inflow = np.array([self._add(steps) for _ in dams])
        self._local = [self._add(steps + tail) for tail in river.tails]
        self._peak = np.array([self._add(1, gauge.get("peak_cost")) for gauge in river.gauges], int).ravel()
        history, equal, capped = np.hstack([self._past, release]), [], []

        def arriving(place: int, count: int, scale: float) -> list[tuple[Array, float]]:
            at = np.arange(count) + river.memory
            return [
                (history[d, np.minimum(at - lag, river.memory + last)], scale * weight)
                for d, lag, weight in river.feeders[place]
            ]

        for d, dam in enumerate(dams):
            storage, volume = self._add(steps, dam.get("storage_cost")), river.volume
            before, end = np.r_[self._start[d], storage[:-1]], self._add(1, dam.get("end_storage_cost"), last)
            moved = (self._inflow[d], volume), (release[d], -volume), *arriving(d, steps, volume)
            equal.append([(storage, -1), (before, 1), *moved])
            equal.append([(change[d], -1), (release[d], 1), (history[d, -steps - 1 : -1], -1)])
            in_transit = [
                (history[u, [-1 - age]], volume * w) for u, lag, w in river.feeders[d] for age in range(lag)
            ]
            equal.append([(end, -1), (storage[-1:], 1), *in_transit])
            if d in tables:
                excess = self._add(steps, [{"above": 0, "rate": dam["outlets"]["rate"]}], least=0)
                lines = [(line, steps, []) for line in hulls[d]]
                lines += [(line, commit, [(w.repeat(commit), -1)]) for e, line, w in self._at_hand if e == d]
                for (start, _, flow, slope), n, waiver in lines:
                    terms = [(release[d, :n], 1), (excess[:n], -1), (before[:n], -slope), *waiver]
                    capped.append((terms, flow - slope * start))
        for g, (gauge, local) in enumerate(zip(river.gauges, self._local, strict=True)):
            flow = self._add(len(local), gauge.get("flow_cost"))
            equal.append([(flow, -1), (local, 1), *arriving(len(dams) + g, len(local), 1)])
            if gauge.get("peak_cost"):
                capped.append(([(flow, 1), (self._peak[g].repeat(len(local)), -1)], 0))

        owner, self._starts, self._ends, cost = np.hstack(self._pieces)
        self._owner = owner.astype(int)
        self.first = int(np.searchsorted(self._owner, first))
        equalities = _matrix(equal, self._size)
        matrix = sparse.vstack([equalities, _matrix([terms for terms, _ in capped], self._size)])
        limits = [np.full(len(terms[0][0]), limit) for terms, limit in capped]
        limit = np.concatenate([np.zeros(equalities.shape[0]), *limits])
        self.scenario = Rows(matrix.tocsc()[:, self._owner].tocsr(), limit, equalities.shape[0], cost)

    def _add(
        self, count: int, curve: list[Fields] | None = None, at: int = 0, least: float = -np.inf
    ) -> Array:
        """New quantities for `count` steps, from the decision's step `at` on."""
        curve, first = curve or [], self._now + at
        levels, rates = np.empty((len(curve), count)), np.empty((len(curve), 1))
        for index, hinge in enumerate(curve):
            level, rates[index] = (
                (hinge["above"], hinge["rate"]) if "above" in hinge else (hinge["below"], -hinge["rate"])
            )
            levels[index] = level[first : first + count] if isinstance(level, list) else level
        edges = np.vstack([np.full(count, least), np.sort(levels, axis=0), np.full(count, np.inf)])
        start, end = edges[:-1], edges[1:]
        slope = (rates * ((levels <= start[:, None]) == (rates > 0))).sum(axis=1)
        step, piece = np.nonzero((start < end).T)
        self._pieces.append(np.array([self._size + step, *(a[piece, step] for a in (start, end, slope))]))
        self._size += count
        return np.arange(self._size - count, self._size)

    @cached_property
    def whole(self) -> Rows:
        """The two-stage LP: the first stage once, and the rest for each scenario."""
        (matrix, limit, equalities, cost), first, count = self.scenario, self.first, len(self.shares)
        own = sparse.kron(sparse.eye_array(count), matrix[:, first:], "csr")
        tiled = sparse.hstack([sparse.vstack([matrix[:, :first]] * count), own], "csr")
        row = np.tile(np.arange(len(limit)), count)
        needed = (np.diff(own.indptr) > 0) | (np.arange(len(row)) < len(limit))
        kept = np.r_[
            np.flatnonzero(needed & (row < equalities)), np.flatnonzero(needed & (row >= equalities))
        ]
        costs = np.r_[cost[:first], np.outer(self.shares, cost[first:]).ravel()]
        return Rows(tiled[kept], limit[row[kept]], int((row[kept] < equalities).sum()), costs)

    def scenario_bounds(self, known: Decision, commit: Array | None) -> Array:
        """`(low or high, scenario, column)`"""
        dams, flows = self.river.dams, known.forecast
        low, high = bounds = np.empty((2, len(self.shares), self._size))
        low[:], high[:] = -np.inf, np.inf
        names = "release_min_cfs", "release_max_cfs", "ramp_down_cfs", "ramp_up_cfs"
        least, most, down, up = np.array([[[dam[name]] for dam in dams] for name in names])
        low[:, self._releases], high[:, self._releases] = least, most
        low[:, self._change], high[:, self._change] = -down, up
        low[:, self._peak] = known.peak
        bounds[..., self._past], bounds[..., self._start] = known.past, known.storage
        for where, dam in zip(self._inflow, dams, strict=True):
            bounds[..., where] = flows["inflow_cfs"][dam["id"]]
        for where, gauge in zip(self._local, self.river.gauges, strict=True):
            bounds[..., where] = flows["local_cfs"][gauge["id"]]
        for d, (start, end, _, _), waiver in self._at_hand:
            at = max(known.storage[d], dams[d]["outlets"]["storage_af_cfs"][0][0])
            low[:, waiver], high[:, waiver] = 0, 0 if start <= at < end else np.inf
        if commit is not None:
            bounds[..., self._release] = commit
        starts, ends = self._starts, self._ends
        return bounds[..., self._owner].clip(starts, ends) - np.clip(0, starts, ends)

    def bounds(self, known: Decision, commit: Array | None) -> Array:
        """`(low or high, column)`, of the two-stage LP."""
        each = self.scenario_bounds(known, commit)
        return np.hstack([each[:, 0, : self.first], each[..., self.first :].reshape(2, -1)])


def _matrix(groups: list[list[tuple[Array, float]]], columns: int) -> sparse.coo_array:
    """Each group is a run of rows, given as terms: a quantity for each row, and its coefficient."""
    entries, rows = [np.empty((3, 0))], 0
    for terms in groups:
        own = np.arange(rows, rows := rows + len(terms[0][0]))
        entries += [np.array([own, where, np.full(len(own), factor)]) for where, factor in terms if factor]
    row, column, value = np.hstack(entries)
    return sparse.coo_array((value, (row.astype(int), column.astype(int))), shape=(rows, columns))


def _lines(points: list[list[float]]) -> list[tuple[float, ...]]:
    """An outlet table's pieces: where each starts and ends, its flow there, and its slope."""
    ends = [*points[1:], (np.inf, points[-1][1])]
    return [(s, e, q, (r - q) / (e - s)) for (s, q), (e, r) in zip(points, ends, strict=True)]


def _hull(points: list[list[float]]) -> list[list[float]]:
    corners: list[list[float]] = []
    for point in points:
        while len(corners) > 1 and (lines := _lines([*corners[-2:], point]))[0][3] < lines[1][3]:
            corners.pop()
        corners.append(point)
    return corners


Solver = Callable[[Decision, Array | None], float]
"""Gives an LP's optimum for a commit, or over every commit."""


class Grader:
    """Keeps a solver for each decision of a basin: one for both of its LPs, or if `apart`, one for each."""

    def __init__(self, make: Callable[[Lp], Solver], *, apart: bool) -> None:
        self._make, self._apart = make, apart
        self._kept: dict[Any, tuple[Solver, Solver]] = {}
        self._task: Fields | None = None

    def __call__(self, task: Fields, releases: dict[str, list[float]]) -> list[float]:
        """The regret of each decision."""
        if task is not self._task:
            self._task, self._river, self._least_at_first = task, River(task), None
        regrets = []
        for known, commit in self._river.decisions(task, np.array(list(releases.values()))):
            given, best = self._solvers(known)
            value = given(known, commit)
            if known.step == 0 and self._least_at_first is None:  # the same in every episode of a task
                self._least_at_first = best(known, None)
            regrets.append(max(0.0, value - (best(known, None) if known.step else self._least_at_first)))
        return regrets

    def _solvers(self, known: Decision) -> tuple[Solver, Solver]:
        count = len(next(iter(known.forecast["inflow_cfs"].values())))
        weights = known.forecast.get("probabilities", [1] * count)
        key = self._river.key, known.step, (shares := tuple(each / sum(weights) for each in weights))
        if key not in self._kept:
            given = self._make(lp := Lp(self._river, known.step, shares))
            self._kept[key] = given, self._make(lp) if self._apart else given
        return self._kept[key]
