"""A river basin, and its file."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from floodgate.basins.forecast_errors import ForecastErrors
from floodgate.basins.metric import in_metric
from floodgate.basins.prices import Prices
from floodgate.basins.provenance import Label
from floodgate.basins.sites import BasinDam, BasinGauge, Site
from sim.errors import InputError, located, unknown
from sim.flood.network import MAX_DAMS, MAX_GAUGES
from sim.io.documents import read_documents
from sim.io.files import PathLike, write_text
from sim.io.tables.headers import name_key, zone_named
from sim.schema import Format, Many, Name, Schema
from sim.units import UnitsName


class Basin(Schema):
    json_schema: str | None = Field(None, alias="$schema")
    """Where an editor finds the JSON Schema. FloodGate does not read it."""
    format: Format = 1
    id: Annotated[Name, Field(max_length=100)]
    name: Name | None = None
    time_zone: Name | None = None
    """The zone of its days, and of the times in its tables that name no offset; by default UTC."""
    units: UnitsName = "us"
    """Those in which it is shown and written back; by default those of its first dam's pools."""
    dams: Many[BasinDam] = Field(min_length=1, max_length=MAX_DAMS)
    gauges: Many[BasinGauge] = Field(min_length=1, max_length=MAX_GAUGES)
    prices: Prices = Prices()
    forecast_errors: ForecastErrors = ForecastErrors()
    notes: dict[Label, str] = Field(default_factory=dict, fail_fast=True)
    """What boards say of a record with each label, in place of the standard sentence."""

    @model_validator(mode="before")
    @classmethod
    def _has_the_units_of_its_pools(cls, fields: Any) -> Any:
        match fields:
            case {"dams": [dict(first), *_]} if first.get("pools_hm3") or first.get("pools_m"):
                return {"units": "metric", **fields}
        return fields

    @model_validator(mode="after")
    def _is_a_river(self) -> Self:
        with located("time_zone"):
            _ = self.zone
        # A record's columns are matched without regard to case or punctuation.
        for name, count in Counter(name_key(place.id) for place in self.dams + self.gauges).items():
            if not name:
                raise ValueError("id: every dam's and gauge's needs a letter or a digit")
            if count > 1:
                raise ValueError(f"id: {name!r} names more than one dam or gauge")
        for field, places in ("dams", self.dams), ("gauges", self.gauges):
            for index, place in enumerate(places):
                if place.flows_into is not None and place.flows_into not in self.places:
                    cause = unknown("dam or gauge", place.flows_into, list(self.places))
                    raise ValueError(f"{field}[{index}].flows_into: {cause}")
        try:
            TopologicalSorter({p.id: [p.flows_into] for p in self.places.values()}).prepare()
        except CycleError as error:
            loop = " → ".join(reversed(error.args[1]))
            raise ValueError(f"flows_into: the river runs in a loop: {loop}") from None
        for index, dam in enumerate(self.dams):
            if dam.flows_into is None:
                raise ValueError(f"dams[{index}].flows_into: missing: name the next dam or gauge downstream")
        return self

    @cached_property
    def places(self) -> dict[str, Site]:
        return {place.id: place for place in self.dams + self.gauges}

    @cached_property
    def has_seasons(self) -> bool:
        """Whether a task's levels depend on its date."""
        flows = [flow for gauge in self.gauges for flow in (gauge.control_cfs, gauge.min_flow_cfs)]
        flows += [limit for dam in self.dams for _, limit in dam.operating]
        return any(dam.rule_curve for dam in self.dams) or any(isinstance(flow, dict) for flow in flows)

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.time_zone) if self.time_zone else None

    def with_places(self, changed: Iterable[Site]) -> Self:
        """The basin with these dams and gauges in place of those that have their ids."""
        places = self.places | {place.id: place for place in changed}
        dams, gauges = ([places[place.id] for place in each] for each in (self.dams, self.gauges))
        return self.model_copy(update={"dams": dams, "gauges": gauges})

    def travel(self, place: Site) -> Iterator[tuple[str, float, float]]:
        """Every dam and gauge below `place`, in order: its id, the hours to it, and their spread."""
        hours = spread = 0.0
        while place.flows_into is not None:
            hours, spread = hours + place.travel_hours, math.hypot(spread, place.spread_hours)
            place = self.places[place.flows_into]
            yield place.id, hours, spread


def load_basin(path: PathLike) -> Basin:
    document, *others = islice(read_documents(path), 2)
    with located(path):
        fields = document.parse()
        if others:
            cause = others[0].fault or "a basin file holds one JSON object, and no more"
            raise InputError(f"line {others[0].line}: {cause}")
        return Basin.model_validate(fields)


def write_basin(path: PathLike, basin: Basin | dict[str, Any]) -> None:
    write_text(path, basin_text(basin))


def basin_text(basin: Basin | dict[str, Any]) -> str:
    """The text of a basin's file, indented for editing, with each pair of a table on one line."""
    fields = basin.model_dump(mode="json", exclude_defaults=True) if isinstance(basin, Basin) else basin
    if fields.get("units") == "metric":
        fields = in_metric(fields)
    text = json.dumps(fields, indent=2, ensure_ascii=False)
    return re.sub(r"\[\n +([-\d.e+]+),\n +([-\d.e+]+)\n +\]", r"[\1, \2]", text) + "\n"
