"""JSON documents in a file, each with its line, so that one bad document loses no other."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from pydantic_core import from_json

from sim.errors import InputError
from sim.files import STANDARD_INPUT, PathLike, reading

MOST_BYTES = 256 * 2**20  # of one line, or of a file that is one object or array

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Strings are skipped whole, so that brackets inside them do not count.
_BRACKET_OR_STRING = re.compile(rb'[][{}]|"(?:[^"\\\n]++|\\.)*+"?')
_FLAT_LISTS = re.compile(rb'(?:[^][{}"]++|\[[^][{}"]*+\])*+')


class Document(NamedTuple):
    """One JSON object of a file, not yet parsed."""

    file: str
    line: int
    text: bytes

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def parse(self) -> dict[str, Any]:
        """The object. NaN and numbers too large for a float come through, for the schema to place."""
        try:
            value = from_json(self.text)
        except ValueError:
            value = self._parse_huge_numbers()
        if not isinstance(value, dict):
            raise InputError("should be a JSON object")
        return value

    def _parse_huge_numbers(self) -> Any:
        """The fast parser gives up at a number of thousands of digits; this one makes it infinite."""
        try:
            return json.loads(self.text.decode(), parse_int=lambda s: int(s) if len(s) < 20 else float(s))
        except json.JSONDecodeError as error:
            line = f"line {self.line + error.lineno - 1}, " if error.lineno > 1 else ""
            cut_off = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
            cause = "it is cut off" if cut_off else error.msg.removesuffix(" at")
            field = _field_at(self.text[: len(error.doc[: error.pos].encode())])
            raise InputError(f"{field}not valid JSON at {line}column {error.colno}: {cause}") from None
        except UnicodeDecodeError:
            raise InputError(
                "not UTF-8 text: save the file as UTF-8, or name it .gz if it is gzipped"
            ) from None
        except RecursionError:
            raise InputError("not valid JSON: it is nested too deeply") from None

    def peek(self, field: str) -> str | None:
        """A top-level string, read without parsing more than is needed, even from a broken document."""
        for text in self.text[:256], self.text:
            value = _readable_part(text)
            if isinstance(value, dict) and field in value:
                return value[field] if isinstance(value[field], str) else None
        return None


def _readable_part(text: bytes) -> Any:
    try:
        return from_json(text, allow_partial=True)
    except ValueError:
        return None


def _field_at(text: bytes) -> str:
    """The field that was being read where `text` ends, as the start of a message."""
    value, field = _readable_part(text), ""
    while value and isinstance(value, dict | list):
        key = next(reversed(value)) if isinstance(value, dict) else len(value) - 1
        field, value = field + (f".{key}" if isinstance(key, str) else f"[{key}]"), value[key]
    return f"after {field.removeprefix('.')}: " if field else ""


def read_documents(path: PathLike) -> Iterator[Document]:
    """The objects in a file that holds JSON Lines, one object, or an array of them."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    with reading(path) as file:
        lines = (Document(name, number, text) for number, text in _lines(name, file) if not text.isspace())
        first = next(lines, None)
        if first is None:
            raise InputError(f"{name}: is empty")
        second = next(lines, None)
        head = [first] if second is None else [first, second]
        if _spans_lines(first, second):
            yield from _split(name, chain(head, lines))
        else:
            yield from chain(head, lines)


def _lines(name: str, file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    for number, text in enumerate(iter(lambda: file.readline(MOST_BYTES + 1), b""), start=1):
        if len(text) > MOST_BYTES:
            raise InputError(f"{name}:{number}: the line is longer than the limit of {MOST_BYTES >> 20} MiB")
        yield number, text.removeprefix(_BYTE_ORDER_MARK) or b"\n"


def _spans_lines(first: Document, second: Document | None) -> bool:
    """Whether the file is an array or indented objects, rather than JSON Lines with a bad first line."""
    if second and second.text.startswith(b"{") and not first.text.rstrip().endswith((b"[", b",")):
        return False
    return first.text.lstrip().startswith(b"[") or (second is not None and not second.text.startswith(b"{"))


def _split(name: str, lines: Iterator[Document]) -> Iterator[Document]:
    """Cut at the brackets, not by parsing, so that what follows a bad object is still read."""
    whole, last = bytearray(), 1
    for document in lines:
        whole += b"\n" * (document.line - last) + document.text
        last = document.line + 1
        if len(whole) > MOST_BYTES:
            raise InputError(f"{name}: is larger than the limit of {MOST_BYTES >> 20} MiB; use JSON Lines")
    text = bytes(whole)
    in_array = text.lstrip().startswith(b"[")
    position = text.index(b"[") + 1 if in_array else 0
    line, counted = 1, 0
    while item := re.compile(rb"[^\s,]").search(text, position):
        start = item.start()
        line, counted = line + text.count(b"\n", counted, start), start
        if in_array and item.group() == b"]":
            in_array, position = False, item.end()
            continue
        position = _end_of_value(text, start)
        yield Document(name, line, text[start:position])
    if in_array and text[counted:position].rstrip().endswith(b"}") | (counted == 0):
        raise InputError(f"{name}:{last - 1}: not valid JSON: the array is cut off")


def _end_of_value(text: bytes, start: int) -> int:
    if text[start] not in b"{[":
        stray = re.compile(rb".[^]{\n]*").match(text, start)
        return stray.end() if stray else len(text)
    depth, position = 0, start
    while token := _BRACKET_OR_STRING.match(text, position):
        depth += (token.group() in b"[{") - (token.group() in b"]}")
        if depth == 0:
            return token.end()
        skipped = _FLAT_LISTS.match(text, token.end())
        position = skipped.end() if skipped else token.end()
    return len(text)
