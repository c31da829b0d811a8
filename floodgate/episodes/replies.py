"""Finding the answer in a reply. The last one counts, and if it cannot be read, no earlier one stands in."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from floodgate.episodes import wording
from floodgate.episodes.near_json import MAX_DEPTH, entries, respell, spans, strict_json
from floodgate.episodes.thinking import without_thinking
from sim.errors import InputError
from sim.submission import as_number

MAX_CHARACTERS = 1_000_000

_TOOL_KEYS = ("name", "tool", "toolname", "function", "functionname", "action", "recipientname")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "actioninput", "toolinput")
_NUMBERED_TURN = re.compile(r"\b(?:step|day) \d++\W*+\Z", re.IGNORECASE)
_BLANK_FORM = re.compile(r"\b(?:form|format|template|schema)\b[^.\n]{0,40}+\Z", re.IGNORECASE)


class NotACommitError(InputError):
    """The reply's last answer is the argument of a tool that does not commit."""

    def __init__(self, tool: str, arguments: dict[str, Any]) -> None:
        super().__init__(f"the reply ends by calling {tool[:40]!r} in text, which commits nothing")
        self.arguments = arguments


@dataclass(frozen=True)
class _Attempt:
    """Something that a reply offers as its answer."""

    value: Any = None
    fault: str | None = None
    tool: str | None = None
    beside: tuple[tuple[Any, Any], ...] = ()
    """The entries of the objects in which it is labelled."""


@dataclass(frozen=True)
class AnswerForm:
    """How to know one kind of answer: by a label at any depth, or by its shape alone."""

    labels: tuple[str, ...]
    """As `plain_name` spells them."""
    has_shape: Callable[[Any], bool]
    names_a_part: Callable[[str], Any] = lambda name: False
    options: tuple[str, ...] = ()
    """The keys that may stand beside the label."""

    def last_in(self, reply: Any) -> tuple[Any, dict[str, Any]]:
        """The last answer in a model's text or a program's object, and its options, both unchecked."""
        if isinstance(reply, str):
            attempts = list(self._in_reply(reply))
        else:
            attempts = list(self._in_value(reply, 0)) or [_Attempt(reply)]
        if not attempts:
            raise InputError("the reply holds no answer in JSON")
        # A simulation does not undo a call that commits, as it does not when the calls are real.
        last = next((a for a in reversed(attempts) if not a.tool or wording.commits(a.tool)), attempts[-1])
        last = last if last.tool else attempts[-1]
        if last.fault:
            raise InputError(last.fault)
        options = {name: item for key, item in last.beside if (name := plain_name(key)) in self.options}
        if last.tool and not wording.commits(last.tool):
            raise NotACommitError(last.tool, {self.labels[0]: last.value} | options)
        return last.value, options

    def _in_reply(self, reply: str) -> Iterator[_Attempt]:
        if len(reply) > MAX_CHARACTERS:
            raise InputError(f"the reply is longer than the limit of {MAX_CHARACTERS:,} characters")
        if not reply.strip():
            raise InputError("the reply is empty")
        if (value := strict_json(reply)) is not None:
            return self._in_value(value, 0)
        return self._in_text(without_thinking(reply.strip()), 0)

    def _in_text(self, text: str, depth: int) -> Iterator[_Attempt]:
        text = respell(text)
        previous_end = answer_end = 0
        numbered = 0  # how many answers in a row are headed "Step 1", "Step 2" and so on
        unclosed_call, whole_answer = None, ""
        for span in spans(text):
            lead_in = text[max(previous_end, span.start - wording.MAX_LEAD_IN) : span.start]
            written, previous_end = text[span.start : span.end], span.end
            tool = wording.tool_called(lead_in) or (unclosed_call if lead_in.count("}") == 0 else None)
            # Reading resumes inside broken JSON, so the next value may be a broken call's argument.
            unclosed_call = "simulate" if span.fault and re.search("simulate[\"']", written) else None
            if span.fault:
                meant = tool or span.fault == "is cut off" or self._starts_an_answer(written)
                attempts = [_Attempt(fault=f"the JSON {span.fault}")] if meant else []
            elif _BLANK_FORM.search(lead_in) and not re.search(r"[:[]\s*+\d", written):
                attempts, answer_end = [], span.end
            else:
                attempts = list(self._in_value(span.value, depth, lead_in))
            if attempts:
                answer_end = span.end
                numbered = numbered + 1 if _NUMBERED_TURN.search(lead_in) else 0
                yield from (replace(attempt, tool=attempt.tool or tool) for attempt in attempts)
                if numbered > 1:
                    yield _Attempt(fault="the reply answers step by step; give the whole commit as one value")
                whole_answer = "" if attempts[-1].fault else written
        if whole_answer and self._answers_again(
            wording.without_restatements(text[answer_end:], whole_answer)
        ):
            yield _Attempt(fault="the reply goes on to another answer, which is not in the JSON asked for")

    def _in_value(self, value: Any, depth: int, lead_in: str = "") -> Iterator[_Attempt]:
        """`lead_in` is the text before the value, or its key."""
        if depth > MAX_DEPTH:
            raise InputError(f"the JSON is nested more than {MAX_DEPTH} deep")
        if isinstance(value, str):  # as tools' arguments often are
            yield from self._in_text(value[:MAX_CHARACTERS], depth + 1)
            return
        pairs = entries(value) or ()
        tool = _tool_named(pairs)
        if labelled := [item for key, item in pairs if plain_name(key) in self.labels]:
            inner = self._unwrapped(labelled[-1], depth)
            yield replace(inner, tool=tool, beside=(*pairs, *inner.beside))
        elif self.has_shape(value) or (_is_series(value) and "flow" not in f"{lead_in[-40:]}{pairs[:1]}"):
            if not wording.names_other_figures(lead_in):
                yield _Attempt(value)
        elif isinstance(value, list) and len(value) > 1 and all(map(self.has_shape, value)):
            yield _Attempt(value)  # perhaps one for each step, so the last alone is not the answer
        elif isinstance(value, list):
            for item in value:
                if not isinstance(item, float | int | str):
                    yield from self._in_value(item, depth + 1, lead_in)
        else:
            for key, item in pairs:
                for attempt in self._under_key(str(key), item, depth + 1):
                    yield replace(attempt, tool=attempt.tool or tool)

    def _under_key(self, key: str, item: Any, depth: int) -> Iterator[_Attempt]:
        is_answer, tool = wording.names_an_answer(key), wording.tool_called(key[: wording.MAX_LEAD_IN])
        if isinstance(item, str) and not (is_answer or tool):
            return
        for attempt in self._in_value(item, depth, key[: wording.MAX_LEAD_IN]):
            if attempt.value is item and not (is_answer or tool):
                yield _Attempt(fault=f"the JSON under {key[:40]!r} may not be the answer; use the form given")
            else:
                yield replace(attempt, tool=attempt.tool or tool)

    def _unwrapped(self, item: Any, depth: int) -> _Attempt:
        """What stands under a label, which may be JSON in a string, or labelled once more."""
        if isinstance(item, str) or any(plain_name(key) in self.labels for key, _ in entries(item) or ()):
            return [_Attempt(item), *self._in_value(item, depth + 1)][-1]
        return _Attempt(item)

    def _starts_an_answer(self, written: str) -> bool:
        keys = re.findall(r"(?<![\w .-])[\w .-]++(?=\W{0,2}[:=])", written)
        return bool(re.search(r"\[\s*+[-\d]", written)) or any(map(self._is_name, keys))

    def _answers_again(self, text: str) -> bool:
        return wording.answers_again(text) or any(map(self._is_name, wording.assigned_names(text)))

    def _is_name(self, name: str) -> bool:
        return plain_name(name) in self.labels or bool(self.names_a_part(name))


def plain_name(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, str(name).casefold()))


def read_number(value: Any, field: str) -> float:
    """A finite number, which may be written as text, or a refusal that names the field."""
    if (number := as_number(value)) is None:
        shown = "a list or object" if isinstance(value, list | tuple | Mapping) else repr(value)[:40]
        raise InputError(f"{field} should be a number, not {shown}")
    if not math.isfinite(number):
        raise InputError(f"{field} should be a finite number")
    return number


def _tool_named(pairs: tuple[tuple[Any, Any], ...]) -> str | None:
    """The tool that an object calls. Without arguments beside it, a `name` may be only a plan's title."""
    fields = {plain_name(key): item for key, item in pairs}
    names = [name for key in _TOOL_KEYS if isinstance(name := fields.get(key), str)]
    has_arguments = any(key in fields for key in _ARGUMENT_KEYS)
    return next((name for name in names if has_arguments or name.endswith("simulate")), None)


def _is_series(value: Any) -> bool:
    """Whether this holds only lists of numbers, as an answer with a wrong name or layout does."""
    pairs = entries(value)
    rows = [item for _, item in pairs] if pairs is not None else value if isinstance(value, list) else []
    return bool(rows) and all(
        isinstance(row, list) and len(row) > 1 and as_number(row[0]) is not None for row in rows
    )
