"""Grading what a visitor brings: whatever `floodgate grade` reads, or an episode's transcript.

The server keeps no upload. A page that needs the file again carries it, zipped, in its form.
"""

from __future__ import annotations

import base64
import gzip
import io
from contextlib import suppress
from itertools import islice
from typing import Any

from pydantic_core import to_json

from floodgate.episodes import start_episode
from floodgate.review.reviews import review_of
from floodgate.review.submissions import only_submission
from floodgate.room.pages import Page, Visit, task_choices
from floodgate.room.replay import Replay
from floodgate.runs import Transcript
from scoring.inputs import Entry, is_csv_plan, read_entries
from sim.errors import InputError, located
from sim.io.documents import read_documents
from sim.io.files import READ_FAULTS, InMemory
from sim.io.tables.csv_files import read_csv
from sim.runs import Settings, TaskSet

MAX_BYTES = 8 * 2**20
"""Of a file, once it is unzipped, and of a field, which may hold pasted text or carry a file."""
MAX_RUN_EPISODES = 100_000
MAX_LISTED = 1_000

_TOO_LARGE = f"an upload has a limit of {MAX_BYTES >> 20} MiB, unzipped; `floodgate grade` takes larger files"


def upload(visit: Visit) -> Page:
    file = None
    try:
        if not (file := _file_of(visit)):
            return _form(visit, "choose a file, or paste its text" if "text" in visit.fields else None)
        return _grade(visit, file)
    except InputError as fault:
        return _form(visit, str(fault), file)


def too_large(visit: Visit) -> Page:
    """The answer to a request that is too large to be read."""
    return _form(visit, _TOO_LARGE)._replace(status=413)


def _form(
    visit: Visit, fault: str | None, file: InMemory | None = None, listed: list[Entry] | None = None
) -> Page:
    values = {"title": "Upload", "section": "upload", "tasks": task_choices(visit.catalog), "visit": visit}
    is_pasted = visit.get("text").strip() and not visit.file
    kept = _carried(file) if file and not is_pasted else {}
    told = {"fault": fault, "kept": kept, "listed": listed, "file": file, "most_mib": MAX_BYTES >> 20}
    return Page("upload", values | told | {"most_listed": MAX_LISTED}, 422 if fault else 200)


def _file_of(visit: Visit) -> InMemory | None:
    """The file that was chosen, or else the pasted text, or else the file that the page carried."""
    if visit.file:
        name, content = visit.file
    elif visit.get("text").strip():
        name, content = "the text", visit.get("text").encode(errors="replace")
    elif visit.get("kept"):
        try:
            name, content = visit.get("from"), base64.b64decode(visit.get("kept"))
        except ValueError:
            raise InputError("this page has lost its file; choose it again") from None
    else:
        return None
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        except READ_FAULTS as error:
            raise InputError(f"{name}: cannot be read: {error}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: is too large: {_TOO_LARGE}")
    return InMemory(name, content)


def _carried(file: InMemory) -> dict[str, str]:
    """The fields that bring the file back, if they fit in a form."""
    zipped = base64.b64encode(gzip.compress(file.content, 3, mtime=0)).decode()
    return {"from": file.name, "kept": zipped} if len(zipped) <= MAX_BYTES else {}


def _grade(visit: Visit, file: InMemory) -> Page:
    task_ids, transcript = [task_id] if (task_id := visit.get("task")) else [], None
    if is_csv := is_csv_plan(file, task_named=True):
        read_csv(file)  # A picture or a workbook is refused as what it is, before a task is asked for.
        if not task_ids:
            raise InputError(f"{file}: a CSV plan does not name its task, so choose one")
    else:
        with located(file):
            fields = _first_object(file)
            transcript = Transcript.model_validate(fields) if "episode" in fields else None
            _check_size_of_run(fields)
    if transcript:
        task, submission = visit.catalog.load(transcript.episode.task_id), transcript.episode.submission
    else:
        # Tasks come from the catalog alone, never from the task file that an uploaded run names.
        entries, _ = read_entries(file, visit.catalog.load, task_ids, visit.mode() if is_csv else None)
        listed = list(islice(entries, MAX_LISTED))
        picked = [entry for n, entry in enumerate(listed) if visit.get("pick") == f"{n} {entry.document}"]
        if len(listed) > 1 and not picked:
            return _form(visit, None, file, listed)
        task, submission = only_submission(file, picked or listed, visit.catalog.load)
    alone = InMemory(file.name, to_json(transcript or {"task_id": task.id} | submission, inf_nan_mode="null"))
    # The name no longer says what kind of file it is, as a CSV plan is now JSON.
    state = _carried(alone) | {"from": "the upload"}
    record = transcript.episode if transcript else None
    replay = Replay(task, submission, "uploaded", "upload", state, True, transcript, record)
    with located(file):
        # The engine refuses a mode without the oracle's reason, which tells of the future.
        start_episode(task, review_of(task, submission).mode)
        return replay.page(visit, at_end=True)


def _first_object(file: InMemory) -> dict[str, Any]:
    """Nothing if it is broken. The reader of submissions says why, and loses no other line for it."""
    with suppress(InputError):
        for document in read_documents(file):
            return document.parse()
    return {}


def _check_size_of_run(fields: dict[str, Any]) -> None:
    """A small index can plan millions of episodes, which reading it would list one by one."""
    if fields.get("kind") == "run":
        tasks = TaskSet.model_validate(fields.get("task_set")).tasks
        if len(tasks) * Settings.model_validate(fields.get("settings")).repeats > MAX_RUN_EPISODES:
            raise InputError(f"is past the limit of {MAX_RUN_EPISODES:,} episodes in an uploaded run")
