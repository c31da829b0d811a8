"""Optimal bases of earlier solves, from which later ones start. They change the time, not the value."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from oracle.flood.fast.stage import stage_key
from oracle.flood.fast.working import Vertex, WorkingSet
from sim.flood.observation import Observation
from sim.schema import Array

CACHE_BYTES = 96 * 2**20
MAX_PER_DECISION = 32  # a nearer start saves little beyond this


class Situation(NamedTuple):
    """A decision and its commit, as the store compares them."""

    forecast: Hashable
    state: bytes
    """Equal only if the two-stage LP is the very same."""
    commit: bytes
    points: Array
    """The state before the commit and after it, such that near points have much the same optimal basis."""

    @classmethod
    def of(cls, observation: Observation, commit: Array) -> Situation:
        state, scenarios = observation.state, observation.scenarios
        flows = blake2b(
            scenarios.inflow_cfs.tobytes() + scenarios.local_cfs.tobytes(), digest_size=16
        ).digest()
        exact = b"".join(a.tobytes() for a in (state.storage_af, state.past_releases_cfs, state.peak_cfs))
        released = np.hstack([state.past_releases_cfs, commit])
        stored = state.storage_af[:, None] / observation.network.af_per_cfs
        # The last release sets the next ramp, and older ones fade as they pass the gauges.
        fading = 0.7 ** np.arange(released.shape[1])[::-1]
        before = np.hstack([np.roll(released, commit.shape[1], axis=1) * fading, stored / 4])
        before[:, : commit.shape[1]] = 0
        after = np.hstack([released * fading, (stored - commit.sum(axis=1, keepdims=True)) / 4])
        return cls((stage_key(observation), flows), exact, commit.tobytes(), np.array([before, after]))


class Solved(NamedTuple):
    situation: Situation
    best: Vertex
    """The optimum over every commit."""
    given: Vertex
    """The optimum given this commit."""


class _Memory(NamedTuple):
    """Cached solves for one forecast."""

    working: WorkingSet
    solves: tuple[Solved, ...]

    def nbytes(self) -> int:
        vertices = [vertex for each in self.solves for vertex in (each.best, each.given)]
        variables = {id(vertex.variables): vertex.variables.nbytes for vertex in vertices}
        # A basis has a byte for each row and column. The rest is the objects' own overhead.
        vertex = sum(self.working.program.matrix.shape) + vertices[0].basic.nbytes + 512
        own = self.working.nbytes + sum(variables.values())
        return own + len(vertices) * (vertex + self.solves[0].situation.points.nbytes)


class WarmStarts:
    """The latest solves of the decisions that were met most recently, within a budget of bytes."""

    def __init__(self) -> None:
        self._memories: LRUCache[Hashable, _Memory] = LRUCache(CACHE_BYTES, getsizeof=_Memory.nbytes)
        self._lock = threading.Lock()

    def nearest(self, situation: Situation) -> tuple[Solved, Solved, WorkingSet] | None:
        """The cached solves that are nearest before the commit and after it, and their working set."""
        with self._lock:
            memory = self._memories.get(situation.forecast)
        if not memory:
            return None
        working, earlier = memory
        distances = np.abs([each.situation.points for each in earlier] - situation.points).sum(axis=(2, 3))
        before, after = distances.argmin(axis=0).tolist()
        return earlier[before], earlier[after], working

    def keep(self, solved: Solved, working: WorkingSet) -> None:
        key = solved.situation.forecast
        with self._lock, suppress(ValueError):  # it alone is larger than the budget
            earlier = self._memories[key].solves if key in self._memories else ()
            self._memories[key] = _Memory(working, (solved, *earlier)[:MAX_PER_DECISION])

    def clear(self) -> None:
        with self._lock:
            self._memories.clear()


WARM_STARTS = WarmStarts()
