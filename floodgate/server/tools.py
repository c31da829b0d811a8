"""An episode's tools, in MCP's terms."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any

from openenv.core.env_server import Tool

from floodgate.episodes import Episode
from floodgate.episodes.tools import DESCRIPTIONS, OPTION_SCHEMAS, arguments_schema
from floodgate.server.messages import FloodGateAction
from sim.errors import unknown


def list_tools(episode: Episode | None) -> list[Tool]:
    """Harnesses list the tools once, often before any task is chosen, so the schema names no dam."""
    schema = arguments_schema(episode.answer_field if episode else None)
    tools = episode.tools() if episode else DESCRIPTIONS
    return [Tool(name=name, description=text, input_schema=schema) for name, text in tools.items()]


def call_tool(episode: Episode, name: str, arguments: dict[str, Any]) -> str:
    """Run a tool and return its reply. A model's mistake gets a refusal, never an exception."""
    given = {field: value for field, value in arguments.items() if value is not None}
    if name not in DESCRIPTIONS:
        return f"Refused: {unknown('tool', name, list(episode.tools()))}"
    options = episode.tool_options(given)
    if given.keys() - options.keys() != {episode.answer_field}:
        optional = "".join(f", and may take {each}" for each in OPTION_SCHEMAS.get(episode.answer_field, ()))
        return f"Refused: {name} takes one argument, {episode.answer_field}{optional}"
    return episode.use_tool(name, given[episode.answer_field], **options)


class McpClient(nullcontext[None]):
    """The part of FastMCP's client through which OpenEnv answers `tools/list` and `tools/call`.

    It turns both into steps. FastMCP itself would start a server and a client for each session, and
    would not follow the tools as they change with the task.
    """

    def __init__(self, step: Callable[[FloodGateAction], Awaitable[Any]]) -> None:
        super().__init__()
        self._step = step

    def is_connected(self) -> bool:
        return True

    async def list_tools(self) -> list[dict[str, Any]]:
        tools = (await self._step(FloodGateAction(type="list_tools"))).tools
        return [{"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools]

    async def call_tool(self, name: Any, arguments: Any) -> dict[str, Any]:
        call = {"type": "call_tool", "tool_name": name, "arguments": arguments}
        seen = await self._step(FloodGateAction.model_validate(call))
        return {
            "content": [{"type": "text", "text": seen.text}],
            "data": seen.text,  # what OpenEnv's MCPToolClient returns
            "_meta": {"reward": seen.reward, "done": seen.done},
        }
