"""Alternatives stand in for a missing series, and `make real` builds what it can without one."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from floodgate.agents.baselines import with_baselines
from floodgate.basins import Basin
from floodgate.cli import main
from floodgate.cumberland.real import real_tasks
from floodgate.cumberland.sample import sample_tasks
from sim.errors import InputError
from sim.io.files import shipped_data
from tests.agencies import second
from tests.creek import POOL, RELEASE, SITE, Creek

OTHER_POOL = POOL.replace(".rev", ".raw")


@pytest.fixture
def creek(agencies):
    return Creek(agencies)


@pytest.fixture
def served(agencies, cumberland):
    agencies.serve(*cumberland)
    agencies.page_size = 5000
    return agencies


def make_real(*options):
    """Return the tasks, and all that the two steps of `make real` say."""
    days = ["--from", "2025-02-05", "--to", "2025-04-20", "--keep-gaps", "--out", "real", "--retries", "0"]
    result = CliRunner().invoke(
        main, ["fetch", "--basin", str(shipped_data() / "basin.json"), *days, *options]
    )
    assert result.exit_code == 0, result.output
    said = [result.stdout]
    return real_tasks(Path("real"), said.append), "\n".join(said)


def down(*services):
    return lambda service, query, reply: (503, {"message": "down"}) if service in services else None


def asked_for(agencies):
    return {query.get("name", service) for service, query, _ in agencies.requests}


def test_one_id_is_a_list_of_one_and_an_empty_list_is_refused(creek):
    assert Basin.model_validate(creek.basin).dams[0].cwms.release == (RELEASE,)
    creek.basin["dams"][0]["cwms"]["release"] = []
    creek.assert_refused(r"cwms\.release: .*at least 1")


def test_alternatives_are_not_asked_for_when_the_first_is_whole(creek):
    creek.basin["dams"][0]["cwms"]["elevation"] = [POOL, OTHER_POOL]
    creek.assert_whole()
    assert not asked_for(creek.agencies) & {OTHER_POOL, "obs"}


@pytest.mark.parametrize("fault", ["unknown", "empty", "gap", "outside the table"])
def test_the_next_alternative_stands_in_and_is_not_spliced(creek, fault):
    # The first is on another datum, so any of its values would show in the inflow.
    rows = [[time, metres + 1, 0] for time, metres, _ in creek.agencies.cwms[POOL]["rows"]]
    spoilt = {"empty": [], "gap": rows[:120] + rows[144:], "outside the table": [[t, 3, 0] for t, *_ in rows]}
    if fault in spoilt:
        creek.agencies.cwms[OTHER_POOL] = {"units": "m", "rows": spoilt[fault]}
    creek.basin["dams"][0]["cwms"]["elevation"] = [OTHER_POOL, POOL]
    creek.assert_whole()
    assert "passed over: lake_elevation_ft" in creek.fetch().stdout


def test_of_alternatives_with_gaps_the_fullest_is_taken(creek):
    series = creek.agencies.cwms[POOL]
    creek.agencies.cwms[OTHER_POOL] = series | {"rows": series["rows"][:120] + series["rows"][170:]}
    del series["rows"][120:140]
    for ids in [POOL, OTHER_POOL], [OTHER_POOL, POOL]:
        creek.basin["dams"][0]["cwms"]["elevation"] = ids
        assert "--fill-hours 20" in creek.fetch("--keep-gaps").stdout
        np.testing.assert_allclose(
            creek.record("--fill-hours", "20")["lake_inflow_cfs"],
            creek.known.columns["lake_inflow_cfs"][12:36],
            atol=0.1,
        )


def test_cwms_stands_in_for_usgs(creek):
    name = "G1-TOWN.Flow.Inst.1Hour.0.rev"
    rows = [[second(row["time"]), float(row["value"]), 0] for row in creek.agencies.usgs.pop(SITE)]
    creek.agencies.cwms[name] = {"units": "cfs", "rows": rows}
    creek.basin["gauges"][0]["cwms"] = {"office": "LRN", "flow": name}
    creek.assert_whole()
    assert "obs" not in asked_for(creek.agencies)


def test_a_service_that_is_down_is_retried_for_one_series_only(creek):
    creek.agencies.tamper = down("cwms")
    said = creek.fetch("--keep-gaps", "--retries", "1").stdout
    assert "left out: lake_release_cfs" in said and "run the same command again" in said
    assert [query["name"] for name, query, _ in creek.agencies.requests if name == "cwms"] == [
        RELEASE,
        RELEASE,
        POOL,
    ]


def test_nothing_is_written_when_every_service_is_down(creek):
    creek.agencies.tamper = lambda *_: (503, {"message": "down"})
    creek.assert_refused("CWMS.*503.*run the same command again", "--keep-gaps", "--retries", "0")


@pytest.mark.slow
def test_without_a_rating_at_carthage_the_gauge_is_left_out(served):
    served.gauges["CTHT1"]["ratings"] = None
    tasks, said = make_real()
    assert "left out: the gauge carthage" in said and "Extend rating_ft_cfs" in said
    assert "Extend rating" in Path("real/report.md").read_text()
    for task, sample in zip(tasks, sample_tasks(shipped_data()), strict=True):
        assert task.id == sample.id.replace("cumberland", "cumberland-real-without-carthage")
        assert set(task.routes) == {route for route in sample.routes if route.to != "carthage"}
        assert sum(task.gauges[-1].local_cfs) == pytest.approx(sum(sample.gauges[-1].local_cfs), rel=0.01)
        assert set(task.meta["forecasts_issued"][0]) == {"burkesville", "celina", "nashville"}
    reference = with_baselines(tasks[0]).reference
    assert reference.optimum < reference.lazy


@pytest.mark.slow
def test_the_corps_own_ids_stand_in_at_carthage_and_percy_priest(served):
    served.gauges["CTHT1"]["ratings"] = None
    flows = [[time, 60 * stage**2, 0] for time, stage in served.gauges["CTHT1"]["observed"]]
    served.cwms["CTHT1-CumberlandR-CarthageTN.Flow.Inst.1Hour.0.dcp-rev"] = {"units": "cfs", "rows": flows}
    pool = "JPHT1-J_PERCY_PRIEST.Elev-Pool.Inst.1Hour.0."
    served.cwms[f"{pool}dcp-rev"] = served.cwms.pop(f"{pool}man-rev")
    tasks, said = make_real()
    assert len(tasks) == 24 and len(tasks[0].gauges) == 4 and "left out" not in said


@pytest.mark.slow
def test_an_outage_at_celina_costs_only_its_flood_and_the_remedy_works(served):
    begin, celina = second("2025-02-18T03:00Z"), served.gauges["CLAT1"]
    celina["observed"] = [row for row in celina["observed"] if not begin <= row[0] < begin + 14 * 3600]
    tasks, said = make_real()
    assert [task.start.month for task in tasks] == [4] * 12
    assert "left out: cumberland-real-2025-02-13-base" in said and "--fill-hours 14," in said
    whole, said = make_real("--fill-hours", "14")
    assert len(whole) == 24 and "left out" not in said
    assert whole[12:] == tasks


@pytest.mark.slow
def test_without_the_forecasts_and_usgs_every_task_is_built_with_drawn_scenarios(served):
    served.tamper = down("forecasts", "usgs")
    tasks, said = make_real()
    assert len(tasks) == 24 and not any("forecasts_issued" in task.meta for task in tasks)
    assert "left out: nashville's forecasts" in said and "issued forecasts of 24 tasks" in said


@pytest.mark.slow
def test_a_lake_without_a_level_never_starts_at_a_made_up_one(served):
    del served.cwms["WLCK2-WOLF_CREEK.Elev-Pool.Inst.1Hour.0.man-rev"]
    tasks, said = make_real()
    # Only the tier that sets the lakes' levels itself can do without them.
    assert len(tasks) == 8 and len({task.meta["tier"] for task in tasks}) == 1
    assert "wolf_creek_storage_af: has no value" in said and "Correct the id" in said


@pytest.mark.slow
def test_without_a_release_no_task_can_be_built(served):
    del served.cwms["JPPT1-J_PERCY_PRIEST.Flow.Ave.1Hour.1Hour.man-rev"]
    with pytest.raises(InputError, match=r"no task can be built: .*percy_priest.*report\.md"):
        make_real()
