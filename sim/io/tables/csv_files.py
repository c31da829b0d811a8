"""Reading and writing tables as CSV."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from sim.errors import InputError
from sim.io.files import PathLike, reading, write_text
from sim.io.tables.table import MAX_CELLS, MAX_COLUMNS, MAX_TITLE_ROWS, Row, Table, likeness, table_of

MAX_BYTES = 2**30
MAX_LINE = 2**20
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the three that Excel saves; the first that fits is right
_CONTROL = re.compile(r"[\x00-\x1f]")
# Where a spreadsheet splits cells at semicolons, a formula could start after one too.
_FORMULA = re.compile(r"(?:^|;)(?=[\s\"]*[-=+@])")


def read_csv(path: PathLike) -> Table:
    from charset_normalizer import from_bytes  # here, so that writing a table does not wait for it

    readings = from_bytes(bytes(_read_within_limits(path)), cp_isolation=_ENCODINGS, threshold=100)
    decoded = min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if decoded is None or "\0" in str(decoded)[:10]:
        raise InputError(f"{path}: is not text: save it as CSV UTF-8, or name it .gz if gzipped")
    return parse_csv(str(path), _lines(path, str(decoded)))


def _read_within_limits(path: PathLike) -> bytearray:
    """Count the cells before parsing any: parsing as far as a limit would take a minute, and gigabytes."""
    data, marks = bytearray(), Counter[str]()
    with reading(path) as file:
        while chunk := file.read(2**20):
            data += chunk
            marks.update({mark: chunk.count(ord(mark)) for mark in f"{_SEPARATORS}\r\n"})
            if len(data) > MAX_BYTES:
                raise InputError(f"{path}: is larger than the limit of {MAX_BYTES >> 30} GiB")
            if max(marks[mark] for mark in _SEPARATORS) + max(marks["\r"], marks["\n"]) > MAX_CELLS:
                raise InputError(f"{path}: is past the limit of {MAX_CELLS:,} cells")
    return data


def _lines(path: PathLike, text: str) -> Iterator[str]:
    for number, line in enumerate(re.finditer(r"[^\r\n]*(?:\r\n?|\n|$)", text), start=1):
        if len(line[0]) > MAX_LINE:
            raise InputError(f"{path}:{number}: is longer than the limit of {MAX_LINE:,} characters")
        yield line[0].replace("\0", "")  # with which fixed-width exports pad their cells


def parse_csv(file: str, lines: Iterable[str]) -> Table:
    """The separator is the one that makes the first lines look most like a table."""
    lines = iter(lines)
    head = list(islice(lines, MAX_TITLE_ROWS))
    bare = [line.replace('"', "").strip("\r\n") for line in head]
    separator = max(_SEPARATORS, key=lambda mark: likeness([line.split(mark, MAX_COLUMNS) for line in bare]))
    return table_of(file, _rows(file, chain(head, lines), separator), separator)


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
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    write_text(path, text.getvalue())


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return _FORMULA.sub(lambda start: f"{start[0]}'", _CONTROL.sub(" ", value))
    return "" if value != value else repr(float(value) + 0.0).removesuffix(".0")
