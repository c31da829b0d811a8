"""Convex cost curves, written as sums of hinges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, WrapValidator, model_validator

from sim.schema import Amount, Array, Many, Number, Schema, Series

MAX_HINGES = 100

_NUMBER: TypeAdapter[float] = TypeAdapter(Number, config=ConfigDict(defer_build=True))
_SERIES: TypeAdapter[tuple[float, ...]] = TypeAdapter(Series, config=ConfigDict(defer_build=True))


def _number_or_series(level: Any, _: object) -> float | tuple[float, ...]:
    """Validate it as the one that it looks like. A plain union would report a fault for each of the two."""
    return (_SERIES if isinstance(level, list | tuple) else _NUMBER).validate_python(level)


Level = Annotated[Number | Series, WrapValidator(_number_or_series)]


class Hinge(Schema):
    """Worth `rate · max(0, v − above)` or `rate · max(0, below − v)`. A level may be given for each step."""

    above: Level | None = None
    below: Level | None = None
    rate: Amount

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("a hinge needs exactly one of 'above' and 'below'")
        return self

    @property
    def side(self) -> int:
        """+1 if the hinge charges above its level, −1 if below."""
        return -1 if self.above is None else 1

    @property
    def side_name(self) -> str:
        return "below" if self.above is None else "above"

    @property
    def level(self) -> float | tuple[float, ...]:
        """One number, or one for each step."""
        level: float | tuple[float, ...] = getattr(self, self.side_name)
        return level

    @property
    def moves(self) -> bool:
        return isinstance(self.level, tuple)

    def level_at(self, step: int) -> float:
        level = self.level
        return level[step] if isinstance(level, tuple) else level

    def without_last(self, steps: int) -> Hinge:
        """The hinge of a horizon that is shorter by `steps`."""
        if not isinstance(level := self.level, tuple):
            return self
        return self.unchecked_copy(**{self.side_name: level[: len(level) - steps]})


Curve = Annotated[
    Many[Hinge],
    Field(max_length=MAX_HINGES),
    BeforeValidator(lambda hinges: () if hinges is None else hinges),
]


class Curves:
    """One curve for each dam or gauge, as arrays `(hinge, place, step)`. Padding is free."""

    def __init__(self, curves: Sequence[Curve], steps: int) -> None:
        shape = max(map(len, curves), default=0), len(curves)
        if not any(hinge.moves for curve in curves for hinge in curve):
            steps = 1
        self._levels, self.slopes = np.zeros((*shape, steps)), np.zeros((*shape, 1))
        for place, curve in enumerate(curves):
            for index, hinge in enumerate(curve):
                given = len(hinge.level) if isinstance(hinge.level, tuple) else steps
                self._levels[index, place, :given] = hinge.level  # a gauge may end before the others
                self.slopes[index, place] = hinge.side * hinge.rate

    def levels(self, first: int, steps: int) -> Array:
        """The levels of `steps` steps from `first` on. If none moves, one step stands for them all."""
        return self._levels if self._levels.shape[-1] == 1 else self._levels[..., first : first + steps]

    def __call__(self, values: Array, first: int = 0) -> Array:
        """The cost of each value, for values shaped `(..., place, step)` that begin at step `first`."""
        cost = np.zeros(values.shape)
        for level, slope in zip(self.levels(first, values.shape[-1]), self.slopes, strict=True):
            cost += np.maximum(slope * (values - level), 0.0)
        return cost
