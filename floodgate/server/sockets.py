"""Keeps a WebSocket session alive through bad messages, and ends it when its client is gone."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from openenv.core.env_server import JsonRpcErrorCode, JsonRpcResponse, WSErrorCode, WSErrorResponse
from pydantic_core import from_json
from starlette.datastructures import QueryParams
from starlette.status import WS_1000_NORMAL_CLOSURE, WS_1001_GOING_AWAY
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_MESSAGE_SIZE = 4 * 2**20
"""Characters of a WebSocket message, or bytes of an HTTP body."""
MOST_FRAME_BYTES = 64 * 2**20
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
        vanished = False

        async def send_if_there(message: Message) -> None:
            with suppress(OSError):  # the next receive reports that the client has left
                await send(message)

        async def receive_sound() -> Message:
            nonlocal vanished
            while True:
                try:
                    async with asyncio.timeout(self._idle_seconds):
                        message = await receive()
                except TimeoutError:
                    await send_if_there(
                        {"type": "websocket.close", "code": WS_1001_GOING_AWAY, "reason": "idle"}
                    )
                    return {"type": "websocket.disconnect", "code": WS_1001_GOING_AWAY}
                if message["type"] == "websocket.disconnect":
                    vanished = message.get("code") != WS_1000_NORMAL_CLOSURE
                if message["type"] != "websocket.receive" or not (fault := _fault(message.get("text"))):
                    return message
                await send_if_there({"type": "websocket.send", "text": _error(route, fault)})

        await self._app(scope, receive_sound, send_if_there)
        # An MCP client makes its session over HTTP, and so it would outlive the socket.
        if vanished and route == "/ws" and (session := QueryParams(scope["query_string"]).get("session_id")):
            await self._end_session(session)
        return None


def _fault(text: str | None) -> str | None:
    if text is None:
        return "the message is binary, and should be JSON text"
    if len(text) > MOST_MESSAGE_SIZE:
        return f"the message is longer than the limit of {MOST_MESSAGE_SIZE:,} characters"
    try:
        # This parser refuses the depth, the digits and the lone surrogates that break OpenEnv's.
        return None if isinstance(from_json(text), dict) else "the message should be a JSON object"
    except ValueError as error:
        return f"the message is not valid JSON: {error}"


def _error(route: str, fault: str) -> str:
    if route == "/mcp":
        return str(JsonRpcResponse.error_response(JsonRpcErrorCode.PARSE_ERROR, fault).model_dump_json())
    return str(WSErrorResponse(data={"message": fault, "code": WSErrorCode.INVALID_JSON}).model_dump_json())
