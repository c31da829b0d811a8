"""Grading a plan, or replaying a transcript, that a visitor brings."""

from __future__ import annotations

import gzip
import io
from typing import Any

from pydantic_core import to_json

from floodgate.episodes import start_episode
from floodgate.review.reviews import review_of
from floodgate.review.submissions import only_submission
from floodgate.room.pages import Page, Visit, task_choices
from floodgate.room.replay import Replay
from floodgate.room.review import failure_of
from floodgate.runs import Transcript
from floodgate.server.limits import MAX_MESSAGE_SIZE
from scoring.inputs import is_csv_plan, read_entries
from sim.errors import InputError, located
from sim.io.documents import read_documents
from sim.io.files import READ_FAULTS, InMemory
from sim.runs import Settings, TaskSet

MAX_RUN_EPISODES = 100_000


def upload(visit: Visit) -> Page:
    fault = None
    if visit.file or visit.get("text").strip():
        name, content = visit.file or ("the text", visit.get("text").encode(errors="replace"))
        try:
            replay = _read(visit, InMemory(name, _unzipped(name, content)))
            with located(name):
                return replay.page(visit, at_end=True)
        except InputError as error:
            fault = str(error)
    elif "text" in visit.fields:
        fault = "choose a file, or paste its text"
    values = {"title": "Upload", "section": "upload", "tasks": task_choices(visit.catalog), "visit": visit}
    return Page(
        "upload", values | {"fault": fault, "most_mib": MAX_MESSAGE_SIZE >> 20}, 422 if fault else 200
    )


def _read(visit: Visit, file: InMemory) -> Replay:
    task_ids, transcript = [task_id] if (task_id := visit.get("task")) else [], None
    is_csv = is_csv_plan(file, task_named=True)
    fields = {} if is_csv else _first_object(file)
    with located(file):
        if "episode" in fields:
            transcript = Transcript.model_validate(fields)
        elif fields.get("kind") == "run":
            _check_run(fields, task_named=bool(task_ids))
        elif is_csv and not task_ids:
            raise InputError("a CSV plan does not name its task, so choose one")
    if transcript:
        task, submission = visit.catalog.load(transcript.episode.task_id), transcript.episode.submission
    else:
        # Tasks come from the catalog alone, never from the task file that an uploaded run names.
        entries, _ = read_entries(file, visit.catalog.load, task_ids, visit.mode() if is_csv else None)
        task, submission = only_submission(file, entries, visit.catalog.load)
    # The engine refuses a mode without the oracle's reason, which tells of the future.
    start_episode(task, review_of(task, submission).mode)
    text = to_json(transcript or {"task_id": task.id} | submission, inf_nan_mode="null").decode()
    failure = failure_of(transcript.episode) if transcript else None
    return Replay(task, submission, "uploaded", "upload", {"text": text}, True, transcript, failure)


def _unzipped(name: str, content: bytes) -> bytes:
    """An upload has the same limit of size whether it is gzipped or not."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_MESSAGE_SIZE + 1)
    except READ_FAULTS as error:
        raise InputError(f"{name}: cannot be read: {error}") from None
    if len(content) > MAX_MESSAGE_SIZE:
        raise InputError(f"{name}: unzips to more than the limit of {MAX_MESSAGE_SIZE >> 20} MiB")
    return content


def _first_object(file: InMemory) -> dict[str, Any]:
    document = next(read_documents(file))
    with located(document):
        return document.parse()


def _check_run(fields: dict[str, Any], *, task_named: bool) -> None:
    """A small index can plan millions of episodes, which reading it would list one by one."""
    if not task_named:
        raise InputError("is a whole run: choose a task, or give its folder to `floodgate serve --runs`")
    tasks = TaskSet.model_validate(fields.get("task_set")).tasks
    if len(tasks) * Settings.model_validate(fields.get("settings")).repeats > MAX_RUN_EPISODES:
        raise InputError(f"is past the limit of {MAX_RUN_EPISODES:,} episodes in an uploaded run")
