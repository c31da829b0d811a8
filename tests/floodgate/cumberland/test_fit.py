"""The fitted basin and the set made from it. Tests on the real files skip where those are absent."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from floodgate.agents.yardstick import with_operators
from floodgate.basins.network import build_network
from floodgate.cumberland.fit import assumed_basin
from floodgate.cumberland.operation import levels_ft, odd_years, with_recorded_operation
from floodgate.cumberland.prices import Flood, assumed_prices, fit_prices
from floodgate.records.cumberland import (
    DOWNLOADS,
    REPAIRS,
    basin_in,
    cumberland_record,
    read_dams,
    record_basin,
)
from floodgate.records.downloads import fetch_files
from floodgate.sets import pinned_sets, water_year
from floodgate.sets.recipes.cumberland_record import DAYS, RECIPE
from sim.flood.physics import simulate
from sim.flood.rules import breaches

BASIN = record_basin()
PINS = pinned_sets()["cumberland-record"].pins
GREAT_FLOODS = ["1975-03-07", "2010-04-28", "2019-02-17"]


@pytest.fixture(scope="module")
def dams(shared):
    return read_dams(fetch_files(DOWNLOADS.values()))


@pytest.fixture(scope="module")
def record(dams):
    return cumberland_record(dams, BASIN)


def figures(basin):
    return [place.model_dump(exclude={"prices"}) for place in basin.dams + basin.gauges]


@pytest.mark.slow
def test_the_record_gives_the_shipped_figures(dams):
    assert figures(with_recorded_operation(assumed_basin(), dams)) == figures(BASIN)


def test_even_years_do_not_move_the_figures(dams):
    spoilt = {name: dam.copy() for name, dam in dams.items()}
    for dam in spoilt.values():
        # The ends of a water year are left, as the days beside them count in lags.
        even = (dam.index.map(water_year) % 2 == 0) & ~dam.index.month.isin([9, 10])
        dam.loc[even, ["inflow_cfs", "release_cfs"]] /= 2
        dam.loc[even, ["storage_af", "elevation_ft"]] *= 1.002
    fitted = with_recorded_operation(assumed_basin(), spoilt)
    for ours, shipped in zip(figures(fitted), figures(BASIN), strict=True):
        assert ours | {"outlets_af_cfs": None} == shipped | {"outlets_af_cfs": None}


@pytest.mark.parametrize("repair", REPAIRS, ids=lambda repair: f"{repair.dam}-{repair.years[0]}")
def test_a_repairs_level_is_the_lakes_median_then(record, repair):
    days = odd_years(pd.DataFrame(dict(record.columns), pd.DatetimeIndex(record.times)))
    levels = levels_ft(BASIN.places[repair.dam], days[days.index.year.isin(repair.years)])
    assert round(levels.median()) == repair.feet


def test_a_lake_under_repair_has_a_low_guide_and_all_above_it_is_flood_pool():
    may = datetime(2010, 5, 15)
    usual, low = (basin_in(BASIN, year).places["wolf_creek"].pools_at(may) for year in (2006, 2010))
    assert usual["guide"] == 3_971_000  # 722.5 ft
    assert low["guide"] == low["flood_bottom"] == 2_227_400  # 683 ft
    assert basin_in(BASIN, 2010).places["dale_hollow"] == BASIN.places["dale_hollow"]


def test_the_outlets_are_concave_so_that_plans_stay_linear_programs():
    for dam in build_network(BASIN, 24, DAYS).dams:
        storage, flow = np.array(dam.outlets.storage_af_cfs).T
        assert (np.diff(np.diff(flow) / np.diff(storage)) <= 0).all(), dam.id


def test_a_plans_cost_is_what_it_uses_times_the_prices(record):
    flood = Flood(BASIN, record, datetime(2019, 2, 17, tzinfo=UTC), DAYS)
    prices = assumed_prices(BASIN) * np.random.default_rng(0).uniform(0.2, 5, assumed_prices(BASIN).shape)
    task, row = flood.task(prices), record.row_at(flood.window.start)
    releases = np.array([record.series(dam.id, "release_cfs", range(row, row + DAYS)) for dam in BASIN.dams])
    cost = simulate(task.network, task.initial_state, task.truth, releases).cost
    assert flood.operator @ np.append(1, prices) == pytest.approx(cost)


@pytest.mark.slow
def test_fitted_prices_bring_the_operator_nearer_the_optimum(record):
    flood = Flood(BASIN, record, datetime(1999, 1, 18, tzinfo=UTC), DAYS)
    before = flood.solve(assumed_prices(BASIN))
    assert flood.solve(fit_prices([flood], lambda _: None, rounds=3)) < 0.8 * before


def test_the_set_has_sixty_floods_with_both_modes():
    assert len(PINS.tasks) == 60 and {*GREAT_FLOODS} < {*PINS.choices}
    assert all({*pin.yardstick} == {"plan", "live"} for pin in PINS.tasks.values())


@pytest.mark.slow
def test_the_great_floods_are_as_pinned_and_the_corps_releases_replay_them(record):
    tasks = list(RECIPE.tasks(fetch_files(RECIPE.downloads), GREAT_FLOODS))
    assert len(tasks) == len(GREAT_FLOODS)
    for task in tasks:
        pin, operator = PINS.tasks[task.id], task.meta["operator"]
        assert with_operators(task, "blind", pin.yardstick).digest == pin.digest
        assert (operator["label"], task.meta["provenance"]["label"]) == ("real", "derived")
        releases = np.array([operator["releases_cfs"][dam.id] for dam in task.dams])
        outcome = simulate(task.network, task.initial_state, task.truth, releases)
        assert not any(each.any() for each in breaches(task.network, outcome).values())
        row = record.row_at(task.start)
        nashville = record.series("nashville", "flow_cfs", range(row, row + DAYS))
        np.testing.assert_allclose(outcome.flow_cfs[-1, :DAYS], nashville, atol=1)
        for index, dam in enumerate(task.dams):
            recorded = record.series(dam.id, "storage_af", range(row + 1, row + DAYS + 1))
            np.testing.assert_allclose(outcome.storage_af[index], recorded, rtol=0.02)
