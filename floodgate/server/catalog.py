"""Where the server's tasks come from. Nothing else in the server knows that they are files."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable
from pathlib import Path

from cachetools import LRUCache, cached

from sim.errors import InputError, unknown
from sim.io.documents import Document
from sim.io.files import PathLike, shipped_sets
from sim.schema import Mode
from sim.tasks import KINDS, Task, TaskFile, parse_task, task_path

CACHE_BYTES = 8 * 2**20  # of the JSON of the tasks that are kept validated, which take about ten times that

_log = logging.getLogger(__name__)


class Catalog:
    """The tasks of some files or shipped sets, each a *split*. A task is validated when it is asked for."""

    def __init__(self, names_or_paths: Iterable[PathLike] = ()) -> None:
        self._documents: dict[str, Document] = {}
        self._kinds: dict[str, str | None] = {}
        self.splits: dict[str, list[str]] = {}
        """The ids in each, in the file's order."""
        for path in dict.fromkeys(map(task_path, list(names_or_paths) or shipped_sets())):
            self.splits.setdefault(_split_name(Path(path)), []).extend(
                map(self._add, TaskFile(path).documents)
            )
        if not self._documents:
            raise InputError("there are no tasks to serve")
        # With the condition, a group of rollouts that all ask for one task waits for one reading of it.
        cache: LRUCache[str, Task] = LRUCache(CACHE_BYTES, lambda task: len(self._documents[task.id].text))
        self._validated = cached(cache, condition=threading.Condition())(self._validate)

    def __len__(self) -> int:
        return len(self._documents)

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._documents

    def load(self, task_id: str) -> Task:
        if task_id not in self:
            raise InputError(unknown("task", task_id, list(self._documents)))
        return self._validated(task_id)

    def pick(self, seed: int, split: str | None, mode: Mode | None) -> Task:
        """Consecutive seeds go through the tasks in order, and round again."""
        ids = list(self._documents) if split is None else self._ids(split)
        if mode == "plan":
            ids = [task_id for task_id in ids if self._kinds[task_id] == "flood"]
        if not ids:
            raise InputError("there is no flood task to pick, and supply tasks have no plan mode")
        return self.load(ids[seed % len(ids)])

    def listing(self, split: str) -> list[dict[str, str | None]]:
        """What anybody may know of a split's tasks."""
        return [{"task_id": task_id, "kind": self._kinds[task_id]} for task_id in self._ids(split)]

    def _ids(self, split: str) -> list[str]:
        if split not in self.splits:
            raise InputError(unknown("split", split, list(self.splits)))
        return self.splits[split]

    def _add(self, document: Document) -> str:
        task_id, kind = document.peek("id"), document.peek("kind")
        if not task_id or kind not in KINDS:
            task = parse_task(document)  # which says what is wrong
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


def _split_name(path: Path) -> str:
    """`storms` for storms.jsonl.gz, and for storms/tasks.jsonl."""
    name = Path(path.name.removesuffix(".gz")).stem
    return path.resolve().parent.name if name == "tasks" else name
