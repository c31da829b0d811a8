import json

import numpy as np
import pytest

import floodgate
from benchmarks.briefing_reader import answer
from floodgate import InputError
from floodgate.agents import FLOOD_AGENTS, SUPPLY_AGENTS
from floodgate.episodes import read_observation, start_episode
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, random_task


def small(mode="live", simulations=8, **dam):
    return start_episode(validate_task(one_dam(**dam)), mode, simulations=simulations)


@pytest.mark.parametrize("mode", ["plan", "live"])
@pytest.mark.parametrize("seed", range(4))
def test_the_observation_as_json_is_enough_for_a_perfect_score(seed, mode):
    episode = start_episode(random_task(seed), mode)
    while not episode.done:
        assert episode.result() is None
        seen = read_observation(json.loads(json.dumps(episode.observation(), allow_nan=False)))
        assert episode.commit(FLOOD_AGENTS["scenario-optimal"](seen)).accepted
    assert episode.result()["reward"] == pytest.approx(1, abs=1e-6)
    assert floodgate.grade(episode.task, episode.submission()).cost == pytest.approx(episode.grade().cost)


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "least"), [("plan", 0.995), ("live", 0.9)])
def test_the_briefing_alone_is_enough_for_a_high_score(mode, least):
    rewards = []
    for task in [
        *floodgate.load_tasks("flood-v1-sample")[::7],
        random_task(1, dams=5),
        random_task(2, flow=20),
    ]:
        episode = start_episode(task, mode)
        while not episode.done:
            assert episode.commit(answer(episode.briefing())).accepted
        rewards.append(episode.grade().reward)
    assert np.mean(rewards) > least


def test_an_illegal_commit_changes_nothing_and_three_in_a_row_end_it():
    episode = small(ramp_up_cfs=100)
    before = episode.situation()
    assert episode.commit({"dam": [50, 175]}) == (
        False,
        "Refused: at step 1, dam rises 25 cfs more than the 100 allowed in a step. Tries left: 2.",
        False,
    )
    assert (episode.commit("").accepted, episode.situation()) == (False, before)
    assert episode.commit({"dam": 50}).accepted
    assert [episode.commit("no").done for _ in range(3)] == [False, False, True]
    assert episode.result()["reward"] == floodgate.grade(episode.task, episode.submission()).reward == 0.1
    with pytest.raises(InputError, match="over"):
        episode.commit({"dam": 50})


def test_a_plan_must_keep_the_storage_limits_and_none_accepted_scores_0():
    episode = small("plan")
    turns = [episode.commit({"dam": [0, 0, 0, 900]}) for _ in range(3)]
    assert "at step 3, dam ends 100 af below its storage limit of 100" in turns[0].message
    assert (episode.done, episode.grade().reward) == (True, 0)


def test_simulate_reports_flows_and_costs_within_a_budget_for_each_decision():
    episode = small(simulations=2)
    tried = episode.simulate({"dam": [80, 0, 80]})
    assert (tried["mean_cost"], tried["broken_rules"], tried["simulations_left"]) == (360, [], 1)
    assert tried["gauges"]["town"] == {
        "mean_flow_cfs": [100, 120, 100, 100],
        "scenario_peaks_cfs": [120, 120],
        "flow_cost": 200,
    }
    assert episode.use_tool("simulate", {"dam": 1e300}).startswith("Refused: a release is beyond")
    assert episode.use_tool("simulate", {"dam": 0}).startswith("Refused: no simulations are left")
    assert episode.use_tool("commit", {"dam": [80, 0]}).startswith("Accepted.\n\nCommit steps 2-3")
    assert episode.simulate({"dam": 80})["mean_cost"] == 360


def test_simulate_gives_each_place_its_own_costs():
    episode = start_episode(random_task(4, dams=6))
    tried = episode.simulate(episode.network.limits["release_max_cfs"])
    places = [*tried["dams"].values(), *tried["gauges"].values()]
    paid = sum(amount for place in places for name, amount in place.items() if name.endswith("_cost"))
    assert paid == pytest.approx(tried["mean_cost"], rel=1e-4)


def test_changing_the_true_future_changes_nothing_that_the_agent_is_told():
    def told(fields):
        episode, said = start_episode(floodgate.with_reference(validate_task(fields)), "live"), []
        for _ in range(2):
            held = FLOOD_AGENTS["hold"](episode.observe())
            said += [episode.observation(), episode.briefing(), episode.simulate(held), episode.commit(-held)]
            said.append(episode.commit(held))
        return said

    fields, wetter = random_fields(4, steps=12), random_fields(4, steps=12)
    for place in wetter["dams"] + wetter["gauges"]:
        (place.get("inflow_cfs") or place["local_cfs"])[wetter["live"]["commit_steps"]] *= 3
        place["meta"] = {"crest_cfs": 1}
    assert told(fields) == told(wetter | {"meta": {"storm": "great"}})


def test_a_refused_task_does_not_say_what_is_coming():
    with pytest.raises(InputError) as refusal:
        small("plan", inflow_cfs=[9000] * 4)
    assert str(refusal.value) == "'one-dam' cannot be played in plan mode; `floodgate solve` says why"


def test_a_supply_episode_gets_the_graders_reward_and_hides_the_weather():
    task = floodgate.load_task("task1_easy-0")
    episode, greedy = start_episode(task), SUPPLY_AGENTS["greedy"]()
    other = start_episode(task.with_weather(2 * task.weather))
    for ask in (lambda e: e.observation(), lambda e: e.briefing(), lambda e: e.simulate([[0, 1], [0, 0]])):
        assert ask(episode) == ask(other)
    assert "seed" not in episode.observation()["config"]
    assert not episode.commit('{"transfers": [[0, NaN], [0, 0]]}').accepted
    while not episode.done:
        assert episode.commit(greedy(episode.observe(), episode.config).model_dump_json()).accepted
    assert episode.result().keys() == {"reward", "rho", "cost", "score"}
    assert episode.result()["reward"] == pytest.approx(task.meta["baselines"]["live"]["greedy"], abs=1e-4)
    with pytest.raises(InputError, match="day by day"):
        start_episode(task, "plan")


@pytest.mark.parametrize(
    "reply",
    [
        {"transfers": [[0, 0.1], [0, 0]], "days": 7},
        '{"transfers": [[0, 0], [0, 0]], "days": 2}. Better: {Days: "7", transfers: [[0, 0.1], [0, 0]]}',
        '{"name": "commit", "arguments": {"transfers": [[0, 0.1], [0, 0]], "days": 7}}',
    ],
)
def test_a_supply_answer_may_stand_for_several_days(reply):
    weekly, daily = start_episode("task1_easy-0"), start_episode("task1_easy-0")
    for expected in 7, 14, 21, 28, 30:
        assert weekly.commit(reply).accepted
        assert weekly.decision == expected
    while not daily.done:
        daily.commit([[0, 0.1], [0, 0]])
    assert (weekly.submission(), weekly.result()) == (daily.submission(), daily.result())


@pytest.mark.parametrize("days", [0, -1, 1.5, "a week", True, [7], float("inf")])
def test_days_must_be_a_whole_number(days):
    episode = start_episode("task1_easy-0")
    assert episode.use_tool("commit", [[0, 0], [0, 0]], days=days).startswith("Refused: days should be a")
    assert episode.decision == 0


def test_supply_replies_tell_only_what_is_new():
    episode, still = start_episode("task3_hard-0"), np.zeros((5, 5))
    assert json.loads(episode.use_tool("simulate", still.tolist())).keys() == {"storage", "simulations_left"}
    tried = json.loads(episode.use_tool("simulate", (1 - np.eye(5)).tolist(), days=2))
    assert (tried["transfers"][0][1], tried["transfer_cost"]) == (0.14, 0.84)
    assert episode.use_tool("commit", still.tolist()) == (
        "Accepted.\n\nDay 2, month 1. Storage: 4.887 5.889 4.019 7.434 4.94"
    )
    told = episode.use_tool("commit", still.tolist(), days=200)
    short = episode.task.simulate(np.zeros((201, 5, 5))).shortage[1:].sum(axis=0)
    assert "Day 202, month 7, drought." in told
    assert [float(each) for each in told.split("Fell short:")[1].split()] == pytest.approx(short, rel=1e-3)


def test_a_simulated_flow_is_told_by_its_corners():
    for releases, flows in ([80, 0, 80], "0=100 1=120 2=100 3=100"), ([100, 0, 100], "0=120"):
        told = json.loads(small().use_tool("simulate", {"dam": releases}))
        assert (told["gauges"]["town"]["mean_flow_cfs"], "broken_rules" in told) == (flows, False)
