"""Which place, quantity and unit each column of a table holds."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from floodgate.basins import Basin
from floodgate.basins.provenance import NOTES, Label
from floodgate.basins.sites import BasinDam
from floodgate.records.spreadsheets import Source
from sim.errors import InputError, located, unknown
from sim.io.tables.headers import Kind, name_key, split_unit, time_header, unit_named, unit_size, words
from sim.io.tables.numbers import holds_numbers
from sim.io.tables.table import Table


class ColumnQuantity(NamedTuple):
    kind: Kind
    of_dam: bool
    spellings: str


QUANTITIES = {
    "inflow_cfs": ColumnQuantity("flow", True, "inflow flow_in flow_res_in"),
    "release_cfs": ColumnQuantity("flow", True, "release releases outflow flow_out flow_res_out"),
    "evaporation_cfs": ColumnQuantity("flow", True, "evaporation evap flow_evap"),
    "storage_af": ColumnQuantity("volume", True, "storage stor contents volume"),
    "elevation_ft": ColumnQuantity(
        "level", True, "elevation elev elev_pool res_ele pool pool_elevation level"
    ),
    "local_cfs": ColumnQuantity("flow", False, "local local_flow local_inflow flow_local flow_loc"),
    "flow_cfs": ColumnQuantity("flow", False, "flow discharge"),
    "stage_ft": ColumnQuantity("level", False, "stage"),
}
LABEL_COLUMNS = ("label", "release_label")

_USGS_UNITS = {"00060": "cfs", "00065": "ft", "00062": "ft", "00054": "af"}  # by parameter code
_BRACKETED = re.compile(r"[(\[]([^()\[\]]{1,40})[)\]]")
_NOT_VALUES = set(words("id no number code cd ordinate quality flag x y param"))

Key = tuple[str, str]
"""A place's id, and one of `QUANTITIES`."""


class Column(NamedTuple):
    key: Key
    number: int
    size: float
    """Of its unit, in cfs, acre-feet or feet."""


def keys_of(basin: Basin, places: Sequence[str] | None = None) -> list[Key]:
    return [
        (place, name)
        for place in (basin.places if places is None else places)
        for name, quantity in QUANTITIES.items()
        if quantity.of_dam == isinstance(basin.places[place], BasinDam)
    ]


def find_place(basin: Basin, text: str) -> str | None:
    """By its id, its name, or its id at the NWS."""
    for field in "id", "name", "nws":
        names = {place.id: getattr(place, field, None) or place.id for place in basin.places.values()}
        if len(found := [place for place, name in names.items() if name_key(name) == name_key(text)]) == 1:
            return found[0]
    return None


def find_columns(
    table: Table, basin: Basin, source: Source | None = None, *, daily: bool = False, members: bool = False
) -> list[Column]:
    """The columns that a header or the user names. Only `members` of an ensemble may share a name.

    In `daily` rows, a flow may be given as a volume.
    """
    source = source or Source(table.file)
    place, chosen = find_place(basin, source.name), _chosen(table, source)
    if source.name and not place:
        named = list(_named_by_user(table, basin, source, chosen, members))
    else:
        named = list(_named_by_header(table, basin, source._replace(name=place or ""), chosen, members))
    columns: list[Column] = []
    for key, number, unit in named:
        kind = QUANTITIES[key[1]].kind
        if daily and kind == "flow" and unit_named(f"{unit}/day"):
            unit += "/day"
        with located(f"{table.file}:{table.header_line}: column {number + 1}"):
            columns.append(Column(key, number, unit_size(unit, kind)))
        if not members and (first := next(each for each in columns if each.key == key)).number != number:
            raise table.fault(f"columns {first.number + 1} and {number + 1} are both {'_'.join(key)!r}")
    return columns


def _chosen(table: Table, source: Source) -> list[int]:
    """The column that the user chose, or else all but the times."""
    if not source.column or source.is_dss:
        return [number for number, name in enumerate(table.header) if name and not time_header(name)]
    for names in (
        [name_key(header) for header in table.header],
        [split_unit(header)[0] for header in table.header],
        [str(number + 1) for number in range(len(table.header))],
    ):
        if names.count(name_key(source.column)) == 1:
            return [names.index(name_key(source.column))]
    raise table.fault(f"has no single column {source.column!r}: {_listing(table)}")


def _named_by_header(
    table: Table, basin: Basin, source: Source, chosen: list[int], members: bool
) -> Iterator[tuple[Key, int, str]]:
    meanings = _meanings(basin, source.name or None)
    headers = {number: table.header[number] for number in chosen}
    if members:  # without the number that tells each from the others
        headers = {n: re.sub(r"(?i)[\W_]+(member[\W_]*)?\d+\W*$", "", text) for n, text in headers.items()}
    names = {number: split_unit(header)[0] for number, header in headers.items()}
    present = {key for name in names.values() for key in meanings.get(name, [])}
    absent = [name for name, keys in meanings.items() if keys[0] not in present]
    for number, name in names.items():
        header, keys = headers[number], meanings.get(name, [])
        _, unit = split_unit(header)
        if keys and keys[0][1] == "evaporation_cfs" and (not unit or _kind(table, number) == "level"):
            continue  # it is a depth, or may be one
        if keys and not unit:
            unit = _stated_unit(table, number, QUANTITIES[keys[0][1]].kind)
        with located(f"{table.file}:{table.header_line}: column {number + 1}"):
            if len(keys) > 1:
                raise InputError(f"{header!r} does not say of which place: name it {'_'.join(keys[0])!r}")
            if keys and not unit:
                raise InputError(f"{header!r} names no unit; did you mean {'_'.join(keys[0])!r}?")
            # Other columns are passed over, unless one looks like a misspelling of an absent series.
            if not keys and unit and (near := get_close_matches(name[:100], absent, 1, cutoff=0.9)):
                raise InputError(
                    f"unknown column {header!r}; did you mean {'_'.join(meanings[near[0]][0])!r}?"
                )
        if keys:
            yield keys[0], number, unit


def _named_by_user(
    table: Table, basin: Basin, source: Source, chosen: list[int], members: bool
) -> Iterator[tuple[Key, int, str]]:
    """A unit that the file states is converted. The one in the user's name stands in where it states none."""
    name, unit = split_unit(source.name)
    if len(keys := _meanings(basin, None).get(name, [])) != 1:
        known = [*basin.places, *map("_".join, keys_of(basin))]
        raise InputError(f"{source.path}: {unknown('dam, gauge or series', source.name, known)}")
    if len(chosen) > 1:
        own = [n for n in chosen if _meanings(basin, keys[0][0]).get(split_unit(table.header[n])[0]) == keys]
        chosen = own or [
            n for n in _value_columns(table) if _kind(table, n) in (None, QUANTITIES[keys[0][1]].kind)
        ]
    if not chosen or (len(chosen) > 1 and not members):
        argument = shlex.quote(f"{source.name}={source.path}:{'PATHNAME' if source.is_dss else 'COLUMN'}")
        raise table.fault(f"say which column is {source.name}, as {argument}: {_listing(table)}")
    for number in chosen:
        stated = _stated_unit(table, number, QUANTITIES[keys[0][1]].kind)
        if stated and unit not in ("", "cfs", "af", "ft") and unit_named(stated) != unit_named(unit):
            raise table.fault(f"column {number + 1}: is in {stated}, and not in {unit} as {source.name} says")
        yield keys[0], number, stated or unit


def unnamed(table: Table, basin: Basin, source: Source) -> InputError:
    """The error for a table without any known column, with the argument that would name its first."""
    number = next(iter(_chosen(table, source) if source.column else _value_columns(table)), 0)
    keys = keys_of(basin, [find_place(basin, source.name) or (*basin.gauges, *basin.dams)[0].id])
    kind = _kind(table, number) or "flow"
    unit = _stated_unit(table, number, kind)
    measured = [key for key in keys if key[1] not in ("inflow_cfs", "local_cfs")]
    key = next((key for key in measured if QUANTITIES[key[1]].kind == kind), measured[0])
    column = "PATHNAME" if source.is_dss else table.header[number]
    argument = shlex.quote(f"{'_'.join(key)}={source.path}:{column}")
    return table.fault(
        f"no header names a series of this basin: {_listing(table)}. Say what a column holds"
        f"{'' if unit else ', and in which unit'}, as in {argument}"
    )


def _listing(table: Table) -> str:
    names = [f"{number} {name[:60]!r}" for number, name in enumerate(table.header, start=1) if name]
    return f"its columns are {', '.join(names[:30])}{', …' * (len(names) > 30)}"


def _value_columns(table: Table) -> list[int]:
    """Those with numbers that are no times, ids or flags."""
    if (value := table.find("value")) is not None:
        return [value]
    return [
        number
        for number, name in enumerate(table.header)
        if not time_header(name)
        and not _NOT_VALUES & set(words(name)[-1:])
        and holds_numbers(table.columns[number][:5000])
    ]


def _stated_unit(table: Table, number: int, kind: Kind | None = None) -> str:
    """From a column's header, a column of units or, for a `kind` of quantity, the title. May be empty."""
    header = table.header[number]
    texts = [header, *_BRACKETED.findall(header), *(_USGS_UNITS.get(word, "") for word in words(header))]
    if units := _units_in(texts):
        return units[0]
    if (column := table.find("unit", "units", "unit_of_measure")) is not None:
        if len(units := sorted(set(table.columns[column]) - {""})) > 1:
            raise table.fault(f"has values in {units[0]} and in {units[1]}: keep one series to a file")
        return "".join(units)
    lines = list(map(" ".join, table.titles))
    texts = [line for line in lines if {"unit", "units"} & set(words(line))]
    if kind == "flow":  # other units in brackets are as likely to be those of the gauge's own height
        texts += _BRACKETED.findall(" ".join(lines))
    of_kind = {unit: text for text in _units_in(texts) if (unit := unit_named(text)) and unit.kind == kind}
    return next(iter(of_kind.values())) if len(of_kind) == 1 else ""


def _units_in(texts: Sequence[str]) -> list[str]:
    return [unit for _, unit in map(split_unit, texts) if unit]


def _kind(table: Table, number: int) -> Kind | None:
    return unit.kind if (unit := unit_named(_stated_unit(table, number))) else None


def _meanings(basin: Basin, bare_place: str | None) -> dict[str, list[Key]]:
    """What each header could mean. An id goes before another place's name, and both before no id."""
    by_id, by_name, bare = (defaultdict[str, list[Key]](list) for _ in range(3))
    for key in keys_of(basin):
        place = basin.places[key[0]]
        for spelling in QUANTITIES[key[1]].spellings.split():
            by_id[f"{name_key(place.id)}_{spelling}"].append(key)
            by_name[f"{name_key(place.name or place.id)}_{spelling}"].append(key)
            if bare_place in (None, place.id):
                bare[spelling].append(key)
    return {**bare, **by_name, **by_id}


def read_labels(table: Table) -> dict[str, list[Label]]:
    """Those of `LABEL_COLUMNS` that the table has."""
    labels: dict[str, list[Label]] = {}
    by_text: dict[str, Label] = {"": "assumed", **{label: label for label in NOTES}}
    for name in LABEL_COLUMNS:
        if (column := table.find(name)) is not None:
            cells = table.columns[column]
            for row in (row for row, cell in enumerate(cells) if cell.lower() not in by_text):
                raise InputError(f"{table.at(row, column)}: {unknown('label', cells[row], list(NOTES))}")
            labels[name] = [by_text[cell.lower()] for cell in cells]
    return labels
