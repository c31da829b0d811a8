import csv
from datetime import UTC, datetime

import numpy as np
import pytest

from sim.errors import InputError
from sim.io.tables.csv_files import parse_csv, read_csv, write_csv
from sim.io.tables.headers import split_unit, unit_size, zone_named
from sim.io.tables.numbers import read_numbers
from sim.io.tables.times import in_order, read_times


def numbers(*cells, separator=";"):
    table = parse_csv("t.csv", [f"time{separator}x", *(f'2025-01-01{separator}"{cell}"' for cell in cells)])
    return read_numbers(table, [1])[0].tolist()


def times(*cells, header="time", zone=None):
    table = parse_csv("t.csv", [f"{header};x", *(f"{cell};1" for cell in cells)])
    return [
        f"{t.astimezone(UTC):%Y-%m-%d %H:%M}" for t in read_times(table, zone and zone_named(zone)).values
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12,000"], [1234.5, 12_000]),
        (["1.234,5", "12.000"], [1234.5, 12_000]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1\u00a0234,5", "−4", "(12)", "1'200", "1e3"], [1234.5, -4, -12, 1200, 1000]),
        (["-1200", "-999", "-9999.0", "-999999", "Ice", "#N/A", ""], [-1200, *[np.nan] * 6]),
        (["Ssn", "BRT", "-3.4028235e+38", "9.96921E36", "n.d."], [np.nan] * 5),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_equal(numbers(*cells), values)


def test_commas_between_cells_mean_decimal_points():
    assert numbers("12,000", "1.234", separator=",") == [12_000, 1.234]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7", "1.234"], "t.csv:3: x: '1.234' could hold a decimal mark or a thousands"),
        (["1,5", "2.5"], "t.csv:2: x: '1,5' has a decimal comma, but t.csv:3"),
        (["1,23,4"], "is not a number"),
        (["inf"], "is not a number"),
    ],
)
def test_doubtful_numbers_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        numbers(*cells)


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-02-13T18:00Z", "2025-02-13 12:00-06:00", "2025/2/13 18:00:00", "13.02.2025 18:00"),
        *("2/13/2025 6:00 PM", "13Feb2025 1800", "Thursday, February 13th, 2025 12:00 CST", "20250213T1800"),
        *("13-Feb-2025 18:00 UTC", "2025-02-13 23:30 +0530", "2025-02-13 12:00 America/Chicago"),
    ],
)
def test_spellings_of_one_time(cell):
    assert times(cell) == ["2025-02-13 18:00"]


def test_one_clear_date_settles_the_order_and_24_is_midnight():
    assert times("01/02/2025", "13/02/2025 24:00") == ["2025-02-01 00:00", "2025-02-14 00:00"]
    assert times("01/02/2025", "02/13/2025")[0] == "2025-01-02 00:00"


def test_zones_and_both_clock_changes():
    assert times("2025-02-13 12:00", header="Time (UTC-6)", zone="Asia/Tokyo") == ["2025-02-13 18:00"]
    assert times("2025-07-01;07:00;CDT", header="Date;Time;tz_cd") == ["2025-07-01 12:00"]
    spring = times("2025-03-09 01:00", "2025-03-09 03:00", header="time (America/Chicago)")
    autumn = times(*(f"2025-11-02 0{hour}:00" for hour in (0, 1, 1, 2)), zone="America/Chicago")
    assert [time[-5:] for time in spring + autumn] == ["07:00", "08:00", "05:00", "06:00", "07:00", "08:00"]
    assert times("2025-03-09", "2025-03-10", zone="America/Chicago") == [
        "2025-03-09 06:00",
        "2025-03-10 06:00",
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2025", "01/03/2025"], "t.csv:2: time: '01/02/2025' could be day-first or month-first"),
        (["13/02/2025", "02/14/2025"], "is day-first, but t.csv:3"),
        (["13-Feb-64"], "four digits"),
        (["2025-03-09 02:00"], "never happened"),
        (["2025-11-02 01:00"], "happened twice"),
        (["2025-11-02 02:00", "2025-11-02 01:00", "2025-11-02 01:00"], "happened twice"),
        (["2025-02-30"], "is not a time"),
        (["45701.25"], "format the column as dates"),
        (["2025-02-13 06:00 ../x"], "is not a time"),
    ],
)
def test_doubtful_times_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells, zone="America/Chicago")


def test_a_repeated_row_counts_once_and_two_values_are_refused():
    def rows(last):
        table = parse_csv("t.csv", ["time,x", "2025-01-02,1", "2025-01-01,2", f"2025-01-02T00:00Z,{last}"])
        return in_order(table, read_times(table), read_numbers(table, [1]))

    assert rows("1.0") == [1, 0]
    with pytest.raises(InputError, match=r"t\.csv:4: time: .* already the time of line 2"):
        rows("3")


def test_the_header_is_found_under_titles_and_takes_a_row_of_units():
    lines = [
        "sep=;",
        "Flows, as exported",
        "Date;2025-05-01",
        "",
        "Date;Lake inflow;",
        ";m³/s;",
        "2025-01-01;3;",
    ]
    table = parse_csv("t.csv", lines)
    assert (table.header_line, table.lines, split_unit(table.header[1])) == (5, [7], ("lake_inflow", "m3s"))
    assert read_times(table).values == [datetime(2025, 1, 1, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("unit", "kind", "size"),
    [
        ("cumec", "flow", 35.3147),
        ("acre-ft/day", "flow", 0.504167),
        ("ML/d", "flow", 0.408735),
        ("MGD", "flow", 1.54723),
        ("m³/s", "flow", 35.3147),
        ("KCFS", "flow", 1000),
        ("hm3", "volume", 810.713),
        ("m", "level", 3.28084),
    ],
)
def test_units(unit, kind, size):
    assert unit_size(unit, kind) == pytest.approx(size, rel=1e-5)


def test_written_text_is_no_formula_and_numbers_keep_every_digit(tmp_path):
    write_csv(tmp_path / "t.csv", [["time", "=1+1", "a;@b", " -c"], ["2025-01-01", -1 / 3, 5.0, np.nan]])
    header, _ = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    assert header == ["time", "'=1+1", "a;'@b", "' -c"]
    np.testing.assert_equal(read_numbers(read_csv(tmp_path / "t.csv"), [1, 2, 3]), [[-1 / 3], [5], [np.nan]])


def test_a_footnote_is_not_a_digit():
    with pytest.raises(InputError, match=r"t\.csv:2: x: '120¹' is not a number"):
        numbers("120¹")


def test_only_seconds_have_a_fraction():
    assert times("2025-02-13T06:30:00.000Z") == ["2025-02-13 06:30"]
    for cell in "2025-02-13 06.30", "2025-02-13T06:30.5":
        with pytest.raises(InputError, match="is not a time"):
            times(cell)


def test_an_open_quotation_mark_does_not_swallow_the_rows_below():
    lines = ["time,x,note\n", '2025-01-01,1,"6 in\n', "2025-01-02,2,\n"]
    with pytest.raises(InputError, match=r"t\.csv:2: not CSV: a quotation mark is never closed"):
        parse_csv("t.csv", lines)
    assert parse_csv("t.csv", [*lines[:2], 'of rain"\n', '2025-01-02,2,"a"']).columns[1] == ["1", "2"]


def test_rows_of_text_are_not_units_without_end():
    with pytest.raises(InputError, match=r"t\.csv:202: follows 200 rows that have no time"):
        parse_csv("t.csv", ["time,x", *(f"a{n},b" for n in range(5000))])


@pytest.mark.parametrize(
    "text",
    [
        "BEGIN DATA|DATE , x|01/13/2024, 1|01/14/2024, 2|END DATA",
        "date,x|-,-|2024-01-13,1|# a remark|2024-01-14,2|Total,3|2 rows",
        "# USGS|datetime\tx|20d\t14n|2024-01-13\t1|2024-01-14\t2",
        ",x|2024-01-13,1|2024-01-14,2",
        "Messstelle;Au|Tag;x|13.01.2024;1,0|14.01.2024;2,0",
        "file,timestamp,2025-01-05T10:00:00|data,first,2024-01-13|2024-01-13,1|2024-01-14,2,E",
        "DATE TIME,x|20240113 0000,1|20240114 0000,2",
        "dateTime,x,date|2024-01-13T00:00:00,1,2024-01-13|2024-01-14T00:00:00,2,2024-01-14",
        'Date / Time,x|,PER-AVER|"13 Jan 2024, 24:00",1|"14 Jan 2024, 24:00",2',
    ],
)
def test_the_table_is_found_among_what_agencies_put_around_it(text):
    table = parse_csv("t.csv", text.split("|"))
    assert read_times(table).values == [datetime(2024, 1, day, tzinfo=UTC) for day in (13, 14)]
    assert read_numbers(table, [1])[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "rows", ["oops,1|2024-01-14,2", "2024-01-13,1|oops,2|2024-01-15,3", "2024-01-13,1|,2"]
)
def test_a_row_of_values_without_a_time_is_never_passed_over(rows):
    with pytest.raises(InputError, match="is not a time"):
        read_times(parse_csv("t.csv", ["date,x", *rows.split("|")]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_that_excel_saves(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("Date;Rhône (m³/s)\n13.01.2024;1\u00a0041,5\n", encoding=encoding)
    table = read_csv(tmp_path / "t.csv")
    assert (table.header, read_numbers(table, [1])[0].tolist()) == (["Date", "Rhône (m³/s)"], [1041.5])


def test_utf_8_is_never_read_as_windows_text(tmp_path):
    (tmp_path / "t.csv").write_text("date,x\n2024-01-13,−42\n", encoding="utf-8")
    assert read_csv(tmp_path / "t.csv").columns[1] == ["−42"]


@pytest.mark.parametrize("date", ["1/8/97", "8/1/97", "08-Jan-97", "97-01-08", "08/01/1997"])
def test_a_known_start_settles_the_century_and_the_order(date):
    start = datetime(1997, 1, 8, tzinfo=UTC)
    assert read_times(parse_csv("t.csv", ["time,x", f"{date} 0:00,1"]), start=start).values == [start]


def test_a_header_in_unknown_words_keeps_its_zone():
    assert times("2025-02-13 12:00", header="Reading taken (CST)") == ["2025-02-13 18:00"]
    with pytest.raises(InputError, match="'AEST' is not a time zone"):
        times("2025-02-13 12:00", header="Date (AEST)")


def test_hours_from_1_to_24_end_their_periods():
    assert read_times(parse_csv("t.csv", ["date,time", "13Jan2024,2300", "13Jan2024,2400"])).ending
