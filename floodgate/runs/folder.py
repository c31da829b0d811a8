"""A run's folder: reading it, and writing it so that a kill at any moment loses no episode.

Each episode goes at once into a transcript of its own, atomically. `index.json` gathers them, and as it
grows with the run it is rewritten only now and then; whoever loads a run adds the transcripts that it lacks.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic_core import to_json

from floodgate.runs.transcript import Transcript
from sim.errors import InputError, located
from sim.io.files import PathLike, unwritable, writing
from sim.runs import (
    INDEX,
    EpisodeRecord,
    Key,
    RunIndex,
    index_path,
    parse_index,
    read_document,
    task_source,
    write_index,
)
from sim.tasks import Task, load_task

BOARD = "board.md"
TRANSCRIPTS = "transcripts"

_PAUSE_PER_WRITE = 50  # so the index takes 2% of a run's time at most, however large it grows


@dataclass(frozen=True)
class Run:
    folder: Path
    index: RunIndex
    records: dict[Key, EpisodeRecord]
    """Every episode that has begun, by task id and repeat."""

    @property
    def episodes(self) -> list[EpisodeRecord]:
        return [self.records[key] for key in self.index.planned() if key in self.records]

    def _repr_html_(self) -> str:
        from floodgate.runs.comparison import summary
        from sim.display import html_card

        return html_card(f"Run {self.folder.resolve().name}", summary(self))

    def remaining(self) -> list[Key]:
        """The episodes that have no grade yet."""
        return [key for key in self.index.planned() if not (key in self.records and self.records[key].grade)]

    def task(self, task_id: str) -> Task:
        """A task of the run, from the set that it was made on. Refused if it has changed since."""
        task = load_task(task_id, task_source(self.index, self.folder))
        if not any((each.id, each.digest) == (task.id, task.digest) for each in self.index.task_set.tasks):
            raise InputError(f"{self.folder}: was not made on this version of {task_id!r}")
        return task

    def transcript(self, task_id: str, repeat: int = 1) -> Transcript | None:
        """None if the episode has not begun, or the run is kept without its transcripts."""
        if task_id not in self._places or not (path := self.transcript_path(task_id, repeat)).exists():
            return None
        document = read_document(path)
        with located(path):
            transcript = Transcript.model_validate(document.parse(any_size=True))
            if transcript.episode.key != (task_id, repeat):
                raise InputError("is the transcript of another episode")
        return transcript

    def transcript_path(self, task_id: str, repeat: int) -> Path:
        # An id may hold anything, so it is the number that tells tasks apart.
        name = re.sub(r"[^\w.-]", "_", task_id, flags=re.ASCII)[:100]
        return self.folder / TRANSCRIPTS / f"{self._places[task_id]:04}-{name}-{repeat}.json"

    @cached_property
    def _places(self) -> dict[str, int]:
        return {task.id: place for place, task in enumerate(self.index.task_set.tasks, 1)}


def load_run(path: PathLike) -> Run:
    """The run in a folder, or of an `index.json`. It may be unfinished, or still going."""
    file = index_path(path)
    index = parse_index(read_document(file))
    run = Run(file.parent, index, {episode.key: episode for episode in index.episodes})
    for key in run.remaining():
        if transcript := run.transcript(*key):
            run.records[key] = transcript.episode
    return run


class Recorder:
    """The one writer of a run."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._index_due = 0.0

    def add(self, transcript: Transcript) -> None:
        record = transcript.episode
        with writing(self.run.transcript_path(*record.key)) as file:
            file.write(to_json(transcript) + b"\n")
        self.run.records[record.key] = record
        if record.ending != "interrupted" and time.monotonic() >= self._index_due:
            self.save_index()

    def save_index(self) -> None:
        started = time.monotonic()
        index = RunIndex(**dict(self.run.index) | {"episodes": self.run.episodes})
        write_index(self.run.folder / INDEX, index)
        self._index_due = started + _PAUSE_PER_WRITE * (time.monotonic() - started)


@contextmanager
def recording(folder: Path, index: RunIndex) -> Iterator[Recorder]:
    """Begin the run that `index` describes, or resume it. Refuses a folder that holds anything else."""
    with _locked(folder):
        recorder = Recorder(Run(folder, index, _kept_records(folder, index)))
        for draft in (*folder.glob(".*.part"), *folder.glob(f"{TRANSCRIPTS}/.*.part")):
            draft.unlink()  # of a writer that was killed
        recorder.save_index()
        try:
            yield recorder
        finally:
            recorder.save_index()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock", blocking=False)
    with unwritable(folder):
        if not (folder / INDEX).exists() and any(not f.name.startswith(".") for f in folder.glob("*")):
            raise InputError(f"{folder}: holds files that are not a run's; choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder}: another run is writing there") from None
    try:
        yield
    finally:
        lock.release()


def _kept_records(folder: Path, index: RunIndex) -> dict[Key, EpisodeRecord]:
    if not (folder / INDEX).exists():
        return {}
    earlier = load_run(folder)
    changes = _changes(earlier.index, index)
    if not changes:
        return earlier.records
    if any(record.grade or record.decisions for record in earlier.episodes):
        raise InputError(
            f"{folder}: holds a run with other settings: {'; '.join(changes)}. "
            "Choose another --out, or delete the folder to start again"
        )
    # Nothing was played, as after a mistyped model name, so the corrected command may start afresh.
    for key in earlier.records:
        earlier.transcript_path(*key).unlink(missing_ok=True)
    return {}


def _changes(before: RunIndex, now: RunIndex) -> list[str]:
    old, new = before.settings.model_dump(mode="json"), now.settings.model_dump(mode="json")
    changes = [
        f"{name} was {old[name]!r}, and is now {new[name]!r}"
        for name in old
        if old[name] != new[name] and not name.startswith("agent_")
    ]
    if old != new and old["agent"] == new["agent"] and not changes:
        changes.append("the agent has changed")
    if (was := before.task_set).digest != now.task_set.digest:
        changes.append(f"its {len(was.tasks)} tasks of {was.name} are not these {len(now.task_set.tasks)}")
    return changes
