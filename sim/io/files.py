"""Reading files, writing them atomically, and finding the shipped ones."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, cast

from sim.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

STANDARD_INPUT = "-"
READ_FAULTS = (OSError, EOFError, zlib.error)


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
        group = _groups.get({}).get(Path(path).resolve()) or stack.enter_context(_grouped(path))
        draft = _Draft(path, secret)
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
    with _grouped(*filter(None, paths)) as group:
        token = _groups.set(_groups.get({}) | dict.fromkeys(group.unplaced, group))
        try:
            yield
        finally:
            _groups.reset(token)
        assert not group.unplaced, f"never written: {group.unplaced}"


@contextmanager
def unwritable(path: PathLike) -> Iterator[None]:
    """Report any OSError in the block as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


class _Draft:
    """A hidden file beside the one that it is to become."""

    def __init__(self, path: PathLike, secret: bool) -> None:
        self.path, self.secret = path, secret
        self.whole = False  # whether all of it is on the disk
        self.target = Path(path).resolve()  # replace a link's target, not the link
        self.file = self.target.with_name(f".{self.target.name[:50]}.{os.urandom(4).hex()}.part")

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        with unwritable(self.path):
            if replaces := self.target.exists():
                if self.secret or not self.target.is_file():
                    raise OSError("it exists already" if self.secret else "it is not a regular file")
                mode = stat.S_IMODE(self.target.stat().st_mode)
            else:
                mode = 0o600 if self.secret else 0o666
            self.target.parent.mkdir(parents=True, exist_ok=True)
            raw = _NamedFile(self.file, "x", opener=lambda name, flags: os.open(name, flags, mode))
        # Closing the buffer instead would try to write again after a failure, and hide its cause.
        with raw:
            raw.shown = self.path
            yield (file := io.BufferedWriter(raw))
            with unwritable(self.path):
                file.flush()
                os.fsync(file.fileno())
                if replaces:
                    self.file.chmod(mode)  # keep the earlier file's permissions, whatever the umask

    def place(self) -> None:
        with unwritable(self.path):
            self.file.replace(self.target)


class _NamedFile(io.FileIO):
    """A file whose write errors carry its name.

    Catching OSError around the caller's whole block would blame the file for errors of standard output too.
    """

    shown: PathLike

    def write(self, data: Any) -> int:
        with unwritable(self.shown):
            return super().write(data)


class _Group:
    """Drafts that take their places at once, when the last of them is whole."""

    def __init__(self, *paths: PathLike) -> None:
        self.unplaced = {Path(path).resolve(): path for path in paths}
        self.drafts: list[_Draft] = []

    def finish(self, draft: _Draft) -> None:
        draft.whole = True
        whole = [each for each in self.drafts if each.whole]
        if len(whole) < len(self.unplaced):
            return
        # As callbacks, the remaining moves are made even if Ctrl-C comes during one.
        with ExitStack() as moves:
            for each in whole:
                if each.secret:
                    with unwritable(each.path):
                        each.target.touch(0o600, exist_ok=False)  # another program may have taken the name
            for each in reversed(whole):
                moves.callback(each.place)
            self.unplaced = {}


_groups: ContextVar[dict[Path, _Group]] = ContextVar("groups")
"""The group of each file that `together` is waiting for."""


@contextmanager
def _grouped(*paths: PathLike) -> Iterator[_Group]:
    """A new group. If the block fails, delete its drafts, and note on the error what was not written."""
    group = _Group(*paths)
    try:
        yield group
    except BaseException as stop:
        for draft in group.drafts:
            with suppress(OSError):
                draft.file.unlink()
        if not isinstance(stop, InputError):
            for path in group.unplaced.values():
                stop.add_note(f"{path} was not written")
        raise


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
