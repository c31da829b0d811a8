"""The Corps of Engineers' CWMS Data API, through cwms-python."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import cwms  # type: ignore[import-untyped]
import numpy as np

from floodgate.basins.sources import cwms_period
from floodgate.records.agencies.service import (
    Interrupted,
    Service,
    UnknownId,
    check_window,
    in_our_units,
    once_each,
    settled,
    years,
)
from floodgate.records.columns import QUANTITIES
from floodgate.records.curation.measured import Measured, screened
from floodgate.records.series import Series
from sim.errors import InputError, located, unknown
from sim.io.tables.headers import Kind
from sim.io.tables.numbers import NO_VALUE
from sim.schema import Array
from sim.units import CUBIC_METRE, CUBIC_METRE_AF, METRE

PAGE_SIZE = 50_000
MAX_PAGES = 2_000
OVERLAP = timedelta(hours=2)  # so that nothing falls between two replies that the server shifts
_MISSING_OR_REJECTED = 4 | 16  # bits of the quality code
# CWMS stores SI units, and converts a mark for no value, such as −999, like any other number.
_STORED_AS = {"flow": CUBIC_METRE, "level": METRE, "volume": CUBIC_METRE_AF}

Page = dict[str, Any]


def fetch_series(
    service: Service, office: str, name: str, quantity: str, begin: datetime, end: datetime
) -> Measured:
    """Fetch one series by its id. `quantity` says what it holds, such as `release_cfs`."""
    service.prepared(cwms.api.init_session(api_root=service.root))
    parts = []
    for first, last in years(begin, end):
        window = {"begin": (first - OVERLAP).isoformat(), "end": (last + OVERLAP).isoformat()}
        query = {"office": office, "name": name, "unit": "EN", "timezone": "UTC", **window}
        parse = partial(_rows, name, QUANTITIES[quantity].kind)
        parts.append(service.reply(query, partial(_series_pages, query), parse, settled(last)))
    times, values = once_each(np.vstack(parts)).T
    values = screened(values, quantity)
    if period := cwms_period(name):
        series = Series.means(times, values, ending=not period[1], length=period[0].total_seconds())
    else:
        series = Series.readings(times, values)
    source = f"CWMS {office} {name}"
    return Measured(series, source, "real", len(times) - len(series), regulated=quantity == "inflow_cfs")


def _pages(endpoint: str, query: dict[str, Any]) -> list[Page]:
    """Fetch every page of a reply, or none if the answer is 404.

    The client's own paging is not used: it never ends if a cursor repeats, and misses pages that stop short.
    """
    pages: list[Page] = []
    cursors: list[str | None] = [None]
    while len(pages) < MAX_PAGES:
        try:
            pages.append(cwms.api.get(endpoint, query | {"page-size": PAGE_SIZE, "page": cursors[-1]}))
        except cwms.api.ApiError as error:
            if error.response.status_code == 404 and not pages:
                return []
            raise Interrupted(error) from None
        if (cursor := pages[-1].get("next-page") or None) in cursors:
            return pages
        cursors.append(cursor)
    raise InputError(f"the reply goes on for more than {MAX_PAGES:,} pages")


def _series_pages(query: dict[str, Any]) -> list[Page]:
    if pages := _pages("timeseries", query):
        return pages
    # The series is unknown, so look for near matches. Search by each word of its location, because a dam's
    # pool and tailwater share only some words. Letters and digits need no escaping in the pattern.
    words = re.findall("[A-Za-z0-9]{3,}", query["name"].split(".")[0]) or ["."]
    catalogue = _pages("catalog/TIMESERIES", {"office": query["office"], "like": f".*({'|'.join(words)}).*"})
    names = [entry["name"] for page in catalogue for entry in page["entries"]]
    raise UnknownId(f"office {query['office']}: {unknown('series', query['name'], names)}")


def _rows(name: str, kind: Kind, pages: list[Page]) -> Array:
    """Parse pages into rows of time and value. Stamps are in UTC, whatever the reply's `time-zone` says."""
    times, values, quality = np.array([r for p in pages for r in p["values"]], float).reshape(-1, 3).T
    total, count = pages[0].get("total"), len(np.unique(times))
    if count < total if total is not None else pages[-1].get("next-page"):
        raise Interrupted(f"{name}: the pages stop short, after {count:,} of {total or 'more'} values")
    with located(name):
        check_window(times / 1000, _time(pages[0]["begin"]), _time(pages[0]["end"]))
        values[(np.nan_to_num(quality) % 32).astype(int) & _MISSING_OR_REJECTED != 0] = np.nan
        values = in_our_units(values, [p.get("units") or "" for p in pages for _ in p["values"]], kind)
    values[np.isclose(values[:, None] / _STORED_AS[kind], NO_VALUE, rtol=1e-6).any(axis=1)] = np.nan
    return np.column_stack([times / 1000, values])


def _time(text: str) -> datetime:
    """Older servers add the zone's name, as in `2018-01-05T00:00:00+0000[Z]`."""
    return datetime.fromisoformat(text.partition("[")[0])
