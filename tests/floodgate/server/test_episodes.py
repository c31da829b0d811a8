"""Playing through the real clients."""

import asyncio
import json
import re
from pathlib import Path

import numpy as np
import pytest
from openenv.core import GenericEnvClient, MCPToolClient
from openenv.core.env_server import CallToolAction

from floodgate import grade, load_tasks, solve
from floodgate.agents.flood import scenario_optimal
from floodgate.episodes import read_observation, start_episode
from floodgate.server import FloodGateAction, FloodGateClient
from tests import basins, reservoirs
from tests.basins import random_fields, with_additions
from tests.commands import write_lines

ADDED = ("text", "accepted", "grade", "metadata")


def actions_for(task, mode, seed):
    """A legal action for each decision."""
    if task.kind == "supply":
        return [{"transfers": day.tolist()} for day in reservoirs.random_plans(task, 1, seed)[0]]
    plan, size = basins.random_plans(task, seed, 1, noise=0.2)[0], task.commit_steps(mode)
    return [{"releases_cfs": task.network.by_dam(plan[:, t : t + size])} for t in range(0, task.steps, size)]


@pytest.mark.parametrize("gives_up", [False, True])
@pytest.mark.parametrize(("name", "mode"), [("random-1", "live"), ("random-2", "plan"), ("supply-1", "live")])
def test_the_client_sees_what_python_sees(url, tasks, name, mode, gives_up):
    episode = start_episode(tasks[name], mode)
    first, *rest = actions_for(tasks[name], mode, 0)
    bad = [{"text": "I would rather not."}, {episode.answer_field: float("nan")}, {"text": ""}]
    actions = [*bad[:2], {"text": f"Here:\n```json\n{json.dumps(first)}\n```"}, *rest]
    if gives_up:
        actions = [first] * bool(rest) + bad

    def check(result, text):
        assert {k: v for k, v in result.observation.items() if k not in ADDED} == episode.observation()
        assert (result.observation["text"], result.done) == (text, episode.done)

    with GenericEnvClient(url).sync() as env:
        check(env.reset(task_id=name, mode=mode, episode_id="mine"), episode.briefing())
        rewards = []
        for action in actions:
            turn, result = episode.commit(action.get("text", action)), env.step(action)
            check(result, episode.reply_to(turn))
            assert result.observation["accepted"] == turn.accepted
            rewards.append(result.reward)
        state = env.state()

    assert rewards[:-1] == [0] * (len(actions) - 1)
    assert rewards[-1] == pytest.approx(grade(tasks[name], episode.submission()).reward, abs=1e-6)
    assert (rewards[-1] < 0.2) == gives_up
    assert state["grade"] == result.observation["grade"]
    assert state["grade"].keys() == episode.result().keys()
    assert (state["episode_id"], state["step_count"], state["done"]) == ("mine", len(actions), True)


def test_format_2_reaches_a_client_and_its_grade_has_the_outcome(serve, tmp_path):
    fields = with_additions(random_fields(3, dams=2, steps=8))
    with FloodGateClient(serve(write_lines(tmp_path / "added.jsonl", fields))) as env:
        result = env.reset(task_id=fields["id"])
        while not result.done:
            seen = read_observation(dict(result.observation))
            result = env.step(FloodGateAction(releases_cfs=seen.network.by_dam(scenario_optimal(seen))))
    best = grade(fields, solve(fields, "live"))
    assert result.reward == pytest.approx(1, abs=1e-6)
    assert result.observation.grade["outcome_reward"] == pytest.approx(best.outcome_reward)


def test_an_agent_that_sees_only_observations_scores_one_live(url):
    with FloodGateClient(url) as env:
        result = env.reset(split="flood-v1-sample", seed=np.int64(1), mode="live")
        while not result.done:
            seen = read_observation(dict(result.observation))
            releases = dict(zip(seen.network.dam_ids, scenario_optimal(seen), strict=True))
            result = env.step(FloodGateAction(releases_cfs=releases))
        assert env.state().decision == 10
    assert result.reward == pytest.approx(1, abs=1e-6)


@pytest.mark.slow
def test_sixty_four_clients_at_once_each_get_their_own_reward(url, tasks):
    kinds = [(name, "live") for name in tasks] + [("random-1", "plan"), ("random-3", "plan")]
    games = [(tasks[name], mode, seed) for seed, (name, mode) in zip(range(64), kinds * 7, strict=False)]

    async def play(task, mode, seed, everyone):
        async with FloodGateClient(url) as env:
            await env.reset(task_id=task.id, mode=mode, episode_id=str(seed))
            await everyone.wait()
            for action in actions_for(task, mode, seed):
                result = await env.step(action)
            assert (await env.state()).episode_id == str(seed)
            return result.observation.grade

    async def play_all():
        everyone = asyncio.Barrier(64)
        return await asyncio.gather(*(play(*game, everyone) for game in games))

    grades = asyncio.run(play_all())
    for (task, mode, seed), told in zip(games, grades, strict=True):
        episode = start_episode(task, mode)
        assert all(episode.commit(action).accepted for action in actions_for(task, mode, seed))
        right = grade(task, episode.submission())
        assert (told["reward"], told["rho"]) == pytest.approx((right.reward, right.rho), rel=1e-6, abs=1e-6)
    assert len({told["cost"] for told in grades}) > 50


def test_tools_over_mcp_reply_as_the_episode_does(url, tasks):
    episode = start_episode(tasks["one-dam"], "live")
    calls = [("simulate", {"dam": 80}), ("commit", {"dam": -5}), ("commit", {"dam": [80, 0]})]
    with MCPToolClient(url).sync() as env:
        assert [tool.name for tool in env.list_tools()] == ["simulate", "commit", "submit"]
        with pytest.raises(RuntimeError, match="call reset first"):
            env.call_tool("commit", releases_cfs={"dam": 80})
        env.reset(task_id="one-dam")
        tools = env.list_tools(use_cache=False)
        assert {tool.name: tool.description for tool in tools} == episode.tools()
        assert tools[0].input_schema["required"] == ["releases_cfs"]
        assert "did you mean 'commit'" in env.call_tool("comit", releases_cfs={"dam": 80})
        assert env.call_tool("commit", flows=1) == "Refused: commit takes one argument, releases_cfs"
        for name, releases in calls:
            assert env.call_tool(name, releases_cfs=releases) == episode.use_tool(name, releases)
        last = CallToolAction(tool_name="commit", arguments={"releases_cfs": {"dam": 80}})
        result, again = env.step(last), env.step(last)
    assert (result.observation.result, result.done) == ("Accepted. The episode is over.", True)
    assert result.reward == pytest.approx(1)
    assert (again.reward, again.done) == (0, True)


def test_the_typed_client_calls_tools(url):
    with FloodGateClient(url).sync() as env:
        env.reset(task_id="one-dam", mode="plan")
        assert [tool.name for tool in env.list_tools()] == ["simulate", "submit"]
        tried = env.call_tool("simulate", releases_cfs={"dam": np.array([80, 0, 80, 80])}).observation
        assert (json.loads(tried.text)["mean_cost"], tried.simulations_left, tried.accepted) == (360, 7, None)
        assert env.call_tool("submit", releases_cfs={"dam": -9}).observation.accepted is False
        assert env.call_tool("submit", releases_cfs={"dam": [80, 0, 80, 80]}).reward == pytest.approx(1)


def test_a_program_can_do_without_briefings(url):
    with FloodGateClient(url) as env:
        assert env.reset(task_id="pair", briefings=False).observation.text == ""
        assert env.step({"transfers": np.zeros((2, 2))}).observation.text == "Accepted."
        assert env.step({"transfers": [1]}).observation.text.startswith("Refused: transfers should be 2 rows")


def test_a_seed_picks_the_task(url, tasks):
    with FloodGateClient(url) as env:

        def picks(count, **options):
            return [env.reset(seed=seed, **options).observation.task_id for seed in range(count)]

        assert picks(len(tasks) + 1, split="small") == [*tasks, "one-dam"]
        assert picks(5, split="small", mode="plan") == [*list(tasks)[:4], "one-dam"]
        assert env.reset(seed=len(tasks)).observation.task_id == load_tasks("flood-v1-sample")[0].id
        assert len({env.reset(split="small").observation.task_id for _ in range(20)}) > 1


def test_the_manuals_trainer_runs(url):
    page = (Path(__file__).parents[3] / "docs/guides/serve.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len([line for line in code.splitlines() if line]) <= 10
    names = {}
    exec(code.replace("http://127.0.0.1:7860", url), names)
    assert (names["result"].done, len(names["messages"])) == (True, 20)
    assert 0.2 < names["result"].reward < 1
