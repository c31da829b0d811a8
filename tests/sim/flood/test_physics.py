import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.errors import InputError
from sim.flood.observation import advance_on_true_flows, observe, play
from sim.flood.physics import simulate
from sim.flood.rules import commit_violations
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, random_plans, random_task

seeds = st.integers(0, 10**6)


def run(task, releases):
    return simulate(task.network, task.initial_state, task.truth, np.array(releases, float))


def test_routing_repeats_the_oldest_release_and_holds_the_last():
    fields = one_dam(past_releases_cfs=[8, 4]) | {"live": None}
    fields["gauges"][0]["local_cfs"] = [1] * 7
    fields["routes"][0]["weights"] = [0, 0.5, 0, 0.25]
    outcome = run(validate_task(fields), [[100, 200, 300, 400]])
    assert outcome.flow_cfs[0] == pytest.approx([5, 53, 102, 176, 251, 276, 301])
    assert outcome.storage_af[0] == pytest.approx([500, 400, 200, -100])


def test_water_on_its_way_counts_against_the_lake_below():
    fields = one_dam(end_storage_cost=[]) | {"live": None, "gauges": []}
    below = one_dam(id="below", inflow_cfs=[0] * 4)["dams"][0]
    fields |= {
        "dams": [*fields["dams"], below],
        "routes": [{"from": "dam", "to": "below", "weights": [0, 0, 1]}],
    }
    outcome = run(validate_task(fields), [[0, 0, 30, 40], [0, 0, 0, 0]])
    assert outcome.storage_af[1] == pytest.approx([550, 600, 600, 600])
    assert outcome.cost == pytest.approx(100 + 30 + 40)


@given(seeds)
def test_a_batch_equals_its_plans_alone(seed):
    task = random_task(seed)
    plans = random_plans(task, seed, 4)
    assert run(task, plans).cost == pytest.approx([float(run(task, plan).cost) for plan in plans], 1e-12)


@given(seeds)
def test_resuming_from_any_state_gives_the_same_cost(seed):
    task = random_task(seed)
    [plan], state = random_plans(task, seed, 1), task.initial_state
    for step in range(1, task.steps):
        assert not commit_violations(task.network, state.step, state.last_release_cfs, plan[:, state.step :])
        state = advance_on_true_flows(task, state, plan[:, step - 1 : step])
        resumed = simulate(task.network, state, task.truth.after(step), plan[:, step:])
        assert resumed.cost == pytest.approx(run(task, plan).cost, 1e-10)


def test_an_agent_can_change_nothing_in_its_observation_nor_misshape_its_commit():
    def meddler(seen):
        arrays = (*vars(seen.state).values(), *vars(seen.scenarios).values(), *seen.network.limits.values())
        assert not any(a.flags.writeable for a in (*arrays, seen.network.costed) if isinstance(a, np.ndarray))
        assert not hasattr(seen.network.dam_ids, "sort")
        return np.zeros((1, 1 if seen.state.step else 2))

    with pytest.raises(InputError, match=r"step 2: .* shape \(1, 2\), not \(1, 1\)"):
        play(validate_task(one_dam()), "live", meddler)


def test_nothing_that_an_observation_reaches_depends_on_the_true_future():
    def reachable(fields):
        task = validate_task(fields)
        first = task.commit_steps("live")
        seen = observe(
            task,
            "live",
            advance_on_true_flows(task, task.initial_state, random_plans(task, 0, 1)[0][:, :first]),
        )
        arrays = [np.asarray(v) for v in (*vars(seen.state).values(), *vars(seen.scenarios).values())]
        return seen.network.model_dump(), [(a if a.base is None else a.base).tolist() for a in arrays]

    fields, wetter = random_fields(1, steps=10), random_fields(1, steps=10)
    for place in wetter["dams"] + wetter["gauges"]:
        series = place.get("inflow_cfs") or place["local_cfs"]
        series[wetter["live"]["commit_steps"]] += 1000
    assert reachable(fields) == reachable(wetter)
