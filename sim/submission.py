"""What every submission says besides its answer, and how the numbers in any answer are read."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError

from sim.errors import InputError, describe
from sim.schema import Meta, Mode, Name, Schema

_WRITTEN_NUMBER = (
    r"(?i)([-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})++|\d++)(?:\.\d*+)?|\.\d++))(?:e([-+]?\d{1,4}))? ?(k)? ?(?:cfs)?"
)


def as_number(value: Any) -> float | None:
    """A number, or one written as text: "2500", "2,500", "2.5k" or "2500 cfs". None for anything else."""
    if type(value) is float:
        return value
    if isinstance(value, str):
        if not (match := re.fullmatch(_WRITTEN_NUMBER, value.strip())):
            return None
        # Thousands go into the exponent, since multiplying would round: 16.1k must be exactly 16100.
        return float(f"{match[1].replace(',', '')}e{int(match[2] or 0) + (3 if match[3] else 0)}")
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Real)):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf


def _label(value: object) -> object:
    if value is None or isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 2**63):
        return value
    raise ValueError("should be a string or a number")


class Submission(Schema):
    task_id: Name
    mode: Annotated[Mode, BeforeValidator(lambda mode: "plan" if mode is None else mode)] = "plan"
    id: Annotated[Any, BeforeValidator(_label)] = None
    """The submitter's own label, which the grade echoes."""
    task_digest: str | None = None
    meta: Meta | None = None
    # Never read. They are allowed so that every line that `solve` prints is a submission.
    optimum: Any = None
    lazy: Any = None

    @classmethod
    def read(cls, fields: Mapping[str, Any], task_id: str, digest: str) -> Self:
        """Validate a submission to the task with this id and digest."""
        if not isinstance(fields, Mapping):
            raise InputError("a submission should be an object")
        try:
            submission = cls.model_validate({"task_id": task_id, **fields})
        except ValidationError as error:
            raise InputError(describe(error)) from None
        if submission.task_id != task_id:
            raise InputError(f"task_id: {submission.task_id!r} is not this task's id, {task_id!r}")
        if submission.task_digest not in (None, digest):
            raise InputError(
                f"task_digest: the submission was made for another version of {task_id!r}, "
                f"whose digest is now {digest}"
            )
        return submission
