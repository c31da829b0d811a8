"""The time series of a HEC-DSS file, as tables, through the Corps' own `hecdss`."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sim.errors import InputError
from sim.extras import needs_extra
from sim.io.files import reading
from sim.io.tables.table import Table, table_of

SECONDS, SECONDS_PER_MIB = 30, 30  # that the library may take

_DUMP = Path(__file__).with_name("dss_dump.py")
_MEMBER = re.compile(r"C:\w+\|?", re.IGNORECASE)  # in the F part of a collection, which is an ensemble
_ISSUED = re.compile(r"T:(\d{8})-(\d{4})", re.IGNORECASE)


def read_dss(path: str, pattern: str) -> list[Table]:
    """A table for each interval and ensemble, of the pathnames that match. Their D parts are left out."""
    pattern = re.sub(r"^((?:/[^/]*){3}/)[^/]*", r"\1", pattern.upper()) or "*"
    dumped = _dumped(path, pattern)
    groups: dict[str, list[Any]] = defaultdict(list)
    for series in dumped["series"]:
        *_, interval, version = series["parts"]
        ensemble = _MEMBER.sub("", version) if _MEMBER.match(version) else ""
        groups[f"{interval} {ensemble}".strip()].append(series)
    if not groups:
        known = ", ".join(dumped["names"][:20]) or "none"
        raise InputError(f"{path}: has no time series {pattern}; it has {known}")
    return [_table(f"{path}[{name}]", group) for name, group in groups.items()]


def _dumped(path: str, pattern: str) -> Any:
    with needs_extra("dss"):
        import_module("hecdss")

    with TemporaryDirectory() as folder:
        copy, out = Path(folder, "copy.dss"), Path(folder, "series.json")
        with reading(path) as file, copy.open("wb") as target:  # the library opens files for writing
            shutil.copyfileobj(file, target)
        limit = SECONDS + SECONDS_PER_MIB * (copy.stat().st_size >> 20)
        command: list[str | Path] = [sys.executable, "-P", _DUMP, copy, pattern, out]
        try:
            done = subprocess.run(command, capture_output=True, errors="replace", timeout=limit)
        except subprocess.TimeoutExpired:
            cause = f"the library was still reading it after {limit} s"
        else:
            # The library prints some failures, and goes on without the series.
            if not done.returncode and not re.search("failed|Error", done.stdout):
                return json.loads(out.read_bytes())
            cause = (done.stdout + done.stderr).strip().rpartition("\n")[2][:200] or "the library crashed"
    raise InputError(f"{path}: is not a file of HEC-DSS version 7, or is damaged: {cause}")


def _table(name: str, group: list[Any]) -> Table:
    """Its headers are the B and C parts with the unit, as HEC-DSSVue shows them."""
    zone, *others = {series["zone"] for series in group}
    if others:
        raise InputError(f"{name}: its series are in different time zones: choose them by pathname")
    header = ["time standard"]  # a regular series takes no notice of summer time
    header += [" ".join([*series["parts"][1:3], series["unit"]]) for series in group]
    issued = [" ".join([*found.groups(), zone])] if (found := _ISSUED.search(name)) else []
    lines = [header + ["issue time standard"] * len(issued), ["", *(series["type"] for series in group)]]
    for time in sorted({time for series in group for time in series["values"]}):
        lines.append([f"{time} {zone}", *(str(series["values"].get(time, "")) for series in group), *issued])
    return table_of(name, enumerate(lines, start=-1))  # so that a value's line is its ordinate
