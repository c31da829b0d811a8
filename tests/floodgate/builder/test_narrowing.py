from datetime import UTC, datetime

import numpy as np
import pytest

from floodgate.basins import Basin
from floodgate.builder.narrowing import passable_share, within_design_flood
from floodgate.builder.tasks import Builder, Window
from oracle.flood.answers import solve_lazy_regret


def lake_task(crest_cfs, seed):
    """A lake with 60,000 af of room and gates of 3,000 cfs, held at 1,000."""
    pools = {"min": 0, "guide": 40_000, "flood_top": 100_000}
    dam = {"id": "lake", "flows_into": "town", "pools_af": pools, "release_max_cfs": 3000}
    basin = Basin(id="creek", dams=[dam], gauges=[{"id": "town", "control_cfs": 4000}])
    flood = 1000 + crest_cfs * np.exp(-(((np.arange(40)[None] - 22) / 6) ** 2))
    window = Window(datetime(2025, 1, 1, tzinfo=UTC), flood, flood / 5, np.array([4e4]), np.array([[1000.0]]))
    return Builder(basin, 6).task("flood", window, seed=seed)


def test_no_scenario_overtops_a_dam_that_passes_the_true_flood():
    tasks = (lake_task(8000, seed) for seed in range(50))
    drawn = next(task for task in tasks if 0.25 <= passable_share(task)[0] < 0.5)
    task = within_design_flood(drawn)
    assert solve_lazy_regret(task) < solve_lazy_regret(drawn) / 5
    assert within_design_flood(task) is task
    issued = drawn.model_copy(update={"meta": {"forecasts_issued": [{"lake": "2025-01-01T00:00:00+00:00"}]}})
    assert within_design_flood(issued) is issued
    for before, after in zip(drawn.scenarios, task.scenarios, strict=True):
        truth = task.truth.inflow_cfs[:, -after.inflow_cfs.shape[-1] :]
        clear = np.abs(before.inflow_cfs - truth) > 4  # of the rounding
        np.testing.assert_array_equal((after.inflow_cfs > truth)[clear], (before.inflow_cfs > truth)[clear])
        np.testing.assert_array_equal(after.local_cfs, before.local_cfs)


@pytest.mark.parametrize("crest_cfs", [500, 20_000])
def test_forecasts_of_a_small_flood_or_an_overwhelming_one_stay_as_drawn(crest_cfs):
    task = lake_task(crest_cfs, 0)
    assert within_design_flood(task) is task
