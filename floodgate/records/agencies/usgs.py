"""Gauge flows from the USGS Water Data API, through dataretrieval."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import dataretrieval
import httpx
import numpy as np
from dataretrieval import waterdata
from dataretrieval.exceptions import TransientError

from floodgate.records.agencies.service import (
    LONGEST_WAIT_SECONDS,
    Service,
    Unknown,
    check_window,
    in_our_units,
    interrupted,
    once_each,
    settled,
    years,
)
from floodgate.records.curation.measured import Measured, screened
from floodgate.records.series import Series, seconds
from sim.errors import InputError, located, unknown
from sim.schema import Array

FLOW = "00060"
MAX_REQUESTS = 2_000
_PROPERTIES = ["time_series_id", "time", "value", "unit_of_measure", "approval_status", "qualifier"]

Rows = list[dict[str, Any]]


def fetch_flow(service: Service, site: str, only: str | None, begin: datetime, end: datetime) -> Measured:
    """`only` is the series to take, where a site has several."""
    site = f"USGS-{site.removeprefix('USGS-')}"
    parts = []
    for first, last in years(begin, end):
        request = {"site": site, "parameter": FLOW, "from": first.isoformat(), "to": last.isoformat()}
        ask, parse = partial(_whole, service, site, first, last), partial(_values, site, only, first, last)
        parts.append(service.reply(request, ask, parse, settled(last)))
    times, values = once_each(np.vstack(parts)).T
    if not len(times):
        with service.asking():
            _check_known(service, site)
    series = Series.readings(times, screened(values, "flow_cfs"))
    return Measured(series, f"{site} parameter {FLOW}", "real", len(times) - len(series))


def _ask(service: Service, getter: str, **query: Any) -> Rows:
    get: Callable[..., Any] = getattr(waterdata, getter)
    # The client tries again only if the first page fails, so all the retrying is done here.
    settings = waterdata.WaterdataConfiguration(base_url=service.root, retries=0)
    attempt = 0
    while True:
        try:
            with dataretrieval.configure(settings):
                frame, _ = get(convert_type=False, **query)
            return list(json.loads(frame.to_json(orient="records")))
        except (dataretrieval.DataRetrievalError, httpx.HTTPError, RuntimeError) as fault:
            cause: BaseException = fault
            while not isinstance(cause, (TransientError, httpx.TransportError)) and cause.__cause__:
                cause = cause.__cause__
            wait = getattr(cause, "retry_after", None) or min(2**attempt - 1, 120)
            passing = isinstance(cause, (TransientError, httpx.TransportError))
            if not passing or attempt == service.retries or wait > LONGEST_WAIT_SECONDS:
                raise InputError(interrupted(f"{type(cause).__name__}: {cause}")) from None
        time.sleep(wait)
        attempt += 1


def _whole(service: Service, site: str, begin: datetime, end: datetime) -> Rows:
    """A reply has no total, so after one that ends early the rest is asked for, until none comes."""
    rows: Rows = []
    for _ in range(MAX_REQUESTS):
        period = f"{begin:%Y-%m-%dT%H:%M:%SZ}/{end:%Y-%m-%dT%H:%M:%SZ}"
        query = {"monitoring_location_id": site, "parameter_code": FLOW, "properties": _PROPERTIES}
        more = _ask(service, "get_continuous", time=period, **query)
        rows += more
        last = max((datetime.fromisoformat(row["time"]) for row in more), default=end)
        if not begin <= last < end - timedelta(seconds=1):
            return rows
        begin = last.astimezone(end.tzinfo) + timedelta(seconds=1)
    raise InputError(f"{site}: the reply is still not whole after {MAX_REQUESTS:,} requests")


def _values(site: str, only: str | None, begin: datetime, end: datetime, rows: Rows) -> Array:
    ids = sorted({str(row["time_series_id"]) for row in rows})
    if only and ids and only not in ids:
        raise Unknown(f"{site}: {unknown('series', only, ids)}")
    rows = [row for row in rows if only in (None, row["time_series_id"])]
    if len({(row["time"], row["time_series_id"]) for row in rows}) > len({row["time"] for row in rows}):
        raise Unknown(f"{site}: has several flows at once ({', '.join(ids)}): choose one with usgs_series")
    with located(site):
        times = seconds(datetime.fromisoformat(row["time"]) for row in rows)
        check_window(times, begin, end)
        values = np.array([_number(row) for row in rows], float)
        return np.column_stack(
            [times, in_our_units(values, [r["unit_of_measure"] or "" for r in rows], "flow")]
        )


def _number(row: dict[str, Any]) -> float:
    flags = row["qualifier"] or []
    if any(flag.upper() == "ICE" for flag in ([flags] if isinstance(flags, str) else flags)):
        return np.nan
    try:
        return float(row["value"])
    except (TypeError, ValueError):  # null, or a word such as Ice or Eqp
        return np.nan


def _check_known(service: Service, site: str) -> None:
    """An unknown site gets the same empty reply as a silent gauge, so ask the catalogue which it is."""
    properties = ["parameter_code", "parameter_name", "computation_identifier", "begin", "end"]
    listed = _ask(service, "get_time_series_metadata", monitoring_location_id=site, properties=properties)
    if any(s["parameter_code"] == FLOW and s["computation_identifier"] == "Instantaneous" for s in listed):
        return
    has = [
        f"{s['parameter_code']} {s['parameter_name']} ({s['computation_identifier']}, "
        f"{str(s['begin'])[:10]} to {str(s['end'])[:10]})"
        for s in listed
    ]
    raise Unknown(
        f"{site}: has no continuous flow; its catalogue lists {'; '.join(has[:12]) or 'no such site'}"
    )
