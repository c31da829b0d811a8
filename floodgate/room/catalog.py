"""The tasks that a visitor may open: the server's, the first flood, and the named sets of real floods."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Mapping
from functools import cached_property

from floodgate.room import first_flood
from floodgate.server.catalog import Catalog
from floodgate.sets import PinnedSet, pinned_sets
from sim.errors import InputError
from sim.tasks import PUBLISHED_SETS, Task

_log = logging.getLogger(__name__)


class RealSet:
    """A named set. It is built in the background, and only once a visitor has asked for that."""

    def __init__(self, pinned: PinnedSet) -> None:
        self.pinned, self.failure = pinned, ""
        self._building, self._started = threading.Lock(), 0.0

    @property
    def is_built(self) -> bool:
        return self.pinned.path.exists()

    @property
    def seconds_building(self) -> float | None:
        return time.monotonic() - self._started if self._building.locked() else None

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog([self.pinned.path])

    def build(self) -> None:
        if self._building.acquire(blocking=False):
            self._started, self.failure = time.monotonic(), ""
            threading.Thread(target=self._build, daemon=True).start()

    def _build(self) -> None:
        try:
            self.pinned.built()
        except Exception as fault:
            _log.error("%s", fault, exc_info=not isinstance(fault, InputError))
            cause = str(fault).partition(": cannot be fetched: ")[2]  # the rest may name the server's files
            self.failure = f"A file could not be fetched: {cause}." if cause else "The server's log says why."
        finally:
            self._building.release()


class NotBuilt(InputError):
    def __init__(self, real: RealSet) -> None:
        super().__init__(f"the set {real.pinned.name} is not built yet: open it from the first page")
        self.real = real


class InPlay(InputError):
    def __init__(self) -> None:
        super().__init__(
            "An agent is playing this task on this server, and these pages would give it the answers. Come "
            "back when it has finished, or sign in."
        )


def real_sets(served: Catalog) -> dict[str, RealSet]:
    """A server that was given chosen tasks offers no others."""
    if not served.splits.keys() >= set(PUBLISHED_SETS):
        return {}
    return {
        name: RealSet(s) for name, s in pinned_sets().items() if not s.split and name not in served.splits
    }


class RoomCatalog(Catalog):
    """`in_play` has the ids of the tasks that it withholds, as its values. It changes as agents play."""

    def __init__(self, served: Catalog, real: dict[str, RealSet], in_play: Mapping[object, str]) -> None:
        self._served, self.real, self._in_play = served, real, in_play
        self._set_of = {task_id: each for each in real.values() for task_id in each.pinned.task_ids}
        self.splits = served.splits | {name: each.pinned.task_ids for name, each in real.items()}
        self.shipped_ids = served.shipped_ids.union(self._set_of)

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._served or task_id in self._set_of or task_id == first_flood.ID

    def load(self, task_id: str) -> Task:
        if task_id in self._served or task_id not in self:
            task = self._served.load(task_id)  # first, so that nobody learns which private task is in play
            if task_id in set(self._in_play.values()):
                raise InPlay
            return task
        if task_id == first_flood.ID:
            return first_flood.task()
        if not (real := self._set_of[task_id]).is_built:
            raise NotBuilt(real)
        return real.catalog.load(task_id)

    def listing(self, split: str) -> list[dict[str, str | None]]:
        if split in self.real:
            return [{"task_id": task_id, "kind": "flood"} for task_id in self.splits[split]]
        return self._served.listing(split)
