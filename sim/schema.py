"""What every stored document is made of."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar, cast

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

FORMAT = 2  # of tasks; one that uses none of its additions may still say 1
# Part of every digest: raise it with any change that alters a grade, and stored references go stale.
GRADING_VERSION = 1
LARGEST = 10**12
WIDEST_PRICES = 1e10
MAX_FIELDS = 1_000

Array: TypeAlias = "np.ndarray[Any, np.dtype[np.float64]]"
Indices: TypeAlias = "np.ndarray[Any, np.dtype[np.intp]]"
Flags: TypeAlias = "np.ndarray[Any, np.dtype[np.bool_]]"
Mode = Literal["plan", "live"]
MODES: tuple[Mode, ...] = ("plan", "live")

Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST, le=LARGEST)]
Amount = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=LARGEST)]
Cost = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Item = TypeVar("Item")
# Stops at its first fault, or a million bad values would make a million messages.
Many = Annotated[tuple[Item, ...], Field(fail_fast=True)]
Series = Many[Number]
Name = Annotated[str, Field(strict=True, min_length=1, max_length=200)]
Meta = dict[str, Any]


def not_a_flag(value: object) -> object:
    if isinstance(value, bool | str):
        raise ValueError("should be a whole number")
    return value


# Lax, so that 8.0 is 8, yet neither `true` nor "8" is a number.
Count = Annotated[int, Field(ge=1), BeforeValidator(not_a_flag)]
Format = Annotated[Literal[1], BeforeValidator(not_a_flag)]
TaskFormat = Annotated[Literal[1, 2], BeforeValidator(not_a_flag)]


class Schema(BaseModel):
    """An immutable document that refuses unknown fields. A null is the same as an absent field."""

    # Validators are built on first use, so a command pays only for the documents it reads.
    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, validate_by_name=True, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, fields: Any) -> Any:
        """Or a million unknown fields would make a million messages."""
        if isinstance(fields, dict) and len(fields) > MAX_FIELDS:
            raise ValueError(f"has {len(fields):,} fields, and the limit is {MAX_FIELDS:,}")
        return fields

    def __eq__(self, other: object) -> bool:
        """By the fields alone: pydantic would also compare the cached arrays."""
        return (
            type(self) is type(other)
            and all(getattr(self, name) == getattr(other, name) for name in type(self).model_fields)
            and self.model_extra == getattr(other, "model_extra", None)
        )

    def __hash__(self) -> int:
        return hash(tuple(getattr(self, name) for name in type(self).model_fields))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Copy through validation: pydantic's own copy would keep the cached arrays and digest."""
        copied = super().model_copy(deep=deep)
        fields = {name: getattr(copied, name) for name in type(self).model_fields}
        return self.model_validate(fields | dict(update or {}))

    def unchecked_copy(self, **changes: Any) -> Self:
        """Copy without validation, for changes that the product itself makes."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return cast(Self, self.model_construct(**fields | changes))


def check_prices(prices: Mapping[str, Iterable[float]]) -> None:
    """Refuse prices, given by field, that lie too far apart for a solver to see the smallest."""
    given = [(price, field) for field, each in prices.items() for price in each if price]
    (least, cheap), (most, steep) = min(given, default=(1, "")), max(given, default=(1, ""))
    if most > least * WIDEST_PRICES:
        raise ValueError(
            f"{steep}: the price {most:g} is more than {WIDEST_PRICES:g} times the {least:g} of {cheap}, "
            "which is too far apart to solve exactly"
        )


def digest_of(parts: Iterable[str | float | Iterable[Any]], *, exact: bool = False) -> str:
    """A fingerprint of names and (nested) numbers, the same on every platform.

    Unless it is `exact`, numbers of ordinary size count to ten decimals: all that `datasets` and pandas keep.
    """
    sha = hashlib.sha256(f"grading {GRADING_VERSION}".encode())
    for part in parts:
        if isinstance(part, str):
            sha.update(f"{len(part)}:{part}".encode())
            continue
        numbers = np.asarray(part, dtype=float)
        if not exact:
            numbers = np.where((np.abs(numbers) > 1e-6) & (np.abs(numbers) < 1e5), numbers.round(10), numbers)
        sha.update(str(numbers.shape).encode() + (numbers + 0.0).astype("<f8").tobytes())  # −0.0 becomes 0.0
    return sha.hexdigest()[:32]


def read_only(values: Any) -> Array:
    """An array that is safe to cache and to hand to an agent."""
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array
