"""A run's `index.json`. Users keep these, so a later release must still read every earlier format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import to_json

from sim.errors import InputError, located
from sim.io.documents import MAX_BYTES, Document, read_documents
from sim.io.files import PathLike, reading, shipped_sets, without_bom, writing
from sim.schema import Cost, Count, Meta, Mode, Name, Schema, not_a_flag
from sim.tasks import Kind

INDEX = "index.json"
RUN_FORMAT = 2
MAX_REPEATS = 1000

Key: TypeAlias = tuple[str, int]
"""An episode's task id and repeat."""
Measure: TypeAlias = Literal["reward", "outcome"]
RunFormat: TypeAlias = Annotated[Literal[1, 2], BeforeValidator(not_a_flag)]
"""Format 2 only adds fields, each with a default."""
Dollars: TypeAlias = Annotated[Cost, Field(ge=0)]


def has_outcome(kind: str, mode: Mode) -> bool:
    """Whether such grades have an outcome. If so, it is the score of a player that runs code."""
    return (kind, mode) == ("flood", "live")


class Provenance(Schema):
    label: str
    note: str


class RunTask(Schema):
    id: Name
    digest: str
    tier: str | None = None
    storm: str | None = None
    provenance: int
    """An index into the task set's `provenance`."""
    forecast_provenance: int | None = None
    """An index into the task set's `forecast_provenance`, in a live run whose task states one."""
    yardstick: str = "hold"
    inflated: bool = False
    """Whether the yardstick is so weak on this task that rewards come too easily."""


class TaskSet(Schema):
    name: str
    file: str | None = None
    """The task file's path, relative to the run's folder. It is None for a shipped set."""
    kind: Kind
    digest: str
    """A hash of the ids and digests of `tasks`, in order."""
    provenance: tuple[Provenance, ...]
    forecast_provenance: tuple[Provenance, ...] = ()
    credit: tuple[str, ...] = ()
    ranked_by: Measure = "reward"
    tasks: Annotated[tuple[RunTask, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _provenance_is_listed(self) -> Self:
        if any(task.provenance not in range(len(self.provenance)) for task in self.tasks):
            raise ValueError("a task's provenance is not in the list")
        listed = None, *range(len(self.forecast_provenance))
        if any(task.forecast_provenance not in listed for task in self.tasks):
            raise ValueError("a task's forecast_provenance is not in the list")
        return self


class Prices(Schema):
    """US dollars for a million tokens, as the user gave them."""

    input: Dollars
    output: Dollars
    cache_read: Dollars
    cache_write: Dollars


class Settings(Schema):
    """How a run was played. It resumes only with the same settings."""

    mode: Mode
    prompt_version: Count
    repeats: Annotated[Count, Field(le=MAX_REPEATS)] = 1
    agent: str | None = None
    agent_digest: str | None = None
    """A hash of the file that defines a user's agent, or of the operator's releases."""
    agent_provenance: tuple[Provenance, ...] = ()
    """How the tasks label the operator's releases."""
    model: str | None = None
    model_args: Meta = Field(default_factory=dict)
    tools: bool = False
    reasoning_effort: str | None = None
    temperature: Cost | None = None
    max_tokens: Count | None = None
    sandbox: str | None = None
    """On the code track, the Inspect sandbox in which the model ran Python."""
    unisolated: bool = False
    """Whether that sandbox was allowed to expose the tasks or a network, so that the model could cheat."""
    prices: Prices | None = None


class Tokens(Schema):
    input: int = 0
    """Input tokens, including those read from or written to a cache."""
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: Dollars | None = None
    """None unless every one of these tokens has a price."""

    @classmethod
    def total(cls, parts: Sequence[Tokens]) -> Tokens:
        counts = {name: sum(map(attrgetter(name), parts)) for name in cls.model_fields if name != "cost_usd"}
        costs = [each.cost_usd for each in parts if each.input or each.output]
        known = [cost for cost in costs if cost is not None]
        return cls(**counts, cost_usd=sum(known) if known and known == costs else None)

    def __add__(self, other: Tokens) -> Tokens:
        return Tokens.total([self, other])


class StoredGrade(Schema):
    """What `floodgate grade --json` prints. Its other fields depend on the kind of task."""

    model_config = ConfigDict(extra="allow")

    reward: Annotated[Cost, Field(ge=0, le=1)]
    rho: Cost | None = None
    cost: Cost | None = None
    score: Cost | None = None
    outcome_reward: Annotated[Cost, Field(ge=0, le=1)] | None = None


class EpisodeRecord(Schema):
    task_id: Name
    repeat: Count
    ending: Literal["finished", "refused", "failed", "interrupted"]
    """The first two are the player's doing, and are graded. A resumed run takes up the others again."""
    reason: str | None = None
    """The last refusal, or the failure."""
    decisions: int
    """How many commits were accepted."""
    tokens: Tokens = Field(default_factory=Tokens)
    seconds: Cost
    grade: StoredGrade | None = None
    submission: Meta

    @model_validator(mode="after")
    def _graded_if_played_out(self) -> Self:
        if (self.grade is None) == (self.ending in ("finished", "refused")):
            raise ValueError("should have a grade if, and only if, its ending is 'finished' or 'refused'")
        return self

    @property
    def key(self) -> Key:
        return self.task_id, self.repeat


class RunIndex(Schema):
    format: RunFormat = 2
    kind: Literal["run"] = "run"
    floodgate_version: str
    settings: Settings
    task_set: TaskSet
    episodes: tuple[EpisodeRecord, ...] = ()

    @model_validator(mode="after")
    def _episodes_are_planned(self) -> Self:
        due = set(self.planned())
        for number, episode in enumerate(self.episodes):
            if episode.key not in due:
                raise ValueError(f"episodes[{number}]: is there twice, or is not among the run's episodes")
            due.remove(episode.key)
        return self

    def planned(self) -> list[Key]:
        """Every episode of the whole run, each task once before any is repeated."""
        repeats = range(1, self.settings.repeats + 1)
        return [(task.id, repeat) for repeat in repeats for task in self.task_set.tasks]


def index_path(path: PathLike) -> Path:
    return Path(path, INDEX) if Path(path).is_dir() else Path(path)


def indexes_under(path: Path) -> list[Path]:
    """Return `path` if it is a run, or else the indexes of the runs directly inside it."""
    return [path] if (path / INDEX).exists() else sorted(path.glob(f"*/{INDEX}")) or [path]


def read_document(path: PathLike) -> Document:
    """Read an index or a transcript. It may have any size, unless it has to be unzipped."""
    with reading(path) as file:
        limit = max(MAX_BYTES, Path(path).stat().st_size)
        text = file.read(limit + 1)
    if len(text) > limit:
        raise InputError(f"{path}: unzips to more than the limit of {MAX_BYTES >> 20} MiB; unzip it first")
    return Document(str(path), 1, without_bom(text))


def parse_index(document: Document) -> RunIndex:
    with located(document.file):
        fields = document.parse(any_size=True)
        if fields.get("kind") != "run":
            raise InputError("is not the index of a run")
        if isinstance(version := fields.get("format"), int) and version > RUN_FORMAT:
            raise InputError(f"format: {version} needs a newer FloodGate; this one reads up to {RUN_FORMAT}")
        return RunIndex.model_validate(fields)


def write_index(path: PathLike, index: RunIndex) -> None:
    """Write the settings and tasks indented, and then one episode to a line."""
    head = to_json(index, indent=1, exclude={"episodes"}).removesuffix(b"\n}")
    with writing(path) as file:
        file.write(head + b',\n "episodes": [\n' + b",\n".join(map(to_json, index.episodes)) + b"\n ]\n}\n")


def task_source(index: RunIndex, folder: Path) -> str:
    """The shipped set or the file that the run was made on."""
    name, file = index.task_set.name, index.task_set.file
    return str(folder.resolve() / file) if file else str(shipped_sets().get(name, name))


class _RunDocument(Document):
    def __str__(self) -> str:
        return self.file


def read_submissions(path: PathLike) -> tuple[Iterator[Document], str | None]:
    """Read the submissions in a file or a run. For a run, also return the source of its tasks."""
    file = Path(path, INDEX) if Path(path, INDEX).is_file() else path
    documents = read_documents(file)
    first = _read_if_index(Path(file)) or next(documents, None)
    if first is None or first.peek("kind") != "run":
        return chain([first] if first else [], documents), None
    index = parse_index(first)
    return _run_submissions(index, first.file), task_source(index, Path(file).parent)


def _read_if_index(file: Path) -> Document | None:
    """Read `file` whole if it is a run's `index.json`, which may exceed the limits on submissions."""
    if file.name == INDEX and file.is_file() and (document := read_document(file)).peek("kind") == "run":
        return document
    return None


def _run_submissions(index: RunIndex, file: str) -> Iterator[Document]:
    """An episode without a grade is refused, so that it is neither scored nor left out in silence."""
    records = {episode.key: episode for episode in index.episodes}
    for task_id, repeat in index.planned():
        place, record = f"{file}: {task_id}, repeat {repeat}", records.get((task_id, repeat))
        if record and record.grade:
            label = {"id": repeat} if index.settings.repeats > 1 else {}
            yield _RunDocument(place, 1, to_json(record.submission | label))
        else:
            fault = f"failed: {record.reason}" if record and record.reason else "has not been played out"
            yield _RunDocument(place, 1, to_json({"task_id": task_id}), fault)
