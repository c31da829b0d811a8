"""A typed OpenEnv client for the server."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from openenv.core.client_types import StepResult
from openenv.core.env_client import EnvClient
from openenv.core.env_server import Tool
from pydantic_core import to_jsonable_python

from floodgate.server.access import TOKEN_HEADER, TOKEN_VARIABLE
from floodgate.server.messages import FloodGateAction, FloodGateObservation, FloodGateState

Answer = FloodGateAction | Mapping[str, Any] | str
"""An action, its fields, or a model's text. NumPy arrays may stand for lists."""


class FloodGateClient(EnvClient[Answer, FloodGateObservation, FloodGateState]):
    """Use it in `with`, or in `async with` and await each call.

    Private tasks need `token`, which is FLOODGATE_TOKEN by default. The other arguments are OpenEnv's.
    """

    def __init__(self, *args: Any, token: str | None = None, **options: Any) -> None:
        token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip()
        if token:  # as a header, OpenEnv passes it on to each `new_session()`
            options["headers"] = {TOKEN_HEADER: token} | (options.get("headers") or {})
        super().__init__(*args, **options)

    def call_tool(self, name: str, /, **arguments: Any) -> Any:
        """A step that calls a tool. The reply is the observation's `text`."""
        return self.step({"type": "call_tool", "tool_name": name, "arguments": arguments})

    def list_tools(self) -> Any:
        """The episode's tools or, before a `reset`, those of any episode."""
        return self._dispatch(self._list_tools)

    # OpenEnv has no public hook for a new request, nor one for a reset that its `sync()` wrapper also calls.
    # These two methods therefore use its private ones, and pyproject.toml pins its version.

    async def _list_tools(self) -> list[Tool]:
        reply = await self._send_and_receive({"type": "step", "data": {"type": "list_tools"}})
        return [Tool(**tool) for tool in reply["data"]["observation"]["tools"]]

    async def _reset_async(self, **options: Any) -> StepResult[FloodGateObservation]:
        return await super()._reset_async(**_as_json_values(options))

    def _step_payload(self, action: Answer) -> dict[str, Any]:
        return _as_json_values({"text": action} if isinstance(action, str) else dict(action))

    def _parse_result(self, payload: dict[str, Any]) -> StepResult[FloodGateObservation]:
        ending = {"reward": payload["reward"], "done": payload["done"]}
        return StepResult(FloodGateObservation(**payload["observation"], **ending), **ending)

    def _parse_state(self, payload: dict[str, Any]) -> FloodGateState:
        return FloodGateState(**payload)


def _as_json_values(fields: dict[str, Any]) -> dict[str, Any]:
    return dict(to_jsonable_python(fields, fallback=lambda array: array.tolist()))
