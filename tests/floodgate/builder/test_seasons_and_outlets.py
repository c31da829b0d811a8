from datetime import UTC, date, datetime

import numpy as np
import pytest

from floodgate.basins import Basin
from floodgate.builder.sets import finish
from floodgate.builder.tasks import Builder, Window


def task_of(description, month=1, storage=30_000.0):
    builder = Builder(Basin.model_validate(description), 6, steps=12, scenarios=0)
    flows = np.full((2, builder.span), 300.0)
    start = datetime(2021, month, 1, tzinfo=UTC)
    return builder.task("t", Window(start, flows, flows, np.array([storage, 2e4]), np.full((2, 1), 100.0)))


def test_the_guide_follows_the_rule_curve_round_the_year(description):
    description["dams"][0]["rule_curve_ft"] = {"12-01": 110, "02-01": 120, "06-01": 130}
    dam = Basin.model_validate(description).dams[0]
    assert [dam.on(date(2021, m, 1)).pools["guide"] for m in (12, 1, 2, 6)] == [
        30_000,
        40_000,
        50_000,
        89_999,
    ]
    february = task_of(description, month=2).dams[0]
    assert february.meta["pools_af"]["flood_bottom"] == february.end_storage_cost[0].above == 50_000


def test_outlets_bound_the_release_and_an_optimum_beyond_them_is_flagged(description):
    description["dams"][0] |= {
        "outlets_ft_cfs": [[100, 200], [120, 200], [140, 6200]],
        "ramp_up_cfs_per_hour": None,
    }
    low, at_guide = finish(task_of(description, storage=45_000)), finish(task_of(description, storage=10_000))
    assert low.dams[0].release_max_cfs == 3200
    releases = np.array(low.reference.releases_cfs["upper"])
    flagged = {"steps": np.flatnonzero(releases > 201).tolist(), "most_cfs": round(releases.max() - 200)}
    assert flagged["steps"] and low.meta["outlet_shortfalls"] == {"upper": flagged}
    assert "outlet_shortfalls" not in at_guide.meta


def test_a_long_table_is_thinned_in_a_tasks_meta(description):
    description["gauges"][1]["rating_ft_cfs"] = [[ft / 10, 0.3 * ft**2] for ft in range(10, 500)]
    feet, flows = np.array(task_of(description).gauges[1].meta["rating_ft_cfs"]).T
    assert len(feet) <= 40 and np.interp(0.3 * 333**2, flows, feet) == pytest.approx(33.3, abs=0.05)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rule_curve_ft": {"13-01": 110}}, "not a month and day"),
        ({"rule_curve_ft": {"01-01": 135}}, "01-01: is outside the pools"),
        ({"rule_curve_ft": {"01-01": 110}, "rule_curve_af": {"01-01": 3e4}}, "not both"),
        ({"outlets_af_cfs": [[0, 500], [10, 400]]}, "flows not fall"),
        ({"cwms": {"office": "LRN", "release": "LAKE.Flow"}}, "six parts"),
        ({"cwms": {"office": "LRN", "release": "LAKE.Flow.Max.1Day.1Day.rev"}}, "Inst, or Ave"),
    ],
)
def test_refusals(description, fields, message):
    description["dams"][0] |= fields
    with pytest.raises(ValueError, match=message):
        Basin.model_validate(description)
