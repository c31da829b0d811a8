"""Keeps a WebSocket session alive through bad messages, and ends it when its client is gone."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from openenv.core.env_server import JsonRpcErrorCode, JsonRpcResponse, WSErrorCode, WSErrorResponse
from pydantic_core import from_json
from starlette.datastructures import QueryParams
from starlette.status import WS_1000_NORMAL_CLOSURE, WS_1001_GOING_AWAY
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_MESSAGE_SIZE = 4 * 2**20
"""Characters of a WebSocket message, or bytes of an HTTP body."""
MAX_FRAME_BYTES = 64 * 2**20
"""A message must be read to be refused. Past this the connection is closed instead."""


class SocketGuard:
    """OpenEnv alone drops a session on a message that is not a JSON object, and never closes an idle one."""

    def __init__(
        self, app: ASGIApp, idle_seconds: float, end_session: Callable[[str], Awaitable[None]]
    ) -> None:
        self._app, self._idle_seconds, self._end_session = app, idle_seconds, end_session

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "websocket" or route not in ("/ws", "/mcp"):
            return await self._app(scope, receive, send)
        socket = _Socket(route, receive, send)
        watch = asyncio.create_task(socket.close_when_idle(self._idle_seconds))
        try:
            await self._app(scope, socket.receive, socket.send)
        finally:
            watch.cancel()
        # An MCP client makes its session over HTTP, and so it would outlive the socket.
        session = QueryParams(scope["query_string"]).get("session_id")
        if socket.vanished and session and route == "/ws":
            await self._end_session(session)
        return None


class _Socket:
    def __init__(self, route: str, receive: Receive, send: Send) -> None:
        self._route, self._receive, self._send = route, receive, send
        self._waiting_since: float | None = None
        self.vanished = False

    async def receive(self) -> Message:
        """The next sound message. Each other one is answered with an error."""
        while True:
            self._waiting_since = monotonic()
            message = await self._receive()
            self._waiting_since = None
            if message["type"] == "websocket.disconnect":
                self.vanished = message.get("code") not in (WS_1000_NORMAL_CLOSURE, WS_1001_GOING_AWAY)
            if message["type"] != "websocket.receive" or not (fault := _fault(message.get("text"))):
                return message
            await self.send({"type": "websocket.send", "text": _error(self._route, fault)})

    async def send(self, message: Message) -> None:
        with suppress(OSError):  # the next receive reports that the client has left
            await self._send(message)

    async def close_when_idle(self, seconds: float) -> None:
        """One sleeper for the session costs less than a timeout on each message."""
        while (idle := 0 if self._waiting_since is None else monotonic() - self._waiting_since) < seconds:
            await asyncio.sleep(seconds - idle)
        await self.send({"type": "websocket.close", "code": WS_1001_GOING_AWAY, "reason": "idle"})


def _fault(text: str | None) -> str | None:
    if text is None:
        return "the message is binary, and should be JSON text"
    if len(text) > MAX_MESSAGE_SIZE:
        return f"the message is longer than the limit of {MAX_MESSAGE_SIZE:,} characters"
    try:
        # This parser refuses the depth, the digits and the lone surrogates that break OpenEnv's.
        return None if isinstance(from_json(text), dict) else "the message should be a JSON object"
    except ValueError as error:
        return f"the message is not valid JSON: {error}"


def _error(route: str, fault: str) -> str:
    if route == "/mcp":
        return str(JsonRpcResponse.error_response(JsonRpcErrorCode.PARSE_ERROR, fault).model_dump_json())
    return str(WSErrorResponse(data={"message": fault, "code": WSErrorCode.INVALID_JSON}).model_dump_json())
