"""Every field of a basin that has a unit has a metric twin, as `pools_af` has `pools_hm3`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

from pydantic import GetJsonSchemaHandler, ModelWrapValidatorHandler, create_model, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from sim.schema import Schema
from sim.units import METRIC


class Measured(Schema):
    """A part of a basin that takes each field or its twin, and holds it in US units."""

    def _check(self) -> None:
        """Raise `ValueError` if the fields contradict each other. Amounts in the message name their units."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_metric(cls, written: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        twins = [twin for twin in _twins(cls) if twin in written] if isinstance(written, dict) else []
        part = validate(_converted(cls, written, twins) if twins else written)
        try:
            part._check()
        except ValueError as fault:
            if not twins:
                raise
            raise ValueError(METRIC.restate(str(fault), keep=written)) from None
        return part

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        schema = handler(core)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for twin, name in _twins(cls).items():
            properties[twin] = {key: value for key, value in properties[name].items() if key != "default"}
        return schema


@cache
def _twins(part: type[Measured]) -> dict[str, str]:
    """The field that each metric name stands for."""
    return {METRIC.name(name): name for name in part.model_fields if METRIC.sizes(name)}


@cache
def _as_written(part: type[Measured]) -> type[Schema]:
    """A model of the twins alone, so that a fault in one shows the user's own name and numbers."""
    fields: dict[str, Any] = {
        twin: (part.model_fields[name].annotation, part.model_fields[name])
        for twin, name in _twins(part).items()
    }
    return create_model(part.__name__, __base__=Schema, **fields)


def _converted(part: type[Measured], written: dict[str, Any], twins: list[str]) -> dict[str, Any]:
    model, names = _as_written(part), _twins(part)
    given = model.model_validate({twin: written[twin] for twin in twins}).model_dump(exclude_unset=True)
    given = {twin: _scaled(value, METRIC.sizes(names[twin]), _to_us) for twin, value in given.items()}
    model.model_validate(given)  # a value may have grown past its limit
    fields = {name: value for name, value in written.items() if name not in twins}
    for twin, value in given.items():
        if fields.get(names[twin]) is None:
            fields[names[twin]] = value
        elif value is not None:
            raise ValueError(f"takes {twin} or {names[twin]}, not both")
    return fields


def in_metric(fields: Any) -> Any:
    """A basin's JSON, with each field that has a twin replaced by it."""
    if isinstance(fields, list):
        return [*map(in_metric, fields)]
    if not isinstance(fields, dict):
        return fields
    return {
        METRIC.name(name): _scaled(value, sizes, _to_metric)
        if (sizes := METRIC.sizes(name))
        else in_metric(value)
        for name, value in fields.items()
    }


def _scaled(value: Any, sizes: Sequence[float], convert: Callable[[float, float], float]) -> Any:
    """A number, an object of numbers, or a table. If a table has one unit, its first column holds shares."""
    if isinstance(value, dict):
        return {key: _scaled(each, sizes, convert) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [[*map(convert, row, [1, *sizes][-2:])] for row in value]
    return convert(value, sizes[0]) if isinstance(value, int | float) else value


def _to_us(value: float, size: float) -> float:
    """Without the last digits' noise, so that 0.3048 m is 1 ft and a basin has its twin's digests."""
    return float(f"{value * size:.14g}")


def _to_metric(value: float, size: float) -> float:
    """As the user wrote it, or else with all the digits that it takes to read back the same."""
    short = float(f"{value / size:.12g}")
    return short if _to_us(short, size) == value else value / size
