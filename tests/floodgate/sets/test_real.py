"""The converters and recipes on the real files, which skip where those are absent."""

from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from examples.folsom_table import played
from floodgate.agents.yardstick import with_operators
from floodgate.records import folsom, willamette
from floodgate.records.downloads import fetch_files
from floodgate.sets import pinned_sets
from floodgate.sets.pins import set_digest
from floodgate.sets.recipe import load_recipe, recipe_names
from scripts.readme_boards import README, TABLE, with_boards
from sim.flood.physics import simulate
from sim.flood.rules import breaches

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_is_pinned_with_both_splits(name):
    sets = pinned_sets()
    assert sets[name].pins.digest == set_digest(sets[name].pins.tasks)
    assert sorted(sets[f"{name}-train"].task_ids + sets[f"{name}-test"].task_ids) == sorted(
        sets[name].task_ids
    )


def test_droughts_in_which_the_least_release_is_best_are_left_out():
    winters = [
        task_id for task_id in pinned_sets()["folsom-forecasts"].task_ids if task_id.endswith("winter")
    ]
    assert {*range(2013, 2024)} - {int(task_id.split("-")[2]) for task_id in winters} == {2013, 2020}


def as_table(record):
    return pd.DataFrame(record.columns, [f"{time:%Y-%m-%d}" for time in record.times])


def test_folsoms_forecasts_and_inflows_equal_the_converted_ones(shared):
    files, folder = fetch_files(folsom.DOWNLOADS), shared / "data" / "folsom-hefs"
    ensembles = {f"{day:%Y-%m-%d}": members for day, members in folsom.read_ensembles(files).items()}
    right = pd.read_csv(folder / "forecasts.csv.gz").sort_values(["issue_date", "member", "lead_days"])
    ours = np.ravel([ensembles[day] for day in right["issue_date"].unique()])
    # The other conversion rounds a day's cfs to 1.9835 af, which is 15 parts in a million too much.
    np.testing.assert_allclose(ours, right["inflow_cfs"], atol=1, rtol=1.5e-5)
    assert len(ensembles) == 1138 and ensembles["2024-02-29"].shape == (39, 14)

    observed = pd.read_csv(folder / "observed.csv", index_col="date")["inflow_cfs"]
    inflow = as_table(folsom.folsom_record(files))["folsom_inflow_cfs"]
    assert (inflow[observed.index] - observed).abs().median() <= 8  # the source has two series


@pytest.fixture(scope="module")
def willamette_table(shared):
    """The workbooks are slow to read, so the recipe gets this module's reading of each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(willamette, "_bpa_flows", cache(willamette._bpa_flows))
        files = fetch_files(willamette.DOWNLOADS)
        yield as_table(willamette.willamette_record(files, willamette.willamette_basin()))


def test_the_willamettes_record_equals_the_converted_one(shared, willamette_table):
    ours = willamette_table
    for file, quantity in ("dam_inflows", "inflow"), ("dam_releases", "release"), ("observed_flows", "flow"):
        right = pd.read_csv(shared / "data" / "willamette" / f"{file}.csv", index_col="date").loc["1970":]
        columns = [name.replace("_", f"_{quantity}_") for name in right.columns]
        np.testing.assert_array_equal(ours.loc[right.index, columns], right)
    assert ours["SAL_flow_cfs"]["1995":].max() == 226_000


def replayed(task):
    """The outcome of the recorded releases, which must be legal."""
    releases = np.array([task.meta["operator"]["releases_cfs"][dam] for dam in task.network.dam_ids])
    outcome = simulate(task.network, task.initial_state, task.truth, releases)
    assert not any(each.any() for each in breaches(task.network, outcome).values()), task.id
    return outcome


def pinned_tasks(name, count=None):
    """The set's first tasks, unsolved, each checked against its pin."""
    recipe, pins = load_recipe(name), pinned_sets()[name].pins
    tasks = recipe.tasks(fetch_files(recipe.downloads), pins.choices)
    for task in islice((task for task in tasks if task.id in pins.tasks), count):
        pin = pins.tasks[task.id]
        assert with_operators(task, "blind", pin.yardstick).digest == pin.digest
        yield task


def test_folsoms_recorded_releases_give_its_levels_back(shared):
    storage = as_table(folsom.folsom_record(fetch_files(folsom.DOWNLOADS)))["folsom_storage_af"]
    for task in pinned_tasks("folsom-forecasts", 3):  # the last is the wet winter of 2016–17
        recorded = storage[f"{task.start:%Y-%m-%d}" :][1 : task.steps + 1]
        np.testing.assert_allclose(replayed(task).storage_af[0], recorded, rtol=0.005)
        assert recorded.index[-1].endswith("03-01") and task.live.lookahead_steps == 14
        assert task.meta["forecast_provenance"]["label"] == task.meta["provenance"]["label"] == "real"
    assert played(task, "operator").largest_cfs == pytest.approx(80_350, abs=2)


def test_the_willamettes_recorded_releases_give_its_gauges_back(willamette_table):
    for task in pinned_tasks("willamette-record"):
        days, outcome = willamette_table.loc[f"{task.start:%Y-%m-%d}" :], replayed(task)
        gauged = days[[f"{gauge.id}_flow_cfs" for gauge in task.gauges]][: task.steps]
        np.testing.assert_allclose(outcome.flow_cfs[:, : task.steps], gauged.T, atol=1)
        stored = days[[f"{dam.id}_storage_af" for dam in task.dams]][1 : task.steps + 1]
        np.testing.assert_allclose(outcome.storage_af, stored.T, atol=10)


def test_the_readme_has_the_committed_boards_figures():
    readme = README.read_text(encoding="utf-8")
    assert TABLE.search(readme) and readme == with_boards(readme), "run `python -m scripts.readme_boards`"
