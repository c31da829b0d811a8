"""Keeping keys out of what is logged and stored. Providers echo them in errors, and URLs carry them."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

REDACTED = "[redacted]"

_MIN_SECRET_LENGTH = 8  # Local servers take dummy keys such as "x", which also occur in answers.
_CREDENTIAL = re.compile(
    r"((api|access|secret|subscription).?key|token|secret|password|authorization|cookie)$", re.IGNORECASE
)
_URL = re.compile(r"\w+://(?:(?P<login>[^/\s]*)@)?[^/?#\s]*(?P<path>[^?#\s]*)(?P<query>\S*)")
_LOGIN = re.compile(r"(?<=://)[^/\s\"']{1,500}(?=@)")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Redactor:
    """Hides the credentials that the environment holds, and those among some named `settings`."""

    def __init__(self, **settings: Any) -> None:
        named = {name: v for name, v in os.environ.items() if _CREDENTIAL.search(name) or "_URL" in name}
        secrets = {
            spelling
            for secret in _secrets(named | settings)
            if len(secret) >= _MIN_SECRET_LENGTH * (2 if secret.isdigit() else 1)
            for spelling in (secret, unquote(secret), quote(secret, safe=""), secret.replace("/", r"\/"))
        }
        self._secrets = sorted(secrets, key=len, reverse=True)

    def __call__(self, value: Any) -> Any:
        """Replace secrets, and characters that UTF-8 cannot hold, in text or in lists and dicts of it."""
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, REDACTED)
            return _SURROGATE.sub("\ufffd", _LOGIN.sub(REDACTED, value))
        if type(value) is dict:
            return {self(name): self(item) for name, item in value.items()}
        return type(value)(map(self, value)) if type(value) in (list, tuple) else value


def without_credentials(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: without_credentials(value) if isinstance(value, Mapping) else value
        for name, value in settings.items()
        if not _CREDENTIAL.search(name)
    }


def _secrets(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and _CREDENTIAL.search(name):
            yield value.strip().removeprefix("Bearer ")
        elif isinstance(value, str) and (url := _URL.match(value)):
            if login := url["login"]:
                yield from (login.split(":", 1)[-1], b64encode(unquote(login).encode()).decode())
            yield from (part for part in url["path"].split("/") if len(part) >= 2 * _MIN_SECRET_LENGTH)
            yield from (part.split("=", 1)[-1] for part in re.split("[?&#]", url["query"]))
