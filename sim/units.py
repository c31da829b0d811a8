"""The units that people see. Tasks, submissions and all arithmetic are in cfs, acre-feet and feet.

A name says its units, as `release_max_cfs`, `elevation_ft_af` and `change_per_cfs` do, so one rule converts
every field and column.
"""

from __future__ import annotations

import math
import re
from collections.abc import Container
from decimal import Decimal
from typing import Literal, NamedTuple

from sim.schema import Meta

METRE = 1 / 0.3048  # in feet
CUBIC_METRE = METRE**3
CUBIC_METRE_AF = CUBIC_METRE / 43560

UnitsName = Literal["us", "metric"]

_IN_NAME = re.compile(r"(?<=_)(cfs|af|ft)(?![^\W_])")
# A quotation is matched only to pass over it, as it is the user's own text.
_IN_MESSAGE = re.compile(
    r"(?<!\w)'[^']*'|(?P<number>-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?) (?P<unit>cfs|af|ft)\b|(?P<name>\w+)"
)


def figure(value: float | None) -> str:
    """A number for people to read: three significant digits, or the nearest whole one from 100 up."""
    if value is None or not math.isfinite(value):
        return "–"
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{Decimal(f'{round(value, 9):z.3g}'):f}"


def points(cost: float | None) -> str:
    """A cost with its unit. A task's prices are its own, and are not money."""
    text = figure(cost)
    return text if text == "–" else f"{text} point{'s' * (text != '1')}"


class Measure(NamedTuple):
    suffix: str
    """As it stands in a name."""
    label: str
    size: float
    """In cfs, acre-feet or feet."""

    def text(self, us_amount: float) -> str:
        return f"{float(f'{us_amount / self.size:.7g}'):,.12g} {self.label}"


class Units(NamedTuple):
    flow: Measure
    volume: Measure
    level: Measure

    def like(self, us_unit: str) -> Measure:
        """What stands for `cfs`, `af` or `ft`."""
        return {"cfs": self.flow, "af": self.volume, "ft": self.level}[us_unit]

    def name(self, us_name: str) -> str:
        return _IN_NAME.sub(lambda unit: self.like(unit[0]).suffix, us_name)

    def sizes(self, us_name: str) -> list[float]:
        """For each unit in a name, what turns a value in these units into the name's own."""
        return [
            self.like(unit[0]).size ** (-1 if us_name[: unit.start()].endswith("_per_") else 1)
            for unit in _IN_NAME.finditer(us_name)
        ]

    def restate(self, message: str, keep: Container[str] = ()) -> str:
        """Put a message's amounts, such as `130 ft`, and names, but those to `keep`, into these units."""

        def restated(found: re.Match[str]) -> str:
            if found["unit"]:
                return self.like(found["unit"]).text(float(found["number"].replace(",", "")))
            return self.name(found[0]) if found["name"] and found[0] not in keep else found[0]

        return message if self == US else _IN_MESSAGE.sub(restated, message)

    def of_limit(self, limit: str) -> Measure:
        return self.volume if limit.endswith("_af") else self.flow

    def excess(self, limit: str, amount: float) -> tuple[str, float]:
        """The name of a limit that a plan breaks, and the amount by which it does."""
        return self.name(limit), amount / self.of_limit(limit).size


US = Units(Measure("cfs", "cfs", 1), Measure("af", "af", 1), Measure("ft", "ft", 1))
METRIC = Units(
    Measure("m3s", "m³/s", CUBIC_METRE), Measure("hm3", "hm³", CUBIC_METRE_AF * 1e6), Measure("m", "m", METRE)
)
UNITS: dict[UnitsName, Units] = {"us": US, "metric": METRIC}


def units_of(meta: Meta | None) -> Units:
    """Those in which a task is shown. Its `meta` may hold anything."""
    return METRIC if (meta or {}).get("units") == "metric" else US
