"""Generated tasks for the server: `create_app(GeneratedCatalog([tasks]))`. It needs the `server` extra."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from itertools import permutations

from cachetools import LRUCache, cached

from floodgate.generator.source import GeneratedTasks
from floodgate.server.catalog import Catalog
from sim.errors import InputError, unknown
from sim.schema import Mode
from sim.tasks import Task

MAX_LISTED = 1_000
MAX_CACHED_TASKS = 64


class GeneratedCatalog(Catalog):
    """Each source is a split, named as its ids begin. A reset's seed is the index of its task."""

    def __init__(self, sources: Iterable[GeneratedTasks]) -> None:
        sources = list(sources)
        if not sources:
            raise InputError("there are no tasks to serve")
        for one, other in permutations(sources, 2):
            if one.prefix == other.prefix:
                raise InputError(f"two generators' ids begin with {one.prefix!r}: give each its own name")
        self._sources = {source.prefix.removesuffix("-"): source for source in sources}
        self.splits = {
            split: [f"{source.prefix}{index}" for index in range(min(len(source), MAX_LISTED))]
            for split, source in self._sources.items()
        }
        # With the condition, a group of rollouts that all ask for one task waits while it is made once.
        cache: LRUCache[object, Task] = LRUCache(MAX_CACHED_TASKS)
        self._generate = cached(cache, condition=threading.Condition())(GeneratedTasks.__getitem__)

    def __len__(self) -> int:
        return sum(map(len, self._sources.values()))

    def __contains__(self, task_id: str) -> bool:
        split, _, digits = task_id.rpartition("-")
        index = int(digits) if digits.isdecimal() and len(digits) < 20 else -1
        return index in range(len(self._sources.get(split, ()))) and digits == str(index)

    def load(self, task_id: str) -> Task:
        if task_id not in self:
            raise InputError(unknown("task", task_id, [ids[0] for ids in self.splits.values()]))
        split, _, digits = task_id.rpartition("-")
        return self._generate(self._sources[split], int(digits))

    def pick(self, seed: int, split: str | None, mode: Mode | None) -> Task:
        """Consecutive seeds take the sources in turn."""
        sources = list(self._sources.values()) if split is None else [self._source(split)]
        if mode == "plan":
            sources = [source for source in sources if source.kind == "flood"]
        if not sources:
            raise InputError("there is no flood task to pick, and supply tasks have no plan mode")
        index, turn = divmod(seed, len(sources))
        return self._generate(sources[turn], index % len(sources[turn]))

    def listing(self, split: str) -> list[dict[str, str | None]]:
        kind = self._source(split).kind
        return [{"task_id": task_id, "kind": kind} for task_id in self.splits[split]]

    def _source(self, split: str) -> GeneratedTasks:
        if split not in self._sources:
            raise InputError(unknown("split", split, list(self._sources)))
        return self._sources[split]
