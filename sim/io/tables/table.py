"""Finding the table in a file, between its titles and its closing lines."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeAlias

from sim.errors import InputError, counted, located
from sim.io.tables.headers import as_time_header, name_key, split_unit, time_header, unit_named

MAX_CELLS = 50_000_000
MAX_COLUMNS = 16_384  # as in Excel
MAX_TITLE_ROWS = 200

_PART = r"(?:\d{1,4}(?:st|nd|rd|th)?|[a-z]{3,9})"
_THEN = r"(?:[-/., ]+|(?<=\d)(?=[a-z]{3})|(?<=[a-z])(?=\d))"
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>(?:1[89]|20)\d\d[01]\d[0-3]\d|(?![a-z]+\W+[a-z]){_PART}{_THEN}{_PART}{_THEN}\d{{1,4}})",
    re.IGNORECASE,
)
"""How a date begins a cell: three parts, or eight digits."""
_DATE_CELL = re.compile(rf"(?![\d ,.]*[ ,]\d{{3}}\b){DATE.pattern}(?:$|[T ,]+\d)", re.I)  # not 1,234.5
_FIGURES = re.compile(r"[\W_]*\d[\d\W_]*")
_DATE_OR_FIGURES = re.compile(rf"{DATE.pattern}|{_FIGURES.pattern}\Z", re.IGNORECASE)
_PERIOD_TYPE = re.compile(r"(per|inst)-[a-z]+", re.IGNORECASE)


class NoTable(InputError):
    """Nothing in a file or sheet looks like a column of times."""


Row: TypeAlias = tuple[int, list[str]]
"""A line's number, and its cells."""


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as text, by column. Every table has a column of times, by which it is found."""

    file: str
    header_line: int
    header: list[str]
    lines: list[int]
    columns: list[list[str]]
    expects_point: bool
    """Whether the format itself suggests decimal points, as commas between the cells do."""
    titles: list[list[str]]
    """The rows above the header."""
    subheaders: list[list[str]]
    """The rows between the header and the values, such as those of units, formats and types."""

    def at(self, row: int, column: int) -> str:
        """A cell's place, for a message."""
        return f"{self.file}:{self.lines[row]}: {self.header[column]}"

    def quote(self, column: int, cell: str) -> str:
        """A cell's text after the first place that has it, for a message."""
        return f"{self.at(self.columns[column].index(cell), column)}: {cell[:50]!r}"

    def find(self, *keys: str) -> int | None:
        """The column whose header is one of these names, in any spelling."""
        found = [column for column, cell in enumerate(self.header) if name_key(cell) in keys]
        if len(found) > 1:
            raise self.fault(f"columns {found[0] + 1} and {found[1] + 1} are both {keys[0]!r}")
        return found[0] if found else None

    def fault(self, cause: str) -> InputError:
        """An error in the header."""
        return InputError(f"{self.file}:{self.header_line}: {cause}")


def likeness(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How much rows look like a table: by their best header, and then by how many hold a date and more."""
    dated = sum(len(cells) > 1 and _date_column(cells) is not None for cells in rows)
    return max((_names(cells) for cells in rows if len(cells) > 1), default=0), dated


def _names(cells: Sequence[str]) -> int:
    """A score for the names in a header. It is 0 unless one is that of a time, and no cell is a date."""
    if _date_column(cells) is not None or not any(map(time_header, set(cells))):
        return 0
    return sum(bool(re.search(r"[^\W\d_]{2}", cell)) + bool(cell.strip()) for cell in cells)


def _date_column(cells: Sequence[str]) -> int | None:
    return next((column for column, cell in enumerate(cells) if _DATE_CELL.match(cell[:100].strip())), None)


def table_of(file: str, rows: Iterable[Row], separator: str | None = None) -> Table:
    """Without a separator, the rows are a workbook's, which leaves out the empty cells at their ends."""
    filled = _filled(file, rows)
    head = list(islice(filled, MAX_TITLE_ROWS))
    top, header_line, header = _header(file, head)
    titles = [cells for line, cells in head if line < header_line]
    table = Table(
        file, header_line, list(header), [], [[] for _ in header], separator in (None, ","), titles, []
    )
    width = max(column for column, name in enumerate(header, start=1) if name)
    values: list[str] = []
    for line, cells in _value_rows(table, chain(head[top:], filled)):
        if not separator:  # nothing can slip sideways in a workbook, so notes beside the table do no harm
            cells = (cells + [""] * len(header))[: len(header)]
        # Some agencies write a flag after only the values that have one, and give it no name.
        flags = cells[len(header) :]
        if len(cells) < width or (flags and any(len(cell) > 1 or cell.isdigit() for cell in flags)):
            raise InputError(
                f"{file}:{line}: has {counted(len(cells), 'cell')}, and the header {len(header)}"
            )
        table.lines.append(line)
        values.extend(map(sys.intern, cells[:width]))  # most cells repeat, and then take no memory
    table.columns[:width] = [values[column::width] for column in range(width)]
    _complete_header(table)
    return table


def _header(file: str, head: list[Row]) -> tuple[int, int, list[str]]:
    """Where the table goes on in `head` after its header, the header's line, and its names."""
    if not head:
        raise NoTable(f"{file}: is empty")
    top = max(range(len(head)), key=lambda row: _names(head[row][1]))
    if _names(head[top][1]):
        return top + 1, *head[top]
    # No name says where the times are, so the dates themselves must. Titles may hold a few as well.
    dates = [_date_column(cells) for _, cells in head]
    counts = Counter(column for column in reversed(dates) if column is not None)
    if not counts:
        raise NoTable(f"{file}:{head[0][0]}: found no column of times in the first {MAX_TITLE_ROWS} rows")
    [(times, _)] = counts.most_common(1)
    top = first = dates.index(times)
    used = [column for column, cell in enumerate(head[first][1]) if cell and column != times]
    for _, cells in reversed(head[:first]):  # the header is the top row of those that fill the same columns
        if dates[top - 1] is not None or len(cells) < len(head[first][1]) or not all(cells[c] for c in used):
            break
        top -= 1
    line, cells = head[top]
    names = list(cells) if top < first else [f"column {n + 1}" * bool(c) for n, c in enumerate(cells)]
    with located(f"{file}:{line}: {names[times]}"):
        names[times] = as_time_header(names[times])
    return top + (top < first), line, names


def _value_rows(table: Table, rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out comments, repeats of the header, and the rows of words before and after the values."""
    times = [column for column, name in enumerate(table.header) if time_header(name)]
    closing: list[Row] = []
    for line, cells in rows:
        stamps = [cells[column][:100] for column in times if column < len(cells)]
        # Figures without a time are values too, unless a word such as `Total` says otherwise.
        if any(map(_DATE_OR_FIGURES.match, stamps)) or _FIGURES.fullmatch("".join(cells)):
            yield from closing  # they were not the last after all, and will be refused
            closing.clear()
            yield line, cells
        elif cells == table.header or cells[0].startswith("#") or cells in table.subheaders:
            continue
        elif table.lines or (any(stamps) and any(map(_FIGURES.fullmatch, cells))):
            closing.append((line, cells))
        else:
            table.subheaders.append(cells)
        if len(closing) + len(table.subheaders) > MAX_TITLE_ROWS:
            raise InputError(f"{table.file}:{line}: follows {MAX_TITLE_ROWS} rows that have no time")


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


def _complete_header(table: Table) -> None:
    """Add to each name what stands under it: a time's zone, or the words down to a unit."""
    for column, name in enumerate(table.header):
        below = [c for row in table.subheaders for c in row[column : column + 1] if not _PERIOD_TYPE.match(c)]
        for depth, cell in enumerate(below, start=1):
            joined, unit = " ".join([name, *filter(None, below[:depth])]).strip(), split_unit(cell)[1]
            named = split_unit(table.header[column])[1]
            if time_header(joined) if time_header(name) else unit and not named:
                table.header[column] = joined
            elif unit and named and unit_named(unit) != unit_named(named):
                raise table.fault(
                    f"column {column + 1}: is {name!r}, but the row of units below says {cell!r}"
                )
