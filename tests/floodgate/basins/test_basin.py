import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from floodgate.basins import Basin, load_basin
from floodgate.basins.basin import basin_text
from floodgate.basins.network import build_network
from floodgate.basins.routing import arrival_weights, muskingum_weights
from sim.errors import InputError
from sim.flood.curves import Curves


def network_of(description, step_hours=6, steps=40):
    return build_network(Basin.model_validate(description), step_hours, steps)


def test_routes_stop_at_the_next_dam_and_gauges_wait_for_the_last_release(description):
    network = network_of(description)
    assert {(route.source, route.to): route.weights for route in network.routes} == {
        ("upper", "bridge"): (0, 0.5, 0.5),
        ("upper", "lower"): (0, 0, 1),
        ("lower", "town"): (0, 0, 1),
    }
    assert network.gauge_steps == (42, 42)


@given(st.floats(0, 30), st.floats(0, 1))
def test_routing_keeps_the_water_and_its_travel_time(lag, share):
    weights = np.array(arrival_weights(lag, lag * share))
    assert weights.min() >= 0 and weights[-1] > 0
    assert weights.sum() == pytest.approx(1, abs=1e-9)
    assert weights @ np.arange(len(weights)) == pytest.approx(lag, abs=0.005 * len(weights) + 1e-9)


def test_feet_and_hours_become_volumes_flows_and_steps(description):
    network = network_of(description)
    upper, town = network.dams[0], network.gauges[1]
    assert (upper.storage_min_af, upper.storage_max_af) == (10_000, 90_000)
    assert (upper.ramp_up_cfs, upper.ramp_down_cfs) == (600, 5000)
    # The control flow is the minor stage, so their prices share a hinge: 4 + 2 × 1.
    assert [(hinge.above, hinge.rate) for hinge in town.peak_cost] == [(8000, 6), (12_000, 8)]


def test_a_day_costs_the_same_at_any_step(description):
    def day(step_hours):
        curves = network_of(description, step_hours).curves
        steps = np.ones((2, 24 // step_hours))
        return curves["flow_cost"](13_000 * steps).sum(), curves["storage_cost"](70_000 * steps).sum()

    assert day(1) == pytest.approx(day(24))
    assert min(day(24)) > 0


def test_no_hinge_is_free_or_repeated(description):
    network = network_of(description | {"prices": {"change_per_cfs": 0}})
    for dam in network.dams:
        assert dam.change_cost == ()
        for curve in dam.storage_cost, dam.end_storage_cost:
            assert all(hinge.rate > 0 for hinge in curve)
            assert len({(hinge.side, hinge.level) for hinge in curve}) == len(curve)


def test_an_acre_foot_outside_the_limits_costs_more_than_it_saves_downstream(description):
    network = network_of(description)
    saved = (
        sum(h.rate for gauge in network.gauges for h in gauge.flow_cost + gauge.peak_cost)
        / network.af_per_cfs
    )
    cost = Curves([network.dams[0].storage_cost], 4)(np.array([[9999.0, 10_000, 90_000, 90_001]]))[0]
    assert cost[0] - cost[1] > saved and cost[3] - cost[2] > saved


@pytest.mark.parametrize(
    ("places", "index", "change", "message"),
    [
        ("dams", 0, {"flows_into": "brige"}, r"dams\[0\].flows_into: .*did you mean 'bridge'"),
        ("dams", 1, {"flows_into": "upper"}, "loop: upper → bridge → lower → upper"),
        ("dams", 1, {"flows_into": None, "travel_hours": 0}, r"dams\[1\].flows_into: missing"),
        ("dams", 0, {"release_max": 1}, r"dams\[0\].release_max: unknown field"),
        ("dams", 0, {"elevation_ft_af": None}, "needs the table elevation_ft_af"),
        (
            "dams",
            0,
            {"elevation_ft_af": [[100, 5], [120, 9]]},
            r"dams\[0\]: pools_ft: 130 ft is outside the table",
        ),
        ("dams", 0, {"elevation_ft_af": [[100, 9], [140, 5]]}, "both columns should rise"),
        ("dams", 1, {"pools_af": {"min": 9, "guide": 5, "flood_top": 20}}, r"min \(9\) is above guide \(5\)"),
        ("dams", 1, {"release_min_cfs": 9000}, "release_min_cfs .* is above release_max_cfs"),
        ("dams", 1, {"spread_hours": 13}, "would arrive before it left"),
        ("gauges", 0, {"control_cfs": None}, "needs control_cfs or flood stages"),
        ("gauges", 1, {"stages_ft": {"minor": 18, "major": 12}}, r"minor \(18\) is above major"),
        ("gauges", 1, {"stages_ft": {"flood": 18}}, r"gauges\[1\].stages_ft.flood"),
        ("gauges", 1, {"id": "Upper"}, "names more than one"),
    ],
)
def test_a_bad_basin_is_refused_with_its_file_and_field(
    tmp_path, description, places, index, change, message
):
    description[places][index] |= change
    (tmp_path / "b.json").write_text(json.dumps(description, indent=2))
    with pytest.raises(InputError, match=f"b.json: .*{message}"):
        load_basin(tmp_path / "b.json")


def test_a_dam_or_gauge_may_have_its_own_prices(description):
    description["prices"] = {"change_per_cfs": 1}
    description["dams"][0]["prices"] = {"change_per_cfs": 0.04}
    description["gauges"][0]["prices"] = {"peak_per_cfs": {"control": 9}}
    network = build_network(Basin.model_validate_json(basin_text(Basin.model_validate(description))), 6, 4)
    assert [dam.change_cost[0].rate for dam in network.dams] == [0.04, 1]
    assert [gauge.peak_cost[0].rate for gauge in network.gauges] == [9, 6]


def test_muskingum_weights_route_as_the_textbooks_recursion_does(description):
    description["dams"][1] |= {"travel_hours": 24, "muskingum_x": 0.2, "subreaches": 2}
    flow = inflow = np.array([0, 100, 400, 900, 600, 300, 100] + [0] * 20, float)
    for _ in range(2):  # K = 12 h and a step of 6 h give the coefficients 1/21, 9/21 and 11/21
        flow = lfilter([1, 9], [21, -11], flow)
    weights = network_of(description).routes[-1].weights
    assert sum(weights) == pytest.approx(1)
    assert np.convolve(inflow, weights)[: len(flow)] == pytest.approx(flow, abs=0.01 * inflow.max())


@given(st.floats(0.01, 20), st.floats(0, 0.5))
def test_a_muskingum_reach_keeps_its_water_and_delay_at_any_step(k, x):
    weights = muskingum_weights(k, x)
    lags = np.arange(len(weights))
    assert weights.min() >= -1e-12 and (weights.sum(), weights @ lags) == pytest.approx((1, k))
    assert weights @ (lags - k) ** 2 == pytest.approx(k * k * (1 - 2 * x), abs=0.25 + 1e-9)
