import json
import re

import numpy as np
import pytest

import floodgate
from benchmarks.briefing_reader import answer, read_briefing
from floodgate.agents import FLOOD_AGENTS
from floodgate.episodes import read_observation, start_episode
from sim.flood.physics import simulate
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, with_additions

OUTLETS = {"storage_af_cfs": [[0, 60], [10_000, 60]], "rate": 3}


def with_everything(seed, **changes):
    return validate_task(with_additions(random_fields(seed, dams=3, steps=10), seed=seed) | changes)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_observation_as_json_is_enough_for_a_perfect_score(seed):
    episode = start_episode(with_everything(seed), "live")
    while not episode.done:
        seen = read_observation(json.loads(json.dumps(episode.observation(), allow_nan=False)))
        assert seen.network.steps == episode.task.horizon(seen.state.step)
        assert episode.commit(FLOOD_AGENTS["scenario-optimal"](seen)).accepted
    assert episode.result()["reward"] == pytest.approx(1, abs=1e-6)
    graded = floodgate.grade(episode.task, episode.submission())
    assert episode.result()["outcome_reward"] == pytest.approx(graded.outcome_reward)
    assert "hindsight" not in episode.result()


def test_the_briefing_alone_is_enough_for_a_high_score():
    rewards = []
    for seed in range(4):
        episode = start_episode(with_everything(seed), "live")
        while not episode.done:
            assert episode.commit(answer(episode.briefing())).accepted
        rewards.append(episode.grade().reward)
    assert np.mean(rewards) > 0.9


def test_the_yardsticks_releases_change_nothing_that_the_agent_is_told():
    def told(task):
        episode = start_episode(task, "live")
        return (
            episode.observation(),
            episode.briefing(),
            episode.simulate(task.initial_state.last_release_cfs),
        )

    named = {"meta": {"yardstick": "blind"}}
    assert told(with_everything(0, **named)) == told(with_everything(0, lazy_releases_cfs=None, **named))


@pytest.mark.parametrize(
    ("changes", "name", "words"),
    [
        ({"lazy_releases_cfs": None}, "hold", "against that of doing nothing."),
        ({"meta": {"yardstick": "hold"}}, "given", "the task's own yardstick."),
        ({"meta": {"yardstick": ["secret"]}}, "given", "the task's own yardstick."),
        ({"meta": {"yardstick": "blind"}}, "blind", "operator who reads no forecast."),
        ({"meta": {"yardstick": "solver", "ranked_by": "outcome"}}, "solver", "ranked by the outcome"),
    ],
)
def test_the_briefing_says_how_the_task_is_scored(changes, name, words):
    episode = start_episode(with_everything(0, **changes), "live")
    assert episode.observation()["yardstick"] == name and words in episode.instructions()
    assert ("outcome" in episode.instructions()) == (episode.observation()["ranked_by"] == "outcome")


def test_the_briefing_says_when_a_lake_would_fill():
    fields = one_dam()
    dam, forecast = fields["dams"][0], fields["live"]["forecasts"][0]
    room = (dam["storage_max_af"] - dam["storage_af"]) / validate_task(fields).network.af_per_cfs
    held = dam["past_releases_cfs"][-1]
    forecast["inflow_cfs"]["dam"] = [[held + 0.4 * room] * 4, [held] * 4]
    assert "at step 2 in 1 of the lines." in start_episode(validate_task(fields), "live").situation()


def test_simulate_weighs_the_scenarios_and_says_what_it_assumed():
    episode = start_episode(task := with_everything(2), "live")
    seen, last = episode.observe(), task.network.by_dam(task.initial_state.last_release_cfs)
    end = seen.network.steps
    short = episode.simulate(last)
    assert short["mean_cost"] == pytest.approx(seen.scenarios.shares @ short["scenario_costs"], abs=1)
    assert short["mean_cost"] != pytest.approx(np.mean(short["scenario_costs"]), abs=10)
    assert short["assumed"][0] == f"every dam: the last release is held for steps 1-{end - 1}"
    whole = episode.simulate({dam: releases * task.steps for dam, releases in last.items()})
    assert whole["assumed"] == [f"the task ends with the look-ahead, after step {end - 1}"]
    assert whole["mean_cost"] == short["mean_cost"]


def test_the_outlets_are_a_rule_in_a_plan_and_a_price_in_live_mode():
    task = validate_task(one_dam(outlets=OUTLETS) | {"format": 2})
    refusal = start_episode(task, "plan").commit({"dam": [80, 0, 0, 0]}).message
    assert "at step 0, dam releases 20 cfs more than its outlets pass" in refusal
    live = start_episode(task, "live")
    tried = live.simulate({"dam": [80, 0]})
    assert (tried["broken_rules"], tried["dams"]["dam"]["outlet_cost"]) == ([], 60)
    assert live.commit({"dam": [80, 0]}).accepted


@pytest.mark.parametrize("ranked_by", ["reward", "outcome"])
def test_an_episode_pays_what_its_task_is_ranked_by(ranked_by):
    episode = start_episode(with_everything(0, meta={"ranked_by": ranked_by}), "live")
    while not episode.done:
        episode.commit(FLOOD_AGENTS["scenario-optimal"](episode.observe()))
    grade = episode.grade()
    assert grade.outcome_reward < grade.reward - 1e-3
    assert episode.reward() == (grade.outcome_reward if ranked_by == "outcome" else grade.reward)


def test_the_gauge_tables_are_as_accurate_as_they_say():
    episode = start_episode(floodgate.load_task("v2-cumberland-0"))
    episode.commit(FLOOD_AGENTS["rule-curve"](episode.observe()))
    text, seen = episode.briefing(), episode.observe()
    shut = np.zeros((4, seen.network.steps - seen.state.step))
    true, told = (
        simulate(each.network, each.state, each.scenarios, shut).flow_cfs
        for each in (seen, read_briefing(text))
    )
    tables = re.findall(r"×(\d+), at steps 2-(\d+) .* \(±(\d+)(k?) cfs between", text)
    assert len(tables) == 4 and len({unit for unit, *_ in tables}) == 1
    for gauge, (unit, last, error, k) in enumerate(tables):
        off = np.abs(true - told)[:, gauge, : seen.network.gauge_steps[gauge] - 2]
        assert int(unit) <= 100 and off[:, : int(last) - 1].max() <= int(unit) / 2 + 1
        assert int(unit) < off.max() <= int(error) * (1000 if k else 1) + int(unit)
