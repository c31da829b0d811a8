"""Levels that follow the calendar, such as a rule curve or a control flow for the growing season."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, WrapValidator

from sim.schema import Amount, Array, Number


@cache
def day_of_year(day: str) -> int:
    """The number of the day `MM-DD` in a leap year."""
    try:
        return date.fromisoformat(f"2000-{day}").timetuple().tm_yday
    except ValueError:
        raise ValueError(f"{day!r} is not a month and day, such as '04-15'") from None


def _in_calendar_order(curve: dict[str, float]) -> dict[str, float]:
    return dict(sorted(curve.items(), key=lambda point: day_of_year(point[0])))


_Day = Annotated[str, Field(pattern=r"^[0-9]{2}-[0-9]{2}$")]
_BY_DAY = Field(min_length=1, fail_fast=True), AfterValidator(_in_calendar_order)
RuleCurve = Annotated[dict[_Day, Number], *_BY_DAY]
_FlowCurve = Annotated[dict[_Day, Amount], *_BY_DAY]

_FLOW: TypeAdapter[float] = TypeAdapter(Amount, config=ConfigDict(defer_build=True))
_FLOWS: TypeAdapter[dict[str, float]] = TypeAdapter(_FlowCurve, config=ConfigDict(defer_build=True))


def _flow_or_curve(level: Any, _: object) -> float | dict[str, float]:
    """Validate it as the one that it looks like. A plain union would report a fault for each of the two."""
    return (_FLOWS if isinstance(level, dict) else _FLOW).validate_python(level)


SeasonalFlow = Annotated[Amount | _FlowCurve, WrapValidator(_flow_or_curve)]


def lowest(level: float | dict[str, float]) -> float:
    return min(level.values()) if isinstance(level, dict) else level


def level_at(level: float | dict[str, float], times: Sequence[datetime]) -> Array:
    """The level at each time. A curve runs straight between its days' midnights, and round the year.

    Without times, it is the lowest level of the year.
    """
    if not isinstance(level, dict) or not times:
        return np.array([lowest(level)], dtype=float)
    days = [day_of_year(f"{t.month:02}-{t.day:02}") + (t.hour + t.minute / 60) / 24 for t in times]
    return np.interp(days, [*map(day_of_year, level)], [*level.values()], period=366).round()
