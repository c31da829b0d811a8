"""A run's folder: reading it, and writing it so that a kill at any moment loses no episode.

Each episode goes at once into a transcript of its own, atomically. `index.json` gathers them, and as it
grows with the run it is rewritten only now and then; whoever loads a run adds the transcripts that it lacks.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic_core import to_json

from floodgate.runs.board import player_label
from floodgate.runs.comparison import summary
from floodgate.runs.transcript import Transcript
from sim.display import html_card
from sim.errors import InputError, located
from sim.io.documents import Document
from sim.io.files import PathLike, together, unwritable, writing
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

_LOCK = ".lock"
_LOCK_WAIT = 0.2  # seconds, since `Run.is_going` holds the lock for a moment

# After writing the index, wait this many times as long, so that it takes at most 2% of a run's time.
_PAUSE_PER_WRITE = 50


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
        return html_card(f"Run {self.folder.resolve().name}", summary(self))

    @property
    def label(self) -> str:
        """What to call its player."""
        return player_label(self.folder.resolve().name, self.index.settings)

    @property
    def finished(self) -> bool:
        """Whether `index.json` has every grade. A run killed before its last index is not finished."""
        return sum(record.grade is not None for record in self.index.episodes) == len(self.index.planned())

    @property
    def played(self) -> bool:
        """Whether the run holds anything worth keeping: a grade or an accepted decision."""
        return any(record.grade or record.decisions for record in self.records.values())

    @property
    def is_going(self) -> bool:
        """Whether a command is playing this run now, so that its "interrupted" episodes have not ended."""
        from filelock import FileLock, Timeout

        if not self.finished and (lock := self.folder / _LOCK).is_file() and not lock.is_symlink():
            try:
                with FileLock(lock, blocking=False):
                    pass
            except OSError as error:
                return isinstance(error, Timeout)
        return False

    def remaining(self) -> list[Key]:
        """The episodes that have no grade yet."""
        return [key for key in self.index.planned() if not (key in self.records and self.records[key].grade)]

    def task(self, task_id: str) -> Task:
        """Load a task from the set that the run was made on. Refuse it if it has changed since."""
        task = load_task(task_id, task_source(self.index, self.folder))
        if not any((each.id, each.digest) == (task.id, task.digest) for each in self.index.task_set.tasks):
            raise InputError(f"{self.folder}: was not made on this version of {task_id!r}")
        return task

    def transcript(self, task_id: str, repeat: int = 1) -> Transcript | None:
        """Read an episode's transcript. Return None if it has not begun, or the transcripts were removed."""
        if task_id not in self._task_numbers or not (path := self.transcript_path(task_id, repeat)).exists():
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
        return self.folder / TRANSCRIPTS / f"{self._task_numbers[task_id]:04}-{name}-{repeat}.json"

    @cached_property
    def _task_numbers(self) -> dict[str, int]:
        return {task.id: place for place, task in enumerate(self.index.task_set.tasks, 1)}


def load_run(path: PathLike) -> Run:
    """Load a run from its folder or its `index.json`. It may be unfinished, or still going."""
    file = index_path(path)
    index = parse_index(read_document(file))
    run = Run(file.parent, index, {episode.key: episode for episode in index.episodes})
    for key in run.remaining():
        if transcript := run.transcript(*key):
            run.records[key] = transcript.episode
    return run


class Recorder:
    """Writes a run's transcripts and index. A run has one recorder at a time."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._next_index_write = 0.0

    def add(self, transcript: Transcript) -> None:
        record = transcript.episode
        with writing(self.run.transcript_path(*record.key)) as file:
            file.write(to_json(transcript) + b"\n")
        self.run.records[record.key] = record
        if record.ending != "interrupted" and time.monotonic() >= self._next_index_write:
            self.save_index()

    def save_index(self) -> None:
        started = time.monotonic()
        index = RunIndex(**dict(self.run.index) | {"episodes": self.run.episodes})
        write_index(self.run.folder / INDEX, index)
        self._next_index_write = started + _PAUSE_PER_WRITE * (time.monotonic() - started)


@contextmanager
def recording(folder: Path, index: RunIndex, tasks: Iterable[Document]) -> Iterator[Recorder]:
    """Begin the run that `index` describes, or resume it. Refuses a folder that holds anything else.

    Unless its set ships, the run keeps a copy of `tasks`, so that it regrades whatever becomes of their file.
    """
    with _locked(folder):
        recorder = Recorder(Run(folder, index, _kept_records(folder, index)))
        for draft in (*folder.glob(".*.part"), *folder.glob(f"{TRANSCRIPTS}/.*.part")):
            draft.unlink()  # A writer that was killed left it behind.
        copy = index.task_set.file and folder / index.task_set.file
        with together(folder / INDEX, copy):
            if copy:
                with writing(copy) as file:
                    file.writelines(task.as_line() for task in tasks)
            recorder.save_index()
        try:
            yield recorder
        finally:
            recorder.save_index()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder. The system frees the lock when its process ends, however it ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK, timeout=_LOCK_WAIT)
    with unwritable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder}: another run is writing there") from None
    try:
        yield
    finally:
        lock.release()


def earlier_run(folder: Path, index: RunIndex) -> Run | None:
    """Return the run that `folder` holds, if any. Refuse one that was played with other settings or tasks."""
    if not (folder / INDEX).exists():
        if any(not file.name.startswith(".") for file in folder.glob("*")):
            raise InputError(f"{folder}: holds files that are not a run's; choose another --out")
        return None
    earlier = load_run(folder)
    if earlier.played and (changes := _changes(earlier.index, index)):
        raise InputError(
            f"{folder}: holds a run with other settings: {'; '.join(changes)}. "
            "Choose another --out, or delete the folder to start again"
        )
    return earlier


def already_finished(folder: Path) -> InputError:
    return InputError(
        f"{folder}: holds a finished run, which `floodgate board` shows. "
        "To play again, choose another --out, or delete the folder"
    )


def _kept_records(folder: Path, index: RunIndex) -> dict[Key, EpisodeRecord]:
    if not (earlier := earlier_run(folder, index)):
        return {}
    if earlier.finished:
        raise already_finished(folder)
    if not _changes(earlier.index, index):
        return earlier.records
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
