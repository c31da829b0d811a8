"""The one error for anything a user can put right."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import ValidationError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_MAX_FAULTS_SHOWN = 3


class InputError(ValueError):
    """Input that cannot be read or is refused. The message reads `file:line: field: cause`."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, line or field) before the message of any input fault in the block."""
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{place}: {describe(error)}") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def describe(error: ValidationError) -> str:
    """A pydantic error on one line, as `field: cause`."""
    faults = error.errors(include_url=False)
    # A list whose only item is bad is also reported as too short, which would mislead.
    parents = {fault["loc"][:end] for fault in faults for end in range(len(fault["loc"]))}
    faults = [fault for fault in faults if fault["type"] != "too_short" or fault["loc"] not in parents]
    text = "; ".join(_describe(fault) for fault in faults[:_MAX_FAULTS_SHOWN])
    more = len(faults) - _MAX_FAULTS_SHOWN
    return f"{text}; and {more} more" if more > 0 else text


def _describe(fault: ErrorDetails) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    match fault["type"]:
        case "extra_forbidden":
            cause = "unknown field"
        case "missing":
            cause = "missing"
        case "value_error":
            cause = str(fault["ctx"]["error"])
        case "tuple_type":
            cause = "should be a list"
        case "model_type" | "dict_type":
            cause = "should be an object"
        case _:
            cause = fault["msg"].replace("Input should", "should").replace("Tuple should", "should")
            cause = cause.replace(" after validation", "")
    return f"{field.removeprefix('.')}: {cause}" if field else cause


def counted(number: int, noun: str) -> str:
    """`1 task`, or `1,200 tasks`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown(what: str, name: str, known: Sequence[str]) -> str:
    """Say that `name` is not a known `what`, and offer the nearest names."""
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in known}
    near = [by_lower[match] for match in get_close_matches(name.lower()[:200], by_lower)]
    if near:
        return f"unknown {what} {name[:200]!r}; did you mean {' or '.join(map(repr, near))}?"
    listed = ", ".join(known[:12]) + (", …" if len(known) > 12 else "")
    return f"unknown {what} {name[:200]!r} (known: {listed or 'none'})"
