"""Which place, quantity and unit each column of a table holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.provenance import NOTES, Label
from floodgate.basins.sites import BasinDam
from sim.errors import InputError, located, unknown
from sim.io.tables.headers import Kind, name_key, split_unit, time_header, unit_size
from sim.io.tables.numbers import read_numbers
from sim.io.tables.table import Table
from sim.schema import Array


class ColumnQuantity(NamedTuple):
    kind: Kind
    of_dam: bool
    spellings: tuple[str, ...]


QUANTITIES = {
    "inflow_cfs": ColumnQuantity("flow", True, ("inflow",)),
    "release_cfs": ColumnQuantity("flow", True, ("release", "releases", "outflow")),
    "evaporation_cfs": ColumnQuantity("flow", True, ("evaporation", "evap")),
    "storage_af": ColumnQuantity("volume", True, ("storage",)),
    "elevation_ft": ColumnQuantity("level", True, ("elevation", "pool", "pool_elevation", "level")),
    "local_cfs": ColumnQuantity("flow", False, ("local", "local_flow", "local_inflow")),
    "flow_cfs": ColumnQuantity("flow", False, ("flow", "discharge")),
    "stage_ft": ColumnQuantity("level", False, ("stage",)),
}
LABEL_COLUMNS = ("label", "release_label")

_BARE = {spelling: name for name, quantity in QUANTITIES.items() for spelling in quantity.spellings}

Key = tuple[str, str]
"""A place's id, and one of `QUANTITIES`."""


def keys_of(basin: Basin, places: Sequence[str] | None = None) -> list[Key]:
    return [
        (place, name)
        for place in (basin.places if places is None else places)
        for name, quantity in QUANTITIES.items()
        if quantity.of_dam == isinstance(basin.places[place], BasinDam)
    ]


def place_named(basin: Basin, text: str) -> str:
    for field in "id", "name":
        found = [p.id for p in basin.places.values() if name_key(getattr(p, field) or p.id) == name_key(text)]
        if len(found) == 1:
            return found[0]
    raise InputError(unknown("dam or gauge", text, list(basin.places)))


def read_columns(table: Table, basin: Basin, place: str | None = None) -> dict[Key, Array]:
    """Every known column, in cfs, acre-feet and feet. A header without an id is of `place`, if given."""
    meanings = _meanings(basin, place)
    known = ["_".join(key) for key in keys_of(basin)]
    beginnings = tuple(f"{name_key(each)}_" for each in basin.places)
    endings = tuple(f"_{spelling}" for spelling in _BARE)
    found: dict[Key, tuple[int, float]] = {}
    for column, header in enumerate(table.header):
        name, unit = split_unit(header)
        with located(f"{table.file}:{table.header_line}: column {column + 1}"):
            if len(keys := meanings.get(name, [])) > 1:
                raise InputError(f"{header!r} does not say of which place: name it {'_'.join(keys[0])!r}")
            if keys and not unit:
                raise InputError(f"{header!r} names no unit; did you mean {'_'.join(keys[0])!r}?")
            if keys:
                size = unit_size(unit, QUANTITIES[keys[0][1]].kind)
            elif name in LABEL_COLUMNS or time_header(header):
                continue
            elif f"{name}_".startswith(beginnings) or (unit and name.endswith(endings)):
                raise InputError(unknown("column", header, known))
            else:
                continue
        if found.setdefault(keys[0], (column, size))[0] != column:
            raise table.fault(
                f"columns {found[keys[0]][0] + 1} and {column + 1} are both {'_'.join(keys[0])!r}"
            )
    values = read_numbers(table, [column for column, _ in found.values()])
    return {key: numbers * size for (key, (_, size)), numbers in zip(found.items(), values, strict=True)}


def _meanings(basin: Basin, bare_place: str | None) -> dict[str, list[Key]]:
    """What each header could mean. An id goes before another place's name, and both before no id."""
    by_id, by_name, bare = (defaultdict[str, list[Key]](list) for _ in range(3))
    for key in keys_of(basin):
        place = basin.places[key[0]]
        for spelling in QUANTITIES[key[1]].spellings:
            by_id[f"{name_key(place.id)}_{spelling}"].append(key)
            by_name[f"{name_key(place.name or place.id)}_{spelling}"].append(key)
            if bare_place in (None, place.id):
                bare[spelling].append(key)
    return {**bare, **by_name, **by_id}


def read_bare_columns(table: Table) -> dict[str, Array]:
    """By quantity, for a table in which another column names each row's place."""
    found = {}
    for column, header in enumerate(table.header):
        name, unit = split_unit(header)
        if quantity := _BARE.get(name):
            if quantity in found:
                raise table.fault(f"column {column + 1}: is a second {quantity!r}")
            with located(f"{table.file}:{table.header_line}: {header}"):
                found[quantity] = column, unit_size(unit, QUANTITIES[quantity].kind)
    values = read_numbers(table, [column for column, _ in found.values()])
    return {name: numbers * size for (name, (_, size)), numbers in zip(found.items(), values, strict=True)}


def read_labels(table: Table) -> dict[str, list[Label]]:
    """Those of `LABEL_COLUMNS` that the table has."""
    labels: dict[str, list[Label]] = {}
    by_text: dict[str, Label] = {"": "assumed", **{label: label for label in NOTES}}
    for name in LABEL_COLUMNS:
        if (column := table.find(name)) is not None:
            cells = table.columns[column]
            for row in np.flatnonzero([cell.lower() not in by_text for cell in cells]).tolist():
                raise InputError(f"{table.at(row, column)}: {unknown('label', cells[row], list(NOTES))}")
            labels[name] = [by_text[cell.lower()] for cell in cells]
    return labels
