"""The addresses at which episodes and runs are watched, reviewed and uploaded."""

from __future__ import annotations

from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from floodgate.room import review, upload, watch
from floodgate.room.serving import Room

_MAX_REQUEST = 2 * upload.MAX_BYTES  # a new file may come with the last one, which the page carried


def add_review_routes(room: Room) -> None:
    room.add("/watch", watch.watch)
    room.add("/review", review.boards)
    room.add("/run", review.episodes)
    room.add("/episode", review.episode)
    room.app.add_route("/upload", _Uploads(room), ["GET", "POST"], include_in_schema=False)  # type: ignore[arg-type]


class _Uploads:
    """An upload has a limit of its own. Past it the visitor gets the form again, and not a bare status."""

    def __init__(self, room: Room) -> None:
        self._read, self._refuse = room.endpoint(upload.upload), room.endpoint(upload.too_large)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A body that declares more is never read, so its own length may stand as the limit.
        limit = max(_MAX_REQUEST, _declared_length(scope))
        await RequestBodyLimitMiddleware(self._answer, limit)(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = None
        if _declared_length(scope) <= _MAX_REQUEST:
            with suppress(HTTPException):  # a field, or a body of no declared length, was past its limit
                response = await self._read(Request(scope, receive))
        response = response or await self._refuse(Request({**scope, "headers": []}))
        await response(scope, receive, send)


def _declared_length(scope: Scope) -> int:
    return int(Request(scope).headers.get("content-length", 0))
