"""Gauge flows from the USGS Water Data API, through dataretrieval."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import dataretrieval
import httpx
import numpy as np
import tenacity
from dataretrieval import waterdata
from dataretrieval.exceptions import TransientError

from floodgate.records.agencies.service import (
    MAX_WAIT_SECONDS,
    Interrupted,
    Service,
    UnknownId,
    check_window,
    in_our_units,
    once_each,
    settled,
    years,
)
from floodgate.records.curation.measured import Measured, screened
from floodgate.records.series import Series, seconds
from sim.errors import InputError, located, unknown
from sim.schema import Array

FLOW_PARAMETER = "00060"
MAX_REQUESTS = 2_000
_PROPERTIES = ["time_series_id", "time", "value", "unit_of_measure", "approval_status", "qualifier"]
_TRANSIENT = (TransientError, httpx.TransportError)
_BACKOFF = tenacity.wait_exponential(max=120)

Rows = list[dict[str, Any]]


def fetch_flow(
    service: Service, site: str, series_id: str | None, begin: datetime, end: datetime
) -> Measured:
    """Fetch a site's flow. `series_id` chooses among its series, if it has several."""
    site = f"USGS-{site.removeprefix('USGS-')}"
    parts = []
    for first, last in years(begin, end):
        request = {
            "site": site,
            "parameter": FLOW_PARAMETER,
            "from": first.isoformat(),
            "to": last.isoformat(),
        }
        ask, parse = (
            partial(_all_rows, service, site, first, last),
            partial(_values, site, series_id, first, last),
        )
        parts.append(service.reply(request, ask, parse, settled(last)))
    times, values = once_each(np.vstack(parts)).T
    if not len(times):
        with service.asking():
            _check_known(service, site)
    series = Series.readings(times, screened(values, "flow_cfs"))
    return Measured(series, f"{site} parameter {FLOW_PARAMETER}", "real", len(times) - len(series))


def _ask(service: Service, get: Callable[..., Any], **query: Any) -> Rows:
    """Call one of the client's functions, with retries."""
    # The client retries only if the first page fails, so its own retries are off.
    settings = waterdata.WaterdataConfiguration(base_url=service.root, retries=0)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_worth_retrying),
        stop=tenacity.stop_after_attempt(service.retries + 1),
        wait=_seconds_to_wait,
        reraise=True,
    )
    try:
        with dataretrieval.configure(settings):
            frame, _ = retrying(get, convert_type=False, **query)
    except (dataretrieval.DataRetrievalError, httpx.HTTPError, RuntimeError) as fault:
        cause = _cause(fault)
        raise Interrupted(f"{type(cause).__name__}: {cause}") from None
    return list(json.loads(frame.to_json(orient="records")))


def _cause(fault: BaseException) -> BaseException:
    """Unwrap the error in which the client reports the failure of a later page."""
    while not isinstance(fault, _TRANSIENT) and fault.__cause__:
        fault = fault.__cause__
    return fault


def _retry_after(fault: BaseException | None) -> float:
    """Return the seconds that the server asked us to wait, or 0."""
    return getattr(fault and _cause(fault), "retry_after", None) or 0


def _is_worth_retrying(fault: BaseException) -> bool:
    return isinstance(_cause(fault), _TRANSIENT) and _retry_after(fault) <= MAX_WAIT_SECONDS


def _seconds_to_wait(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    return _retry_after(state.outcome.exception()) or _BACKOFF(state)


def _all_rows(service: Service, site: str, begin: datetime, end: datetime) -> Rows:
    """Fetch a period. Replies give no total, so keep asking for what follows the last row until none does."""
    rows: Rows = []
    for _ in range(MAX_REQUESTS):
        period = f"{begin:%Y-%m-%dT%H:%M:%SZ}/{end:%Y-%m-%dT%H:%M:%SZ}"
        query = {"monitoring_location_id": site, "parameter_code": FLOW_PARAMETER, "properties": _PROPERTIES}
        more = _ask(service, waterdata.get_continuous, time=period, **query)
        rows += more
        last = max((datetime.fromisoformat(row["time"]) for row in more), default=end)
        if not begin <= last < end - timedelta(seconds=1):
            return rows
        begin = last.astimezone(end.tzinfo) + timedelta(seconds=1)
    raise InputError(f"{site}: the reply is still not whole after {MAX_REQUESTS:,} requests")


def _values(site: str, series_id: str | None, begin: datetime, end: datetime, rows: Rows) -> Array:
    ids = sorted({str(row["time_series_id"]) for row in rows})
    if series_id and ids and series_id not in ids:
        raise UnknownId(f"{site}: {unknown('series', series_id, ids)}")
    rows = [row for row in rows if series_id in (None, row["time_series_id"])]
    if len({(row["time"], row["time_series_id"]) for row in rows}) > len({row["time"] for row in rows}):
        raise UnknownId(f"{site}: has several flows at once ({', '.join(ids)}): choose one with usgs_series")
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
    listed = _ask(
        service, waterdata.get_time_series_metadata, monitoring_location_id=site, properties=properties
    )
    if any(
        s["parameter_code"] == FLOW_PARAMETER and s["computation_identifier"] == "Instantaneous"
        for s in listed
    ):
        return
    has = [
        f"{s['parameter_code']} {s['parameter_name']} ({s['computation_identifier']}, "
        f"{str(s['begin'])[:10]} to {str(s['end'])[:10]})"
        for s in listed
    ]
    raise UnknownId(
        f"{site}: has no continuous flow; its catalogue lists {'; '.join(has[:12]) or 'no such site'}"
    )
