"""Finding the answer in a reply, as models really write them."""

from __future__ import annotations

import ast
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from sim.errors import InputError
from sim.schema import Array

MAX_CHARACTERS = 1_000_000
MAX_VALUES = 10_000  # outermost objects and matrices
MAX_DEPTH = 32

_THINKING = "think|thinking|thought|reasoning|scratchpad"
_THINKING_TAG = re.compile(rf"<(/?)(?:{_THINKING})>|\[(/?)THINK]", re.IGNORECASE)
_STRING = (
    r'"(?:[^"\\\n]++|\\.)*+"?'  # one left open ends with its line, or each of its quotes would start a search
)
_QUOTED = rf"{_STRING}|'[^'\n]*+'"
_COMMENT = r"(?://|#)[^\n]*+|/\*[^*]{0,500}+\*/"
_WORD = r"[A-Za-z_][\w-]*+"
_GAP = r"(?:\s++|(?://|#)[^\n]{0,500}+\n){0,9}+"
_OPENING = re.compile(rf"""\{{{_GAP}(?:["']|(?P<word>{_WORD})\s*+:)|\[{_GAP}\[{_GAP}[-+.\d"'[]""")
_TOKEN = re.compile(rf"{_QUOTED}|{_COMMENT}|[][{{}}]")
_COMMENT_OR_BARE_KEY = re.compile(rf"({_QUOTED})|({_COMMENT})|(?<![\w.-])({_WORD})(?=\s*+:)")
_SEPARATED = re.compile(r"\d,0\d\d\b")
_QUOTED_NUMBER = re.compile(
    r"([-+]?(?:[1-9]\d{0,2}(?:,\d{3})++|\d++)(?:\.\d*+)?(?:e[-+]?\d+)?|[-+]?\.\d+) ?(k)? ?(?:cfs)?",
    re.IGNORECASE,
)


class _Pairs(tuple[tuple[str, Any], ...]):
    """An object's entries, a repeated key included, so that a second value is never lost in silence."""


def entries(value: Any) -> tuple[tuple[Any, Any], ...] | None:
    """The keys and values of an object; None for anything else."""
    return (
        value if isinstance(value, _Pairs) else tuple(value.items()) if isinstance(value, Mapping) else None
    )


def plain_name(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, str(name).casefold()))


def read_number(value: Any, field: str) -> float:
    """A finite number, which may be in quotes: "12,500", "12.5k" or "12500 cfs"."""
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, str) and (match := _QUOTED_NUMBER.fullmatch(value.strip())):
        value = float(match[1].replace(",", "")) * (1000 if match[2] else 1)
    if isinstance(value, bool) or not isinstance(value, Real | float):
        shown = "a list or object" if isinstance(value, list | tuple | Mapping) else repr(value)[:40]
        raise InputError(f"{field} should be a number, not {shown}")
    with suppress(OverflowError):
        if math.isfinite(value):
            return float(value)
    raise InputError(f"{field} should be a finite number")


def read_answer(
    answer: Any, fields: tuple[str, ...], convert: Callable[[Any], Array], is_bare: Callable[[Any], bool]
) -> Array:
    """The one answer that a reply, an object or an array gives.

    An answer stands under one of `fields`, at any depth, or by itself if `is_bare` knows it by its shape.
    Labelled answers outrank bare ones, which may be mere working. Two that differ are refused.
    """
    if not isinstance(answer, str):
        values = [answer.tolist() if isinstance(answer, np.ndarray) else answer]
        found = list(_labelled(values, fields)) or values
    else:
        values, broken = _values(_without_thinking(answer))
        found = [value for value in _labelled(values, fields) if not _is_placeholder(value)]
        for text, cause in broken:
            if any(field in plain_name(text) for field in fields) and re.search(r"[:[,]\s*[\"-]?\d", text):
                raise InputError(f"the JSON {cause}")
        found = found or [value for value in values if is_bare(value)]
        if not found:
            raise InputError(f"the JSON {broken[-1][1]}" if broken else "the reply holds no answer in JSON")
    first, *others = map(convert, found)
    if any(not np.array_equal(first, other) for other in others):
        raise InputError("the reply gives different answers; give exactly one")
    return first


def _without_thinking(reply: str) -> str:
    if len(reply) > MAX_CHARACTERS:
        raise InputError(f"the reply is longer than the limit of {MAX_CHARACTERS:,} characters")
    if not reply.strip():
        raise InputError("the reply is empty")
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _THINKING_TAG.finditer(reply):
        closes = bool(tag[1] or tag[2])
        if not thinking:
            # Some chat templates open the tag themselves, so a lone closing tag ends all before it.
            kept = [] if closes else [*kept[-100:], reply[start : tag.start()]]
        start, thinking = tag.end(), not closes
    said = "\n".join(kept if thinking else [*kept, reply[start:]])
    if not said.strip():
        raise InputError(
            "the reply ends before its thinking does" if thinking else "the reply is only thinking"
        )
    return said


def _values(text: str) -> tuple[list[Any], list[tuple[str, str]]]:
    """The outermost objects and matrices in `text`, and those that could not be read, each with why.

    Any other bracket is prose, such as `\\boxed{…}` or `[0, 5)`, and hides nothing.
    """
    values: list[Any] = []
    broken: list[tuple[str, str]] = []
    position = false_starts = 0
    while opening := _OPENING.search(text, position):
        if len(values) + len(broken) == MAX_VALUES or false_starts > MAX_DEPTH:
            raise InputError("the reply has too many lists and objects to find the answer among")
        end = _closing(text, opening.start())
        span, position = text[opening.start() : end], end or len(text)
        try:
            values.append(_parse(span))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
            if opening["word"] and _OPENING.search(span, 1):  # as in `{answer: …}`, around the real thing
                position, false_starts = opening.end(), false_starts + 1
                continue
            hint = "; write numbers without separators" if _SEPARATED.search(span) else ""
            detail = f": {error.msg}{hint}" if isinstance(error, json.JSONDecodeError) else ""
            broken.append((span, f"cannot be read{detail}" if end else "is cut off"))
    return values, broken


def _closing(text: str, start: int) -> int | None:
    """Where the bracket at `start` closes. Those in strings and comments do not count."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return None


def _parse(span: str) -> Any:
    """JSON, or the near misses that Python reads: comments, single quotes, bare keys, trailing commas."""
    try:
        return json.loads(span, object_pairs_hook=_Pairs, parse_int=float)
    except json.JSONDecodeError as error:
        tidied = _COMMENT_OR_BARE_KEY.sub(lambda m: m[1] or (f'"{m[3]}"' if m[3] else ""), span)
        if _SEPARATED.search(tidied):  # Python would read 12,000 as 12 and 0
            raise
        try:
            return _literal(ast.parse(tidied, mode="eval").body)
        except (ValueError, SyntaxError):
            raise error from None


def _literal(node: Any) -> Any:
    if isinstance(node, ast.Dict):
        return _Pairs(zip(map(_literal, node.keys), map(_literal, node.values), strict=True))
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    value = node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
    if isinstance(value, set):
        raise ValueError("a set is no answer")
    return math.inf if isinstance(value, int) and abs(value) > 1e308 else value


def _labelled(value: Any, fields: tuple[str, ...], depth: int = 0) -> Iterator[Any]:
    if depth > MAX_DEPTH:
        raise InputError(f"the JSON is nested more than {MAX_DEPTH} deep")
    pairs = entries(value)
    for key, item in pairs if pairs is not None else enumerate(value) if isinstance(value, list) else ():
        if isinstance(item, str) and item.lstrip().startswith(("{", "[")):  # tool arguments, as a string
            item = next(iter(_values(item[:MAX_CHARACTERS])[0]), item)
        if isinstance(key, str) and plain_name(key) in fields:
            yield from (
                list(_labelled(item, fields, depth + 1)) if entries(item) and _wraps(item, fields) else [item]
            )
        elif not isinstance(item, float | int):
            yield from _labelled(item, fields, depth + 1)


def _wraps(value: Any, fields: tuple[str, ...]) -> bool:
    return any(plain_name(key) in fields for key, _ in entries(value) or ())


def _is_placeholder(value: Any, depth: int = 0) -> bool:
    """Whether this is the form of an answer, such as `[...]`, that a model repeats before filling it in."""
    pairs = entries(value)
    items = [item for _, item in pairs] if pairs is not None else value if isinstance(value, list) else None
    if items is None:
        return value is ... or value in ("...", "…")
    return bool(items) and depth < MAX_DEPTH and all(_is_placeholder(item, depth + 1) for item in items)
