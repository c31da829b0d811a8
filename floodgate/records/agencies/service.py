"""What the services have in common: retries, errors without secrets, and a cache of whole replies."""

from __future__ import annotations

import hashlib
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
from dataretrieval.credentials import API_KEY_ENV, api_key
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from floodgate.records.series import moment
from sim.errors import InputError
from sim.io.documents import read_documents
from sim.io.files import write_text
from sim.io.tables.headers import Kind, unit_size
from sim.io.tables.numbers import gaps_as_nan
from sim.schema import LARGEST, Array

Parsed = TypeVar("Parsed")

TIMEOUT_SECONDS = (15, 300)  # to connect, and between bytes: a station's year has taken IEM 34 s
LONGEST_WAIT_SECONDS = 330  # that a Retry-After may ask for; NWPS counts requests over 5 minutes
SETTLING = timedelta(days=3)  # a newer reply may still grow, so it is not cached
MAX_REPLY_BYTES = 64 * 2**20  # once unzipped
_SHAPE_FAULTS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class Unknown(InputError):
    """A service does not know an id of the basin's."""


@dataclass(frozen=True)
class Service:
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
        """From the cache, if it is there. Only a reply that is whole, understood and not empty is kept."""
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
        except InputError as fault:
            raise type(fault)(without_key(f"{self.name}: {fault}")) from None
        except requests.RequestException as fault:
            raise InputError(without_key(f"{self.name}: {interrupted(fault)}")) from None
        except _SHAPE_FAULTS as fault:
            raise InputError(
                without_key(f"{self.name}: the reply is not as expected: {fault!r}")[:500]
            ) from None

    def prepared(self, session: requests.Session) -> requests.Session:
        retry = Retry(
            total=self.retries,
            backoff_factor=1,
            status_forcelist=(429, 500, 502, 503, 504),
            raise_on_status=False,
            retry_after_max=LONGEST_WAIT_SECONDS,
        )
        for scheme in "http://", "https://":
            session.mount(scheme, _Bounded(max_retries=retry))
        return session

    def get(self, path: str, **query: object) -> requests.Response | None:
        """None for 404."""
        with self.prepared(requests.Session()) as session:
            response = session.get(self.root.rstrip("/") + path, params={k: str(v) for k, v in query.items()})
        if response.status_code == 404:
            return None
        response.raise_for_status()
        return response


class _Bounded(HTTPAdapter):
    """Neither requests nor cwms-python limits the time that a reply takes, or its size."""

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        options["timeout"] = TIMEOUT_SECONDS
        body = bytearray()
        with super().send(request, *args, **options) as response:
            for chunk in response.iter_content(2**20):
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise InputError(f"the reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MiB")
        response._content = bytes(body)  # where `content` keeps it: requests has no other way to hand it back
        return response


def interrupted(fault: object) -> str:
    cause = without_key(str(fault))[:600].rstrip(".")
    return f"{cause}. What was fetched is kept: run the same command again to go on"


def without_key(text: str) -> str:
    """dataretrieval sends the key to USGS alone, but a reply or an error may quote it."""
    for part in f"{api_key() or ''} {os.environ.get(API_KEY_ENV, '')}".split():
        if len(part) >= 8:
            text = text.replace(part, "[key]")
    return text


def years(begin: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    """A period cut at each New Year, which IEM cannot cross. A year is also well within USGS's limit."""
    while begin < end:
        cut = min(end, datetime(begin.year + 1, 1, 1, tzinfo=UTC))
        yield begin, cut
        begin = cut


def settled(end: datetime) -> bool:
    return end < datetime.now(UTC) - SETTLING


def check_window(times: Array, begin: datetime, end: datetime) -> None:
    """Times outside the period of a reply show that they are all shifted, as by a time zone."""
    if not (np.abs(times) < 1e10).all():  # seconds: about three centuries from 1970
        raise InputError("the reply holds a value without a time, or with an impossible one")
    for time in times[(times < begin.timestamp()) | (times > end.timestamp())]:
        raise InputError(
            f"the reply for {begin.isoformat()} to {end.isoformat()} holds {moment(time).isoformat()}, so "
            "its times seem to be shifted"
        )


def in_our_units(values: Array, units: list[str], kind: Kind) -> Array:
    """In cfs, acre-feet or feet, with NaN for the marks for no value. A value needs its own unit."""
    values = gaps_as_nan(np.where(np.abs(values) <= LARGEST, values, np.nan))
    sizes = {unit: unit_size(unit, kind) for unit, value in zip(units, values, strict=True) if value == value}
    return values * np.array([sizes.get(unit, np.nan) for unit in units])


def once_each(rows: Array, keys: int = 1) -> Array:
    """`(row, column)` in order of the first `keys` columns, without the repeats of overlapping pages.

    Where repeats differ, neither is believed.
    """
    unique, first, group = np.unique(rows[:, :keys], axis=0, return_index=True, return_inverse=True)
    values, kept = rows[:, keys:], rows[first, keys:]
    differing, columns = np.nonzero(~np.isclose(values, kept[group], rtol=1e-9, equal_nan=True))
    kept[group[differing], columns] = np.nan
    return np.hstack([unique, kept])
