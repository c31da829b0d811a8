"""Reading files, writing them atomically, and finding the shipped ones."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO, cast

from sim.errors import InputError
from sim.io.drafts import Draft, Group, grouped
from sim.io.drafts import PathLike as PathLike
from sim.io.drafts import unwritable as unwritable

STANDARD_INPUT = "-"
READ_FAULTS = (OSError, EOFError, zlib.error)

_groups: ContextVar[dict[Path, Group]] = ContextVar("groups")
"""The group of each file that `together` is waiting for."""


class InMemory:
    """Bytes that stand in for a file, such as an upload. The name is for messages, and leads to no file."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content = name, content

    def __str__(self) -> str:
        return self.name

    def __fspath__(self) -> str:
        return os.devnull


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file for reading bytes, through gzip if its name ends in `.gz`. `-` is standard input."""
    try:
        if isinstance(path, InMemory):
            yield io.BytesIO(path.content)
        elif path == STANDARD_INPUT:
            yield sys.stdin.buffer
        else:
            with gzip.open(path) if _is_gzip(path) else Path(path).open("rb") as file:
                yield cast(BinaryIO, file)
    except READ_FAULTS as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def without_bom(data: bytes) -> bytes:
    """Drop the byte-order mark that Excel and Windows editors put at the start of UTF-8 text."""
    return data.removeprefix(codecs.BOM_UTF8)


@contextmanager
def writing(path: PathLike, *, secret: bool = False) -> Iterator[BinaryIO]:
    """Open a file for writing bytes, through gzip if its name ends in `.gz`.

    The file takes its place only once the block has ended well, so a failure leaves the earlier one whole.
    A `secret` is for its owner's eyes only, and never replaces a file.
    """
    with ExitStack() as stack:
        group = _groups.get({}).get(Path(path).resolve()) or stack.enter_context(grouped(path))
        draft = Draft(path, secret)
        # List the draft before making it, so that Ctrl-C cannot leave it behind.
        group.drafts.append(draft)
        with draft.opened() as file:
            if _is_gzip(path):
                # No name or time in the header, so equal contents give equal files.
                with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as zipped:
                    yield cast(BinaryIO, zipped)
            else:
                yield file
        group.finish(draft)


@contextmanager
def together(*paths: PathLike | None) -> Iterator[None]:
    """Hold back files that belong together. The block writes them all, and then all take their places."""
    with grouped(*filter(None, paths)) as group:
        token = _groups.set(_groups.get({}) | dict.fromkeys(group.unplaced, group))
        try:
            yield
        finally:
            _groups.reset(token)
        assert not group.unplaced, f"never written: {group.unplaced}"


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def _is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def shipped_data() -> Path:
    """The folder of the shipped basin and its record."""
    return _shipped("floodgate_data")


def shipped_tasks() -> Path:
    """The folder that has a folder for each shipped set."""
    return _shipped("floodgate_tasks")


def shipped_sets() -> dict[str, Path]:
    """Each shipped set's task file, by the set's name, smallest file first."""
    files = sorted(shipped_tasks().glob("*/tasks.jsonl*"), key=lambda file: file.stat().st_size)
    return {file.parent.name: file for file in files}


def _shipped(package: str) -> Path:
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise InputError("the shipped files were not found: install the project with `pip install .`")
    return Path(next(iter(spec.submodule_search_locations)))
