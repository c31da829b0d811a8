"""Files far past a limit are refused by name, by a command that has 1 GB."""

import gzip
import io
import json
import os
import sys
import zipfile

import pytest

from floodgate.basins.starter import BASIN
from floodgate.cli.init import write_starter
from floodgate.records import spreadsheets
from sim import tasks
from sim.errors import InputError
from sim.io.tables import csv_files
from tests.basins import one_dam
from tests.commands import run
from tests.reservoirs import pair

pytestmark = pytest.mark.memory

HEADER = b"time,lake_inflow_cfs,town_local_cfs\n"


def refusal(file, command="check"):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap")
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    done = run("floodgate", command, file, preexec_fn=cap, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 2 and f"error: {file}" in done.stderr, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (lambda: one_dam() | {"routes": one_dam()["routes"] * 200_000}, "routes: should have at most 100200"),
        (lambda: one_dam() | {"dams": one_dam()["dams"] * 5000}, "dams: should have at most 200 items"),
        (lambda: one_dam(release_cost=[0] * 5_000_000), "dams[0].release_cost[0]: should be an object"),
        (lambda: one_dam() | dict.fromkeys(map(str, range(200_000))), "fields, and the limit is 1,000"),
        (
            lambda: pair().model_dump(mode="json") | {"config": {"capacities": [-1] * 5_000_000}},
            "config.capacities[0]: should be greater",
        ),
        (
            lambda: BASIN | {"dams": [BASIN["dams"][0] | {"elevation_ft_af": [0] * 5_000_000}]},
            "dams[0].elevation_ft_af[0]: should be a list",
        ),
    ],
)
def test_a_long_list(tmp_path, fields, message):
    (tmp_path / "a.json").write_text(json.dumps(fields()))
    assert message in refusal(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("opening", "piece", "mebibytes", "message"),
    [
        (b'{"id": "a", "meta": [', b"[], ", 75, "limit of 4,000,000 lists, objects and fields"),
        (b'{"id": "a", "meta": [', b"1.5,", 120, "limit of 25,000,000 values"),
        (b"{}\n", b"\n\n\n\n", 1000, "limit of 1,000,000 empty lines"),
        (b"[\n", b" 1,\n", 1000, "is larger than the limit of 256 MiB"),
    ],
)
def test_json_that_unzips_into_too_much(tmp_path, opening, piece, mebibytes, message):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(opening) + gzip.compress(piece * 2**18) * mebibytes)
    assert message in refusal(tmp_path / "a.json.gz", "solve")


def test_the_index_of_a_run_that_never_ends(tmp_path):
    (tmp_path / "index.json.gz").write_bytes(gzip.compress(b" " * 2**20) * 2000)
    assert "unzips to more than the limit" in refusal(tmp_path / "index.json.gz", "board")


@pytest.mark.parametrize(
    ("piece", "repeats", "message"),
    [
        ((b"2024-01-01,1,2\n", 100_000), 3000, "limit of 50,000,000 cells"),
        ((b"\n", 2**20), 3000, "limit of 50,000,000 cells"),
        ((b"1", 2**20), 2, ":2: is longer than the limit of 1,048,576 characters"),
        ((b",", 16_384), 1, ":2: is past the limit of 16,384 columns"),
    ],
)
def test_a_large_table(tmp_path, piece, repeats, message):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(HEADER) + gzip.compress(piece[0] * piece[1]) * repeats)
    assert message in refusal(tmp_path / "a.csv.gz")


def workbook(path, old=b"", new=b""):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["time", "lake_inflow_cfs"])
    book.save(whole := io.BytesIO())
    with zipfile.ZipFile(whole) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as changed:
        for name in parts.namelist():
            changed.writestr(name, parts.read(name).replace(old, new))
    return path


def test_a_workbook_that_unzips_into_too_much(tmp_path, monkeypatch):
    bloated = workbook(tmp_path / "a.xlsx", b"</cellXfs>", b"<xf/>" * 5_000_000 + b"</cellXfs>")
    assert "unzips to more than 100 times its size" in refusal(bloated)
    far = workbook(tmp_path / "b.xlsx", b"</sheetData>", b'<row r="2000000000"/></sheetData>')
    assert "is past the limit of 1,048,576 rows" in refusal(far)
    monkeypatch.setattr(spreadsheets, "MAX_UNZIPPED", 1000)
    with pytest.raises(InputError, match=r"c\.xlsx: unzips to more than the limit"):
        spreadsheets.read_table(workbook(tmp_path / "c.xlsx"))


def test_the_limits_of_bytes_and_tasks(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(HEADER * 3)
    monkeypatch.setattr(csv_files, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="a: is larger than the limit"):
        csv_files.read_csv(tmp_path / "a")
    monkeypatch.setattr(tasks, "MAX_TASKS", 3)
    assert len(tasks.TaskFile(tmp_path / "a").documents) == 3
    monkeypatch.setattr(tasks, "MAX_TASKS", 2)
    with pytest.raises(InputError, match="a:3: is past the limit of 2 tasks"):
        tasks.TaskFile(tmp_path / "a")


def test_a_name_too_long_for_a_task_file():
    with pytest.raises(InputError, match="cannot be read"):
        tasks.load_tasks("x" * 5000)


def test_a_mistyped_year_does_not_make_a_record_of_centuries(tmp_path):
    basin, record = write_starter(tmp_path)
    record.write_text(record.read_text().replace("2024-01-01T00", "1024-01-01T00"))
    done = run("floodgate", "curate", record, "--basin", basin, "--keep-gaps", "--out", tmp_path / "out")
    assert "from 1024-01-01" in done.stderr and "limit of 1,000,000 steps" in done.stderr
