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
        "description": "A day's transfers: a row for each sender, a column for each receiver.",
        "type": "array",
        "items": _NUMBERS,
    },
}
OPTION_SCHEMAS: dict[str, dict[str, Any]] = {
    "transfers": {"days": {"description": "For how many days they stand; by default 1.", "type": "integer"}}
}
"""The optional arguments that may go with each kind of answer."""


def arguments_schema(field: str | None, dams: Sequence[str] = (), *, strict: bool = False) -> dict[str, Any]:
    """The JSON Schema of every tool's arguments. Without a field, it fits either kind of task.

    Providers' strict modes demand that every key is listed and required. So with `dams`, each is required
    and no other is allowed, and `strict` requires the options too.
    """
    if field is None:
        options = {name: schema for each in OPTION_SCHEMAS.values() for name, schema in each.items()}
        return {"type": "object", "properties": ANSWER_SCHEMAS | options, "required": []}
    answer = ANSWER_SCHEMAS[field]
    if dams:
        properties = dict.fromkeys(dams, _NUMBERS)
        answer = answer | {"properties": properties, "required": list(dams), "additionalProperties": False}
    arguments = {field: answer} | OPTION_SCHEMAS.get(field, {})
    return {"type": "object", "properties": arguments, "required": list(arguments) if strict else [field]}
