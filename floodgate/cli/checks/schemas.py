"""The published JSON Schemas, made from the models that read the files."""

from __future__ import annotations

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from floodgate.basins import Basin
from sim.flood.submission import FloodSubmission
from sim.supply.submission import SupplySubmission
from sim.tasks import Task

DOCUMENTS: dict[str, Any] = {"basin": Basin, "task": Task, "submission": FloodSubmission | SupplySubmission}
# pydantic leaves its own name on a bound that is added after a validator.
_KEYWORDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text(name: str) -> str:
    schema = TypeAdapter(DOCUMENTS[name]).json_schema(schema_generator=_Plain)
    head = {"$schema": _Plain.schema_dialect, "title": f"FloodGate {name}"}
    standard = json.loads(
        json.dumps(schema), object_hook=lambda o: {_KEYWORDS.get(k, k): v for k, v in o.items()}
    )
    return json.dumps(head | standard | head, indent=1, ensure_ascii=False) + "\n"
