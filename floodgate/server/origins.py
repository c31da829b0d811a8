"""Keeps other sites' web pages from driving the server through a visitor's browser."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class OriginGuard:
    """A page must be the server's own, or be on one of the `hosts`.

    A site can point its own name at this machine and so pass for the server's own page. Names are therefore
    believed only if they are among the `hosts`. A `public` server still lets programs, which send no
    `Origin`, call it by any name.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str], public: bool) -> None:
        self._app, self._hosts, self._public = app, set(filter(None, map(_hostname, hosts))), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(Headers(scope=scope)):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # the client sees this as status 403
        else:
            detail = "this host or origin is not allowed; name it with `floodgate serve --allow-host`"
            await JSONResponse({"detail": detail}, 403)(scope, receive, send)

    def _admits(self, headers: Headers) -> bool:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if origin is None:
            return self._public or _hostname(host) in self._hosts or _needs_no_dns(_hostname(host))
        is_own_page = origin.lower().partition("://")[2] == host and _needs_no_dns(_hostname(host))
        return is_own_page or _hostname(origin) in self._hosts


def _hostname(address: str) -> str:
    """The host name in a URL, or in a Host header with or without its port."""
    try:
        return urlsplit(address.strip() if "//" in address else f"//{address.strip()}").hostname or ""
    except ValueError:
        return ""


def _needs_no_dns(hostname: str) -> bool:
    """Whether this is an IP address or localhost, which no other site can point elsewhere."""
    try:
        ip_address(hostname)
    except ValueError:
        return hostname == "localhost"
    return True
