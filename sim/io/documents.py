"""JSON documents in a file, each with its line, so that one bad document loses no other."""

from __future__ import annotations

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
from sim.io.files import READ_FAULTS, STANDARD_INPUT, PathLike, reading

MAX_BYTES = 256 * 2**20  # of one line, or of a file that is one object or array
MAX_VALUES = 25_000_000  # of one object, which may be the largest supply task with its plan
MAX_CONTAINERS = 4_000_000  # its lists, objects and fields
MAX_BLANK_LINES = 1_000_000  # in a row

_LIMIT = f"the limit of {MAX_BYTES >> 20} MiB"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_HUGE_NUMBER = re.compile(rb"(?<![\d.])\d{400,}+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_ITEM = re.compile(rb"[{[]|[^\s,][^]{\n]*")  # the start of an object, or a stretch of something else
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
        """The object. NaN and numbers too large for a float come through, for the schema to place."""
        if self.fault:
            raise InputError(self.fault)
        if not any_size and (excess := _excess(self.text)):
            raise InputError(excess)
        try:
            value = from_json(self.text)
        except ValueError as error:
            value = self._parse_again(str(error))
        if not isinstance(value, dict):
            raise InputError("should be a JSON object")
        return value

    def _parse_again(self, complaint: str) -> Any:
        """Only a number of thousands of digits gets a second chance, in which it is infinite."""
        cause, _, place = complaint.rpartition(" at line ")
        if cause == "number out of range":
            with suppress(ValueError):
                return from_json(_HUGE_NUMBER.sub(b"1e999", self.text))
        line, column = map(int, place.split(" column "))
        before = self.text.split(b"\n")[:line]
        field = _field_at(b"\n".join([*before[:-1], before[-1][: max(0, column - 1)]]))
        if cause.startswith("EOF") or (cause.startswith("control character") and column == 0):
            raise InputError(f"{field}not valid JSON: it is cut off")
        if cause.startswith("recursion"):
            raise InputError("not valid JSON: it is nested more than 200 deep")
        where = f"line {self.line + line - 1}, column {column}" if line > 1 else f"column {column}"
        raise InputError(f"{field}not valid JSON at {where}: {cause}")

    def as_line(self) -> bytes:
        """The text as it is, on one line."""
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


def _excess(text: bytes | bytearray) -> str | None:
    """What there is too much of to parse: a few bytes of JSON can take fifty times their size."""
    if len(text) > MAX_CONTAINERS and sum(map(text.count, b"[{:")) > MAX_CONTAINERS:
        return f"is past the limit of {MAX_CONTAINERS:,} lists, objects and fields"
    if len(text) > MAX_VALUES and text.count(b",") > MAX_VALUES:
        return f"is past the limit of {MAX_VALUES:,} values"
    return None


def _readable_part(text: bytes) -> Any:
    if _excess(text):
        return None
    with suppress(ValueError):
        return from_json(text, allow_partial=True)
    with suppress(ValueError):
        return from_json(_HUGE_NUMBER.sub(b"1e999", text), allow_partial=True)
    return None


def _field_at(text: bytes) -> str:
    """The field that was being read where `text` ends, as the start of a message."""
    value, field = _readable_part(text), ""
    while value and isinstance(value, dict | list):
        key = next(reversed(value)) if isinstance(value, dict) else len(value) - 1
        field, value = field + (f".{key}" if isinstance(key, str) else f"[{key}]"), value[key]
    return f"after {field.removeprefix('.')}: " if field else ""


class Spool(Sequence[Document]):
    """Documents to come back to, in any order. Past 64 MiB their text waits on disk."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(64 * 2**20)  # noqa: SIM115
        self._blanks: list[Document] = []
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
        yield from _split(name, *_whole(name, head, file)) if _spans_lines(*head) else chain(head, lines)


def _lines(name: str, file: BinaryIO) -> Iterator[Document]:
    number, filled = 1, 0
    try:
        while text := file.readline(MAX_BYTES + 1):
            if len(text) > MAX_BYTES:
                yield Document(name, number, b"", f"the line is longer than {_LIMIT}")
                return
            if (text := text.removeprefix(_BYTE_ORDER_MARK)).strip():
                filled = number
                yield Document(name, number, text)
            elif number - filled > MAX_BLANK_LINES:
                yield Document(name, number, b"", f"is past the limit of {MAX_BLANK_LINES:,} empty lines")
                return
            number += 1
    except READ_FAULTS as error:
        yield Document(name, number, b"", f"cannot be read: {error}")


def _spans_lines(first: Document, second: Document | None = None) -> bool:
    """Whether the file may be an array or indented objects, which cannot be read a line at a time."""
    opening = first.text.strip()
    if opening.startswith(b"{"):
        return second is not None and not opening.endswith(b"}")
    return bool(re.match(rb"\[\s*(\{|]|$)", opening))


def _whole(name: str, head: list[Document], file: Any) -> tuple[bytearray, str | None]:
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
    return text.replace(b"\n" + _BYTE_ORDER_MARK, b"\n"), fault


def _split(name: str, text: bytearray, fault: str | None) -> Iterator[Document]:
    """Cut at the brackets, not by parsing, so that what follows a bad object is still read."""
    in_array = text.lstrip().startswith(b"[")
    end = text.index(b"[") + 1 if in_array else 0
    line, start = 1, 0
    if re.fullmatch(rb"\s*\[\s*]\s*", text):
        raise InputError(f"{name}: is an empty array")
    while item := _ITEM.search(text, end):
        line, start = line + text.count(b"\n", start, item.start()), item.start()
        if in_array and item.group().startswith(b"]"):
            in_array, end = False, start + 1
            continue
        end = _end_of_item(text, start) if item.group() in (b"{", b"[") else item.end()
        yield Document(name, line, bytes(text[start:end]))
    if fault or (in_array and end <= len(text)):
        last = 1 + text.count(b"\n", 0, len(text if fault else text.rstrip()))
        yield Document(name, last, b"", fault or "not valid JSON: the array is cut off")


def _end_of_item(text: bytearray, start: int) -> int:
    """Where its brackets close, or past the text's end. A broken one ends where the next seems to begin."""
    column = start - text.rfind(b"\n", max(0, start - 100), start) - 1
    sibling = re.compile(rb"\n[ \t]{0,%d}\Z" % min(column, 100))
    depth, position, cut = 0, start, None
    for _ in range(2 * MAX_CONTAINERS + 1):
        if not (token := _NEXT_BRACKET.match(text, position)):
            break
        if token[1] == b"{" and depth and (begins := sibling.search(text, position, token.end() - 1)):
            cut = cut or begins.start()
            if text[max(start, begins.start() - 100) : begins.start()].rstrip()[-1:] not in b"[,:":
                return cut  # no JSON goes on like this
        depth, position = depth + (1 if token[1] in b"[{" else -1), token.end()
        if depth == 0:
            return position if cut is None or _is_json(text[start:position]) else cut
    return cut or len(text) + 1


def _is_json(text: bytearray) -> bool:
    with suppress(ValueError):
        return not _excess(text) and from_json(text) is not None
    return False
