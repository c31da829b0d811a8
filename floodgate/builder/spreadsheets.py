"""A table from a CSV file or an Excel workbook."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from sim.errors import InputError
from sim.extras import needs_extra
from sim.files import PathLike, reading
from sim.tables.table import NoTable, Row, Table, read_csv, table_of

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods")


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
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                try:
                    tables.append(table_of(f"{path}[{sheet.title}]", _rows(sheet)))
                except NoTable:
                    continue
        except InputError:
            raise
        except (BadZipFile, KeyError, ParseError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is not an Excel workbook, or is damaged: {error}") from None
    if not tables:
        raise InputError(f"{path}: no sheet has a header with a column 'time' or 'date'")
    if len(tables) > 1:
        raise InputError(f"{tables[0].file} and {tables[1].file} both hold times: keep one sheet to a file")
    return tables[0]


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        yield line, [_text(value) for value in values]


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case float() if not value.is_integer():
            return f"{value:.16e}"  # no thousands separator can be read into this
        case datetime():
            # Times filled down a column drift by fractions of a second.
            moment = (value + timedelta(seconds=30)).replace(second=0, microsecond=0)
            return str(moment.date() if moment.time() == time() else moment)
    return str(value)
