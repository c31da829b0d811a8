"""Sets that have a name but do not ship. A layer above builds them, and offers them by an entry point."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Protocol

ENTRY_POINTS = "floodgate.named_sets"
"""Each is a function that returns sets by their names."""


class NamedSet(Protocol):
    @property
    def task_ids(self) -> Collection[str]: ...

    @property
    def path(self) -> Path:
        """Where its task file lies, once it is built."""

    def built(self) -> Path:
        """Its task file, which is built if this is the first use."""


def named_sets() -> dict[str, NamedSet]:
    """Finding them takes time, so ask only once a name has proved to be no file and no shipped set."""
    from importlib.metadata import entry_points

    return {name: each for entry in entry_points(group=ENTRY_POINTS) for name, each in entry.load()().items()}
