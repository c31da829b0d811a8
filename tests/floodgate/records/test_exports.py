"""Files in the shapes that agencies export. Those in `files/` are made up."""

import shlex
import shutil
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from floodgate.basins import load_basin
from floodgate.cli import main
from floodgate.records.issued import Forecasts
from floodgate.records.record import read_record
from floodgate.records.spreadsheets import read_table
from sim.errors import InputError
from sim.io.tables.times import read_times

TOWN = np.array([410, 520, 2630, 1740, 850, 460])
METRIC = TOWN / 10 / 0.3048**3
WITH_GAP = np.where(TOWN == 850, 1100, TOWN)  # filled by a straight line
DAYS = [datetime(2024, 1, day) for day in range(13, 19)]


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(autouse=True)
def basin(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("files"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    run("init creek")
    return load_basin("creek/basin.json")


def lake(end_of_day=False):
    """Six days whose storage follows from their flows."""
    gain = (TOWN - 300) * 86400 / 43560
    storage = 40_000 + gain.cumsum() - (0 if end_of_day else gain)
    columns = {"lake_inflow_cfs": TOWN, "lake_release_cfs": 300, "lake_storage_af": storage}
    return pd.DataFrame(columns | {"town_local_cfs": TOWN / 2}, pd.Index(DAYS, name="date"))


def assert_is_the_lake(record):
    assert [time.date() for time in record.times] == [day.date() for day in DAYS]
    for name, values in lake().items():
        np.testing.assert_allclose(record.columns[name], values, rtol=1e-6)


@pytest.mark.parametrize("header", ["date", "period ending"])
@pytest.mark.parametrize("end_of_day", [False, True])
def test_the_balance_shows_which_end_of_the_day_a_storage_is_of(basin, header, end_of_day):
    lake(end_of_day).to_csv("r.csv", index_label=header)
    assert_is_the_lake(read_record("r.csv", basin))


def test_folsoms_storage_at_the_days_end(shared):
    folder = shared / "cases" / "folsom"
    record = read_record(folder / "end-of-day.csv", load_basin(folder / "basin.json"))
    assert record.columns["FOL_storage_af"][record.row_at(date(2017, 2, 7))] == 448_482


def test_folsoms_evaporation_is_read_and_its_local_flow_is_never_assumed(shared):
    folder = shared / "cases" / "folsom"
    basin = load_basin(folder / "basin.json")
    with pytest.raises(InputError, match=r"no column fair_oaks_local_cfs .*FOL_evaporation_cfs.*of zeros"):
        read_record(folder / "with-evaporation.csv", basin)
    pd.read_csv(folder / "with-evaporation.csv").assign(fair_oaks_local_cfs=0).to_csv("r.csv", index=False)
    assert read_record("r.csv", basin).columns["FOL_evaporation_cfs"][:2].tolist() == [9, 0]


def test_days_stamped_24_00_volumes_a_day_and_columns_that_are_not_used(basin):
    frame = lake(end_of_day=True).rename(index=lambda day: f"{day:%d%b%Y} 24:00")
    frame["lake outflow (af)"] = frame.pop("lake_release_cfs") * 86400 / 43560
    frame.assign(lake_rain_in=1, lake_evap_ft=0.1, lake_toc_sto_af=9, lake_spill_cfs="x").to_csv("r.csv")
    assert_is_the_lake(record := read_record("r.csv", basin))
    assert len(record.columns) == 4


def test_a_code_in_a_record_is_a_named_gap_unless_it_is_kept(basin):
    frame = lake()
    frame.loc[DAYS[4], "town_local_cfs"] = 998877
    frame.to_csv("r.csv")
    record = read_record("r.csv", basin)
    assert np.isnan(record.columns["town_local_cfs"][4])
    assert record.notes[0].startswith("r.csv:6: town_local_cfs: 998877.0 is far outside its series")
    frame.assign(keep=["", "", "", "", "yes", ""]).to_csv("r.csv")
    assert read_record("r.csv", basin).columns["town_local_cfs"][4] == 998877


def members(forecasts, day, place="lake"):
    issue = forecasts.latest(place, datetime(2024, 1, day, tzinfo=UTC))
    return issue and [round(series.values[0]) for series in issue.members.values()]


def test_the_nws_ensembles_in_a_file_and_in_a_folder(basin):
    assert [members(Forecasts("hefs-wide.csv", basin), day) for day in (7, 8)] == [None, [1100, 1200, 1300]]
    Path("hefs").mkdir()
    text = Path("hefs-wide.csv").read_text()
    Path("hefs/b.csv").write_text(text)
    Path("hefs/a.csv").write_text(text.replace("01-08", "01-09").replace(",1.", ",2."))
    assert [members(Forecasts("hefs", basin), day)[0] for day in (8, 9)] == [1100, 2100]


@pytest.mark.parametrize(
    ("header", "argument"),
    [("lake_inflow_cfs_1,lake_inflow_cfs_2", "e.csv"), ("1980,1981", "lake_inflow_cfs=e.csv")],
)
def test_members_in_columns(basin, header, argument):
    Path("e.csv").write_text(f"time,{header}\n2024-01-08 00:00,5,6\n2024-01-08 06:00,7,8\n")
    assert members(Forecasts(argument, basin), 8) == [5, 6]


def test_a_record_is_not_taken_for_a_forecast(basin):
    with pytest.raises(InputError, match="has no column 'issue_time'"):
        Forecasts("lake.csv", basin)


def write_dss(series, zone=""):
    """Each is a pathname, values, a unit and a type, stamped at the ends of `DAYS`."""
    hecdss = pytest.importorskip("hecdss")
    hecdss.HecDss.set_global_debug_level(0)
    with hecdss.HecDss("r.dss") as dss:
        for path, values, units, kind in series:
            times = [day + timedelta(days=1) for day in DAYS]
            about = {"units": units, "data_type": kind, "path": path, "time_zone_name": zone}
            dss.put(hecdss.RegularTimeSeries.create(list(values), times, **about))


def write_lake_dss():
    inflow, release, storage, local = lake(end_of_day=True).to_numpy().T
    write_dss(
        [
            ("/CREEK/LAKE/FLOW-IN//1Day/OBS/", inflow, "CFS", "PER-AVER"),
            ("/CREEK/LAKE/FLOW-OUT//1Day/OBS/", release * 0.3048**3, "CMS", "PER-AVER"),
            ("/CREEK/LAKE/STOR//1Day/OBS/", storage, "AC-FT", "INST-VAL"),
            ("/CREEK/TOWN/FLOW-LOCAL//1Day/OBS/", local, "CFS", "PER-AVER"),
        ]
    )


def test_a_dss_file_is_a_record_and_is_left_as_it_was(basin):
    write_lake_dss()
    before = Path("r.dss").read_bytes()
    assert_is_the_lake(read_record("r.dss", basin))
    assert Path("r.dss").read_bytes() == before
    with pytest.raises(InputError, match="has no time series /A/B/C//1DAY/F/; it has /CREEK/LAKE/FLOW-IN"):
        read_record("r.dss:/A/B/C//1Day/F/", basin)
    Path("r.dss").write_text("time,flow\n" * 500)
    with pytest.raises(InputError, match="is not a file of HEC-DSS version 7"):
        read_record("r.dss", basin)


@pytest.mark.parametrize(
    ("zone", "name"), [("EST", b"PST"), ("Etc/GMT+1", b"GMT-08:00"), ("Etc/GMT+1", b"Etc/GMT+8")]
)
def test_a_dss_series_keeps_its_zone_by_any_name(zone, name):
    """The Corps' Java programs write names that its Python library cannot, so they are put in afterwards."""
    write_dss([("/CREEK/TOWN/FLOW//1Day/OBS/", TOWN, "CFS", "INST-VAL")], zone)
    Path("r.dss").write_bytes(Path("r.dss").read_bytes().replace(zone.encode(), name))
    assert read_times(read_table("r.dss")).values[0] == datetime(2024, 1, 14, 8, tzinfo=UTC)


def test_a_dss_file_that_crashes_or_stalls_the_library_is_refused(basin, monkeypatch):
    write_lake_dss()
    monkeypatch.setattr("floodgate.records.dss._DUMP", "library.py")
    Path("library.py").write_text("import os; os._exit(139)")
    with pytest.raises(InputError, match=r"r\.dss: .*is damaged: the library crashed"):
        read_record("r.dss", basin)
    monkeypatch.setattr("floodgate.records.dss.SECONDS", 0.1)
    Path("library.py").write_text("import time; time.sleep(60)")
    with pytest.raises(InputError, match=r"r\.dss: .*still reading it after 0\.1 s"):
        read_record("r.dss", basin)


def test_a_workbooks_column_of_clock_times_may_drift():
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (
        ["Date", "Time", "x"],
        [DAYS[0], time(5, 59, 59, 996_000), 1],
        [DAYS[0], time(12, 0, 0, 4000), 2],
    ):
        book.active.append(row)
    book.save("a.xlsx")
    assert [f"{each:%H:%M:%S}" for each in read_times(read_table("a.xlsx")).values] == [
        "06:00:00",
        "12:00:00",
    ]


@pytest.mark.parametrize("version", ["HEFS", "T:20240112-1200|HEFS"])
def test_a_dss_collection_is_an_ensemble(basin, version):
    write_dss((f"/CREEK/X1/FLOW//1Day/C:00000{n}|{version}/", TOWN * n, "CFS", "PER-AVER") for n in (1, 2))
    forecasts = Forecasts("lake_inflow_cfs=r.dss:/CREEK/X1/FLOW//1Day/C:*/", basin)
    assert [members(forecasts, day) for day in (12, 13)] == [None, [410, 820]]


CURATE = "curate --basin creek/basin.json --step-hours 24 --out out"


def town(basin, argument):
    run(f"{CURATE} lake.csv {argument}")
    record = read_record("out/record.csv.gz", basin)
    assert [time.date() for time in record.times] == [day.date() for day in DAYS]
    return record.columns["town_flow_cfs"]


@pytest.mark.parametrize(
    ("file", "flows"),
    [
        *(
            (file, TOWN)
            for file in ("closing-line", "dash-for-unit", "dssvue", "stamped-2400", "unnamed-dates")
        ),
        *(
            (file, WITH_GAP)
            for file in ("cdec-times", "gap-3e38", "gap-ssn", "missing-901", "missing-998877")
        ),
        ("windows-1252", METRIC),
    ],
)
def test_a_file_whose_header_says_what_it_holds(basin, file, flows):
    np.testing.assert_allclose(town(basin, f"town={file}.csv"), flows, atol=0.01)
    assert ("is far outside its series" in Path("out/report.md").read_text()) == file.startswith("missing")


@pytest.mark.parametrize(
    ("file", "flows"),
    [
        ("cdec.csv", WITH_GAP),
        ("dataquery.csv", TOWN),
        ("nrfa.csv", METRIC),
        ("usgs.csv", TOWN),
        ("usgs.rdb", TOWN),
    ],
)
def test_an_export_is_read_with_the_argument_that_its_refusal_shows(basin, file, flows):
    refusal = run(f"{CURATE} lake.csv town=export-{file}", status=2)
    shown = refusal.rpartition(" as in ")[2].strip()
    assert "its columns are 1 " in refusal and f"town_flow_cfs=export-{file}:" in shown
    for argument in shown, f"town_flow_cfs=export-{file}":
        np.testing.assert_allclose(town(basin, argument), flows, atol=0.01)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("town_flow_cfs=two.csv", "say which column is town_flow_cfs, as town_flow_cfs=two.csv:COLUMN"),
        ("town_flow_cfs=two.csv:c", "has no single column 'c': its columns are 1 'date', 2 'a', 3 'b'"),
        ("town_flow_m3s=export-cdec.csv", "is in CFS, and not in m3s"),
        ("twon=two.csv", "did you mean 'town'"),
    ],
)
def test_an_argument_that_does_not_settle_it(argument, message):
    Path("two.csv").write_text("date,a,b\n2024-01-13,1,2\n2024-01-14,3,4\n")
    assert message in run(f"{CURATE} lake.csv {argument}", status=2)


def test_curation_finds_end_of_day_storage_in_a_file_of_its_own(basin):
    frame = lake(end_of_day=True)
    frame.pop("lake_storage_af").rename("VALUE").to_csv("s.csv")
    frame.to_csv("r.csv")
    run(f"{CURATE} r.csv lake_storage_af=s.csv")
    assert_is_the_lake(read_record("out/record.csv.gz", basin))


def test_a_derived_inflow_includes_what_evaporated(basin):
    lake().drop(columns="lake_inflow_cfs").assign(lake_evap_cfs=9).to_csv("r.csv")
    run(f"{CURATE} r.csv")
    np.testing.assert_allclose(
        read_record("out/record.csv.gz", basin).columns["lake_inflow_cfs"], TOWN[:5] + 9
    )


def test_curation_takes_a_dss_series_by_pathname(basin):
    write_dss([(f"/CREEK/G{n}/FLOW//1Day/OBS/", TOWN * n, "CFS", "PER-AVER") for n in (1, 2)])
    np.testing.assert_allclose(town(basin, "town_flow_cfs=r.dss:/creek/g1/flow/01Jan2024/1Day/obs/"), TOWN)


def test_check_knows_an_ensemble_without_issue_times():
    assert "forecasts for lake; members: 3" in run("check --basin creek/basin.json hefs-wide.csv")


def test_check_names_a_code():
    lake().replace(425, -901).to_csv("r.csv")
    assert "note: r.csv:6: town_local_cfs: -901.0 is far outside" in run(
        "check --basin creek/basin.json r.csv"
    )
