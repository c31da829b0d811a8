import json
import logging
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import floodgate
from floodgate.agents.flood import hold
from floodgate.episodes import start_episode
from floodgate.generator import GeneratedTasks
from floodgate.training import DecisionReward, FloodTools, PlanReward, demonstrations, prompts
from oracle.flood.decision import best_decision, value_commit
from sim.flood.rules import make_legal
from sim.tasks import validate_task
from tests.basins import misforecast, one_dam, random_fields, with_additions

TASK = validate_task(one_dam())
BEST = '{"releases_cfs": {"dam": [80, 0]}}'


@cache
def demonstrated(seed):
    """A small task, of format 2 if the seed is odd, and its rows."""
    fields = random_fields(seed, dams=2, steps=7)
    task = validate_task(with_additions(fields, seed=seed) if seed % 2 else fields)
    return task, demonstrations([task])


def episode_at(task, row):
    episode = start_episode(task, "live")
    past = dict(zip(task.network.dam_ids, json.loads(row["decision"])["past_releases_cfs"], strict=True))
    while episode.state.step < row["step"]:
        assert episode.commit(episode.recorded_commit({"releases_cfs": past})).accepted
    return episode


def rho_of(dense):
    return 0.8 / (dense - 0.2) - 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_row_has_the_evaluations_prompt_and_the_graders_regret(seed):
    (task, rows), rng = demonstrated(seed), np.random.default_rng(seed)
    assert {row["reached_by"] for row in rows} == {"good", "middling", "poor"}
    assert len({row["decision"] for row in rows}) == len(rows)
    for row in rows:
        episode = episode_at(task, row)
        assert row["prompt"] == [{"role": "user", "content": episode.briefing()}]
        seen, scale = episode.observe(), json.loads(row["decision"])["scale"]
        wanted = hold(seen) * rng.uniform(0, 3, hold(seen).shape)
        commits = make_legal(task.network, seen.state.last_release_cfs, wanted), hold(seen)
        replies = [json.dumps(task.network.by_dam(commit)) for commit in commits]
        dense, held = DecisionReward([task], dense=True)(replies, [row["decision"]] * 2)
        episode.commit(replies[0])
        grade = floodgate.grade(task, episode.submission())
        assert rho_of(dense) * scale == pytest.approx(grade.regrets[-1], abs=1e-7 * grade.lazy_regret)
        # Holding is one of the blind commits, so it cannot beat the best of them.
        assert rho_of(held) > 1 - 1e-6 or scale == pytest.approx(1e-3 * grade.lazy_regret)


def test_rho_is_measured_against_the_best_blind_commit():
    # Only a blind operator who opens and then shuts comes near 80, 0. Shutting loses 80, and holding 480.
    first = prompts([TASK], "decision")[0]
    scale = json.loads(first["decision"])["scale"]
    assert 1 < scale < 15
    rewards = DecisionReward([TASK], dense=True)([BEST, '{"dam": 50}'], [first["decision"]] * 2)
    assert [rho_of(each) * scale for each in rewards] == pytest.approx([0, 480], abs=1e-6)


def test_a_decision_with_nothing_at_stake_has_no_row():
    fields = one_dam(release_max_cfs=80, end_storage_cost=[])  # after step 1, no release costs anything
    assert [row["step"] for row in prompts([validate_task(fields)], "decision")] == [0]


def test_the_reward_never_raises(caplog):
    decision = prompts([TASK], "decision")[0]["decision"]
    replies = [[{"role": "assistant", "content": BEST}], '{"dam": [80, -9]}', '{"dam": [1e308, -1e308]}']
    replies += ['{"dam": [1, 2, 3]}', BEST[:-2], "", None, 7]
    with caplog.at_level(logging.ERROR):
        assert DecisionReward([TASK])(replies, [decision] * 8) == pytest.approx([1, 0.1, *[0] * 6])
        assert not caplog.messages
        damaged = [None, "{", decision.replace("[[]]", "[[5]]"), decision.replace("one-dam", "other")]
        assert DecisionReward([TASK])([BEST] * 5, damaged) == [0] * 5
        assert DecisionReward([validate_task(one_dam(storage_af=501))])([BEST], [decision]) == [0]
    causes = "no `decision`", "JSON", "lead to no decision", "unknown task", "another task with the id"
    assert all(cause in logged for cause, logged in zip(causes, caplog.messages, strict=True))


def test_a_reply_that_was_cut_off_gets_nothing():
    class Trainer:
        eos_token_ids = (2, 7)

        def _log_metric(self, name, value): ...

    replies, ids = ['{"dam": [80, 0, 80, 80]}'] * 3, [[5, 2], [5, 7], [2, 5]]
    columns = {"task_id": [TASK.id] * 3, "completion_ids": ids}
    assert PlanReward([TASK])(replies, **columns, log_metric=Trainer()._log_metric) == [1, 1, 0]
    assert PlanReward([TASK], stop_tokens=[7])(replies, **columns) == [0, 1, 0]


@pytest.mark.parametrize("seed", range(4))
def test_demonstrations_earn_nearly_everything(seed):
    task, rows = demonstrated(seed)
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    assert min(DecisionReward([task])(columns.pop("completion"), **columns)) >= 0.97
    [row] = demonstrations([task], "plan")
    assert PlanReward([task])([row.pop("completion")], [task.id])[0] >= 0.97
    assert [row] == prompts([task], "plan")


def test_a_demonstration_says_what_can_be_worked_out_by_hand():
    # One cfs more at the town costs 10 in step 1, and in each other step keeps 1 af in the lake.
    [row] = demonstrations([validate_task(one_dam(release_max_cfs=100))], "plan")
    assert row["completion"][0]["content"] == (
        "town binds: 1 cfs more at steps 0-3 would cost 13. 10 af more in dam would cost 10. "
        'Holding the gates would cost 540.\n{"releases_cfs": {"dam": [80, 0, 80, 80]}}'
    )


@pytest.mark.parametrize("seed", range(4))
def test_every_reason_is_true(seed):
    task, rows = demonstrated(seed)
    for row in rows:
        seen, text = episode_at(task, row).observe(), row["completion"][0]["content"]
        least, now = best_decision(seen).value, seen.state.step
        effect = r"would (cost|save) (nothing|[\d.]*\d)"
        claims = [(value_commit(seen, hold(seen)).value, *re.search(f"gates {effect}", text).groups())]
        for dam, *said in re.findall(rf"in (\S+) {effect}", text):
            storage = seen.state.storage_af.copy()
            storage[task.network.place[dam]] += float(re.search(r"([\d.]+) af more", text)[1])
            claims += [
                (best_decision(replace(seen, state=replace(seen.state, storage_af=storage))).value, *said)
            ]
        assert len(claims) == 1 + len(task.dams)
        for gauge, cfs, first, last, *said in re.findall(
            rf"(\S+) binds: (\S+) \D+(\d+)-(\d+) {effect}", text
        ):
            local = seen.scenarios.local_cfs.copy()
            local[:, task.network.gauge_ids.index(gauge), int(first) - now : int(last) + 1 - now] += float(
                cfs
            )
            wetter = replace(seen, scenarios=replace(seen.scenarios, local_cfs=local))
            claims += [(best_decision(wetter).value, *said)]
        for value, verb, amount in claims:
            stated = float(amount.replace("nothing", "0")) * (1 if verb == "cost" else -1)
            assert value - least == pytest.approx(stated, rel=0.05, abs=1.1e-6 * least)


def test_a_generator_is_never_listed_whole():
    tasks = GeneratedTasks("flood", dams=1, yardstick="hold", solved=False)
    with pytest.raises(floodgate.InputError, match="give it a size"):
        prompts(tasks)
    [row] = demonstrations([tasks[123_456_789]], "plan")
    columns = {name: [value] for name, value in row.items()}
    assert PlanReward(tasks)(columns["completion"], **columns)[0] >= 0.97
    assert FloodTools(tasks).reset(**row) is None
    # Another seed has the same ids.
    assert PlanReward(replace(tasks, seed=1))(columns["completion"], **columns) == [0]
    with pytest.raises(floodgate.InputError, match="ids run from"):
        FloodTools(tasks).reset(f"{tasks.prefix}007")


@pytest.mark.parametrize(("make", "mode"), [(prompts, "decisions"), (demonstrations, "live")])
def test_an_unknown_mode_is_refused(make, mode):
    with pytest.raises(floodgate.InputError, match="mode: should be 'decision' or 'plan'"):
        make([TASK], mode)


def test_a_task_ranked_by_the_outcome_pays_for_the_true_flows():
    # Hindsight pays 360 and holding 900. Trusting the forecast sends 80 cfs into the flood, for 720 more.
    task, trusting = misforecast(), {"dam": [80, 80]}
    first, *_ = prompts([task], "decision")
    assert first["prompt"][0]["content"] == start_episode(task).briefing()
    dense = DecisionReward([task], dense=True)([BEST, json.dumps(trusting)], [first["decision"]] * 2)
    assert [*map(rho_of, dense)] == pytest.approx([0, 720 / 540], abs=1e-6)

    tools, plain = FloodTools([task], dense=True), FloodTools([task])
    for env in tools, plain:
        env.reset(task.id)
        env.commit(trusting)
    assert tools.get_reward() == pytest.approx(0.1 / (1 + 720 / 270))
    tools.commit(trusting), plain.commit(trusting)
    assert plain.episode.grade().reward == pytest.approx(1)
    assert rho_of(tools.get_reward()) == pytest.approx(720 / 540)
    assert plain.get_reward() == plain.episode.grade().outcome_reward < 0.21

    with pytest.raises(floodgate.InputError, match="ranked by the outcome"):
        demonstrations([task])
    assert demonstrations([task], "plan")
