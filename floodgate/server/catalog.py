"""Where the server's tasks come from. Nothing else in the server knows that they are files."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from cachetools import LRUCache, cached

from floodgate.server.access import TokenNeeded
from sim.errors import InputError, unknown
from sim.io.documents import Document
from sim.io.files import PathLike, shipped_sets
from sim.named_sets import named_sets
from sim.schema import Mode
from sim.tasks import KINDS, Task, TaskFile, parse_task, published_sets, set_name, task_path

CACHE_BYTES = 8 * 2**20
"""How much JSON the cache of validated tasks may stand for. They take about ten times that in memory."""

_log = logging.getLogger(__name__)


class Catalog:
    """The tasks of some files or shipped sets, each a *split*. A task is validated when it is asked for."""

    shipped_ids: frozenset[str] = frozenset()
    """The tasks that ship with FloodGate, or are in its named sets. Every other task is private."""

    def __init__(self, names_or_paths: Iterable[PathLike] = ()) -> None:
        self._documents: dict[str, Document] = {}
        self._kinds: dict[str, str | None] = {}
        self.splits: dict[str, list[str]] = {}
        """Each split's task ids, in the file's order."""
        published = {path.resolve() for path in published_sets().values()}
        published |= {each.path.resolve() for each in named_sets().values()}
        for path in dict.fromkeys(map(task_path, list(names_or_paths) or shipped_sets())):
            ids = [self._add(document) for document in TaskFile(path).documents]
            self.splits.setdefault(set_name(path), []).extend(ids)
            if Path(path).resolve() in published:
                self.shipped_ids = self.shipped_ids.union(ids)
        if not self._documents:
            raise InputError("there are no tasks to serve")
        # With the condition, a group of rollouts that all ask for one task waits while it is read once.
        cache: LRUCache[str, Task] = LRUCache(CACHE_BYTES, lambda task: len(self._documents[task.id].text))
        self._validated = cached(cache, condition=threading.Condition())(self._validate)

    def __len__(self) -> int:
        return len(self._documents)

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._documents

    @property
    def has_private_tasks(self) -> bool:
        return len(self.shipped_ids) < len(self)

    @cached_property
    def without_token(self) -> Catalog:
        """The catalog as a client without the token sees it."""
        return _ShippedOnly(self) if self.has_private_tasks else self

    def load(self, task_id: str) -> Task:
        if task_id not in self:
            raise InputError(unknown("task", task_id, list(self._documents)))
        return self._validated(task_id)

    def pick(self, seed: int, split: str | None, mode: Mode | None) -> Task:
        """Choose a task by its seed. Consecutive seeds go through the tasks in order, then start again."""
        ids = list(self._documents) if split is None else self._ids(split)
        if mode == "plan":
            ids = [task_id for task_id in ids if self._kinds[task_id] == "flood"]
        if not ids:
            raise InputError("there is no flood task to pick, and supply tasks have no plan mode")
        return self.load(ids[seed % len(ids)])

    def listing(self, split: str) -> list[dict[str, str | None]]:
        """The id and kind of each task in a split."""
        return [{"task_id": task_id, "kind": self._kinds[task_id]} for task_id in self._ids(split)]

    def _ids(self, split: str) -> list[str]:
        if split not in self.splits:
            raise InputError(unknown("split", split, list(self.splits)))
        return self.splits[split]

    def _add(self, document: Document) -> str:
        task_id, kind = document.peek("id"), document.peek("kind")
        if not task_id or kind not in KINDS:
            task = parse_task(document)  # this raises an error that says what is wrong
            task_id, kind = task.id, task.kind
        if task_id in self._documents:
            raise InputError(f"{document}: id: {task_id!r} is already the id of {self._documents[task_id]}")
        self._documents[task_id], self._kinds[task_id] = document, kind
        return task_id

    def _validate(self, task_id: str) -> Task:
        try:
            return parse_task(self._documents[task_id])
        except InputError as fault:
            _log.error("%s", fault)  # it names the server's files, and may quote the true future
            raise InputError(f"the task {task_id!r} is not valid; the server's log says why") from None


class _ShippedOnly(Catalog):
    """A catalog's shipped tasks. Private and unknown names get the same refusal, so none can be guessed."""

    def __init__(self, whole: Catalog) -> None:
        self._whole, self.shipped_ids = whole, whole.shipped_ids
        self.splits = {name: ids for name, ids in whole.splits.items() if self.shipped_ids.issuperset(ids)}

    def __len__(self) -> int:
        return len(self.shipped_ids)

    def __contains__(self, task_id: str) -> bool:
        return task_id in self.shipped_ids

    def load(self, task_id: str) -> Task:
        if task_id not in self:
            raise TokenNeeded
        return self._whole.load(task_id)

    def pick(self, seed: int, split: str | None, mode: Mode | None) -> Task:
        # A pick without a split is refused too: a trainer that forgot its token would get other tasks.
        if split not in self.splits:
            raise TokenNeeded
        return self._whole.pick(seed, split, mode)

    def listing(self, split: str) -> list[dict[str, str | None]]:
        if split not in self.splits:
            raise TokenNeeded
        return self._whole.listing(split)
