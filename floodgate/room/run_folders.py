"""Finding and reading runs. A visitor names a run among those that were found, and never a path."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from cachetools import LRUCache, cached

from floodgate.room.pages import Visit
from floodgate.runs import Run, load_run
from floodgate.server.access import TokenNeeded
from floodgate.server.catalog import Catalog
from sim.errors import InputError, unknown
from sim.named_sets import named_sets
from sim.runs import INDEX, RunTask
from sim.tasks import Task

_FOLDER_PATTERNS = ("", "*/", "*/*/", "*/*/*/")
_CACHED_EPISODES = 50_000

_log = logging.getLogger(__name__)


def natural(name: str) -> str:
    """A key by which `task-2` sorts before `task-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


def served_task(visit: Visit, played: RunTask) -> Task:
    """Take the task from the catalog, because the file that a run names could be any on this machine."""
    if played.id not in visit.catalog:
        raise InputError(f"{played.id!r} is not served here; give its file to `floodgate serve --tasks`")
    if (task := visit.catalog.load(played.id)).digest != played.digest:
        raise InputError(f"the run was made on another version of {played.id!r} than the one served here")
    return task


def find_runs(visit: Visit) -> dict[str, Path]:
    """Each run's folder, by its path from the folder that was given. Links that lead out are not followed."""
    found: dict[str, Path] = {}
    for number, root in enumerate(visit.run_folders, 1):
        repeated = [folder.name for folder in visit.run_folders].count(root.name) > 1
        top = f"{root.name} ({number})" if repeated else root.name
        indexes = (index for depth in _FOLDER_PATTERNS for index in root.glob(depth + INDEX))
        for index in sorted(indexes, key=lambda index: natural(str(index))):
            if index.resolve().is_relative_to(root):
                found[Path(top, index.parent.relative_to(root)).as_posix()] = index.parent.resolve()
    return found


def may_see(visit: Visit, folder: Path) -> bool:
    """Without the token, a visitor sees only the runs of shipped tasks that are served here."""
    if visit.has_token:
        return True
    try:
        return _is_on_shipped_tasks(folder, _version(folder), visit.catalog)
    except InputError:
        return False


@lru_cache(1024)
def _is_on_shipped_tasks(folder: Path, _version: object, catalog: Catalog) -> bool:
    """The version is part of the cache's key, so that a run is read again when it changes."""
    task_set = (_if_finished(folder) or load_run(folder)).index.task_set
    if not all(task.id in catalog.shipped_ids for task in task_set.tasks):
        return False
    # A run on a named set has a copy of its tasks, as has a run on private tasks that took the same ids.
    return task_set.file is None or (
        task_set.name in named_sets()
        and all(catalog.load(task.id).digest == task.digest for task in task_set.tasks)
    )


def requested_folder(visit: Visit) -> Path:
    name, found = visit.get("name"), find_runs(visit)
    if name not in found and visit.has_token:
        raise InputError(unknown("run", name, list(found)))
    if name not in found or not may_see(visit, found[name]):
        raise TokenNeeded
    return found[name]


def figures_of(name: str, folder: Path) -> Run:
    """The run, for a board or a list: its episodes may lack their submissions."""
    with hiding_file_errors(name):
        return _if_finished(folder) or load_run(folder)


def _version(folder: Path) -> tuple[object, ...]:
    """What changes when a run's index is written again."""
    with suppress(OSError):  # Reading the run says what is wrong.
        file = (folder / INDEX).stat()
        return folder, file.st_ino, file.st_mtime_ns, file.st_size
    return (folder,)


@cached(LRUCache(_CACHED_EPISODES, lambda run: len(run.records) if run else 1), _version, threading.Lock())
def _if_finished(folder: Path) -> Run | None:
    """An unfinished run cannot be kept, as its transcripts change without its index."""
    if not (run := load_run(folder)).finished:
        return None
    records = {key: record.model_copy(update={"submission": {}}) for key, record in run.records.items()}
    return Run(folder, run.index.model_copy(update={"episodes": tuple(records.values())}), records)


@contextmanager
def hiding_file_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as fault:
        _log.error("%s", fault)  # it names the server's files
        raise InputError(f"the run {name!r} cannot be read; the server's log says why") from None
