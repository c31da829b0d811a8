"""Reading and writing tables as CSV."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import IO

from sim.errors import InputError
from sim.io.files import PathLike, reading, writing
from sim.io.tables.table import MAX_CELLS, MAX_COLUMNS, MAX_TITLE_ROWS, Row, Table, as_header, table_of

MAX_BYTES = 2**30
MAX_LINE = 2**20
_SEPARATORS = ",;\t|"


def read_csv(path: PathLike) -> Table:
    with reading(path) as file, SpooledTemporaryFile(64 * 2**20) as copy:
        _copy_within_limits(path, file, copy)
        text = io.TextIOWrapper(copy, encoding="utf-8-sig", newline="")
        try:
            return parse_csv(str(path), _lines(path, text))
        except UnicodeDecodeError:
            raise InputError(
                f"{path}: not UTF-8 text: save it as CSV UTF-8, or name it .gz if gzipped"
            ) from None


def _copy_within_limits(path: PathLike, file: IO[bytes], copy: IO[bytes]) -> None:
    """Measure it all first: parsing as far as a limit would take a minute, and gigabytes."""
    marks: Counter[str] = Counter()
    while chunk := file.read(2**20):
        copy.write(chunk)
        marks.update({mark: chunk.count(ord(mark)) for mark in f"{_SEPARATORS}\r\n" if ord(mark) in chunk})
        if copy.tell() > MAX_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_BYTES >> 30} GiB")
        if max(marks[mark] for mark in _SEPARATORS) + max(marks["\r"], marks["\n"]) > MAX_CELLS:
            raise InputError(f"{path}: is past the limit of {MAX_CELLS:,} cells")
    copy.seek(0)


def _lines(path: PathLike, text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), start=1):
        if len(line) > MAX_LINE:
            raise InputError(f"{path}:{number}: is longer than the limit of {MAX_LINE:,} characters")
        yield line


def parse_csv(file: str, lines: Iterable[str]) -> Table:
    """The separator is the one that gives the best header."""
    lines = iter(lines)
    head = list(islice(lines, MAX_TITLE_ROWS))

    def best_header(separator: str) -> int:
        rows = (line.replace('"', "").split(separator, MAX_COLUMNS) for line in head)
        return max(map(as_header, rows), default=0)

    separator = max(_SEPARATORS, key=best_header)
    return table_of(file, _rows(file, chain(head, lines), separator), separator=separator)


def _rows(file: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    ended, last = False, 0

    def to_the_end() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    reader = csv.reader(to_the_end(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if ended:  # the rest of the file went into one cell
                raise InputError(f"{file}:{last + 1}: not CSV: a quotation mark is never closed")
            yield (last := reader.line_num), cells
    except csv.Error as error:
        raise InputError(f"{file}:{last + 1}: not CSV: {error}") from None


def write_csv(path: PathLike, rows: Iterable[Iterable[str | float]]) -> None:
    """Numbers keep every digit, NaN is an empty cell, and text never becomes a spreadsheet's formula."""
    with writing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        value = re.sub(r"[\x00-\x1f]", " ", value)
        # Where a spreadsheet splits cells at semicolons, a formula could start after one too.
        return re.sub(r"(^|;)(?=[\s\"]*[-=+@])", r"\1'", value)
    return "" if value != value else repr(float(value) + 0.0).removesuffix(".0")
