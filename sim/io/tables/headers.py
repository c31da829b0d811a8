"""What a header says: names in any spelling, units, and what a column of times means."""

from __future__ import annotations

import re
import unicodedata
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from sim.errors import InputError
from sim.units import CUBIC_METRE, CUBIC_METRE_AF, METRE

_WORD = re.compile(r"[^\W_]+")


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def name_key(text: str) -> str:
    """The same for `Wolf Creek`, `WOLF-CREEK` and `wolf_creek`."""
    return "_".join(words(text))


Kind = Literal["flow", "volume", "level"]


class Unit(NamedTuple):
    kind: Kind
    size: float
    """In cfs, acre-feet or feet."""


AF_PER_CFS_DAY = 86400 / 43560

_SPELLINGS: dict[Unit, str] = {
    Unit("flow", 1): "cfs ft3s ft3sec cusec cusecs cubicfeetpersecond",
    Unit("flow", 1000): "kcfs 1000cfs",
    Unit("flow", CUBIC_METRE): "m3s m3sec m3s1 cms cumec cumecs cubicmetrespersecond cubicmeterspersecond",
    Unit("flow", CUBIC_METRE / 1000): "ls",
    Unit("flow", 1e6 * 231 / 12**3 / 86400): "mgd",  # a US gallon is 231 cubic inches
    Unit("volume", 1): "af acft acreft acrefeet",
    Unit("volume", 1000): "kaf taf 1000af",
    Unit("volume", AF_PER_CFS_DAY): "dsf sfd cfsdays",
    Unit("volume", CUBIC_METRE_AF): "m3",
    Unit("volume", CUBIC_METRE_AF * 1e3): "dam3 ml 1000m3 megalitres",
    Unit("volume", CUBIC_METRE_AF * 1e6): "hm3 mm3 mcm gl millionm3",
    Unit("level", 1): "ft feet",
    Unit("level", METRE): "m metres meters",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_UNITS |= {
    volume + a_day: Unit("flow", unit.size / AF_PER_CFS_DAY)
    for volume, unit in _UNITS.items()
    for a_day in ("d", "day", "perday")
    if unit.kind == "volume"
}
_EXAMPLES: dict[Kind, str] = {"flow": "cfs, kcfs or m3/s", "volume": "af, kaf, m3 or hm3", "level": "ft or m"}


def unit_named(text: str) -> Unit | None:
    return _UNITS.get("".join(words(text)))


def unit_size(text: str, kind: Kind) -> float:
    """The size of a unit in cfs, acre-feet or feet. A unit is never assumed."""
    unit = unit_named(text)
    if unit is None or unit.kind != kind:
        found = f"{text[:50]!r} is not a unit of {kind}" if text.strip() else "names no unit"
        raise InputError(f"{found}: it should be {_EXAMPLES[kind]}")
    return unit.size


def split_unit(header: str) -> tuple[str, str]:
    """`Lake inflow (m³/s)` as the key `lake_inflow` and the unit `m3s`, which is empty if there is none."""
    parts = words(header)
    for first in range(max(0, len(parts) - 4), len(parts)):
        if (unit := "".join(parts[first:])) in _UNITS:
            return "_".join(parts[:first]), unit
    return "_".join(parts), ""


_US_ZONES = {"e": -5, "c": -6, "m": -7, "p": -8, "ak": -9}
_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2} | {
    f"{zone}{season}t": hours + (season == "d") for zone, hours in _US_ZONES.items() for season in "sd"
}
_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+−])(\d\d?)(?::?([0-5]\d))?", re.IGNORECASE)
_ZONE_IN_HEADER = re.compile(
    rf"(?<![a-z])(?:(?:utc|gmt) ?[-+−][\d:]+|(?:{'|'.join(_HOURS)})(?![a-z])|"
    r"(?:africa|america|asia|atlantic|australia|canada|etc|europe|indian|pacific|us)/[\w/+-]+)",
    re.IGNORECASE,
)


def zone_named(text: str) -> tzinfo:
    if (hours := _HOURS.get(text.lower())) is not None:
        return timezone(timedelta(hours=hours)) if hours else UTC
    try:
        if offset := _OFFSET.fullmatch(text):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(size if offset[1] == "+" else -size)
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise InputError(f"{text[:50]!r} is not a time zone such as UTC, UTC-6 or America/Chicago") from None


class TimeHeader(NamedTuple):
    issue: bool
    """Whether it says when a forecast was issued, rather than when a value holds."""
    ending: bool
    """Whether a mean's time is the end of its period."""
    local: bool
    standard: bool
    """Whether its clock keeps to standard time all year."""
    zone: str


_ISSUE, _ENDING = {"issue", "issued"}, {"end", "ending"}
_TIME = set(words("time date datetime timestamp valid issued ending beginning"))
_TIME |= set(words("datum zeit uhrzeit heure fecha hora"))
_AROUND_TIME = set(words("day hour period step start local standard forecast of at and stamp"))


def time_header(header: str) -> TimeHeader | None:
    """The meaning of a header such as `Date`, `time (UTC-6)`, `hour_ending_utc` or `issue_time`."""
    found = _ZONE_IN_HEADER.search(header[:100])
    zone = found[0] if found else ""
    said = set(words(header[:100].replace(zone, "")))
    if not said & _TIME or said - _TIME - _ISSUE - _ENDING - _AROUND_TIME:
        return None
    return TimeHeader(bool(said & _ISSUE), bool(said & _ENDING), "local" in said, "standard" in said, zone)


def as_time_header(header: str) -> str:
    """A header for a column that holds times, whatever it is called, with what it says of their meaning."""
    zone = _ZONE_IN_HEADER.search(header) or re.search(r"\b[A-Z]{1,3}[SD]T\b", header)
    if zone:
        zone_named(zone[0])  # one that is not known, such as AEST, must not be lost
    meaning = [word for word in words(header) if word in {*_ISSUE, *_ENDING, "local", "standard"}]
    return " ".join(["time", *meaning, *([zone[0]] if zone else [])])
