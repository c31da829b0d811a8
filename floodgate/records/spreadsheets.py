"""A table from a CSV file or an Excel workbook."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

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
# What zipfile and openpyxl raise for a damaged file: they have no error of their own for most of it.
_DAMAGE = (
    BadZipFile,
    ParseError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RuntimeError,
)


def read_table(path: PathLike) -> Table:
    """Of a workbook's sheets, the one that has a column of times."""
    suffix = Path(path).suffix.lower()
    if suffix in OTHER_WORKBOOKS:
        raise InputError(f"{path}: {suffix} files are not read: save it as .xlsx or CSV UTF-8")
    if suffix not in WORKBOOKS:
        return read_csv(path)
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
        except _DAMAGE as error:
            raise InputError(f"{path}: is not an Excel workbook, or is damaged: {error}") from None
    if not tables:
        raise InputError(f"{path}: no sheet has a header with a column 'time' or 'date'")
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
        case datetime():
            # Times filled down a column drift by fractions of a second.
            moment = (value + timedelta(seconds=30)).replace(second=0, microsecond=0)
            return str(moment.date() if moment.time() == time() else moment)
    return str(value)
