"""The ids under which the agencies keep a place's series."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from sim.schema import Name, Schema

_PERIOD = re.compile(r"~?([1-9]\d{0,2})(minute|hour|day|week)s?(?:local)?(bop)?", re.IGNORECASE)


def cwms_period(series: str) -> tuple[timedelta, bool] | None:
    """What a CWMS value is the mean of, and whether its stamp begins that period. None for an instant."""
    parts = series.split(".")
    if len(parts) != 6:
        raise ValueError("should have six parts: Location.Parameter.Type.Interval.Duration.Version")
    _, _, kind, interval, duration, _ = parts
    if kind.lower() == "inst":
        return None
    period = _PERIOD.fullmatch(interval if duration == "0" else duration)
    every = _PERIOD.fullmatch(interval)
    if kind.lower() != "ave" or not period or (every and _length(every) < _length(period)):
        raise ValueError("should be of type Inst, or Ave over periods of up to weeks that do not overlap")
    return _length(period), bool(period[3])


def _length(period: re.Match[str]) -> timedelta:
    return timedelta(**{f"{period[2].lower()}s": int(period[1])})


def _is_usable(series: str) -> str:
    cwms_period(series)
    return series


CwmsId = Annotated[Name, AfterValidator(_is_usable)]
UsgsId = Annotated[str, Field(strict=True, pattern=r"^(USGS-)?[0-9]{8,15}$")]
NwsId = Annotated[str, Field(strict=True, pattern=r"^[A-Za-z0-9]{3,8}$")]


class DamSeries(Schema):
    office: Name
    release: CwmsId
    elevation: CwmsId | None = None
    storage: CwmsId | None = None
    inflow: CwmsId | None = None
    """As the Corps computes it: all of it, with the releases of any dam above."""


class GaugeSeries(Schema):
    office: Name
    flow: CwmsId | None = None
    stage: CwmsId | None = None
