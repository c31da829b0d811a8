from datetime import UTC, datetime

import numpy as np
import pytest

from floodgate.basins import Basin
from floodgate.builder.tasks import Builder, Window
from oracle.solution import with_reference
from sim.flood.physics import simulate


def task_of(description, month=1, storage=30_000.0):
    builder = Builder(Basin.model_validate(description), 6, steps=12, scenarios=0)
    flows = np.full((2, builder.span), 300.0)
    start = datetime(2021, month, 1, tzinfo=UTC)
    return builder.task("t", Window(start, flows, flows, np.array([storage, 2e4]), np.full((2, 1), 100.0)))


def optimum(task):
    releases = np.array(list(task.reference.releases_cfs.values()))
    return releases, simulate(task.network, task.initial_state, task.truth, releases)


def test_the_guide_follows_the_rule_curve_round_the_year_and_through_a_task(description):
    description["dams"][0]["rule_curve_ft"] = {"12-01": 110, "02-01": 120, "06-01": 130}
    dam = Basin.model_validate(description).dams[0]
    guides = [dam.pools_at(datetime(2021, month, 1))["guide"] for month in (12, 1, 2, 6)]
    assert guides == [30_000, 40_000, 50_000, 89_999]
    task = task_of(description, month=2)
    upper, lower = task.dams
    assert (task.format, upper.meta["pools_af"]["guide"]) == (2, 50_000)
    # It rises by 40,000 af in 121 days, and each step is charged at its end.
    rising = pytest.approx(50_000 + 40_000 / 121 * np.arange(1, 13) / 4, abs=0.5)
    assert [hinge.below for hinge in upper.storage_cost if hinge.below] == [10_000, rising]
    assert [hinge.below for hinge in upper.end_storage_cost if hinge.below] == [rising]
    assert not lower.moving_curves


def test_a_lake_refills_along_its_rule_curve(description):
    description["dams"][0]["rule_curve_af"] = {"02-01": 30_000, "02-04": 31_500}
    task = with_reference(task_of(description, month=2))
    assert optimum(task)[1].storage_af[0, -1] == pytest.approx(31_500, abs=1)


def test_a_basin_without_seasons_or_outlets_makes_format_1(description):
    assert task_of(description).format == 1


def test_control_and_minimum_flows_may_have_seasons(description):
    description["gauges"][0] |= {"control_cfs": {"01-01": 4000, "01-05": 2400}, "min_flow_cfs": 900}
    task = with_reference(task_of(description, storage=20_000))
    least, control = task.gauges[0].flow_cost
    assert (least.below, control.above) == (900, tuple(range(4000, 2600, -100)))
    assert task.gauges[0].peak_cost[0].above == 4000
    # The lake is below its guide, so only the minimum flow makes it release.
    assert optimum(task)[1].flow_cfs[0, 3:] == pytest.approx(900)


def test_the_optimum_keeps_to_outlets_with_a_spillway(description):
    description["dams"][0] |= {
        "outlets_ft_cfs": [[100, 200], [120, 400], [140, 6200]],
        "ramp_up_cfs_per_hour": None,
    }
    task = with_reference(task_of(description, storage=51_000))
    assert (task.format, task.dams[0].release_max_cfs) == (2, 3300)
    releases, outcome = optimum(task)
    before = np.append(51_000, outcome.storage_af[0, :-1])
    room = np.interp(before, [10_000, 50_000, 130_000], [200, 400, 6200]) - releases[0]
    assert room.min() == pytest.approx(0, abs=1e-3)


def test_the_outlets_alone_can_limit_the_release(description):
    del description["dams"][0]["release_max_cfs"]
    with pytest.raises(ValueError, match="needs release_max_cfs or an outlet table"):
        Basin.model_validate(description)
    description["dams"][0]["outlets_ft_cfs"] = [[100, 200], [130, 6200]]
    assert task_of(description).dams[0].release_max_cfs == 6200


def test_outlets_that_never_bind_are_left_out(description):
    description["dams"][0]["outlets_ft_cfs"] = [[100, 5000], [140, 6200]]
    assert task_of(description).dams[0].outlets is None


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
        ({"operating": {"release_min_cfs": 9, "release_max_cfs": 5}}, r"\(9 cfs\) is above release_max_cfs"),
        ({"operating": {"release_min_cfs": {"02-30": 9}}}, "not a month and day"),
        ({"muskingum_x": 0.2, "spread_hours": 1}, "not both"),
        ({"subreaches": 2}, "muskingum_x is missing"),
        ({"cwms": {"office": "LRN", "release": "LAKE.Flow"}}, "six parts"),
        ({"cwms": {"office": "LRN", "release": "LAKE.Flow.Max.1Day.1Day.rev"}}, "Inst, or Ave"),
    ],
)
def test_refusals(description, fields, message):
    description["dams"][0] |= fields
    with pytest.raises(ValueError, match=message):
        Basin.model_validate(description)
