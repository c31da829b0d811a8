"""Reviewing runs. A visitor names a run among those that were found, and never a path."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from floodgate.frames import frame
from floodgate.plots.panels import WIDTH
from floodgate.plots.scores import board_panels
from floodgate.room.pages import Page, Visit, image
from floodgate.room.replay import Replay
from floodgate.runs import Run, compare, load_run
from floodgate.runs.board import player_label
from floodgate.server.access import TokenNeeded
from floodgate.server.catalog import Catalog
from sim.errors import InputError, unknown
from sim.named_sets import named_sets
from sim.runs import INDEX, MAX_REPEATS, EpisodeRecord, RunTask
from sim.tasks import Task

ROWS_PER_PAGE = 200

_FOLDER_PATTERNS = ("", "*/", "*/*/", "*/*/*/")
_COLUMNS = {
    "task_id": "Task",
    "repeat": "Repeat",
    "reward": "Reward",
    "score": "Score",
    "cost": "Cost",
    "tier": "Tier",
    "ending": "Ending",
    "tokens": "Tokens",
}

_log = logging.getLogger(__name__)


def boards(visit: Visit) -> Page:
    """The page that compares the runs of one folder."""
    every_run, groups = _find_runs(visit), defaultdict(list)
    found = {name: folder for name, folder in every_run.items() if _may_see(visit, folder)}
    for name in found:
        groups[name.rpartition("/")[0] or name].append(name)
    group = visit.get("group") if visit.get("group") in groups else next(iter(groups), None)
    values: dict[str, Any] = {"title": "Review", "section": "review", "groups": list(groups), "group": group}
    values["ask_for_token"] = len(found) < len(every_run)
    runs, faults, board = {}, [], None
    for name in groups[group] if group else ():
        try:
            runs[name] = _load(name, found[name])
        except InputError as fault:
            faults.append(str(fault))
    try:
        board = compare(list(runs.values())) if runs else None
    except InputError as fault:
        faults.append(str(fault))
    rows = [
        {
            "name": name,
            "label": _player(run),
            "run": run,
            "graded": len(run.index.planned()) - len(run.remaining()),
        }
        for name, run in runs.items()
    ]
    images = [image(panel) for panel in board_panels(board, 1.25 * WIDTH)] if board else []
    return Page("boards", values | {"rows": rows, "faults": faults, "board": board, "images": images})


def episodes(visit: Visit) -> Page:
    """The page that lists a run's episodes."""
    name = visit.get("name")
    run = _requested_run(visit)
    rows = frame(run)
    worth_showing = {"repeat": run.index.settings.repeats > 1, "tokens": rows["tokens"].any()}
    columns = {
        key: title for key, title in _COLUMNS.items() if worth_showing.get(key, rows[key].notna().any())
    }
    order = visit.get("sort") if visit.get("sort").removeprefix("-") in _COLUMNS else "reward"
    rows = rows.sort_values(
        order.removeprefix("-"), ascending=order[0] != "-", kind="stable", na_position="first"
    )
    pages = (len(rows) - 1) // ROWS_PER_PAGE + 1
    page = visit.count("page", 1, pages)
    shown = rows.iloc[(page - 1) * ROWS_PER_PAGE :][:ROWS_PER_PAGE].fillna({"tier": ""}).to_dict("records")
    values = {"title": _player(run), "section": "review", "name": name, "run": run, "columns": columns}
    return Page("episodes", values | {"rows": shown, "order": order, "page": page, "pages": pages})


def episode(visit: Visit) -> Page:
    """The page that replays one episode of a run."""
    name, task_id, repeat = visit.get("name"), visit.get("task"), visit.count("repeat", 1, MAX_REPEATS)
    run = _requested_run(visit)
    if not (record := run.records.get((task_id, repeat))):
        raise InputError(f"the run {name!r} has not played {task_id!r}, repeat {repeat}")
    task = _served_task(visit, next(each for each in run.index.task_set.tasks if each.id == task_id))
    with _hide_file_errors(name):
        inside = run.transcript_path(task_id, repeat).resolve().is_relative_to(run.folder)
        transcript = run.transcript(task_id, repeat) if inside else None
    state = {"name": name, "task": task_id, "repeat": str(repeat)}
    replay = Replay(
        task, record.submission, _player(run), "episode", state, False, transcript, failure_of(record)
    )
    return replay.page(visit)


def failure_of(record: EpisodeRecord) -> str | None:
    return None if record.grade else f"{record.ending}: {record.reason or 'it was not played out'}"


def _player(run: Run) -> str:
    return player_label(run.folder.name, run.index.settings)


def _served_task(visit: Visit, played: RunTask) -> Task:
    """Take the task from the catalog, because the file that a run names could be any on this machine."""
    if played.id not in visit.catalog:
        raise InputError(f"{played.id!r} is not served here; give its file to `floodgate serve --tasks`")
    if (task := visit.catalog.load(played.id)).digest != played.digest:
        raise InputError(f"the run was made on another version of {played.id!r} than the one served here")
    return task


def _find_runs(visit: Visit) -> dict[str, Path]:
    """Each run's folder, by its path from the folder that was given. Links that lead out are not followed."""
    found: dict[str, Path] = {}
    for number, root in enumerate(visit.run_folders, 1):
        repeated = [folder.name for folder in visit.run_folders].count(root.name) > 1
        top = f"{root.name} ({number})" if repeated else root.name
        for index in sorted(index for depth in _FOLDER_PATTERNS for index in root.glob(depth + INDEX)):
            if index.resolve().is_relative_to(root):
                found[Path(top, index.parent.relative_to(root)).as_posix()] = index.parent.resolve()
    return found


def _may_see(visit: Visit, folder: Path) -> bool:
    """Without the token, a visitor sees only the runs of shipped tasks that are served here."""
    if visit.has_token:
        return True
    try:
        return _is_on_shipped_tasks(folder, (folder / INDEX).stat().st_mtime_ns, visit.catalog)
    except (InputError, OSError):
        return False


@lru_cache(1024)
def _is_on_shipped_tasks(folder: Path, _modified: int, catalog: Catalog) -> bool:
    """The time is part of the cache's key, so that a run is read again when it changes."""
    task_set = load_run(folder).index.task_set
    if not all(task.id in catalog.shipped_ids for task in task_set.tasks):
        return False
    # A run on a named set has a copy of its tasks, as has a run on private tasks that took the same ids.
    return task_set.file is None or (
        task_set.name in named_sets()
        and all(catalog.load(task.id).digest == task.digest for task in task_set.tasks)
    )


def _requested_run(visit: Visit) -> Run:
    name, found = visit.get("name"), _find_runs(visit)
    if name not in found and visit.has_token:
        raise InputError(unknown("run", name, list(found)))
    if name not in found or not _may_see(visit, found[name]):
        raise TokenNeeded
    return _load(name, found[name])


def _load(name: str, folder: Path) -> Run:
    with _hide_file_errors(name):
        return load_run(folder)


@contextmanager
def _hide_file_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as fault:
        _log.error("%s", fault)  # it names the server's files
        raise InputError(f"the run {name!r} cannot be read; the server's log says why") from None
