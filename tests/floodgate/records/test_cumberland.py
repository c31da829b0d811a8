from datetime import date

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from floodgate.basins.network import arriving, build_network
from floodgate.records.cumberland import DOWNLOADS, cumberland_record, read_dams, record_basin
from floodgate.records.downloads import fetch_files
from sim.io.tables.headers import AF_PER_CFS_DAY

BASIN = record_basin()


@pytest.fixture(scope="module")
def record(shared):
    return cumberland_record(read_dams(fetch_files(DOWNLOADS.values())), BASIN)


@pytest.mark.slow
@pytest.mark.parametrize("dam", BASIN.dams, ids=lambda dam: dam.id)
def test_the_recorded_releases_give_the_recorded_levels_back(record, dam):
    inflow, release, storage = (
        record.columns[f"{dam.id}_{name}"] for name in ("inflow_cfs", "release_cfs", "storage_af")
    )
    miss = (inflow - release)[:-1] * AF_PER_CFS_DAY - np.diff(storage)
    # From every day of the record, replay ten days and take the largest miss, in feet.
    worst = np.abs(sliding_window_view(miss, 10).cumsum(axis=1)).max(axis=1)
    feet, table = np.array(dam.elevation_ft_af).T
    worst /= np.interp(storage[: len(worst)], table, np.gradient(table, feet))
    assert np.isfinite(worst).mean() > 0.99
    assert np.nanquantile(worst, 0.99) < 0.35
    assert np.nanmax(worst) < 1.3


def test_the_recorded_releases_give_the_gauge_flows_back(record):
    releases = {dam.id: record.columns[f"{dam.id}_release_cfs"] for dam in BASIN.dams}
    for gauge in BASIN.gauges:
        routed = arriving(build_network(BASIN, 24, 1), releases, gauge.id, len(record.times))
        miss = record.columns[f"{gauge.id}_flow_cfs"] - record.columns[f"{gauge.id}_local_cfs"] - routed
        assert np.nanmax(np.abs(miss)) <= 1


def test_nashville_crests_as_it_did_in_may_2010(record):
    flow = record.columns["nashville_flow_cfs"]
    assert np.nanargmax(flow) == record.row_at(date(2010, 5, 3))
    assert 0.9 * 188_000 < np.nanmax(flow) < 188_000  # a day's mean lies a little under the published crest


def test_wolf_creek_reaches_its_record_level_on_the_right_day(record):
    assert np.nanargmax(record.columns["wolf_creek_storage_af"]) == record.row_at(date(2019, 2, 26))


def test_only_the_releases_are_called_real(record):
    rows = range(len(record.times))
    assert (record.label(rows), record.label(rows, "release_label")) == ("derived", "real")
