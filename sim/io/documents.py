"""The JSON objects of a file, each with its line. In JSON Lines, a broken line loses no other."""

from __future__ import annotations

import io
import json
import re
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, NamedTuple, overload

from pydantic_core import from_json

from sim.errors import InputError
from sim.io.files import READ_FAULTS, STANDARD_INPUT, PathLike, reading, without_bom

MAX_BYTES = 256 * 2**20  # of one line, or of a file that is one object or array
MAX_VALUES = 25_000_000  # of one object, which may be the largest supply task with its plan
MAX_CONTAINERS = 4_000_000  # the lists, objects and fields of one object
MAX_BLANK_LINES = 1_000_000  # in a row

_LIMIT = f"the limit of {MAX_BYTES >> 20} MiB"
_HUGE_NUMBER = re.compile(rb"(?<![\d.])\d{400,}+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_ITEM = re.compile(rb"[{[]|[^\s,][^]{\n]*")  # the start of an object, or a stretch of something else
_OBJECT_LINE = re.compile(rb"^\{.*\}[ \t\r]*$", re.MULTILINE)
# Strings are skipped whole, so that brackets inside them do not count.
_NEXT_BRACKET = re.compile(rb'(?:[^][{}"]++|"(?:[^"\\\n]++|\\.)*+"?)*+([][{}])')


class Document(NamedTuple):
    """One JSON object of a file, not yet parsed."""

    file: str
    line: int
    text: bytes
    fault: str | None = None
    """Why it is refused unread or, if it has no text, why the file could not be read from here on."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def parse(self, *, any_size: bool = False) -> dict[str, Any]:
        """Parse the object. NaN and numbers too large for a float come through, for the schema to place."""
        if self.fault:
            raise InputError(self.fault)
        if not any_size and (excess := _exceeded_limit(self.text)):
            raise InputError(excess)
        try:
            value = _from_json(self.text)
        except ValueError as error:
            raise InputError(self.syntax_fault() or f"not valid JSON: {error}") from None
        if not isinstance(value, dict):
            raise InputError("should be a JSON object")
        return value

    def syntax_fault(self) -> str | None:
        """Say where the text stops being JSON. Python's parser is slower, but its errors give the place."""
        text = self.text.decode(errors="replace").rstrip()
        try:
            json.loads(text, parse_int=float)
        except RecursionError:
            return "not valid JSON: it is nested more than 200 deep"
        except json.JSONDecodeError as error:
            field = _field_at(text[: error.pos].encode())
            if error.pos == len(text) or error.msg.startswith("Unterminated"):
                return f"{field}not valid JSON: it is cut off"
            line = f"line {self.line + error.lineno - 1}, " if error.lineno > 1 else ""
            return f"{field}not valid JSON at {line}column {error.colno}: {error.msg.removesuffix(' at')}"
        return None

    def as_line(self) -> bytes:
        """The text unchanged but for its line breaks, to copy into a JSON Lines file."""
        if self.fault and not self.text:
            raise InputError(f"{self}: {self.fault}; nothing was written, as the rest would be lost")
        return b" ".join(self.text.splitlines()) + b"\n"

    def peek(self, field: str) -> str | None:
        """A top-level string, read without parsing more than is needed, even from a broken document."""
        for text in self.text[:256], self.text:
            value = _readable_part(text)
            if isinstance(value, dict) and field in value:
                return value[field] if isinstance(value[field], str) else None
        return None


def _from_json(text: bytes, *, allow_partial: bool = False) -> Any:
    """Pydantic refuses a number of thousands of digits. Here it is infinite, as 1e999 is."""
    try:
        return from_json(text, allow_partial=allow_partial)
    except ValueError:
        return from_json(_HUGE_NUMBER.sub(b"1e999", text), allow_partial=allow_partial)


def _exceeded_limit(text: bytes) -> str | None:
    """Say which limit the text is past, if any. Parsed, JSON can take fifty times its size in memory."""
    if len(text) > MAX_CONTAINERS and sum(map(text.count, b"[{:")) > MAX_CONTAINERS:
        return f"is past the limit of {MAX_CONTAINERS:,} lists, objects and fields"
    if len(text) > MAX_VALUES and text.count(b",") > MAX_VALUES:
        return f"is past the limit of {MAX_VALUES:,} values"
    return None


def _readable_part(text: bytes) -> Any:
    """Parse as much as there is of a text that may be cut off."""
    if _exceeded_limit(text):
        return None
    with suppress(ValueError):
        return _from_json(text, allow_partial=True)
    return None


def _field_at(text: bytes) -> str:
    """The field that was being read where `text` ends, as the start of a message."""
    value, field = _readable_part(text), ""
    while value and isinstance(value, dict | list):
        key = next(reversed(value)) if isinstance(value, dict) else len(value) - 1
        field, value = field + (f".{key}" if isinstance(key, str) else f"[{key}]"), value[key]
    return f"after {field.removeprefix('.')}: " if field else ""


class Spool(Sequence[Document]):
    """A list of documents that keeps their text on disk once it passes 64 MiB."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(64 * 2**20)  # noqa: SIM115
        self._blanks: list[Document] = []  # each document without its text
        self._ends = [0]
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, document: Document) -> None:
        try:
            self._ends.append(self._ends[-1] + self._file.write(document.text))
        except OSError as error:
            raise InputError(
                f"{document.file}: needs room in the temporary folder: {error.strerror}"
            ) from None
        self._blanks.append(document._replace(text=b""))

    def __len__(self) -> int:
        return len(self._blanks)

    @overload
    def __getitem__(self, index: int) -> Document: ...
    @overload
    def __getitem__(self, index: slice) -> list[Document]: ...
    def __getitem__(self, index: int | slice) -> Document | list[Document]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        start, end = self._ends[index : index + 2]
        with self._lock:
            self._file.seek(start)
            return self._blanks[index]._replace(text=self._file.read(end - start))


def read_documents(path: PathLike) -> Iterator[Document]:
    """The objects in a file that holds JSON Lines, one object, or an array of them."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    with reading(path) as file:
        lines = _lines(name, file)
        head = list(islice(lines, 2))
        if not head:
            raise InputError(f"{name}: is empty")
        if not _may_span_lines(*head):
            yield from chain(head, lines)
            return
        text, fault = _read_to_end(name, head, file)
        if _is_json_lines(text):
            yield from _lines(name, io.BytesIO(text))
        else:
            yield from _split(name, text)
        if fault:
            yield Document(name, 1 + text.count(b"\n"), b"", fault)


def _lines(name: str, file: BinaryIO) -> Iterator[Document]:
    number, last_filled = 1, 0
    try:
        while text := file.readline(MAX_BYTES + 1):
            if len(text) > MAX_BYTES:
                yield Document(name, number, b"", f"the line is longer than {_LIMIT}")
                return
            if (text := without_bom(text)).strip():  # on any line, as files may have been joined
                last_filled = number
                yield Document(name, number, text)
            elif number - last_filled > MAX_BLANK_LINES:
                yield Document(name, number, b"", f"is past the limit of {MAX_BLANK_LINES:,} empty lines")
                return
            number += 1
    except READ_FAULTS as error:
        yield Document(name, number, b"", f"cannot be read: {error}")


def _may_span_lines(first: Document, second: Document | None = None) -> bool:
    """Whether the file may be an array or indented objects, which cannot be read a line at a time."""
    opening = first.text.strip()
    if opening.startswith(b"{"):
        return second is not None and not opening.endswith(b"}")
    return bool(re.match(rb"\[\s*(\{|]|$)", opening))


def _read_to_end(name: str, head: list[Document], file: Any) -> tuple[bytes, str | None]:
    """The lines already read and the rest of the file, and why it could not be read to its end."""
    text, last, fault = bytearray(), 1, head[-1].fault
    for document in head:
        text += b"\n" * (document.line - last) + document.text
        last = document.line + 1
    try:
        while not fault and len(text) <= MAX_BYTES and (block := file.read1(2**20)):
            text += block
    except READ_FAULTS as error:
        fault = f"cannot be read: {error}"
    if len(text) > MAX_BYTES:
        raise InputError(f"{name}: is larger than {_LIMIT} for one object or array; use JSON Lines")
    return bytes(text), fault


def _is_json_lines(text: bytes) -> bool:
    """Whether a file whose first line is no whole object is JSON Lines, of which that line is broken."""
    start = len(text) - len(text.lstrip())
    if text.startswith(b"[", start) or not _OBJECT_LINE.search(text):
        return False
    try:
        Document("", 1, text[start : _closing(text, start)]).parse()
    except InputError:
        return True
    return False


def _split(name: str, text: bytes) -> Iterator[Document]:
    """The items of an array, or objects one after another, cut at their brackets and left unparsed."""
    if re.fullmatch(rb"\s*\[\s*]\s*", text):
        raise InputError(f"{name}: is an empty array")
    in_array = text.lstrip().startswith(b"[")
    end: int | None = text.index(b"[") + 1 if in_array else 0
    line, start = 1, 0
    while end is not None and (item := _ITEM.search(text, end)):
        line, start, end = line + text.count(b"\n", start, item.start()), item.start(), item.end()
        if in_array and item.group().startswith(b"]"):
            in_array, end = False, start + 1
        elif item.group() in (b"{", b"["):
            end = _closing(text, start)
            document = Document(name, line, text[start:end])
            yield document if end else _unclosed(document)
        elif without_bom(item.group()).strip():
            yield Document(name, line, item.group())
    if in_array and end is not None:
        yield Document(name, 1 + text.rstrip().count(b"\n"), b"", "not valid JSON: the array is cut off")


def _closing(text: bytes, start: int) -> int | None:
    """The position after the bracket that closes the one at `start`, if any does."""
    depth, position = 0, start
    for _ in range(2 * MAX_CONTAINERS + 1):
        if not (bracket := _NEXT_BRACKET.match(text, position)):
            break
        depth, position = depth + (1 if bracket[1] in b"[{" else -1), bracket.end()
        if depth == 0:
            return position
    return None


def _unclosed(rest: Document) -> Document:
    """Nothing says where an object that never closes should end, so the rest of the file goes unread."""
    fault = _exceeded_limit(rest.text) or rest.syntax_fault() or "not valid JSON"
    if not fault.endswith("cut off"):
        fault += "; the rest of the file is not read"
    return Document(rest.file, rest.line, b"", fault)
