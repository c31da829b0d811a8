"""Optimal bases of earlier solves, from which later ones start. They change the time, never the value."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from oracle.flood.compiled import Stage, stage_key
from oracle.highs import Basis
from sim.flood.observation import Observation
from sim.schema import Array

CACHE_BYTES = 96 * 2**20
MOST_PER_DECISION = 32  # a nearer start saves little beyond this


class Start(NamedTuple):
    before: Array
    """The state that was solved, as `situation` gives it."""
    after: Array
    """The same once the commit was made."""
    two_stage: Basis
    scenarios: list[Basis]
    nbytes: int


def situation(observation: Observation, commit: Array | None = None) -> Array:
    """A state as a point, such that near points have much the same optimal basis."""
    state = observation.state
    released = state.past_releases_cfs if commit is None else np.hstack([state.past_releases_cfs, commit])
    held_back = state.storage_af / observation.network.af_per_cfs - (
        0 if commit is None else commit.sum(axis=1)
    )
    # The last release sets the next ramp, and older ones fade as they pass the gauges.
    recent = released * 0.7 ** np.arange(released.shape[1])[::-1]
    return np.append(recent, 0.25 * held_back)


class WarmStarts:
    """The latest starts of the decisions that were solved most recently, within a budget of bytes."""

    def __init__(self) -> None:
        self._starts: LRUCache[Hashable, tuple[Start, ...]] = LRUCache(CACHE_BYTES, getsizeof=_nbytes)
        self._lock = threading.Lock()

    def nearest(self, observation: Observation, commit: Array) -> tuple[Basis, list[Basis]] | None:
        """Starts for the two-stage LP and for each scenario's, if this forecast has been solved before."""
        with self._lock:
            starts = self._starts.get(_key(observation))
        if not starts:
            return None
        before = _nearest([start.before for start in starts], situation(observation))
        after = _nearest([start.after for start in starts], situation(observation, commit))
        return starts[before].two_stage, starts[after].scenarios

    def keep(
        self, stage: Stage, observation: Observation, commit: Array, two_stage: Basis, scenarios: list[Basis]
    ) -> None:
        before, after = situation(observation), situation(observation, commit)
        # A basis has a byte for each row and column. The rest is the objects' own overhead.
        nbytes = 2 * sum(stage.two_stage.matrix.shape) + before.nbytes + after.nbytes + 512 * len(scenarios)
        room = min(MOST_PER_DECISION, CACHE_BYTES // nbytes)
        start, key = Start(before, after, two_stage, scenarios, nbytes), _key(observation)
        with self._lock:
            self._starts[key] = (start, *self._starts.get(key, ()))[:room]

    def clear(self) -> None:
        with self._lock:
            self._starts.clear()


def _key(observation: Observation) -> Hashable:
    scenarios = observation.scenarios
    return stage_key(observation), hash(scenarios.inflow_cfs.tobytes() + scenarios.local_cfs.tobytes())


def _nbytes(starts: tuple[Start, ...]) -> int:
    return max(1024, sum(start.nbytes for start in starts))


def _nearest(points: list[Array], point: Array) -> int:
    return int(np.abs(np.array(points) - point).sum(axis=1).argmin())


WARM_STARTS = WarmStarts()
