import gzip
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from floodgate import load_tasks
from floodgate.basins import load_basin
from floodgate.cumberland.__main__ import main
from floodgate.cumberland.figures import ANCHORS
from floodgate.cumberland.reconstruction import measure
from floodgate.records.record import read_record
from sim.flood.physics import simulate
from sim.io.files import shipped_data

DATA = shipped_data()


@pytest.fixture(scope="module")
def record():
    return read_record(DATA / "record.csv.gz", load_basin(DATA / "basin.json"))


@pytest.mark.slow
def test_the_command_makes_the_shipped_record_and_its_table(tmp_path):
    result = CliRunner().invoke(main, ["record", str(tmp_path / "record.csv")])
    assert (tmp_path / "record.csv").read_bytes() == gzip.decompress((DATA / "record.csv.gz").read_bytes())
    assert len(re.findall(r"^\| `", result.stdout, re.MULTILINE)) == len(ANCHORS)
    assert result.stdout in (DATA / "SOURCE.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("anchor", ANCHORS, ids=lambda anchor: f"{anchor.column}-{anchor.start:%m%d}")
def test_it_is_near_the_published_figures(record, anchor):
    feet, share = (0.1, 0.07) if anchor.fits else (2.5, 0.16)
    within = {"abs": feet} if anchor.column.endswith("_ft") else {"rel": share}
    assert measure(record.columns, anchor) == pytest.approx(anchor.value, **within)


def test_its_releases_replay_to_its_storages_and_gauge_flows(record):
    for task in load_tasks("flood-v1-sample")[::3]:
        network, row = task.network, record.row_at(task.start)
        releases = np.array([task.meta["operator"]["releases_cfs"][dam] for dam in network.dam_ids])
        outcome = simulate(network, task.initial_state, task.truth, releases)
        storage = [record.columns[f"{dam}_storage_af"][row + 1 : row + 41] for dam in network.dam_ids]
        flow = [record.columns[f"{gauge}_flow_cfs"][row : row + 40] for gauge in network.gauge_ids]
        np.testing.assert_allclose(outcome.storage_af, storage, atol=1)
        np.testing.assert_allclose(outcome.flow_cfs[:, :40], flow, atol=1)


def test_center_hill_follows_its_observed_pool(record, shared):
    real = pd.read_csv(shared / "data/center-hill-2025/pool_6h.csv", index_col=0, parse_dates=True)["pool_ft"]
    miss = pd.Series(record.columns["center_hill_elevation_ft"], record.times)[real.index] - real
    assert miss.abs().mean() < 1 and miss.abs().max() < 3
