"""Convex cost curves, written as sums of hinges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sim.schema import Amount, Array, Many, Number, Schema

MAX_HINGES = 100


class Hinge(Schema):
    """Worth `rate · max(0, v − above)` or `rate · max(0, below − v)`."""

    above: Number | None = None
    below: Number | None = None
    rate: Amount

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("a hinge needs exactly one of 'above' and 'below'")
        return self

    @property
    def level(self) -> float:
        return (self.below if self.above is None else self.above) or 0.0

    @property
    def side(self) -> int:
        """+1 if the hinge charges above its level, −1 if below."""
        return -1 if self.above is None else 1


Curve = Annotated[
    Many[Hinge],
    Field(max_length=MAX_HINGES),
    BeforeValidator(lambda hinges: () if hinges is None else hinges),
]


class Curves:
    """One curve for each dam or gauge, evaluated together."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        table = np.zeros((max(map(len, curves), default=0), 3, len(curves), 1))
        for place, curve in enumerate(curves):
            for index, hinge in enumerate(curve):
                table[index, :, place, 0] = hinge.level, hinge.side, hinge.rate
        self._hinges = [(level, side * rate) for level, side, rate in table]

    def __call__(self, values: Array) -> Array:
        """The cost of each value, for values shaped `(..., place, step)`."""
        cost = np.zeros(values.shape)
        for level, slope in self._hinges:
            cost += np.maximum(slope * (values - level), 0.0)
        return cost
