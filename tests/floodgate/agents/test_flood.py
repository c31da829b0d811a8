import numpy as np
import pytest

from floodgate import InputError, play
from floodgate.agents import FLOOD_AGENTS, baseline_rewards
from floodgate.agents.ensembles import ensemble_operations
from floodgate.audit.ranks import rank_shares
from sim.flood.observation import observe
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, random_task, with_additions


def first_commit(agent, fields):
    task = validate_task(fields)
    return agent(observe(task, "live", task.initial_state))[0].tolist()


@pytest.mark.parametrize(
    ("name", "probabilities", "trusted"),
    [
        ("one-scenario", None, 10),
        ("one-scenario", [0.2, 0.3, 0.5], 30),
        ("mean-forecast", [0.5, 0.25, 0.25], 27.5),
        ("wettest-forecast", [0.9, 0.01, 0.09], 60),
        ("quantile-forecast", None, 60),
        ("quantile-forecast", [0.6, 0.25, 0.15], 30),
    ],
)
def test_each_solver_fills_the_channel_for_the_flow_that_it_trusts(name, probabilities, trusted):
    fields = one_dam(storage_af=700) | {"format": 2}
    fields["live"]["forecasts"][0] = {
        "inflow_cfs": {"dam": [[100] * 4] * 3},
        "local_cfs": {"town": [[flow] * 4 for flow in (10, 60, 30)]},
        "probabilities": probabilities,
    }
    assert first_commit(FLOOD_AGENTS[name], fields) == pytest.approx([100 - trusted] * 2)


@pytest.mark.parametrize(("day", "chance", "release"), [(5, 0.05, 20), (8, 0.15, 0), (8, 0.17, 12.5)])
def test_ensemble_operations_heeds_a_flood_that_is_likelier_than_its_lead_tolerates(day, chance, release):
    flood = np.zeros(10)
    flood[day - 1] = 100
    forecast = {"inflow_cfs": {"dam": [[0] * 10, flood.tolist()]}, "probabilities": [1 - chance, chance]}
    fields = one_dam(inflow_cfs=[0] * 10) | {
        "format": 2,
        "steps": 10,
        "step_hours": 24,
        "gauges": [],
        "routes": [],
    }
    fields["live"] = {"commit_steps": 10, "forecasts": [forecast]}
    assert first_commit(ensemble_operations, fields)[0] == pytest.approx(release)


def test_ensemble_operations_refuses_several_dams():
    with pytest.raises(InputError, match="runs one dam"):
        play(random_task(0, dams=2), "live", ensemble_operations)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "dams"), [(0, 1), (1, 2), (2, 1)])
def test_every_agent_is_legal_with_all_of_format_2(seed, dams):
    task = validate_task(with_additions(random_fields(seed, dams=dams), seed=seed))
    rewards = baseline_rewards(task)["live"]
    assert min(rewards.values()) >= 0.2 and rewards["scenario-optimal"] == pytest.approx(1)
    assert ("ensemble-operations" in rewards) == (dams == 1)
    assert rank_shares(task).sum() == pytest.approx(1)


def test_the_truths_rank_follows_the_probabilities_and_the_lookahead():
    forecast = {"inflow_cfs": {"dam": [[50, 50], [150, 150]]}, "probabilities": [0.75, 0.25]}
    live = {"commit_steps": 2, "lookahead_steps": 2, "forecasts": [forecast] * 2}
    task = validate_task(one_dam() | {"format": 2, "gauges": [], "routes": [], "live": live})
    assert rank_shares(task) == pytest.approx([0, 0.5, 0.5])
