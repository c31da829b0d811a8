"""The pages on which runs are compared, listed and replayed."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from floodgate.review.endings import status
from floodgate.room import run_folders
from floodgate.room.boards import board_view
from floodgate.room.pages import Page, Visit
from floodgate.room.replay import Replay
from floodgate.runs import Run, load_run
from floodgate.runs.comparison import alike
from sim.errors import InputError
from sim.runs import MAX_REPEATS, EpisodeRecord

ROWS_PER_PAGE = 200

_COLUMNS = {
    "task": ("Task", None),
    "repeat": ("Repeat", None),
    "reward": ("Reward", "reward"),
    "rho": ("ρ", "ρ"),
    "outcome": ("Outcome", "outcome"),
    "score": ("Score", "score"),
    "cost": ("Cost, points", "cost"),
    "tier": ("Tier", "tier"),
    "tokens": ("Tokens", "tokens"),
    "ending": ("Ending", "ending"),
}
"""The title of each column of a run's episodes, and its term in the glossary."""


def boards(visit: Visit) -> Page:
    """The page that compares the runs of one folder."""
    every_run, groups = run_folders.find_runs(visit), defaultdict(list)
    found = {name: folder for name, folder in every_run.items() if run_folders.may_see(visit, folder)}
    for name in found:
        groups[_group_of(name)].append(name)
    group = visit.get("group") if visit.get("group") in groups else next(iter(groups), None)
    runs, faults = [], []
    for name in groups[group] if group else ():
        try:
            runs.append(run_folders.figures_of(name, found[name]))
        except InputError as fault:
            faults.append(str(fault))
    names = {folder: name for name, folder in found.items()}
    views = [board_view(each, names, visit.get("against")) for each in alike(runs)]
    values = {"title": "Review", "section": "review", "ask_for_token": len(found) < len(every_run)}
    return Page(
        "boards", values | {"groups": list(groups), "group": group, "faults": faults, "boards": views}
    )


def episodes(visit: Visit) -> Page:
    """The page that lists a run's episodes."""
    run = run_folders.figures_of(visit.get("name"), run_folders.requested_folder(visit))
    rows = _rows(run)
    endings = Counter(row["ending"] for row in rows)
    columns = {key: named for key, named in _COLUMNS.items() if any(row.get(key) is not None for row in rows)}
    only = visit.get("only") if visit.get("only") in endings else ""
    order = visit.get("sort") if visit.get("sort").removeprefix("-") in _COLUMNS else "reward"
    rows = _sorted([row for row in rows if only in ("", row["ending"])], order)
    pages = (len(rows) - 1) // ROWS_PER_PAGE + 1
    page = visit.count("page", 1, pages)
    values = {"title": run.label, "section": "review", "run": run, "group": _group_of(visit.get("name"))}
    values |= {"columns": columns, "rows": rows[(page - 1) * ROWS_PER_PAGE :][:ROWS_PER_PAGE]}
    asked = {"name": visit.get("name"), "only": only, "sort": order}
    return Page("episodes", values | {"asked": asked, "endings": endings, "page": page, "pages": pages})


def episode(visit: Visit) -> Page:
    """The page that replays one episode of a run."""
    name, task_id, repeat = visit.get("name"), visit.get("task"), visit.count("repeat", 1, MAX_REPEATS)
    folder = run_folders.requested_folder(visit)
    with run_folders.hiding_file_errors(name):
        run = load_run(folder)
    if not (record := run.records.get((task_id, repeat))):
        raise InputError(f"the run {name!r} has not played {task_id!r}, repeat {repeat}")
    task = run_folders.served_task(visit, next(t for t in run.index.task_set.tasks if t.id == task_id))
    with run_folders.hiding_file_errors(name):
        inside = run.transcript_path(task_id, repeat).resolve().is_relative_to(run.folder)
        transcript = run.transcript(task_id, repeat) if inside else None
    state = {"name": name, "task": task_id, "repeat": str(repeat)}
    replay = Replay(
        task, record.submission, run.label, "episode", state, False, transcript, record, run.is_going
    )
    return replay.page(visit)


def _group_of(name: str) -> str:
    return name.rpartition("/")[0] or name


def _rows(run: Run) -> list[dict[str, Any]]:
    """One for every planned episode, so that one without a grade is not hidden."""
    tiers, rows = {task.id: task.tier for task in run.index.task_set.tasks}, []
    is_going, repeats = run.is_going, run.index.settings.repeats > 1
    for task_id, repeat in run.index.planned():
        record = run.records.get((task_id, repeat))
        row = {"task": task_id, "repeat": repeat if repeats else None, "tier": tiers[task_id]}
        rows.append(
            row | {"ending": status(record, is_going=is_going)} | (_figures(record) if record else {})
        )
    return rows


def _figures(record: EpisodeRecord) -> dict[str, Any]:
    tokens = record.tokens.input + record.tokens.output
    figures: dict[str, Any] = {"begun": True, "reason": record.reason, "tokens": tokens or None}
    if graded := record.grade:
        figures |= {"reward": graded.reward, "rho": graded.rho, "outcome": graded.outcome_reward}
        figures |= {"score": graded.score, "cost": graded.cost}
    return figures


def _sorted(rows: list[dict[str, Any]], order: str) -> list[dict[str, Any]]:
    """Either way, rows without a value follow the others, and episodes that have not begun come last."""
    column = order.removeprefix("-")

    def value(row: dict[str, Any]) -> Any:
        return run_folders.natural(row[column]) if isinstance(row[column], str) else row[column]

    known = sorted((row for row in rows if row.get(column) is not None), key=value, reverse=order != column)
    return sorted([*known, *(row for row in rows if row.get(column) is None)], key=lambda r: "begun" not in r)
