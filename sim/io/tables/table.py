"""Finding the table in a file, under its title and among its empty rows."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeAlias

from sim.errors import InputError
from sim.io.tables.headers import name_key, split_unit, time_header, unit_named

MAX_CELLS = 50_000_000
MAX_COLUMNS = 16_384  # as in Excel
MAX_TITLE_ROWS = 100
_BATCH = 200


class NoTable(InputError):
    """Nothing in a file or sheet looks like a header."""


Row: TypeAlias = tuple[int, list[str]]
"""A line's number, and its cells."""


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as text, by column. Every table has a column of times, by which its header is found."""

    file: str
    header_line: int
    header: list[str]
    lines: list[int]
    columns: list[list[str]]
    expects_point: bool
    """Whether the format itself suggests decimal points, as commas between the cells do."""

    def at(self, row: int, column: int) -> str:
        """A cell's place, for a message."""
        return f"{self.file}:{self.lines[row]}: {self.header[column]}"

    def find(self, *keys: str) -> int | None:
        """The column whose header is one of these names, in any spelling."""
        found = [column for column, cell in enumerate(self.header) if name_key(cell) in keys]
        if len(found) > 1:
            raise self.fault(f"columns {found[0] + 1} and {found[1] + 1} are both {keys[0]!r}")
        return found[0] if found else None

    def fault(self, cause: str) -> InputError:
        """An error in the header."""
        return InputError(f"{self.file}:{self.header_line}: {cause}")


def as_header(cells: Sequence[str]) -> int:
    """How many names a row has, if one is that of a time. A title such as `Date,2025-02-13` has fewer."""
    if not any(len(cell) < 100 and time_header(cell) for cell in set(cells)):
        return 0
    return sum(bool(re.search(r"[^\W\d_]{2}", cell)) + bool(cell.strip()) for cell in cells)


def table_of(file: str, rows: Iterable[Row], separator: str | None = None) -> Table:
    """Without a separator, the rows are a workbook's, which leaves out the empty cells at their ends."""
    filled = _filled(file, rows)
    head = list(islice(filled, MAX_TITLE_ROWS))
    if not head:
        raise NoTable(f"{file}: is empty")
    first = max(range(len(head)), key=lambda row: as_header(head[row][1]))
    header_line, header = head[first]
    if not as_header(header):
        raise NoTable(
            f"{file}:{header_line}: found no header with a column 'time' or 'date' in the first "
            f"{MAX_TITLE_ROWS} rows"
        )
    table = Table(file, header_line, list(header), [], [[] for _ in header], separator in (None, ","))
    width = max(column for column, name in enumerate(header, start=1) if name)
    batch: list[list[str]] = []
    for line, cells in chain(head[first + 1 :], filled):
        if not separator:  # nothing can slip sideways in a workbook, so notes beside the table do no harm
            cells = (cells + [""] * len(header))[: len(header)]
            if not any(cells):
                continue
        if len(cells) < width or any(cells[len(header) :]):
            raise InputError(f"{file}:{line}: has {len(cells)} cells, and the header {len(header)}")
        above_values = not table.lines and line <= header_line + MAX_TITLE_ROWS
        if above_values and cells != header and not any(re.match(r"\d|.*\d{4}", c[:99]) for c in cells):
            _add_units(table, cells)
        elif cells != header:
            table.lines.append(line)
            batch.append(cells[:width])
            if len(batch) == _BATCH:
                _add_rows(table, batch)
    _add_rows(table, batch)
    return table


def _add_rows(table: Table, batch: list[list[str]]) -> None:
    for column, cells in zip(table.columns, zip(*batch, strict=True), strict=False):
        column.extend(map(sys.intern, cells))  # most cells repeat, and then take no memory
    batch.clear()


def _filled(file: str, rows: Iterable[Row]) -> Iterator[Row]:
    count = 0
    for line, cells in rows:
        count += len(cells) or 1
        if count > MAX_CELLS:
            raise InputError(f"{file}:{line}: is past the limit of {MAX_CELLS:,} cells")
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{file}:{line}: is past the limit of {MAX_COLUMNS:,} columns")
        if any(cells := list(map(str.strip, cells))):
            yield line, cells


def _add_units(table: Table, units: Sequence[str]) -> None:
    """From a row of units under the header."""
    for column, (name, unit) in enumerate(zip(table.header, units, strict=False)):
        _, named = split_unit(name)
        if not named:
            joined = f"{name} {unit}".strip()
            table.header[column] = joined if time_header(joined) or not time_header(name) else name
        elif unit and unit_named(unit) != unit_named(named):
            raise table.fault(f"column {column + 1}: is {name!r}, but the row of units below says {unit!r}")
