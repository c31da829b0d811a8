"""The limits on a client's message, which are checked before OpenEnv sees it.

OpenEnv answers a bad message with one error for each bad field, and quotes the field's value. That would
make a reply ten times the size of the message, and would repeat a token that was put in the wrong place.
"""

from __future__ import annotations

from typing import Any

from openenv.core.env_server import (
    JsonRpcRequest,
    WSCloseMessage,
    WSMCPMessage,
    WSResetMessage,
    WSStateMessage,
    WSStepMessage,
)
from pydantic import BaseModel
from pydantic_core import from_json

from sim.errors import InputError, located

MAX_MESSAGE_SIZE = 4 * 2**20
"""Characters of a WebSocket message, or bytes of an HTTP body."""
MAX_FRAME_BYTES = 2 * MAX_MESSAGE_SIZE
"""A message must be held in memory to be answered. Past this size, its connection is closed unread."""
MAX_VALUES = 250_000
"""Numbers, lists and fields in a message. Once parsed, each takes up to 30 times the room of its text."""
MAX_FIELDS = 32
MAX_NAME_LENGTH = 255

_NAMING_FIELDS = {"type", "method", "id", "session_id", "name", "tool_name"}  # replies repeat their values
_SOCKET_MESSAGES: dict[str, type[BaseModel]] = {
    "reset": WSResetMessage,
    "step": WSStepMessage,
    "state": WSStateMessage,
    "close": WSCloseMessage,
    "mcp": WSMCPMessage,
}


class UnreadableMessage(InputError):
    """A message that is too large to parse, or is not a JSON object."""


def read_message(text: str | None) -> dict[str, Any]:
    """Parse a message, and refuse it if it is past a limit."""
    if text is None:
        raise UnreadableMessage("the message is binary, and should be JSON text")
    if len(text) > MAX_MESSAGE_SIZE:
        raise UnreadableMessage(f"the message is longer than the limit of {MAX_MESSAGE_SIZE:,} characters")
    if len(text) > MAX_VALUES and sum(map(text.count, ",[{")) > MAX_VALUES:
        raise UnreadableMessage(f"the message has more than the limit of {MAX_VALUES:,} values")
    try:
        # This parser refuses the deep nesting, huge integers and lone surrogates that break OpenEnv's.
        message = from_json(text)
    except ValueError as error:
        raise UnreadableMessage(f"the message is not valid JSON: {error}") from None
    if not isinstance(message, dict):
        raise UnreadableMessage("the message should be a JSON object")
    _check_fields(message)
    return message


def check_socket_message(message: dict[str, Any]) -> None:
    """Check the outer fields of a message on /ws. OpenEnv itself answers one of an unknown type."""
    kind = str(message.get("type"))
    if kind in _SOCKET_MESSAGES:
        with located("Invalid message"):
            _SOCKET_MESSAGES[kind].model_validate(message)
    if kind == "mcp":
        check_rpc_request(message["data"])


def check_rpc_request(request: dict[str, Any]) -> None:
    with located("Invalid Request"):
        JsonRpcRequest.model_validate(request)


def _check_fields(fields: dict[str, Any]) -> None:
    """Limit the protocol's own fields. An answer inside them is left for the episode to judge."""
    if len(fields) > MAX_FIELDS:
        raise InputError(f"the message has {len(fields):,} fields, and the limit is {MAX_FIELDS}")
    for name, value in fields.items():
        if len(name) > MAX_NAME_LENGTH or (name in _NAMING_FIELDS and len(str(value)) > MAX_NAME_LENGTH):
            raise InputError(f"a name in the message is longer than {MAX_NAME_LENGTH} characters")
        if name in ("data", "params") and isinstance(value, dict):
            _check_fields(value)
