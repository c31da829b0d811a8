import gzip
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from floodgate.basins import Basin
from floodgate.records.record import read_record, write_record
from sim.errors import InputError


@pytest.fixture
def read(tmp_path, description):
    def read(lines):
        (tmp_path / "r.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_record(tmp_path / "r.csv", Basin.model_validate(description))

    return read


def test_a_day_is_the_records_own_day(read, record_lines):
    record = read(record_lines)
    assert record.step_hours == 6
    assert record.row_at(date(2020, 1, 3)) == 8
    assert record.row_at(datetime(2020, 1, 3, 6)) == 9
    assert record.row_at(datetime(2020, 1, 3, 8, tzinfo=UTC)) == 8
    assert record.series("upper", "release_cfs", range(8, 10)).tolist() == [408, 409]
    assert record.label(range(80)) == "assumed"


def test_an_untidy_file_reads_as_the_clean_one(read, record_lines):
    header, *rows = record_lines
    untidy = ["\ufeff" + header.upper().replace(",", ", ") + ",Remarks\r", "", ",,,"]
    record, clean = read(untidy + [f"{row},rain\r" for row in reversed(rows)]), read(record_lines)
    assert record.times == clean.times
    np.testing.assert_equal(record.columns, clean.columns)


def test_a_written_record_reads_back(tmp_path, description, read, record_lines):
    record = read(record_lines)
    record.columns["town_local_cfs"][3] = np.nan
    write_record(tmp_path / "r.csv.gz", record.times, {"label": "derived"}, record.columns)
    again = read_record(tmp_path / "r.csv.gz", Basin.model_validate(description))
    assert gzip.decompress((tmp_path / "r.csv.gz").read_bytes()).startswith(b"time,label,")
    assert (again.times, again.label(range(80))) == (record.times, "derived")
    np.testing.assert_equal(again.columns, record.columns)


@pytest.mark.parametrize(
    ("line", "old", "new", "message"),
    [
        (1, "upper_inflow_cfs", "uper_inflow_cfs", "column 2: .*did you mean 'upper_inflow_cfs'"),
        (1, "lower_storage_af", "lower_storage", "column 9: .*did you mean 'lower_storage_af'"),
        (1, "town_local_cfs", "rain", "has no column town_local_cfs"),
        (1, "lower_storage_af", "upper_inflow_cfs", "columns 2 and 9 are both"),
        (1, "lower_storage_af", "lower_storage_cfs", "column 9: 'cfs' is not a unit of volume"),
        (5, ",700,", ",seven,", "lower_release_cfs: 'seven' is not a number"),
        (5, ",700,", ",1e999,", "lower_release_cfs: '1e999' is larger"),
        (5, ",700,", ",1,700,", "has 10 cells, and the header 9"),
        (5, "2020-01-01T18:00-08:00", "01/02/2020", "time: '01/02/2020' could be day-first or month-first"),
        (5, "T18", "T12", "time: .* is already the time of line 4"),
        (5, "T18", "T17", "time: is 5:00:00 after line 4"),
    ],
)
def test_a_fault_is_named_by_file_line_and_column(read, record_lines, line, old, new, message):
    record_lines[line - 1] = record_lines[line - 1].replace(old, new)
    with pytest.raises(InputError, match=f"r.csv:{line}: {message}"):
        read(record_lines)


@pytest.mark.parametrize("cell", ["", "NaN", "-9999"])
def test_a_missing_value_matters_only_where_it_is_needed(read, record_lines, cell):
    record_lines[10] = record_lines[10].replace(",700,", f",{cell},")
    record = read(record_lines)
    assert record.series("lower", "release_cfs", range(9)).tolist() == [700] * 9
    with pytest.raises(InputError, match=r"r\.csv:11: lower_release_cfs: has no value"):
        record.series("lower", "release_cfs", range(5, 15))


def test_a_window_never_spans_a_gap(read, record_lines):
    record = read(record_lines[:21] + record_lines[25:])
    assert record.rows_from(0, 20) == range(20)
    assert record.rows_before(22, 10) == range(20, 22)
    with pytest.raises(InputError, match=r"r\.csv:21: no row follows for 2020-01-06T00:00"):
        record.rows_from(0, 21)
    with pytest.raises(InputError, match="has no row at 2020-01-06; it runs from 2020-01-01"):
        record.row_at(date(2020, 1, 6))


def test_si_units_and_a_european_spreadsheet(read, record_lines):
    clean, metre = read(record_lines), 0.3048
    sizes = {"cfs": ("m³/s", metre**3), "ft": ("m", metre), "af": ("hm3", 43560 * metre**3 / 1e6)}
    columns = [(name.rpartition("_"), values) for name, values in clean.columns.items()]
    header = [f"{name.replace('_', ' ').title()} [{sizes[unit][0]}]" for (name, _, unit), _ in columns]
    lines = ["Creek flows", "", ";".join(["Date/Time (UTC-8)", *header])]
    for row, time in enumerate(clean.times):
        cells = [f"{values[row] * sizes[unit][1]:.8f}".replace(".", ",") for (_, _, unit), values in columns]
        lines.append(";".join([f"{time:%d.%m.%Y %H:%M}", *cells]))
    record = read(lines)
    assert record.times == clean.times
    for name, values in clean.columns.items():
        np.testing.assert_allclose(record.columns[name], values, rtol=1e-7)


def test_a_workbook_reads_as_the_csv_file(tmp_path, description, read, record_lines):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me first"])
    sheet, (header, *rows) = book.create_sheet("Flows"), (line.split(",") for line in record_lines)
    for cells in [["Creek flows"], [], header]:
        sheet.append(cells)
    for time, *cells in rows:
        drift = timedelta(milliseconds=3)
        sheet.append(
            [datetime.fromisoformat(time).replace(tzinfo=None) - drift, *map(float, cells), None, "a note"]
        )
    book.save(tmp_path / "r.xlsx")
    basin = Basin.model_validate(description | {"time_zone": "America/Los_Angeles"})
    record, clean = read_record(tmp_path / "r.xlsx", basin), read(record_lines)
    assert record.times == clean.times and record.lines[0] == 4
    np.testing.assert_equal(record.columns, clean.columns)
    (tmp_path / "r.xlsx").write_text(record_lines[0])
    with pytest.raises(InputError, match="is not an Excel workbook"):
        read_record(tmp_path / "r.xlsx", basin)


def test_times_that_end_their_steps(read, record_lines):
    record = read([record_lines[0].replace("time", "period ending"), *record_lines[1:]])
    row = record.row_at(datetime(2020, 1, 1, 6))
    assert (record.columns["upper_release_cfs"][row], record.columns["lower_storage_af"][row]) == (
        402,
        21_001,
    )


def test_a_true_minus_999_is_not_written_as_a_gap(tmp_path, description, read, record_lines):
    record = read(record_lines)
    record.columns["town_local_cfs"][3] = -999
    write_record(tmp_path / "w.csv", record.times, {}, record.columns)
    again = read_record(tmp_path / "w.csv", Basin.model_validate(description))
    assert again.columns["town_local_cfs"][3] == pytest.approx(-999, abs=0.02)


def test_a_lakes_evaporation_is_a_flow(read, record_lines):
    header, *rows = record_lines
    record = read([f"{header},UPPER_EVAP_CFS", *(f"{row},9" for row in rows)])
    assert record.series("upper", "evaporation_cfs", range(2)).tolist() == [9, 9]
