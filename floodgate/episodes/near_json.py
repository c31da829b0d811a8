"""JSON as models write it: with comments, other quotes, bare keys, trailing commas, LaTeX and `6k`.

Libraries that repair JSON close what is cut off and guess at the rest, which would commit numbers that the
model never gave. This reader guesses nothing, and never goes back, so its time is linear.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sim.errors import InputError
from sim.submission import as_number

MAX_VALUES = 10_000  # outermost objects and matrices
MAX_DEPTH = 32

_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:text[a-z]{0,2}|math[a-z]{2})\{([^{}]*+)}", r"\1"),
        (r"(?<!\\)\\([][{}_])", r"\1"),
        (r'<\|"\|>|<escape>|&quot;', '"'),  # the first two are Gemma's
    )
]
_ASCII = str.maketrans("｛｝［］，：−", "{}[],:-")
_GAP = r"(?:[\s\u200b\ufeff&]++|(?://|\#)[^\n]*+|/\*[^*]{0,500}+\*/|\\(?:left|right|q?quad|[\\,;! ]))*+"
_TOKEN = re.compile(
    rf"""{_GAP}(?:
        (?P<mark>[][{{}}(),:=])
      | (?P<word>[\w.+…-]++(?:\ [\w.+…-]++)*+)
      | (?P<string>"(?:[^"\\]++|\\.)*+" | '(?:[^'\\\n]++|\\.)*+' | [“”„][^“”„]*+[“”] | [‘’][^‘’\n]*+[‘’])
      | \\"(?P<escaped>[^"\\]*+)\\"
      | (?P<other>.|\Z)
    )""",
    re.VERBOSE | re.DOTALL,
)
# Any other bracket is prose, such as `\boxed{…}`, `[0, 5)` or the first in `{answer: {"…`.
_OPENING = re.compile(
    r"""(?:\[\s*+)?\{\s*+(?:["'“”„‘’#/\\]|\w[\w .-]*+[:=](?! \{")|\w*+\Z)"""
    r"""|\[\s*+(?:(?://|#)[^\n[]*+\s*+)*+[(\[]\s*+(?:[-+.\d"'“[]|\Z)"""
)
_CLOSING = {"{": "}", "[": "]", "(": ")"}
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None, "nan": math.nan, "infinity": math.inf}

_GROUPED = re.compile(r"(?<![\d.])[1-9]\d{0,2},\d{3}(?!\d)")
_SPACED_COMMA = re.compile(r",\s++[-+.\d]")
_ONLY_THOUSANDS = re.compile(r"(?:[1-9]\d?,\d{3}(?:\.\d++)?,?)++")
_ZERO_PADDED = re.compile(r"\d,0\d\d(?!\d)")
_SEPARATORS = "cannot be read: a comma may be part of a number; write numbers without separators"


class Pairs(tuple[tuple[str, Any], ...]):
    """An object's entries, a repeated key included, so that a second value is never lost in silence."""


class Span(NamedTuple):
    """An outermost object or matrix in a text. One with a `fault` ends where reading it failed."""

    start: int
    end: int
    value: Any = None
    fault: str | None = None


def entries(value: Any) -> tuple[tuple[Any, Any], ...] | None:
    """The keys and values of an object; None for anything else."""
    return value if isinstance(value, Pairs) else tuple(value.items()) if isinstance(value, Mapping) else None


def strict_json(text: str) -> Any:
    """The value of a text that is all JSON, with no comma that may be part of a number; otherwise None."""
    if not _GROUPED.search(text):
        with suppress(ValueError, RecursionError):
            return json.loads(text, object_pairs_hook=Pairs, parse_int=float)
    return None


def respell(text: str) -> str:
    """The text with JSON's own punctuation in place of LaTeX's, Markdown's and full-width forms."""
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return text.translate(_ASCII)


def spans(text: str) -> Iterator[Span]:
    """The outermost objects and matrices in a text, in order, those that cannot be read included."""
    position = 0
    for _ in range(MAX_VALUES + 1):
        if not (opening := _OPENING.search(text, position)):
            return
        reader = _Reader(text, opening.start())
        try:
            value = reader.value(0)
            span = Span(opening.start(), reader.start_of_gap, value)
        except ValueError as fault:
            span = Span(opening.start(), reader.start_of_gap, fault=str(fault))
        yield span
        position = span.end
    raise InputError("the reply has too many lists and objects to find the answer among")


class _Reader:
    """Recursive descent with one token in hand. It raises `ValueError` where it can read no further."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._tokens = text, _TOKEN.finditer(text, start)
        self._spaced = False
        self._advance()

    def value(self, depth: int) -> Any:
        if self._mark not in _CLOSING:
            is_word, text = self._token["word"], self._scalar()
            number = as_number(text.replace("_", "")) if is_word else text
            return _CONSTANTS.get(text.lower(), text) if number is None else number
        if depth == MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} deep")
        closing, items = _CLOSING[self._mark], []
        numbers = []  # as written, with their commas and spaces, but without comments
        self._advance()
        while self._mark != closing:
            if word := self._token["word"]:
                numbers.append(" " * (self._token[0] != word) + word)
            items.append(self._entry(depth) if closing == "}" else self.value(depth + 1))
            if self._mark != closing:
                self._expect(",")
        if closing != "}" and self._may_group_thousands(",".join(numbers).lstrip()):
            raise ValueError(_SEPARATORS)
        self._advance()
        return Pairs(items) if closing == "}" else items

    def _entry(self, depth: int) -> tuple[str, Any]:
        key = self._scalar()
        if key[:3].isdigit() and self._mark in (",", "}"):  # the second half of `{"lake": 2,500}`
            raise ValueError(_SEPARATORS)
        self._expect(":", "=")
        self._spaced |= self._token[0][:1].isspace()
        return key, self.value(depth + 1)

    def _may_group_thousands(self, numbers: str) -> bool:
        """`[2,500, 4,100]` is valid JSON, but its spacing says two numbers. `[900,900,900]` is three."""
        return bool(
            _ZERO_PADDED.search(numbers)
            or (_GROUPED.search(numbers) and _SPACED_COMMA.search(numbers))
            or (self._spaced and _ONLY_THOUSANDS.fullmatch(numbers))
        )

    def _scalar(self) -> str:
        kind = self._token.lastgroup
        if kind not in ("word", "string", "escaped"):
            raise self._unexpected()
        text: str = self._token[kind]
        if kind == "string":
            text = text[1:-1]
            if "\\" in text:
                with suppress(ValueError):
                    text = json.loads(f'"{text}"', strict=False)
        self._advance()
        return text

    def _expect(self, *marks: str) -> None:
        if self._mark not in marks:
            raise self._unexpected()
        self._advance()

    def _advance(self) -> None:
        self._token = next(self._tokens)
        self._mark, self.start_of_gap = self._token["mark"], self._token.start()

    def _unexpected(self) -> ValueError:
        found = self._token[self._token.lastgroup or 0]
        self.start_of_gap = self._token.end() - len(found)  # so that no comment is searched twice
        return ValueError("is cut off" if found in ("", '"') else f"cannot be read at {found[:20]!r}")
