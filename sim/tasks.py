"""Task files: finding a task by its id without validating the others, and writing them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeAlias, get_args

from pydantic import AfterValidator, Field
from pydantic_core import to_json

from sim.errors import InputError, located, unknown
from sim.flood.task import FloodTask
from sim.io.documents import Document, Spool, read_documents
from sim.io.files import STANDARD_INPUT, PathLike, shipped_sets, writing
from sim.kinds import kind_name
from sim.named_sets import named_sets
from sim.schema import FORMAT
from sim.supply.task import SupplyTask

Task: TypeAlias = FloodTask | SupplyTask
"""The one list of the kinds of task."""

MAX_TASKS = 1_000_000  # in one file
PUBLISHED_SETS = ("flood-v1-sample", "flood-v1-test", "flood-v2-raw", "flood-v2-test", "supply-v1")
"""Listed by name, because in a checkout a set of the user's own under tasks/ looks like a shipped one."""

KINDS: dict[str, type[Task]] = {kind_name(each): each for each in get_args(Task)}
_FIELDS = {name for kind in KINDS.values() for name in kind.model_fields}


def _known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"should be {' or '.join(map(repr, KINDS))}")
    return kind


Kind: TypeAlias = Annotated[str, AfterValidator(_known_kind), Field(json_schema_extra={"enum": [*KINDS]})]
"""A field that names a kind of task."""


def validate_task(fields: Mapping[str, Any]) -> Task:
    """Validate `fields` as a task of the kind that they name."""
    version, kind = fields.get("format"), fields.get("kind")
    if isinstance(version, int) and FORMAT < version < 1000:
        raise InputError(f"format: {version} needs a newer FloodGate; this one reads format {FORMAT}")
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"kind: should be {' or '.join(map(repr, KINDS))}")
    # A table that holds several kinds gives each row the others' fields too, as nulls.
    own = {name: value for name, value in fields.items() if value is not None or name not in _FIELDS}
    return KINDS[kind].model_validate(own, by_alias=True, by_name=False)


def as_task(task: Task | Mapping[str, Any]) -> Task:
    """Accept a task, or the fields of its line, such as a row of a loaded dataset."""
    if isinstance(task, Task):
        return task
    if not isinstance(task, Mapping):
        raise InputError(f"task: should be a task, such as load_task gives, not {type(task).__name__}")
    with located("task"):
        return validate_task(task)


def parse_task(document: Document) -> Task:
    with located(document):
        return validate_task(document.parse())


def task_path(name_or_path: PathLike) -> PathLike:
    """The task file that a path, a folder or the name of a set stands for. A named set may be built now."""
    path = Path(name_or_path)
    try:
        if name_or_path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
            return name_or_path
        if path.is_dir() and (inside := sorted(path.glob("tasks.jsonl*"))):
            return inside[0]
    except OSError as error:
        raise InputError(f"{str(path)[:200]}: cannot be read: {error.strerror}") from None
    if shipped := shipped_sets().get(str(name_or_path)):
        return shipped
    if str(name_or_path) in (named := named_sets()):
        return named[str(name_or_path)].built()
    raise InputError(
        f"{name_or_path}: no such task file or shipped set ({', '.join([*shipped_sets(), *named])})"
    )


def published_sets() -> dict[str, Path]:
    """The task file of each set that every installation has, by the set's name."""
    return {name: file for name, file in shipped_sets().items() if name in PUBLISHED_SETS}


def set_name(path: PathLike) -> str:
    """Name a set after its file: both storms.jsonl.gz and storms/tasks.jsonl give `storms`."""
    name = Path(Path(path).name.removesuffix(".gz")).stem
    return Path(path).resolve().parent.name if name == "tasks" else name


class TaskFile:
    """The tasks of a file or shipped set, by id. Only those that are asked for are validated.

    A document that repeats an earlier id carries that fault, so whatever parses it refuses it.
    """

    def __init__(self, name_or_path: PathLike) -> None:
        self.path = task_path(name_or_path)
        self.documents = Spool()
        self._by_id: dict[str | None, list[int]] = {}
        for document in read_documents(self.path):
            if len(self.documents) == MAX_TASKS:
                raise InputError(f"{document}: is past the limit of {MAX_TASKS:,} tasks in a file")
            task_id = document.peek("id")
            places = self._by_id.setdefault(task_id, [])
            if task_id is not None and places:
                first = self.documents[places[0]]
                document = document._replace(fault=f"id: {task_id!r} is already the id of line {first.line}")
            places.append(len(self.documents))
            self.documents.append(document)

    @property
    def ids(self) -> list[str]:
        return [task_id for task_id in self._by_id if task_id is not None]

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._by_id

    def ordinals(self, task_ids: Iterable[str]) -> list[int]:
        """The positions in `documents` of the tasks with these ids, in file order."""
        return sorted({ordinal for task_id in task_ids for ordinal in self._by_id.get(task_id, ())})

    def find(self, task_id: str) -> Document:
        if task_id not in self:
            raise InputError(self.unknown(task_id))
        document = self.documents[self._by_id[task_id][-1]]
        if document.fault:
            raise InputError(f"{document}: {document.fault}")
        return document

    def unknown(self, task_id: str) -> str:
        """Say that the file has no such task, and name a broken line that might be it."""
        unread = "".join(f"; no id can be read at {self.documents[i]}" for i in self._by_id.get(None, [])[:1])
        return f"{unknown('task', task_id, self.ids)}{unread}"

    def __iter__(self) -> Iterator[Task]:
        return map(parse_task, self.documents)


class ShippedTasks:
    """Every shipped and named set, of which only as many are opened as it takes to find an id."""

    def __init__(self) -> None:
        self._paths, self._open = shipped_sets().values(), cache(TaskFile)
        self._named = cache(named_sets)

    def find(self, task_id: str) -> Document:
        for file in map(self._open, self._paths):
            if task_id in file:
                return file.find(task_id)
        named = self._named().values()
        for each in named:
            if task_id in each.task_ids:
                return self._open(each.built()).find(task_id)
        ids = [each for file in map(self._open, self._paths) for each in file.ids]
        raise InputError(unknown("shipped task", task_id, ids + [i for each in named for i in each.task_ids]))


def known_tasks(name_or_path: PathLike | None) -> TaskFile | ShippedTasks:
    """Where to look an id up: in a file or shipped set or, given none, in every shipped set."""
    return ShippedTasks() if name_or_path is None else TaskFile(name_or_path)


def load_tasks(name_or_path: PathLike) -> list[Task]:
    """Every task of a file, or of the shipped set of that name, in order."""
    return list(TaskFile(name_or_path))


def load_task(task_id: str, name_or_path: PathLike | None = None) -> Task:
    """One task of a file or shipped set; by default, of any shipped set."""
    return parse_task(known_tasks(name_or_path).find(task_id))


def task_line(task: Task) -> bytes:
    """A task as a line of a task file. A supply task is written with its draws."""
    if isinstance(task, SupplyTask):
        task = task.with_draws()
    return (
        to_json(_whole_floats_as_ints(task.model_dump(mode="json", exclude_none=True)), inf_nan_mode="null")
        + b"\n"
    )


def _whole_floats_as_ints(value: Any) -> Any:
    """Write 5583.0 as 5583: most of a task is whole cfs, so this saves a quarter of its size."""
    if isinstance(value, dict):
        return {key: item if key == "meta" else _whole_floats_as_ints(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_floats_as_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def write_tasks(path: PathLike, tasks: Iterable[Task]) -> None:
    """Write a task file atomically, gzipped if its name ends in `.gz`."""
    with writing(path) as file:
        file.writelines(map(task_line, tasks))
