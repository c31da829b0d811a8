"""What a record changes in a basin: its limits, its outlets and its prices of end storage."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodgate import grade
from floodgate.basins import Basin, load_basin, write_basin
from floodgate.basins.network import build_network
from floodgate.basins.outlets import MAX_POINTS, task_outlets
from floodgate.builder.fitting import fitted_basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.records.record import Record
from sim.errors import InputError
from sim.flood.network import AF_PER_CFS_HOUR

POOLS = {"min": 5000, "guide": 20_000, "flood_top": 80_000}


def creek(prices=(), **lake):
    lake = {"id": "lake", "flows_into": "town", "pools_af": POOLS, "release_max_cfs": 8000} | lake
    return Basin(id="creek", dams=[lake], gauges=[{"id": "town", "control_cfs": 3000}], prices=dict(prices))


def daily(**columns):
    rows = len(columns["lake_inflow_cfs"])
    times = [datetime(2000, 1, 1, tzinfo=UTC) + timedelta(days=day) for day in range(rows)]
    columns = {name: np.array(values, float) for name, values in columns.items()}
    return Record(
        "r.csv", timedelta(days=1), times, range(rows), {}, {"town_local_cfs": np.zeros(rows)} | columns
    )


def first_task(basin, record, steps, day=1):
    builder = Builder(basin, 24, steps, scenarios=0)
    return next(recorded_tasks(builder, record, [date(2000, 1, day)], [TIERS["base"]]))


def operators_grade(task):
    return grade(task, {"releases_cfs": task.meta["operator"]["releases_cfs"]})


@pytest.fixture
def flood():
    """The levels are up to 300 af off the flows, as measured ones are."""
    inflow = np.array([500, 4000, 22_000, 19_000, 6000, 2000, 900, 600, 500, 500])
    release = np.array([500, 20, 2500, 9000, 9500, 9000, 7000, 3000, 900, 500])
    gained = np.cumsum(inflow - release) * 24 * AF_PER_CFS_HOUR
    storage = 20_000 + np.append(0, gained[:-1]) + 300 * np.sin(np.arange(10))
    return daily(lake_inflow_cfs=inflow, lake_release_cfs=release, lake_storage_af=storage)


def test_limits_that_the_record_passes_are_priced_so_that_history_has_a_grade(flood):
    outlets = [[5000, 1000], [60_000, 2400], [80_000, 8500]]
    basin, notes = creek(release_min_cfs=100, ramp_up_cfs_per_hour=200, outlets_af_cfs=outlets), []
    with pytest.raises(InputError, match="no plan is legal"):
        operators_grade(first_task(basin, flood, 7))

    fitted = fitted_basin(basin, flood, 7, notes.append)
    assert "release_max_cfs from 8,000 cfs to 9,500 cfs" in notes[0] and "outlet table was raised" in notes[1]
    assert fitted.dams[0].operating.model_dump(exclude_none=True) == {
        "release_min_cfs": 100,
        "release_max_cfs": 8000,
        "ramp_up_cfs_per_hour": 200,
        "storage_max_af": 80_000,
    }
    for day in 1, 2, 3, 4:
        task = first_task(fitted, flood, 7, day)
        assert operators_grade(task).rho is not None
    assert [(h.level, h.rate) for h in task.dams[0].release_cost] == [(100, 4), (8000, 4)]
    assert (4800, 1) in [(h.above, h.rate) for h in task.dams[0].change_cost]


def test_a_saved_basin_states_the_fit(flood, tmp_path):
    fitted = fitted_basin(creek(outlets_af_cfs=[[5000, 1000], [80_000, 8500]]), flood, 7, print)
    assert fitted.dams[0].origins["outlets_af_cfs"].startswith("derived")
    write_basin(tmp_path / "b.json", fitted)
    assert fitted_basin(load_basin(tmp_path / "b.json"), flood, 7, pytest.fail) == fitted


def test_a_record_within_the_limits_changes_nothing(flood):
    basin = creek(release_max_cfs=9500, pools_af=POOLS | {"max": 100_000})
    assert fitted_basin(basin, flood, 7, pytest.fail) == basin


def test_flows_that_contradict_the_levels_move_no_limit(flood):
    columns = flood.columns | {"lake_storage_af": np.full(10, 30_000.0)}
    assert fitted_basin(creek(), replace(flood, columns=columns), 7, print).dams[0].pools["max"] == 80_000


def test_evaporation_comes_off_the_inflow():
    record = daily(lake_inflow_cfs=[500, 500, 500], lake_evaporation_cfs=[20, np.nan, 510])
    assert first_task(creek(), record, 3).dams[0].inflow_cfs == (480, 500, -10)


@pytest.mark.slow
@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10_000))
def test_a_thinned_table_is_under_the_dams_own_unless_the_record_passed_more(seed):
    rng = np.random.default_rng(seed)
    storages = np.linspace(5000, 80_000, 60)
    flows = 500 + 8 * np.sqrt(storages) + np.maximum(0, storages - rng.uniform(3e4, 7e4)) ** 1.5 / 200
    dam = creek(outlets_af_cfs=np.column_stack([storages, flows]).tolist(), release_max_cfs=1e6).dams[0]
    table = task_outlets(dam)
    share = np.interp(storages, *np.array(table).T) / flows
    assert len(table) <= MAX_POINTS and share.max() <= 1 + 1e-9 and share.mean() > 0.95

    at = np.sort(rng.uniform(5000, 80_000, 10))
    released = np.sort(np.interp(at, storages, flows) * rng.uniform(0.5, 1.3, 10))
    table = task_outlets(dam, tuple(zip(at, released, strict=True)))
    assert len(table) <= MAX_POINTS and (np.interp(at, *np.array(table).T) >= released - 1e-6).all()


def years_of_floods(second_storm_cfs, years=10):
    inflow = np.full(366 * years - 20, 300.0)
    for crest in range(30, len(inflow) - 40, 366):
        inflow[crest - 1 : crest + 2] = 20_000
        inflow[crest + 7 : crest + 10] = second_storm_cfs
    return daily(lake_inflow_cfs=inflow)


def end_prices(basin, record):
    """The price of an acre-foot in each quarter of the flood pool."""
    curve = Builder(fitted_basin(basin, record, None, print), 24).network.dams[0].end_storage_cost
    return [sum(h.rate for h in curve if h.above and h.above < af) for af in range(25_000, 80_000, 15_000)]


def test_end_storage_is_dear_where_a_second_storm_follows():
    calm, stormy = (end_prices(creek(), years_of_floods(cfs)) for cfs in (300, 9000))
    assert calm == sorted(calm) and max(calm) < 0.2
    # A lake that is three quarters full must pass some of the second storm over the control flow.
    assert stormy == sorted(stormy) and stormy[0] < 0.2 and stormy[-1] > 1


def test_a_fitted_end_price_rises_in_small_steps():
    [dam] = fitted_basin(creek(), years_of_floods(9000), None, print).dams
    shares, rises = np.array(dam.prices.end_flood_pool_per_af).T
    assert len(shares) > 10 and rises.max() < rises.sum() / 2 and dam.prices.end_refill_days is None


def test_water_that_a_rising_guide_will_need_is_free_at_the_end():
    curve = {"03-01": 20_000, "04-10": 60_000, "09-01": 60_000, "10-11": 20_000}
    basin = fitted_basin(creek(rule_curve_af=curve), years_of_floods(300), None, print)

    def free_storage(month):
        [dam] = build_network(basin, 24, 10, datetime(2001, month, 1, tzinfo=UTC)).dams
        ends = [(hinge.side, hinge.level_at(-1)) for hinge in dam.end_storage_cost]
        return max(af for side, af in ends if side < 0), min(af for side, af in ends if side > 0)

    assert free_storage(3) == pytest.approx((30_000, 50_000))
    assert free_storage(9) == pytest.approx((50_000, 50_000))


def test_end_prices_are_assumed_for_a_short_record_and_kept_where_stated():
    assert end_prices(creek(), years_of_floods(9000, years=5)) == pytest.approx([0.14, 0.16, 0.2, 0.26])
    stated = creek({"end_above_guide_per_af": 0.5, "end_flood_pool_per_af": []})
    assert end_prices(stated, years_of_floods(9000)) == [0.5] * 4
