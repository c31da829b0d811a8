"""Finding a named set in the cache. Once it is there, this loads no recipe and no solver."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import click

from floodgate.records.downloads import cache_folder
from floodgate.sets.pins import Pins, Split, pins_path, read_pins
from floodgate.sets.recipe import recipe_names
from oracle.cli.batch import Workers
from oracle.cli.table import printable
from sim.io.files import unwritable
from sim.schema import digest_of


@dataclass(frozen=True, eq=False)
class PinnedSet:
    """A recipe's tasks, or one split of them."""

    recipe: str
    pins: Pins
    split: Split | None = None

    @property
    def name(self) -> str:
        return f"{self.recipe}-{self.split}" if self.split else self.recipe

    @property
    def task_ids(self) -> list[str]:
        return [task_id for task_id, pin in self.pins.tasks.items() if self.split in (None, pin.split)]

    @property
    def path(self) -> Path:
        # No digest covers a task's `meta` or reference, so each release builds its own.
        key = digest_of([version("floodgate-bench"), self.pins.model_dump_json()])[:12]
        return cache_folder() / "sets" / f"{self.recipe}-{key}" / f"{self.name}.jsonl.gz"

    @property
    def parts(self) -> list[PinnedSet]:
        """The whole set, and each split that has tasks. They are built together."""
        parts = (PinnedSet(self.recipe, self.pins, split) for split in (None, *get_args(Split)))
        return [part for part in parts if part.task_ids]

    def built(self, jobs: Workers = 1) -> Path:
        """The task file, which is built if this is the first use."""
        if not self.path.exists():
            from floodgate.sets.building import build

            with self.locked():
                if not self.path.exists():  # or else another process built it while this one waited
                    build(self, jobs)
        return self.path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait until no other process writes to the set's folder."""
        from filelock import FileLock, Timeout

        folder = self.path.parent
        lock = FileLock(folder / ".lock")
        with unwritable(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                say(f"waiting for another process, which is at work on {self.recipe}")
                lock.acquire()
        try:
            for draft in folder.glob(".*.part"):
                draft.unlink()  # A build that was killed left it behind.
            yield
        finally:
            lock.release()


def pinned_sets() -> dict[str, PinnedSet]:
    """Every named set and split, by its name."""
    wholes = (PinnedSet(name, read_pins(name)) for name in recipe_names() if pins_path(name).exists())
    return {part.name: part for whole in wholes for part in whole.parts}


def say(text: str) -> None:
    click.echo(f"note: {printable(text)}", err=True)
