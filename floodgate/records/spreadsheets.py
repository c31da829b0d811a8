"""The tables of a CSV file, an Excel workbook or a HEC-DSS file, as a command's argument names them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self
from zipfile import ZipFile

from floodgate.records.dss import read_dss
from sim.errors import InputError
from sim.extras import needs_extra
from sim.io.files import PathLike, reading
from sim.io.tables.csv_files import read_csv
from sim.io.tables.table import NoTable, Row, Table, table_of

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods")

MAX_UNZIPPED = 512 * 2**20
MAX_PACKING = 100  # of a part above 16 MiB; a sheet's is about 10
MAX_ROWS = 1_048_576  # as in Excel


class Source(NamedTuple):
    """A file, and what the user says of it that it does not say itself: `[NAME=]FILE[:COLUMN]`."""

    path: str
    name: str = ""
    """A place, such as `town`, or a series, such as `town_flow_cfs`."""
    column: str = ""
    """A header or its number or, in HEC-DSS, a pathname."""

    @classmethod
    def parse(cls, argument: PathLike) -> Self:
        """A file's own name may hold `=` or `:`, so what exists goes first."""
        text = os.fspath(argument)
        name, _, rest = text.partition("=") if "=" in text else ("", "", text)
        for said, file in ("", text), (name, rest):
            for end in len(file), *(at for at, mark in enumerate(file) if mark == ":"):
                if os.path.exists(file[:end]):  # noqa: PTH110 (Path.exists raises for a name that is too long)
                    return cls(file[:end], said, file[end + 1 :])
        return cls(rest, name)

    @property
    def is_dss(self) -> bool:
        return self.path.lower().endswith(".dss")


def read_tables(source: Source) -> list[Table]:
    suffix = Path(source.path).suffix.lower()
    if suffix in OTHER_WORKBOOKS:
        raise InputError(f"{source.path}: {suffix} files are not read: save it as .xlsx or CSV")
    if source.is_dss:
        return read_dss(source.path, source.column)
    return [_read_workbook(source.path) if suffix in WORKBOOKS else read_csv(source.path)]


def read_table(argument: PathLike) -> Table:
    table, *others = read_tables(Source.parse(argument))
    if others:
        raise InputError(
            f"{table.file} and {others[0].file} cannot be one record: choose by pathname, as in "
            "FILE.dss:/*/*/*//1Day/*/, or put them onto the same steps with `floodgate curate`"
        )
    return table


def _read_workbook(path: PathLike) -> Table:
    """Of its sheets, the one that has a column of times."""
    with needs_extra("excel"):
        import openpyxl

    tables = []
    with reading(path) as file, warnings.catch_warnings(action="ignore"):  # of styles, which are not used
        try:
            _check_size(path, file)
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                name = f"{path}[{sheet.title}]"
                with suppress(NoTable):
                    tables.append(table_of(name, _rows(name, sheet)))
        except InputError:
            raise
        except Exception as error:  # zipfile and openpyxl have no error of their own for most damage
            raise InputError(f"{path}: is not an Excel workbook, or is damaged: {error}") from None
    if not tables:
        raise InputError(f"{path}: no sheet has a column of times")
    tables = [table for table in tables if len(table.lines) > 1] or tables  # a sheet of notes may hold a date
    if len(tables) > 1:
        raise InputError(f"{tables[0].file} and {tables[1].file} both hold times: keep one sheet to a file")
    return tables[0]


def _check_size(path: PathLike, file: BinaryIO) -> None:
    """By the sizes that the archive states, past which zipfile never reads."""
    with ZipFile(file) as archive:
        parts = archive.infolist()
    if sum(part.file_size for part in parts) > MAX_UNZIPPED:
        raise InputError(f"{path}: unzips to more than the limit of {MAX_UNZIPPED >> 20} MiB: save it as CSV")
    if any(part.file_size > max(16 * 2**20, MAX_PACKING * part.compress_size) for part in parts):
        raise InputError(f"{path}: a part unzips to more than {MAX_PACKING} times its size: save it as CSV")


def _rows(name: str, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if line > MAX_ROWS:
            raise InputError(f"{name}:{line}: is past the limit of {MAX_ROWS:,} rows")
        yield line, ["" if value is None else _text(value) for value in values]


def _text(value: object) -> str:
    match value:
        case float() if not value.is_integer():
            return f"{value:.16e}"  # no thousands separator can be read into this
        case timedelta():  # as 24:00 is stored
            return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
        case time():
            return _text(_to_the_minute(datetime.combine(date.min, value)) - datetime.min)
        case datetime():
            moment = _to_the_minute(value)
            return str(moment.date() if moment.time() == time() else moment)
    return str(value)


def _to_the_minute(moment: datetime) -> datetime:
    """Times filled down a column drift by fractions of a second."""
    return (moment + timedelta(seconds=30)).replace(second=0, microsecond=0)
