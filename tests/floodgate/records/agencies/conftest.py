import pytest

from floodgate.basins import load_basin
from floodgate.records.record import read_record
from sim.io.files import shipped_data
from tests.agencies import Agencies


@pytest.fixture(scope="session")
def cumberland():
    basin = load_basin(shipped_data() / "basin.json")
    return basin, read_record(shipped_data() / "record.csv.gz", basin)


@pytest.fixture(autouse=True)
def agencies(monkeypatch, tmp_path):
    """Every test here has all four services pointed at loopback."""
    pytest.importorskip("cwms")
    pytest.importorskip("dataretrieval")
    agencies = Agencies()
    for name, address in agencies.environment.items():
        monkeypatch.setenv(name, address)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("API_USGS_PAT", raising=False)
    monkeypatch.chdir(tmp_path)
    yield agencies
    agencies.close()
