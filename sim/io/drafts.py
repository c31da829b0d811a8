"""How files are replaced atomically: each is written as a hidden draft, and moved once its group is whole."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from sim.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def unwritable(path: PathLike) -> Iterator[None]:
    """Report any OSError in the block as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


class Draft:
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


class Group:
    """Drafts that take their places at once, when the last of them is whole."""

    def __init__(self, *paths: PathLike) -> None:
        self.unplaced = {Path(path).resolve(): path for path in paths}
        self.drafts: list[Draft] = []

    def finish(self, draft: Draft) -> None:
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


@contextmanager
def grouped(*paths: PathLike) -> Iterator[Group]:
    """A new group. If the block fails, delete its drafts, and note on the error what was not written."""
    group = Group(*paths)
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
