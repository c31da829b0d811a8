"""The services' known faults, met through the real clients."""

import gzip
import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from floodgate.basins import Basin
from floodgate.cli import main
from tests.agencies import second, stamp
from tests.creek import POOL, RELEASE, SITE, Creek


@pytest.fixture
def creek(agencies):
    return Creek(agencies)


def on(wanted, change):
    return lambda service, query, reply: change(query, reply) if service == wanted else None


@pytest.mark.parametrize("first", [date(2025, 3, 4), date(2024, 10, 29), date(2024, 12, 26)])
def test_clock_changes_and_new_year_lose_nothing(agencies, first):
    creek = Creek(agencies, first)
    creek.basin["time_zone"] = "America/Chicago"
    for row in agencies.usgs[SITE]:
        row["time"] = pd.Timestamp(row["time"]).tz_convert("America/Chicago").isoformat()
    creek.assert_whole()
    forecasts = pd.read_csv("out/forecasts.csv.gz")
    assert list(forecasts) == ["gauge", "issue_time", "valid_time", "stage_ft", "flow_cfs"]
    assert forecasts["issue_time"].nunique() == 8
    np.testing.assert_allclose(forecasts["flow_cfs"], 60 * forecasts["stage_ft"] ** 2, rtol=3e-3)


@pytest.mark.parametrize("hours", [-1, 1])
def test_a_reply_for_a_shifted_period_is_placed_by_its_stamps(agencies, hours):
    agencies.shift = 3600 * hours
    Creek(agencies, date(2024, 12, 26)).assert_whole()


def test_shifted_stamps_are_refused(creek):
    def shift_cwms(query, reply):
        reply["values"] = [[time + 3_600_000, *rest] for time, *rest in reply["values"]]

    def shift_usgs(query, reply):
        for feature in reply["features"]:
            row = feature["properties"]
            feature["properties"] = row | {"time": stamp(second(row["time"]) - 3600)}

    for tamper in on("cwms", shift_cwms), on("usgs", shift_usgs):
        creek.agencies.tamper = tamper
        creek.assert_refused("times seem to be shifted")


def test_marks_for_no_value_are_gaps_and_a_negative_flow_is_not(creek):
    release, pool = (creek.agencies.cwms[name]["rows"] for name in (RELEASE, POOL))
    flows = creek.agencies.usgs[SITE]
    marks = [(-999, 0), (-9999, 0), (-999999, 0), (None, 0), (5e4, 17), (5e4, 5)]
    for step, mark in enumerate(marks):
        release[74 + 6 * step][1:] = mark
    pool[150][1], pool[162][1] = -1.04e38, 99_999
    for step, mark in enumerate(["-999", "-9999", "-999999", None, "Ice"]):
        flows[75 + 6 * step]["value"] = mark
    flows[111] |= {"value": "90000", "qualifier": ["ESTIMATED", "ICE"]}
    for row in flows[180:187]:
        row["value"] = "-1200"
    record = creek.record()
    np.testing.assert_allclose(
        record["lake_inflow_cfs"], creek.known.columns["lake_inflow_cfs"][12:36], atol=0.1
    )
    np.testing.assert_allclose(
        record["town_flow_cfs"][:12], creek.known.columns["town_flow_cfs"][12:24], atol=0.1
    )
    assert record["town_flow_cfs"][18] == -1200
    filled = record["filled"].fillna("")
    assert filled.str.contains("lake_release_cfs").tolist() == [True] * 6 + [False] * 18
    assert np.flatnonzero(filled.str.contains("town_flow_cfs")).tolist() == [0, 1, 2, 3, 4, 6]
    assert record["release_label"].tolist() == ["derived"] * 6 + ["real"] * 18
    assert "| filled" in Path("out/report.md").read_text()


def test_a_long_gap_is_refused_or_left_empty(creek):
    del creek.agencies.cwms[RELEASE]["rows"][120:144]
    creek.assert_refused("too long to fill: lake_release_cfs from 2025-03-09 00:00Z to 2025-03-10 00:00Z")
    assert creek.record("--keep-gaps")["lake_inflow_cfs"].isna().sum() == 4


def test_kcfs(creek):
    series, gauge = creek.agencies.cwms[RELEASE], creek.agencies.gauges["NAST1"]
    series |= {"units": "kcfs", "rows": [[t, cms / 0.3048**3 / 1000, q] for t, cms, q in series["rows"]]}
    gauge |= {"ratings": None, "forecasts": [[*row[:3], 12.5] for row in gauge["forecasts"]]}
    creek.assert_whole()
    assert set(pd.read_csv("out/forecasts.csv.gz")["flow_cfs"]) == {12_500}


@pytest.mark.parametrize("service", ["cwms", "usgs", "forecasts", "ratings", "nwps"])
def test_a_blank_unit_is_refused_and_not_kept(creek, service):
    def blank(query, reply):
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return 200, re.sub(r'(?<=[",])(cms|ft\^3/s|ft)(?=[",])', "", text)

    creek.agencies.tamper = on(service, blank)
    creek.assert_refused("names no unit")
    creek.agencies.tamper = on(None, None)
    creek.assert_whole()


def test_cwms_pages_that_overlap_or_end_on_a_repeated_cursor(creek):
    def overlap(query, reply):
        reply["next-page"] = str(int(reply["next-page"]) - 7) if "next-page" in reply else query["page"]

    creek.agencies.tamper = on("cwms", overlap)
    creek.assert_whole()


@pytest.mark.parametrize("cursor", ["100", None])
def test_cwms_pages_that_repeat_or_stop_short_are_not_kept(creek, cursor):
    creek.agencies.tamper = on("cwms", lambda query, reply: reply.update({"next-page": cursor}))
    creek.assert_refused("stop short")
    assert not list(Path("out").rglob("*.gz"))


@pytest.mark.parametrize("fault", ["cycle", "repeat", "short"])
def test_usgs_pages_that_cycle_repeat_or_stop_short_are_made_whole(creek, fault):
    def spoil(query, reply):
        for link in reply["links"]:
            link["href"] = re.sub(r"cursor=\d+", "cursor=90", link["href"])
        reply["links"] *= fault == "repeat"

    if fault == "cycle":
        creek.agencies.page_size = 247 // 13  # of 247 rows, so that the last page is exactly full
    else:
        creek.agencies.tamper = on("usgs", spoil)
    creek.assert_whole()
    assert fault != "cycle" or any("offset" in query for _, query, _ in creek.agencies.requests)


@pytest.mark.slow
@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("service", ["cwms", "usgs"])
def test_a_refusal_on_a_later_page_is_retried_or_resumed(creek, service, status):
    refusals = [status] * 2

    def refuse(query, reply):
        if refusals and query.keys() & {"page", "cursor"}:
            return refusals.pop(), {"message": "busy"}
        return None

    creek.agencies.tamper = on(service, refuse)
    creek.assert_refused(f"{status}.*run the same command again", "--retries", "0")
    assert not Path(f"out/raw/{service}").exists()
    creek.agencies.requests.clear()
    creek.assert_whole()
    assert not refusals and (service == "cwms") == any(name == "cwms" for name, *_ in creek.agencies.requests)


def test_a_second_run_asks_only_for_what_was_damaged(creek):
    creek.assert_whole()
    next(Path("out/raw/iem").iterdir()).write_bytes(b"cut")
    creek.agencies.requests.clear()
    creek.assert_whole()
    assert [name for name, *_ in creek.agencies.requests] == ["forecasts"]


def test_a_period_that_may_still_grow_is_not_cached(agencies):
    Creek(agencies, date.today() - timedelta(9)).assert_whole()
    assert [path.name for path in Path("out/raw").iterdir()] == ["nwps"]


def test_empty_replies_are_gaps_and_are_asked_for_again(creek):
    agencies = creek.agencies
    agencies.cwms[POOL]["rows"], agencies.usgs[SITE], agencies.gauges["NAST1"]["forecasts"] = [], [], []
    agencies.gauges["NAST1"]["observed"] = []
    creek.assert_refused("lake_storage_af has no value at all.*town_local_cfs has no value at all")
    Creek(agencies).assert_whole()
    assert len(pd.read_csv("out/forecasts.csv.gz")) == 160


def test_an_archive_without_forecasts_is_reported_and_not_built_on(creek):
    creek.agencies.gauges["NAST1"]["forecasts"] = []
    creek.assert_whole()
    assert "left out: town's forecasts: IEM's archive has none" in creek.fetch().stdout
    checked = CliRunner().invoke(main, "check out/forecasts.csv.gz")
    assert checked.exit_code == 2 and "has no forecast of any" in checked.stderr


def test_a_gauge_can_come_from_cwms_or_from_the_archive(creek):
    gauge, name = creek.basin["gauges"][0], "G1-TOWN.Stage.Inst.30Minutes.0.rev"
    del gauge["usgs"]
    np.testing.assert_allclose(
        creek.record()["town_flow_cfs"], creek.known.columns["town_flow_cfs"][12:36], atol=1
    )
    gauge["cwms"] = {"office": "LRN", "stage": name}
    creek.agencies.cwms[name] = {
        "units": "ft",
        "rows": [[t, 10, 0] for t, _ in creek.agencies.gauges["NAST1"]["observed"]],
    }
    assert set(creek.record()["town_flow_cfs"]) == {6000}


def test_unknown_ids_are_all_answered_from_the_catalogues(creek):
    odd = "T1-LAKE(&office=X#[.Elev-Pool.Inst.1Hour.0.rev"
    creek.basin["dams"][0]["cwms"]["elevation"] = odd
    creek.basin["gauges"][0] |= {"usgs": "03425000", "nws": "ZZZZ9"}
    creek.assert_refused(
        f"did you mean '{POOL}'.*'ZZZZ9'.*03425000: has no continuous flow.*00065 Gage height"
    )
    assert any(
        (query.get("name"), query.get("office")) == (odd, "LRN") for _, query, _ in creek.agencies.requests
    )


def test_a_site_with_two_flows_needs_a_choice(creek):
    creek.agencies.usgs[SITE] += [
        row | {"time_series_id": "b2", "value": "1"} for row in creek.agencies.usgs[SITE]
    ]
    del creek.basin["gauges"][0]["nws"]  # or the archive's observations would stand in
    creek.assert_refused(r"several flows at once \(a1, b2\)")
    creek.basin["gauges"][0]["usgs_series"] = "a1"
    creek.assert_whole()


def test_the_key_reaches_no_file_or_message(creek, monkeypatch):
    monkeypatch.setenv("API_USGS_PAT", key := "made-up-key-0123456789")
    creek.agencies.tamper = on(
        "usgs", lambda *_: (403, {"error": {"code": "API_KEY_INVALID", "message": key}})
    )
    assert key not in creek.assert_refused("API_KEY_INVALID").output
    creek.agencies.tamper = on("nwps", lambda query, reply: reply.update(note=key))
    creek.assert_whole()
    for file in filter(Path.is_file, Path("out").rglob("*")):
        assert key.encode() not in (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes())
    assert key not in str(creek.agencies.requests)
    shutil.rmtree("out")
    login = creek.agencies.root.replace("//", "//me:secret@")
    assert "secret" not in creek.assert_refused("without a login", "--iem-url", login).output


@pytest.mark.parametrize("service", ["cwms", "usgs", "nwps", "forecasts"])
def test_a_page_that_is_not_the_services_gets_a_message(creek, service):
    creek.agencies.tamper = on(service, lambda *_: (200, "<html>Down for maintenance</html>\n"))
    creek.assert_refused("^error: (CWMS|USGS|NWPS|IEM): ", "--retries", "0")


def test_the_given_basin_is_never_overwritten(creek):
    creek.assert_refused("would be overwritten", "--out", ".")


def test_a_users_own_file_in_the_folder_is_kept(creek):
    Path("out").mkdir()
    Path("out/report.md").write_text("My notes")
    creek.assert_refused("report.md: is not .*--force")
    assert Path("out/report.md").read_text() == "My notes" and not creek.agencies.requests
    creek.assert_whole("--force")


def test_a_zipped_reply_is_read_and_limited_by_its_unzipped_size(creek):
    creek.agencies.headers = {"Content-Encoding": "gzip"}
    creek.agencies.tamper = lambda *_: (200, gzip.compress(b" " * (2**26 + 1), 1))
    creek.assert_refused("the reply is larger than the limit of 64 MiB")
    creek.agencies.tamper = lambda service, query, reply: (
        200,
        gzip.compress((reply if isinstance(reply, str) else json.dumps(reply)).encode()),
    )
    creek.assert_whole()


def test_a_reply_shorter_than_its_stated_length_is_not_kept(creek):
    creek.agencies.headers = {"Content-Length": "1000000"}
    creek.assert_refused("IncompleteRead.*run the same command again", "--retries", "0")
    assert not Path("out/raw").exists()


@pytest.mark.parametrize(("retry_after", "waits"), [(None, [1, 2]), ("7", [7, 7]), ("331", [])])
def test_usgs_is_retried_after_the_wait_that_it_asks_for(creek, monkeypatch, retry_after, waits):
    monkeypatch.setattr("time.sleep", (slept := []).append)
    creek.agencies.headers = {"Retry-After": retry_after} if retry_after else {}
    creek.agencies.tamper = on("usgs", lambda *_: (429, {"message": "busy"}))
    creek.assert_refused("429", "--retries", "2")
    assert slept == waits


def test_the_services_own_replies(agencies, shared):
    from floodgate.records.agencies import corps, iem, nwps, usgs
    from floodgate.records.agencies.service import Service

    def answering(*names):
        replies = [(shared / "data" / "agency-replies" / name).read_text() for name in names]
        agencies.recorded = [
            text.replace("https://api.waterdata.usgs.gov", agencies.root) for text in replies
        ]

    def days(*first, count=1):
        return datetime(*first, tzinfo=UTC), datetime(*first, tzinfo=UTC) + timedelta(count)

    root = Service("Any", agencies.root, Path("raw"), 0)
    cwms = replace(root, root=f"{agencies.root}/cwms-data")

    answering("cwms/timeseries_page1.json", "cwms/timeseries_page2.json")
    pool = corps.fetch_series(cwms, "SWT", POOL, "elevation_ft", *days(2018, 1, 5, count=31)).series
    assert (len(pool), pool.begins[0], pool.values[0]) == (745, 1515110400, pytest.approx(871.22))
    answering("cwms/lrn_center_hill_empty.json")
    assert not len(corps.fetch_series(cwms, "LRN", RELEASE, "release_cfs", *days(2026, 8, 1)).series)
    answering("cwms/lrn_center_hill_pool_first24.json")
    with pytest.raises(ValueError, match="stop short, after 24 of 43825"):
        corps.fetch_series(cwms, "LRN", POOL, "elevation_ft", *days(2021, 1, 1))

    sample = json.loads((shared / "data/agency-replies/usgs/usgs_continuous_items.json").read_text())
    rows = [feature["properties"] for feature in sample["features"]]
    answering("usgs/usgs_continuous_items.json", *["usgs/continuous_empty.json"] * 2)
    flow = usgs.fetch_flow(
        root, SITE, None, *days(*map(int, rows[0]["time"][:10].split("-")), count=2)
    ).series
    assert flow.values.tolist() == [float(row["value"]) for row in rows]

    answering("iem/iem_hml_forecasts_eadm7_2022_recorded.csv")
    issued = iem.fetch_forecasts(root, "EADM7", *days(2022, 10, 1))
    assert issued.shape == (56, 4) and np.isnan(issued[:, 3]).all()
    assert issued[0, :3].tolist() == [second("2022-10-01T15:53Z"), second("2022-10-01T18:00Z"), -1.1]
    answering("iem/iem_hml_obs_memt1_2022_recorded.csv")
    assert iem.fetch_observed(root, "MEMT1", *days(2022, 10, 21))["stage_ft"].series.values[0] == -10.73

    answering("nwps/gauge-AAIT2.json")
    gauge = Basin.model_validate(Creek(agencies).basin).gauges[0].model_copy(update={"nws": "AAIT2"})
    revised = nwps.revise_gauge(replace(root, root=f"{agencies.root}/nwps/v1"), gauge)
    assert revised.gauge.stages_ft == {"minor": 13, "moderate": 14, "major": 18} and not revised.rating_is_nws


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_impossible_numbers_are_gaps(creek, agencies):
    points = agencies.gauges["NAST1"]["ratings"]["data"]
    points[5]["flow"], points[9]["flow"], points[12]["flow"] = 1e9, 1e13, 1e308
    agencies.cwms[POOL]["rows"][100][2] = 1e30
    creek.assert_whole()
    assert (
        len(json.loads(Path("out/basin.json").read_text())["gauges"][0]["rating_ft_cfs"]) == len(points) - 3
    )


@pytest.mark.parametrize("time", [None, 1e21])
def test_a_value_without_a_time_is_refused(creek, agencies, time):
    agencies.tamper = on("cwms", lambda _, reply: reply["values"][0].__setitem__(0, time))
    agencies.page_size = 1000
    creek.assert_refused("a value without a time")


@pytest.mark.parametrize("service", ["cwms", "nwps", "forecasts"])
def test_a_reply_past_the_limit_is_refused(creek, agencies, service):
    agencies.tamper = on(service, lambda *_: (200, b" " * (2**26 + 1)))
    creek.assert_refused("the reply is larger than the limit of 64 MiB")


@pytest.mark.parametrize("service", ["cwms", "usgs", "nwps"])
def test_a_reply_nested_too_deep_is_refused(creek, agencies, service):
    agencies.tamper = on(service, lambda *_: (200, "[" * 100_000))
    creek.assert_refused("RecursionError", "--retries", "0")
