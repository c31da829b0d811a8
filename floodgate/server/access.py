"""Who may use the private tasks: whoever has the server's token.

Starting an episode is enough to learn a task's true future, through plan mode or a second session. So the
token guards every reset, listing and page. Steps and tools need none, and an agent is never given it.
"""

from __future__ import annotations

import hmac
import os
import re
import secrets
from contextvars import ContextVar
from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from sim.errors import InputError

TOKEN_VARIABLE = "FLOODGATE_TOKEN"
TOKEN_HEADER = "X-FloodGate-Token"  # not Authorization, which a private Space or a proxy may need

request_has_token: ContextVar[bool] = ContextVar("request_has_token", default=False)
"""Whether the current request or WebSocket came with the token. OpenEnv shows an environment no headers."""


class TokenNeeded(InputError):
    def __init__(self) -> None:
        super().__init__(
            "only the shipped tasks of this server are open to all. For any other, give the token "
            f"that the server printed or took from {TOKEN_VARIABLE}, as in reset(token=...)"
        )


class Access:
    """The server's token. With `public`, everybody is treated as having it."""

    def __init__(self, token: str | None = None, *, public: bool = False) -> None:
        given = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if given and not re.fullmatch(r"[!-~]{16,255}", given):
            source = "token" if token else TOKEN_VARIABLE
            raise InputError(f"{source}: should be 16 to 255 ASCII characters, with no spaces")
        self.public = public
        self.token, self.is_generated = given or secrets.token_hex(24), not given
        # A browser sends a host's cookies to all of its ports. So each server's cookie has a name of its own,
        # and the token cannot be worked out from it.
        digest = hmac.new(self.token.encode(), b"cookie", "sha256").hexdigest()
        self.cookie_name, self.cookie_value = f"floodgate-{digest[:8]}", digest[8:]

    def accepts(self, token: object) -> bool:
        return self.public or _matches(token, self.token)

    def accepts_cookie(self, connection: HTTPConnection) -> bool:
        return _matches(connection.cookies.get(self.cookie_name), self.cookie_value)


class TokenReader:
    """Middleware that looks for the token in its header, the query and the room's cookie."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        in_query = connection.state.query_token = connection.query_params.get("token")
        if in_query is not None:
            # The scope is changed in place, because uvicorn writes its access log from it.
            others = [pair for pair in connection.query_params.multi_items() if pair[0] != "token"]
            scope["query_string"] = urlencode(others).encode()
        in_header = connection.headers.get(TOKEN_HEADER)
        access = self._access
        has_token = access.accepts(in_query) or access.accepts(in_header) or access.accepts_cookie(connection)
        earlier = request_has_token.set(has_token)
        try:
            return await self._app(scope, receive, send)
        finally:
            request_has_token.reset(earlier)


def _matches(offered: object, secret: str) -> bool:
    """Compare in constant time, so that the time of a refusal tells nothing of the secret."""
    return isinstance(offered, str) and offered.isascii() and hmac.compare_digest(offered.strip(), secret)
