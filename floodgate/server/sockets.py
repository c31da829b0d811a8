"""Keeps a WebSocket session alive through bad messages, and ends it when its client is gone."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from time import monotonic

import httpx
from openenv.core.env_server import JsonRpcErrorCode, JsonRpcResponse, WSErrorCode, WSErrorResponse
from starlette.datastructures import QueryParams
from starlette.status import WS_1000_NORMAL_CLOSURE, WS_1001_GOING_AWAY
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from floodgate.server.limits import (
    UnreadableMessage,
    check_rpc_request,
    check_socket_message,
    read_message,
)
from sim.errors import InputError


class SocketGuard:
    """OpenEnv alone drops a session on a message that is not a JSON object, and never closes an idle one."""

    def __init__(self, app: ASGIApp, idle_seconds: float) -> None:
        self._app, self._idle_seconds = app, idle_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "websocket" or route not in ("/ws", "/mcp"):
            return await self._app(scope, receive, send)
        socket = _Socket(route, receive, send)
        idle_timer = asyncio.create_task(socket.close_when_idle(self._idle_seconds))
        try:
            await self._app(scope, socket.receive, socket.send)
        finally:
            idle_timer.cancel()
        # An MCP client makes its session over HTTP, and so the session would outlive the socket.
        session = QueryParams(scope["query_string"]).get("session_id")
        if socket.client_vanished and session and route == "/ws":
            await self._close_session(session)
        return None

    async def _close_session(self, session: str) -> None:
        """Make the request that the client would have made. It goes straight to the app, on no network."""
        request = {"jsonrpc": "2.0", "method": "openenv/session/close", "params": {"session_id": session}}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self._app)) as client:
            await client.post("http://localhost/mcp", json=request)


class _Socket:
    def __init__(self, route: str, receive: Receive, send: Send) -> None:
        self._route, self._receive, self._send = route, receive, send
        self._waiting_since: float | None = None
        self.client_vanished = False

    async def receive(self) -> Message:
        """Return the next valid message, after answering any invalid ones with an error."""
        while True:
            self._waiting_since = monotonic()
            message = await self._receive()
            self._waiting_since = None
            if message["type"] == "websocket.disconnect":
                self.client_vanished = message.get("code") not in (WS_1000_NORMAL_CLOSURE, WS_1001_GOING_AWAY)
            if message["type"] != "websocket.receive" or not (error := self._error_for(message.get("text"))):
                return message
            message.clear()  # or its text would stay in memory until the client sent another
            await self.send({"type": "websocket.send", "text": error})

    async def send(self, message: Message) -> None:
        with suppress(OSError):  # the next receive reports that the client has left
            await self._send(message)

    async def close_when_idle(self, seconds: float) -> None:
        """One sleeping task for the whole session costs less than a timeout on each message."""
        while (idle := 0 if self._waiting_since is None else monotonic() - self._waiting_since) < seconds:
            await asyncio.sleep(seconds - idle)
        await self.send({"type": "websocket.close", "code": WS_1001_GOING_AWAY, "reason": "idle"})

    def _error_for(self, text: str | None) -> str | None:
        """The reply to a message that is refused, or None if the message is valid."""
        is_rpc = self._route == "/mcp"
        try:
            (check_rpc_request if is_rpc else check_socket_message)(read_message(text))
        except InputError as fault:
            return rpc_error(fault) if is_rpc else _socket_error(fault)
        return None


def rpc_error(fault: InputError) -> str:
    unreadable = isinstance(fault, UnreadableMessage)
    code = JsonRpcErrorCode.PARSE_ERROR if unreadable else JsonRpcErrorCode.INVALID_REQUEST
    return str(JsonRpcResponse.error_response(code, str(fault)).model_dump_json())


def _socket_error(fault: InputError) -> str:
    code = WSErrorCode.INVALID_JSON if isinstance(fault, UnreadableMessage) else WSErrorCode.VALIDATION_ERROR
    return str(WSErrorResponse(data={"message": str(fault), "code": code}).model_dump_json())
