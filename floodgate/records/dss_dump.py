"""`python dss_dump.py FILE PATTERN OUT` writes a HEC-DSS file's time series as JSON.

It is a program of its own because a damaged file can crash the Corps' library, or keep it busy for ever.
"""

from __future__ import annotations

import json
import sys
import zoneinfo
from datetime import UTC
from fnmatch import fnmatchcase
from pathlib import Path


def dump(file: str, pattern: str, out: str) -> None:
    # The library forgets a zone that Python does not know by that name, such as PST or GMT-08:00.
    # So it is given UTC for every zone, and only the clock's times and the zone's name are taken from it.
    zoneinfo.ZoneInfo = lambda _: UTC  # type: ignore[misc, assignment, return-value]
    from hecdss import HecDss

    HecDss.set_global_debug_level(0)
    with HecDss(file) as dss:
        names = sorted({str(path.path_without_date()) for path in dss.get_catalog() if path.is_time_series()})
        found = {name: dss.get(name) for name in names if fnmatchcase(name.upper(), pattern)}
    series = [
        {
            "parts": name.split("/")[1:7],
            "unit": each.units,
            "type": each.data_type,
            "zone": each.time_zone_name or "",
            "values": {str(t.replace(tzinfo=None)): v for t, v in zip(each.times, each.values, strict=True)},
        }
        for name, each in found.items()
        if len(each.times)
    ]
    Path(out).write_text(json.dumps({"names": names, "series": series}, default=float))


if __name__ == "__main__":
    dump(*sys.argv[1:])
