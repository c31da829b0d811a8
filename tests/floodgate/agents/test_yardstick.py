"""The yardstick leaves nothing to an operator who reads no forecast."""

from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner

from floodgate import InputError, grade, load_tasks, play, with_reference, write_tasks
from floodgate.agents import FLOOD_AGENTS
from floodgate.agents.blind import BlindOperator, blind_releases
from floodgate.agents.inflation import inflation
from floodgate.agents.yardstick import with_operators, with_yardstick
from floodgate.basins import Basin
from floodgate.basins.starter import BASIN, starter_record
from floodgate.builder.tasks import Builder, Window
from floodgate.cli import main
from sim.flood.physics import simulate
from sim.flood.rules import make_legal
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, submission, with_additions


def creek(flood=1.0, wild=1.0, first=28):
    """The starter creek with a multiple of its flood, and a multiple of one member of each forecast."""
    builder, (_, columns) = Builder(Basin.model_validate(BASIN), 6), starter_record()
    inflow, local = (
        flood * columns[name][None, first : first + builder.span]
        for name in ("lake_inflow_cfs", "town_local_cfs")
    )
    window = Window(
        datetime(2024, 1, 8, tzinfo=UTC), inflow, local, np.array([40_000.0]), np.array([[400.0]])
    )
    fields = builder.task("creek", window).model_dump(mode="json")
    for forecast in fields["live"]["forecasts"]:
        forecast["inflow_cfs"]["lake"][0] = [wild * flow for flow in forecast["inflow_cfs"]["lake"][0]]
    return validate_task(fields)


def best_constant(task, mode, shares):
    wanted = (
        np.linspace(0, 1, shares)[:, None, None]
        * task.network.limits["release_max_cfs"]
        * np.ones(task.steps)
    )
    plans = make_legal(task.network, task.initial_state.last_release_cfs, wanted)
    return max(grade(task, submission(task, plan, mode)).reward for plan in plans)


@pytest.mark.slow
@pytest.mark.parametrize(("flood", "wild"), [(2.5, 1), (1, 8), (1.5, 5)])
def test_no_constant_share_earns_more_than_a_poor_reward(flood, wild):
    task = with_reference(with_yardstick(creek(flood, wild)))
    assert best_constant(task, "plan", 201) <= 0.35
    assert best_constant(task, "live", 21) <= 0.35
    assert inflation(task, "plan") is inflation(task, "live") is None


def test_holding_is_flagged_where_it_inflates_rewards(tmp_path):
    large = with_reference(with_yardstick(creek(flood=2.5), "hold"))
    assert best_constant(large, "plan", 201) > 0.9 and "a constant" in inflation(large, "live")
    assert "times what it loses" in inflation(with_reference(creek(wild=8)), "live")
    write_tasks(tmp_path / "large.jsonl", [large])
    checked = CliRunner().invoke(main, ["check", str(tmp_path / "large.jsonl")])
    assert checked.exit_code == 0 and "live yardstick is inflated" in checked.output


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_it_is_legal_whole_and_made_again_from_its_name(seed):
    task = validate_task(with_additions(random_fields(seed, dams=3), seed=seed))
    searched = with_yardstick(task)
    assert with_operators(task, "blind", searched.meta["yardstick_operators"]).digest == searched.digest
    assert all((searched.lazy_releases(mode) % 1 == 0).all() for mode in ("plan", "live"))
    plan = grade(searched, submission(task, searched.lazy_releases("plan")))
    assert plan.violations == [] and plan.rho == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "releases"),
    [
        ("hold", [50, 50, 50, 50]),
        ("constant 0.0123", [25, 25, 25, 25]),
        ("shut-then-open 0.1 at 1", [0, 200, 200, 200]),
        ("open-then-shut 0.1 at 3", [200, 200, 200, 0]),
        ("pass-inflow 1", [50, 75, 100, 250]),
        ("follow-guide 0.1", [50, 83, 111, 200]),
        ("constant 0 within limits", [0, 0, 100, 100]),
        ("constant 1 within pool", [500, 100, 400, 100]),
    ],
)
def test_what_a_name_does_never_changes(name, releases):
    task = validate_task(one_dam(inflow_cfs=[100, 100, 400, 100]))
    assert blind_releases(task, [BlindOperator.named(name)]).tolist() == [[releases]]


def test_a_small_dam_gets_the_decimals_that_keep_it_legal():
    task = validate_task(
        one_dam(release_max_cfs=60.5, release_min_cfs=0.25, ramp_up_cfs=0.3, ramp_down_cfs=0.3)
    )
    [releases] = blind_releases(task, [BlindOperator.named("constant 0")])
    assert releases[0] == pytest.approx([49.7, 49.4, 49.1, 48.8])


def test_a_cheap_illegal_plan_is_passed_over():
    """Overtopping costs next to nothing, so holding is cheaper than any legal plan, and is no scale."""
    cheap = [{"below": 100, "rate": 0.01}, {"above": 1000, "rate": 0.01}]
    fields = one_dam(inflow_cfs=[250] * 4, storage_cost=cheap, end_storage_cost=[])
    fields["gauges"][0]["flow_cost"] = [{"above": 100, "rate": 10}, {"above": 190, "rate": 10}]
    fields["gauges"][0]["local_cfs"] = [20, 120, 20, 90]
    assert with_reference(validate_task(fields)).reference.optimum is None
    task = with_reference(with_yardstick(validate_task(fields)))
    assert (
        simulate(task.network, task.initial_state, task.truth, task.lazy_releases("plan")).storage_af.max()
        <= 1004
    )
    assert task.reference.lazy > task.reference.optimum


def test_a_task_that_a_blind_operator_solves_has_nothing_to_grade():
    fields = one_dam(release_max_cfs=90) | {"gauges": [], "routes": [], "live": None}
    with pytest.raises(InputError, match="the yardstick is already best"):
        with_reference(with_yardstick(validate_task(fields)))


@pytest.mark.slow
def test_no_solver_that_it_includes_beats_the_solver_yardstick():
    task = with_yardstick(load_tasks("flood-v1-sample")[0], "solver")
    for mode, agent in ("plan", "rule-curve"), ("live", "rule-curve"), ("live", "mean-forecast"):
        assert grade(task, submission(task, play(task, mode, FLOOD_AGENTS[agent]), mode)).rho > 0.99


def test_unknown_names_are_refused():
    with pytest.raises(InputError, match="yardstick: "):
        with_yardstick(creek(), "blnd")
    with pytest.raises(InputError, match="names no operator"):
        BlindOperator.named("constant 0.5 at 3")
