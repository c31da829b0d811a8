"""The one rule for what a command may write over.

An output replaces only a file of its own kind, unless the user gives `--force`, and it never replaces one of
the command's inputs. Each command checks this before it starts work. A kind is told by what the file holds,
as its name says too little: a record and a plan are both CSV.
"""

from __future__ import annotations

import csv
import os
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from sim.errors import InputError
from sim.io.documents import read_documents
from sim.io.files import PathLike, reading, unwritable
from sim.tasks import KINDS

_OPENING_BYTES = 2**18  # enough for the header and first row of the widest table that a command writes


class FileKind(NamedTuple):
    name: str
    """What completes the sentence "this file is not …"."""
    matches: Callable[[Path], bool]
    """Whether a file is of this kind. A ValueError, which includes InputError, counts as no."""


Output: TypeAlias = tuple[PathLike | None, FileKind]
"""The path is None for an optional output that was not asked for."""


def check_outputs(outputs: Iterable[Output], *, inputs: Iterable[PathLike | None] = (), force: bool) -> None:
    """Refuse any output that would lose a file, or that cannot be written."""
    taken = {_identity(path) for path in inputs if path}
    for path, kind in outputs:
        if not path:
            continue
        if (identity := _identity(path)) in taken:
            raise InputError(f"{path}: is named twice, and would be overwritten: write somewhere else")
        taken.add(identity)
        with unwritable(path):
            target = Path(os.path.realpath(path))
            _check_writable(target)
            # An empty file, such as `mktemp` makes, has nothing to lose.
            if not force and target.exists() and target.stat().st_size and not _is_kind(Path(path), kind):
                raise InputError(
                    f"{path}: is not {kind.name}, so it is left as it is: "
                    "write somewhere else, or replace it with --force"
                )


def _identity(path: PathLike) -> object:
    """Equal for two names of one file, whether they differ by a link or, on some systems, by case."""
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _check_writable(target: Path) -> None:
    if target.exists() and not target.is_file():
        raise OSError("it is not a regular file")
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir():
        raise OSError(f"{folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(f"the folder {folder} is read-only")


def _is_kind(path: Path, kind: FileKind) -> bool:
    try:
        return kind.matches(path)
    except (ValueError, csv.Error):
        return False


def opening(path: Path) -> bytes:
    """The start of a file, unzipped."""
    with reading(path) as file:
        return file.read(_OPENING_BYTES)


def header_and_first_row(path: Path) -> tuple[list[str], list[str]]:
    """Read a CSV file strictly as the commands write it. One that a spreadsheet saved is the user's."""
    rows = csv.reader(opening(path).decode(errors="replace").splitlines())
    return next(rows, None) or [""], next(rows, None) or [""]


def _holds_tasks(path: Path) -> bool:
    # A task file may have broken lines, so the first is not enough to go by.
    return any(document.peek("kind") in KINDS for document in islice(read_documents(path), 100))


def _holds_csv_plan(path: Path) -> bool:
    """A record of releases alone has the same header, so the time must be spelt as `solve` spells it too."""
    (first, *dams), (time, *_) = header_and_first_row(path)
    start = datetime.fromisoformat(time)
    is_plan_header = first == "time" and all(dam.endswith("_release_cfs") for dam in dams)
    return is_plan_header and start.tzinfo is not None and start.isoformat() == time


TASK_FILE = FileKind("a task file", _holds_tasks)
CSV_PLAN = FileKind("a CSV plan that `solve` wrote", _holds_csv_plan)
