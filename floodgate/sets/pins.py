"""A set's pins: whatever a search or a solver decided, and the digests that must follow from it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Literal, TypeAlias

from floodgate.sets import recipes
from sim.io.files import write_text
from sim.schema import Mode, Schema, digest_of

Split: TypeAlias = Literal["train", "test"]


class TaskPin(Schema):
    digest: str
    split: Split
    yardstick: dict[Mode, str]
    """The name of the best blind operator in each mode."""


class Pins(Schema):
    digest: str
    choices: Any
    tasks: dict[str, TaskPin]


def set_digest(tasks: dict[str, TaskPin]) -> str:
    """The digest that a board shows for a run on all these tasks."""
    return digest_of(part for task_id, pin in tasks.items() for part in (task_id, pin.digest))


def pins_path(name: str) -> Path:
    return Path(recipes.__path__[0], f"{name.replace('-', '_')}.json")


def read_pins(name: str) -> Pins:
    return Pins.model_validate(json.loads(pins_path(name).read_bytes()))


def write_pins(name: str, pins: Pins) -> None:
    """One task to a line, so that a change to a set shows plainly."""
    tasks = (
        f"  {json.dumps(task_id)}: {json.dumps(pin.model_dump())}" for task_id, pin in pins.tasks.items()
    )
    head = f'{{\n "digest": "{pins.digest}",\n "choices": {json.dumps(pins.choices)},\n "tasks": {{\n'
    write_text(pins_path(name), head + ",\n".join(tasks) + "\n }\n}\n")
