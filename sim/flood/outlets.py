"""How much a dam's outlets can pass at each storage."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import Field, field_validator

from sim.schema import Amount, Array, Many, Number, Schema

MAX_OUTLET_POINTS = 100

Point = tuple[float, float]


class Line(NamedTuple):
    """A straight piece of a table, extended both ways: `flow + slope · (storage − start)`."""

    start: float
    flow: float
    slope: float


class Outlets(Schema):
    storage_af_cfs: Many[tuple[Number, Amount]] = Field(min_length=2, max_length=MAX_OUTLET_POINTS)
    """Capacity runs straight between these points, is flat above them, and continues straight below them."""
    rate: Amount
    """The price of each cfs that a step's release lies above the capacity at the step's start."""

    @field_validator("storage_af_cfs")
    @classmethod
    def _rises(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        for index, ((storage, flow), (next_storage, next_flow)) in enumerate(pairwise(points), start=1):
            if next_storage <= storage:
                raise ValueError(
                    f"storage should rise, but point {index} has {next_storage:g} after {storage:g}"
                )
            if next_flow < flow:
                raise ValueError(f"flow should not fall, but point {index} has {next_flow:g} after {flow:g}")
        return points

    def capacity(self, storage: Array) -> Array:
        storages, flows = self._columns
        return np.interp(storage, storages, flows) + self.pieces[0].slope * np.minimum(
            storage - storages[0], 0
        )

    def piece_at(self, storage: float) -> int:
        """Which of `pieces` holds this storage. At a point, it is the piece above."""
        return max(0, bisect_right(self.pieces, storage, key=lambda piece: piece.start) - 1)

    @cached_property
    def pieces(self) -> tuple[Line, ...]:
        """From the lowest up. The last is the flat one above the table."""
        return _lines(self.storage_af_cfs)

    @cached_property
    def hull(self) -> tuple[Line, ...]:
        """The pieces of the least concave curve over the points. That curve is the least of these lines."""
        corners: list[Point] = []
        for point in self.storage_af_cfs:
            while len(corners) > 1 and _slope(corners[-2], corners[-1]) < _slope(corners[-1], point):
                corners.pop()
            corners.append(point)
        return _lines(tuple(corners))

    @property
    def is_concave(self) -> bool:
        return self.hull == self.pieces

    @cached_property
    def _columns(self) -> Array:
        return np.array(self.storage_af_cfs).T


def _slope(low: Point, high: Point) -> float:
    return (high[1] - low[1]) / (high[0] - low[0])


def _lines(points: tuple[Point, ...]) -> tuple[Line, ...]:
    return (*(Line(*low, _slope(low, high)) for low, high in pairwise(points)), Line(*points[-1], 0.0))
