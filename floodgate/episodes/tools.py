"""The tools that a model may call, stated once for Inspect, MCP and trainers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_DECIDE = "Make the decision. It is final if legal; if not, the reply says why, and nothing changes."
DESCRIPTIONS = {
    "simulate": "Try an answer on what you were told. It commits nothing, and calls are limited.",
    "commit": _DECIDE,
    "submit": _DECIDE,
}
"""True of any episode. `Episode.tools` says more of `simulate`."""

_NUMBERS = {"type": "array", "items": {"type": "number"}}
ANSWER_SCHEMAS: dict[str, dict[str, Any]] = {
    "releases_cfs": {
        "description": "Each dam's releases in cfs, step by step.",
        "type": "object",
        "additionalProperties": _NUMBERS,
    },
    "transfers": {
        "description": "Today's transfers: a row for each sender, a column for each receiver.",
        "type": "array",
        "items": _NUMBERS,
    },
}


def arguments_schema(field: str | None, dams: Sequence[str] = ()) -> dict[str, Any]:
    """The JSON Schema of every tool's arguments. Without a field, it fits either kind of task.

    With `dams`, each is required and no other is allowed, as providers' strict modes demand.
    """
    if field is None:
        return {"type": "object", "properties": ANSWER_SCHEMAS, "required": []}
    answer = ANSWER_SCHEMAS[field]
    if dams:
        properties = dict.fromkeys(dams, _NUMBERS)
        answer = answer | {"properties": properties, "required": list(dams), "additionalProperties": False}
    return {"type": "object", "properties": {field: answer}, "required": [field]}
