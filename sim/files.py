"""Reading files, writing them atomically, and finding the shipped ones."""

from __future__ import annotations

import gzip
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

from sim.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

STANDARD_INPUT = "-"
READ_FAULTS = (OSError, EOFError, zlib.error)


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file for reading bytes, through gzip if its name ends in `.gz`. `-` is standard input."""
    try:
        if path == STANDARD_INPUT:
            yield sys.stdin.buffer
        else:
            with gzip.open(path) if _is_gzip(path) else Path(path).open("rb") as file:
                yield cast(BinaryIO, file)
    except READ_FAULTS as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file for writing bytes, through gzip if its name ends in `.gz`.

    The file takes its place only once the block has ended well, so a failure leaves the earlier one whole.
    """
    target = Path(path).resolve()  # replace a link's target, not the link
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: cannot be written: it is not a regular file")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as cleanup, draft.open("xb") as file:
            cleanup.callback(draft.unlink, missing_ok=True)
            if _is_gzip(path):
                # No name or time in the header, so equal contents give equal files.
                with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as zipped:
                    yield cast(BinaryIO, zipped)
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
    except BrokenPipeError:
        raise  # the reader of standard output left, which is no fault of this file
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def _is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def shipped_data() -> Path:
    """The folder of the shipped basin and its record."""
    return _shipped("floodgate_data")


def shipped_sets() -> dict[str, Path]:
    """Each shipped set's task file, by the set's name, smallest file first."""
    files = sorted(_shipped("floodgate_tasks").glob("*/tasks.jsonl*"), key=lambda file: file.stat().st_size)
    return {file.parent.name: file for file in files}


def _shipped(package: str) -> Path:
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise InputError("the shipped files were not found: install the project with `pip install .`")
    return Path(next(iter(spec.submodule_search_locations)))
