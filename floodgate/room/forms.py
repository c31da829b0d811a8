"""A decision as boxes to fill in, with what is wrong with each."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sim.errors import InputError
from sim.io.tables.headers import unit_size
from sim.schema import Array
from sim.submission import as_number
from sim.units import Measure

MAX_FIELDS = 5_000

_TYPED_UNIT = re.compile(r"(?:cfs|m3/?s)$", re.IGNORECASE)
_GROUPED = r"[1-9]\d{0,2}(?:MARK\d{3})+"  # digits in threes, as in 12,500
_IN_THOUSANDS = 100  # in a box that goes this high, three digits after a comma are no decimals


@dataclass
class Field:
    """A box. Its figures are in the unit in which it is typed."""

    name: str
    label: str
    short: str
    """A shorter label, which fits beside the slider."""
    text: str
    """As it was typed."""
    low: float
    high: float
    value: float
    """What is typed, or the nearest that is allowed. An empty box keeps the value that it is made with."""
    note: str = ""
    fault: str = ""

    def read(self, largest: float, tolerance: float = 0.0, flow_unit: Measure | None = None) -> None:
        """`largest` is the most that any box of its group takes. The range is rounded within `tolerance`."""
        low, high = self.low - tolerance, self.high + tolerance
        self.low, self.high = rounded(self.low, tolerance), rounded(self.high, tolerance)
        text, size = re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", self.text)).replace("−", "-"), 1.0
        if flow_unit and (typed := _TYPED_UNIT.search(text, 1)):
            text, size = text[: typed.start()], unit_size(typed[0], "flow") / flow_unit.size
        if not text:
            return
        readings = [size * each for each in _readings(text, largest / size)]
        allowed = [each for each in readings if low <= each <= high]
        if not allowed:
            unit = f" {flow_unit.label}" if flow_unit else ""
            self.fault = f"Type a number from {exact(self.low)} to {exact(self.high)}{unit}."
            self.value = min(max(readings[0] if readings else self.value, self.low), self.high)
            return
        self.value = allowed[0]
        if len(allowed) > 1:
            self.fault = (
                f"Is this {exact(allowed[0])} or {exact(allowed[1])}? Type it with no point for thousands."
            )


class Group(NamedTuple):
    """The boxes of one dam or reservoir. Their sliders all run from `least` to `most`."""

    name: str
    hint: str
    fields: list[Field]
    least: float
    most: float

    @property
    def scale(self) -> dict[str, str]:
        """A slider's attributes, for 100 to 1,000 round steps."""
        low, high = self.least, self.most
        step = 10.0 ** math.floor(math.log10((high - low or 1) / 100))
        ends = {"min": math.floor(low / step + 1e-9) * step, "max": math.ceil(high / step - 1e-9) * step}
        return {name: f"{value:.12g}" for name, value in (ends | {"step": step}).items()}


class Form(NamedTuple):
    prompt: str
    groups: list[Group]
    choice: Array
    """The commit. Where a box has a fault, it holds the nearest that is allowed."""
    lasting: Field | None = None
    """For how many decisions in a row it is made."""

    @property
    def fields(self) -> list[Field]:
        return [field for group in self.groups for field in group.fields] + [*filter(None, [self.lasting])]

    @property
    def faults(self) -> list[Field]:
        return [field for field in self.fields if field.fault]

    @property
    def repeats(self) -> int:
        return int(self.lasting.value) if self.lasting else 1


def lasting_field(steps: str, typed: Mapping[str, str], left: int) -> Field:
    """A number past the decisions that are `left` means all of them."""
    label, note = f"Keep it up for how many {steps}", f"of {left} {steps}"
    field = Field("days", label, "Keep it up for", typed.get("days", ""), 1, math.inf, 1, note)
    field.read(math.inf)
    if field.fault or field.value % 1:
        field.fault = f"Type a whole number from 1 to {left}."
    field.value, field.high = min(field.value, left) // 1, left
    return field


def exact(value: float) -> str:
    """Format a number with enough digits to be typed back. Adding 0.0 turns -0 into 0."""
    return f"{value + 0.0:,.10g}"


def rounded(value: float, tolerance: float) -> float:
    """With as few decimals as keep it within the tolerance."""
    return round(float(value), math.ceil(-math.log10(tolerance))) if tolerance else value


def check_size(fields: int) -> None:
    if fields > MAX_FIELDS:
        raise InputError(f"a decision of this task has {fields:,} numbers, too many to type: upload a plan")


def _readings(text: str, largest: float) -> list[float]:
    """What the text may mean. On many phones the keypad has a decimal comma, and no point."""
    by_commas, by_points = (_GROUPED.replace("MARK", mark) for mark in (",", r"\."))
    texts, is_large = [text], largest >= _IN_THOUSANDS
    has_thousands = is_large and re.fullmatch(by_commas, text)
    if is_large and re.fullmatch(by_points, text):
        texts.append(text.replace(".", ""))
    elif re.fullmatch(rf"(?:\d*|{by_points}),\d*k?", text) and not has_thousands:
        texts = [text.replace(".", "").replace(",", ".")]
    return [number for number in map(as_number, texts) if number is not None and math.isfinite(number)]
