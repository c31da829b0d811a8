"""Optimal bases of earlier solves, from which later ones start. They change the time, not the value."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from oracle.flood.compiled import stage_key
from oracle.highs import Basis
from sim.flood.observation import Observation
from sim.schema import Array

CACHE_BYTES = 96 * 2**20
MOST_PER_DECISION = 32  # a nearer start saves little beyond this


class Situation(NamedTuple):
    """A decision and its commit, as the store compares them."""

    forecast: Hashable
    state: bytes
    """Equal only if the two-stage LP is the very same."""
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
        return cls((stage_key(observation), observation.mode, flows), exact, np.array([before, after]))


class Solved(NamedTuple):
    situation: Situation
    two_stage: Basis
    objective: float
    scenarios: list[Basis]
    nbytes: int


class WarmStarts:
    """The latest solves of the decisions that were met most recently, within a budget of bytes."""

    def __init__(self) -> None:
        self._solved: LRUCache[Hashable, tuple[Solved, ...]] = LRUCache(CACHE_BYTES, getsizeof=_nbytes)
        self._lock = threading.Lock()

    def nearest(self, situation: Situation) -> tuple[Solved, Solved] | None:
        """Of this forecast's solves, if any, the nearest before the commit and the nearest after it."""
        with self._lock:
            earlier = self._solved.get(situation.forecast)
        if not earlier:
            return None
        distances = np.abs([each.situation.points for each in earlier] - situation.points).sum(axis=(2, 3))
        before, after = distances.argmin(axis=0).tolist()
        return earlier[before], earlier[after]

    def keep(self, solved: Solved) -> None:
        key, room = solved.situation.forecast, min(MOST_PER_DECISION, CACHE_BYTES // solved.nbytes)
        with self._lock:
            self._solved[key] = (solved, *self._solved.get(key, ()))[:room]

    def clear(self) -> None:
        with self._lock:
            self._solved.clear()


def _nbytes(solves: tuple[Solved, ...]) -> int:
    return max(1024, sum(each.nbytes for each in solves))


WARM_STARTS = WarmStarts()
