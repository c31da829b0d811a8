"""Grading a plan, or replaying a transcript, that a visitor brings."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic_core import from_json, to_json

from floodgate.episodes import start_episode
from floodgate.review.reviews import read_submission
from floodgate.room.pages import Page, Visit, task_choices
from floodgate.room.replay import Replay
from floodgate.room.review import failure_of
from floodgate.runs import Transcript
from floodgate.server.sockets import MAX_MESSAGE_SIZE
from sim.errors import InputError, located
from sim.flood.task import FloodTask


def upload(visit: Visit) -> Page:
    fault = None
    if visit.file or visit.get("text").strip():
        name, content = visit.file or ("the text", visit.get("text").encode(errors="replace"))
        try:
            replay = _read(visit, name, content)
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


def _read(visit: Visit, name: str, content: bytes) -> Replay:
    if transcript := _transcript(name, content):
        record = transcript.episode
        task, submission = visit.catalog.load(record.task_id), record.submission
    else:
        opening = content.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
        is_json = opening in (b"{", b"[") or name.lower().endswith((".json", ".jsonl"))
        with TemporaryDirectory() as folder:
            # Under a name of ours, so that the visitor's neither leads anywhere nor has it unzipped.
            path = Path(folder, "plan.json" if is_json else "plan.csv")
            path.write_bytes(content)
            try:
                task, submission = read_submission(
                    str(path), visit.catalog.load, visit.get("task"), visit.mode()
                )
            except InputError as fault:
                raise InputError(str(fault).replace(str(path), name)) from None
    if isinstance(task, FloodTask):
        # The engine refuses a mode without the oracle's reason, which tells of the future.
        start_episode(task, "live" if submission.get("mode") == "live" else "plan")
    text = to_json(transcript or {"task_id": task.id} | submission, inf_nan_mode="null").decode()
    failure = failure_of(transcript.episode) if transcript else None
    return Replay(task, submission, "uploaded", "upload", {"text": text}, True, transcript, failure)


def _transcript(name: str, content: bytes) -> Transcript | None:
    try:
        fields = from_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        return None
    with located(name):
        if isinstance(fields, dict) and fields.get("kind") == "run":
            raise InputError(
                "is a whole run: give its folder to `floodgate serve --runs`, or upload a transcript"
            )
        return Transcript.model_validate(fields) if isinstance(fields, dict) and "episode" in fields else None
