import hashlib
import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

from floodgate.cli import main
from floodgate.dams import catalog
from floodgate.dams.catalog import DAM_LIST, ListedDam, find_dam, read_dam_list
from floodgate.records import resops
from floodgate.records.downloads import Download, listed_downloads
from floodgate.records.resops import FOLDER, dam_download
from sim.errors import InputError

DAMS = [
    ListedDam(1, "Willow Creek", "Montana"),
    ListedDam(2, "Willow Creek", "Colorado"),
    ListedDam(3, "Wilson", "Alabama"),
    ListedDam(4, "Wilson Dam", "Kansas"),
    ListedDam(5, "J. Percy Priest Dam", "Tennessee"),
    ListedDam(6, "Bear Creek", "Alabama"),
    ListedDam(7, "Little Bear Creek", "Alabama"),
]


def floodgate(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("asked", "dam_id"),
    [(" 04", 4), ("willow creek, COLORADO", 2), ("Percy Priest Lake", 5), ("priest", 5), ("Bear Creek", 6)],
)
def test_a_dam_is_found_by_id_or_by_words(asked, dam_id):
    assert find_dam(asked, DAMS).id == dam_id


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("Willow Creek", "1 for Willow Creek, Montana; 2 for Willow Creek, Colorado"),
        ("Wilson", "2 dams fit 'Wilson'"),
        ("Wilsen", "did you mean 'Wilson'"),
        ("Kansas", "unknown dam"),
        ("", "unknown dam"),
        ("99", "no dam with the id 99"),
    ],
)
def test_no_dam_is_guessed(asked, message):
    with pytest.raises(InputError, match=message):
        find_dam(asked, DAMS)


@pytest.fixture
def mirror(days, tmp_path, monkeypatch):
    """A mirror with the made-up dam, and the same with no releases."""

    def put(address, text):
        (path := tmp_path / "mirror" / address).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return Download(address, hashlib.sha256(text.encode()).hexdigest())

    metric = (days / [35.3146667, 35.3146667, 810.713194]).tz_localize(None)
    metric = metric.set_axis(["inflow", "outflow", "storage"], axis=1).assign(elevation=None)
    files = [
        put(f"{FOLDER}/time_series_all/ResOpsUS_{dam_id}.csv", table.to_csv(index_label="date", na_rep="NA"))
        for dam_id, table in [(1, metric), (2, metric.assign(outflow=None))]
    ]
    listed = put(DAM_LIST.address, "DAM_ID,DAM_NAME,STATE\n1,Creek Dam,Ohio\n2,Pond,Iowa\n")
    monkeypatch.setattr(catalog, "DAM_LIST", listed)
    monkeypatch.setattr(resops, "_hashes", lambda: {each.name: each.sha256 for each in files})
    monkeypatch.setenv("FLOODGATE_MIRROR", str(tmp_path / "mirror"))


@pytest.mark.slow
def test_the_commands_that_it_suggests_work(mirror, tmp_path):
    folder = tmp_path / "my dam"
    done = floodgate("init", folder, "--dam", "creek")
    assert done.exit_code == 0, done.output
    check, build = (floodgate(*shlex.split(line)[1:]) for line in done.stdout.splitlines()[-2:])
    assert (check.exit_code, check.stderr, build.exit_code) == (0, "", 0)
    tasks = [*map(json.loads, (folder / "tasks.jsonl").read_text().splitlines())]
    assert [task["meta"]["operator"]["label"] for task in tasks] == ["real"] * 3
    assert {task["meta"]["provenance"]["label"] for task in tasks} == {"derived"}
    assert set(pd.read_csv(folder / "record.csv").inflow_label) == {"real"}
    assert "already exists" in floodgate("init", folder, "--dam", "creek").stderr


def test_a_refused_dam_leaves_nothing(mirror, tmp_path):
    done = floodgate("init", tmp_path / "out", "--dam", "2")
    assert done.exit_code != 0 and not (tmp_path / "out").exists()
    assert "Pond, Iowa (2) makes no fair task: its record has no releases" in done.stderr


def test_every_real_dam_has_its_hash_and_can_be_named(shared):
    mirror = shared / "data" / "mirror"
    dams = read_dam_list(mirror / DAM_LIST.address)
    assert {DAM_LIST, *(dam_download(dam.id) for dam in dams)} <= {*listed_downloads(mirror / "SHA256SUMS")}
    assert all(find_dam(str(dam.id), dams) == dam for dam in dams)


@pytest.mark.slow
def test_center_hill_s_slipped_storages_give_its_real_pools(shared, tmp_path):
    assert floodgate("init", tmp_path, "--dam", "Center Hill").exit_code == 0
    pools = json.loads((tmp_path / "basin.json").read_text())["dams"][0]["pools_af"]
    assert pools["min"] == pytest.approx(838_000, rel=0.1)  # the Corps' figures
    assert pools["flood_top"] == pytest.approx(2_092_000, rel=0.1)
