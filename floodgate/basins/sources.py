"""The ids under which the agencies keep a place's series."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from sim.schema import Many, Name, Schema

MAX_ALTERNATIVES = 8
_PERIOD = re.compile(r"~?([1-9]\d{0,2})(minute|hour|day|week)s?(?:local)?(bop)?", re.IGNORECASE)


def cwms_period(series: str) -> tuple[timedelta, bool] | None:
    """Read from a CWMS id the period that each value averages, and whether its stamp begins that period.

    Return None for a series of instantaneous readings.
    """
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


def _check_cwms_id(series: str) -> str:
    cwms_period(series)
    return series


CwmsId = Annotated[Name, AfterValidator(_check_cwms_id)]
CwmsIds = Annotated[
    Many[CwmsId],
    Field(min_length=1, max_length=MAX_ALTERNATIVES),
    BeforeValidator(
        lambda ids: [ids] if isinstance(ids, str) else ids,
        json_schema_input_type=Name | Annotated[list[Name], Field(min_length=1, max_length=MAX_ALTERNATIVES)],
    ),
]
"""One id, or a list of alternatives with the best first."""
UsgsId = Annotated[str, Field(strict=True, pattern=r"^(USGS-)?[0-9]{8,15}$")]
NwsId = Annotated[str, Field(strict=True, pattern=r"^[A-Za-z0-9]{3,8}$")]


class DamSeries(Schema):
    office: Name
    release: CwmsIds
    elevation: CwmsIds | None = None
    storage: CwmsIds | None = None
    inflow: CwmsIds | None = None
    """The lake's whole inflow as the Corps computes it, which includes the releases of any dam above."""


class GaugeSeries(Schema):
    office: Name
    flow: CwmsIds | None = None
    stage: CwmsIds | None = None
