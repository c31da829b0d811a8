"""A quantity through time, at whatever interval it was measured, and the same on a task's steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from floodgate.basins.lookups import looked_up
from sim.schema import Array, Flags

HOUR = 3600.0
"""Times here are seconds since 1970, in UTC."""


def seconds(times: Iterable[datetime]) -> Array:
    return np.array([time.timestamp() for time in times], float)


def moment(second: float) -> datetime:
    return datetime.fromtimestamp(second, UTC)


def when(second: float) -> str:
    """A time, for a message."""
    return f"{moment(second):%Y-%m-%d %H:%M}Z"


def usual_interval(times: Array) -> float:
    """The commonest time between neighbours; an hour if there are none."""
    gaps, counts = np.unique(np.diff(np.unique(times)), return_counts=True)
    return float(gaps[counts.argmax()]) if len(gaps) else HOUR


def spans(flags: Flags) -> list[list[int]]:
    """The first step of each run of true flags, and the step after its last."""
    return list(np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist())


class Stepped(NamedTuple):
    values: Array
    """NaN where a gap is too long to fill."""
    filled: Flags


@dataclass(frozen=True, eq=False)
class Series:
    """Means, each over its own period, or readings, whose periods have no length. In order, with no NaN."""

    begins: Array
    ends: Array
    values: Array
    """`mean_over` also takes `(member, time)`."""
    interval: float

    @classmethod
    def readings(cls, times: Array, values: Array) -> Self:
        known = ~np.isnan(values)
        return cls(times[known], times[known], values[known], usual_interval(times))

    @classmethod
    def means(cls, times: Array, values: Array, *, ending: bool, length: float | None = None) -> Self:
        """Each lasts until the next one, unless a row is missing there."""
        length = length or usual_interval(times)
        apart = np.diff(times)
        clocks_changed = (apart == length + HOUR) & (length > 2 * HOUR)
        lengths = np.where((apart < length) | clocks_changed, apart, length)
        lengths = np.insert(lengths, 0 if ending else len(lengths), length)[: len(times)]
        begins, known = times - lengths if ending else times, ~np.isnan(values)
        return cls(begins[known], (begins + lengths)[known], values[known], length)

    def __len__(self) -> int:
        return len(self.begins)

    @property
    def holds_means(self) -> bool:
        return bool((self.ends > self.begins).any())

    def through(self, table: Sequence[Sequence[float]]) -> Self:
        values = looked_up(table, self.values)
        known = ~np.isnan(values)
        return replace(self, begins=self.begins[known], ends=self.ends[known], values=values[known])

    @cached_property
    def gaps(self) -> Array:
        """`(gap, 3)`: when each begins and ends, and how much is missing in it."""
        begins, ends = self.ends[:-1], self.begins[1:]
        missing = ends - begins - (0 if self.holds_means else self.interval)
        # Gauges read at uneven times, so readings up to an hour apart leave no gap.
        is_gap = missing > 0 if self.holds_means else ends - begins > max(HOUR, 1.5 * self.interval)
        return np.column_stack([begins, ends, missing])[is_gap]

    def mean_over(self, edges: Array, longest_gap: float, *, hold: bool = False) -> Stepped:
        """The mean between each edge and the next, so that volume is conserved.

        A short gap is filled by a straight line or, with `hold`, by the last value before it.
        """
        if not len(self):
            return Stepped(np.full(len(edges) - 1, np.nan), np.zeros(len(edges) - 1, bool))
        times, values = np.column_stack([self.begins, self.ends]).ravel(), self.values.repeat(2, axis=-1)
        left = values[..., :-1]
        right, lengths = left if hold else values[..., 1:], np.diff(times)
        total = np.insert(np.cumsum(lengths * (left + right) / 2, axis=-1), 0, 0, axis=-1)
        piece = np.clip(np.searchsorted(times, edges, "right") - 1, 0, len(lengths) - 1)
        into = np.clip(edges - times[piece], 0, lengths[piece])
        slope = (right - left)[..., piece] / np.maximum(lengths[piece], 1e-9)
        means = np.diff(total[..., piece] + into * (left[..., piece] + slope * into / 2)) / np.diff(edges)
        return self._marked(means, edges[:-1], edges[1:], longest_gap)

    def at(self, times: Array, longest_gap: float) -> Stepped:
        if not len(self):
            return Stepped(np.full(len(times), np.nan), np.zeros(len(times), bool))
        values = np.interp(times, (self.begins + self.ends) / 2, self.values)
        return self._marked(values, times, times, longest_gap)

    def _marked(self, values: Array, begins: Array, ends: Array, longest_gap: float) -> Stepped:
        def touches(gaps: Array) -> Flags:
            return np.searchsorted(gaps[:, 0], ends) > np.searchsorted(gaps[:, 1], begins, "right")

        lost = touches(self.gaps[self.gaps[:, 2] > longest_gap])
        lost |= (begins < self.begins[0]) | (ends > self.ends[-1])
        return Stepped(np.where(lost, np.nan, values), touches(self.gaps) & ~lost)


def means_over(members: Sequence[Series], edges: Array, longest_gap: float) -> Array:
    """`(member, step)`. An ensemble's members mostly share their times, and are then all done at once."""
    times = {(each.begins.tobytes(), each.ends.tobytes(), each.interval) for each in members}
    if len(times) > 1 or not len(members[0]):
        return np.array([each.mean_over(edges, longest_gap).values for each in members])
    together = replace(members[0], values=np.array([each.values for each in members]))
    return together.mean_over(edges, longest_gap).values
