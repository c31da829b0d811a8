"""The time series of a HEC-DSS file, as tables, through the Corps' own `hecdss`."""

from __future__ import annotations

import re
import shutil
from collections import defaultdict
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sim.errors import InputError
from sim.extras import needs_extra
from sim.io.files import reading
from sim.io.tables.table import Table, table_of

_MEMBER = re.compile(r"C:\w+\|?", re.IGNORECASE)  # in the F part of a collection, which is an ensemble
_ISSUED = re.compile(r"T:(\d{8})-(\d{4})", re.IGNORECASE)


def read_dss(path: str, pattern: str) -> list[Table]:
    """A table for each interval and ensemble, of the pathnames that match. Their D parts are left out."""
    with needs_extra("dss"):
        from hecdss import HecDss

    pattern = re.sub(r"^((?:/[^/]*){3}/)[^/]*", r"\1", pattern.upper()) or "*"
    groups: dict[str, list[Any]] = defaultdict(list)
    # The library opens files for writing, so it gets a copy.
    with TemporaryDirectory() as folder, reading(path) as file:
        with (copy := Path(folder, "copy.dss")).open("wb") as target:
            shutil.copyfileobj(file, target)
        HecDss.set_global_debug_level(0)
        try:
            with HecDss(str(copy)) as dss:
                known = {str(p.path_without_date()): p for p in dss.get_catalog() if p.is_time_series()}
                for name, parts in sorted(known.items()):
                    if fnmatchcase(name.upper(), pattern) and len((series := dss.get(name)).times):
                        ensemble = _MEMBER.sub("", parts.F) if _MEMBER.match(parts.F) else ""
                        groups[f"{parts.E} {ensemble}".strip()].append(series)
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"{path}: is not a file of HEC-DSS version 7, or is damaged: {error}") from None
    if not groups:
        raise InputError(
            f"{path}: has no time series {pattern}; it has {', '.join(list(known)[:20]) or 'none'}"
        )
    return [_table(f"{path}[{name}]", group) for name, group in groups.items()]


def _table(name: str, group: list[Any]) -> Table:
    """Its headers are the B and C parts with the unit, as HEC-DSSVue shows them."""
    if len(zones := {series.time_zone_name or "" for series in group}) > 1:
        raise InputError(f"{name}: its series are in different time zones: choose them by pathname")
    rows: dict[datetime, list[str]] = defaultdict(lambda: [""] * len(group))
    for column, series in enumerate(group):
        for time, value in zip(series.times, series.values, strict=True):
            rows[time.replace(tzinfo=None)][column] = repr(float(value))
    header = [f"time standard {zones.pop()}"]  # a regular series takes no notice of summer time
    header += [" ".join([*series.id.split("/")[2:4], series.units]) for series in group]
    issued = [" ".join(found.groups())] if (found := _ISSUED.search(name)) else []
    lines = [
        header + [f"issue {header[0]}"] * len(issued),
        ["", *(series.data_type for series in group)],
        *([str(time), *rows[time], *issued] for time in sorted(rows)),
    ]
    return table_of(name, enumerate(lines, start=-1))  # so that a value's line is its ordinate
