"""What the services have in common: retries, errors without secrets, and a cache of whole replies."""

from __future__ import annotations

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np
import requests
import urllib3
from dataretrieval.credentials import API_KEY_ENV, api_key
from requests.adapters import HTTPAdapter

from floodgate.records.series import moment
from sim.errors import InputError
from sim.io.documents import read_documents
from sim.io.files import write_text
from sim.io.tables.headers import Kind, unit_size
from sim.io.tables.numbers import gaps_as_nan
from sim.schema import LARGEST, Array

Parsed = TypeVar("Parsed")

TIMEOUT_SECONDS = (15, 300)  # to connect, and between bytes: a station's year has taken IEM 34 s
MAX_WAIT_SECONDS = 330  # the longest Retry-After that is obeyed; NWPS counts requests over 5 minutes
SETTLING_TIME = timedelta(days=3)  # values for more recent days may still arrive, so those are not cached
MAX_REPLY_BYTES = 64 * 2**20  # measured after unzipping
_SHAPE_FAULTS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class ServiceFault(InputError):
    """A service did not give what was asked of it."""


class UnknownId(ServiceFault):
    """A service does not know an id that the basin file names."""


class Interrupted(ServiceFault):
    """A request failed or its reply was cut short, so asking again later may help."""


@dataclass
class Service:
    """One agency's service: where it is, where its replies are cached, and how often to retry a request."""

    name: str
    root: str
    cache: Path
    retries: int

    def __post_init__(self) -> None:
        with suppress(ValueError):
            url = urlsplit(self.root)
            if url.scheme in ("http", "https") and url.hostname and not ("@" in url.netloc or url.query):
                return
        # The address is not repeated, as it may hold a secret.
        raise InputError(f"--{self.name.lower()}-url: should be an http(s) address, without a login or query")

    def reply(
        self,
        request: dict[str, Any],
        ask: Callable[[], Any],
        parse: Callable[[Any], Parsed],
        keep: bool = True,
    ) -> Parsed:
        """Parse the cached reply to `request`, or else the one that `ask` gets.

        A new reply is cached only if `keep` is set, and if it can be parsed and is not empty.
        """
        request = {"service": self.root, **request}
        digest = hashlib.sha256(json.dumps(request).encode()).hexdigest()[:24]
        file = self.cache / self.name.lower() / f"{digest}.json.gz"
        with suppress(*_SHAPE_FAULTS):  # a damaged file is fetched again
            [document] = read_documents(file)
            return parse(document.parse()["reply"])
        with self.asking():
            reply = ask()
            parsed = parse(reply)
        if keep and reply and (not isinstance(parsed, np.ndarray) or parsed.size):
            write_text(file, without_key(json.dumps({"request": request, "reply": reply})))
        return parsed

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Turn whatever goes wrong with a request or its reply into a message."""
        try:
            yield
        except (Interrupted, requests.RequestException, urllib3.exceptions.HTTPError) as fault:
            # If the service is down, waiting out the retries of every other series would take many minutes.
            self.retries = 0
            cause = without_key(str(fault))[:600].rstrip(".")
            raise Interrupted(f"{self.name}: {cause}") from None
        except InputError as fault:
            kind = UnknownId if isinstance(fault, UnknownId) else ServiceFault
            raise kind(without_key(f"{self.name}: {fault}")) from None
        except _SHAPE_FAULTS as fault:
            raise ServiceFault(
                without_key(f"{self.name}: the reply is not as expected: {fault!r}")[:500]
            ) from None

    def prepared(self, session: requests.Session) -> requests.Session:
        """Give a session retries, a timeout and a limit on the size of a reply."""
        retry = urllib3.Retry(
            total=self.retries,
            backoff_factor=1,
            status_forcelist=(429, 500, 502, 503, 504),
            raise_on_status=False,
            retry_after_max=MAX_WAIT_SECONDS,
        )
        for scheme in "http://", "https://":
            session.mount(scheme, _BoundedAdapter(max_retries=retry))
        return session

    def get(self, path: str, **query: object) -> requests.Response | None:
        """Send a GET request. Return None if the answer is 404."""
        with self.prepared(requests.Session()) as session:
            response = session.get(self.root.rstrip("/") + path, params={k: str(v) for k, v in query.items()})
        if response.status_code == 404:
            return None
        response.raise_for_status()
        return response


class _BoundedAdapter(HTTPAdapter):
    """Neither requests nor cwms-python limits the time that a reply takes, or its size."""

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        options["timeout"] = TIMEOUT_SECONDS
        response = super().send(request, *args, **options)
        with response.raw as stream:
            body = stream.read(MAX_REPLY_BYTES + 1, decode_content=True)
        if len(body) > MAX_REPLY_BYTES:
            raise InputError(f"the reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MiB")
        response.raw = io.BytesIO(body)
        return response


def without_key(text: str) -> str:
    """dataretrieval sends the key to USGS alone, but a reply or an error may quote it."""
    for part in f"{api_key() or ''} {os.environ.get(API_KEY_ENV, '')}".split():
        if len(part) >= 8:
            text = text.replace(part, "[key]")
    return text


def years(begin: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    """Split a period at each New Year, which an IEM request cannot cross. USGS allows 1,100 days."""
    while begin < end:
        cut = min(end, datetime(begin.year + 1, 1, 1, tzinfo=UTC))
        yield begin, cut
        begin = cut


def settled(end: datetime) -> bool:
    """Whether a period ended so long ago that no more of its values are expected."""
    return end < datetime.now(UTC) - SETTLING_TIME


def check_window(times: Array, begin: datetime, end: datetime) -> None:
    """Refuse a reply with times outside its own period: they are probably all in another time zone."""
    if not (np.abs(times) < 1e10).all():  # seconds: about three centuries from 1970
        raise InputError("the reply holds a value without a time, or with an impossible one")
    for time in times[(times < begin.timestamp()) | (times > end.timestamp())]:
        raise InputError(
            f"the reply for {begin.isoformat()} to {end.isoformat()} holds {moment(time).isoformat()}, so "
            "its times seem to be shifted"
        )


def in_our_units(values: Array, units: list[str], kind: Kind) -> Array:
    """Convert each value from its own unit to cfs, acre-feet or feet. Marks such as −999 become NaN."""
    values = gaps_as_nan(np.where(np.abs(values) <= LARGEST, values, np.nan))
    sizes = {unit: unit_size(unit, kind) for unit, value in zip(units, values, strict=True) if value == value}
    return values * np.array([sizes.get(unit, np.nan) for unit in units])


def once_each(rows: Array, keys: int = 1) -> Array:
    """Sort rows by their first `keys` columns, and drop the repeats that overlapping pages cause.

    Where repeats disagree, the value becomes NaN.
    """
    unique, first, group = np.unique(rows[:, :keys], axis=0, return_index=True, return_inverse=True)
    values, kept = rows[:, keys:], rows[first, keys:]
    differing, columns = np.nonzero(~np.isclose(values, kept[group], rtol=1e-9, equal_nan=True))
    kept[group[differing], columns] = np.nan
    return np.hstack([unique, kept])
