"""Nothing on the wire tells of the true future, the reference or, before the end, a regret."""

import json

import httpx
import pytest

from floodgate import with_reference, write_tasks
from floodgate.episodes import FloodEpisode
from sim.tasks import validate_task
from tests import basins, reservoirs
from tests.commands import write_lines
from tests.floodgate.server.wire import ask, exchange, open_socket


def flood(wetter_from):
    fields = basins.random_fields(1, dams=2, steps=8) | {"id": "task", "meta": {"peak": wetter_from}}
    for places, name in ("dams", "inflow_cfs"), ("gauges", "local_cfs"):
        for place in fields[places]:
            place[name] = [flow + 900 * (step >= wetter_from) for step, flow in enumerate(place[name])]
            place["meta"] = {"name": place["id"], "crest_cfs": max(place[name])}
    return validate_task(fields)


def supply(wetter_from):
    rain = [[1 + (day >= wetter_from), 0] for day in range(4)]
    return reservoirs.pair({"seed": wetter_from}, id="task", rain=rain)


def everything_said(url, field, answer, commits):
    """Every kind of request at each decision, up to the `commits`-th commit, and every reply."""
    simulate = {"name": "simulate", "arguments": {field: answer}}
    probes = [
        {"type": "state"},
        {"type": "step", "data": {"type": "list_tools"}},
        {
            "type": "step",
            "data": {"type": "call_tool", "tool_name": "simulate", "arguments": {field: answer}},
        },
        {"type": "mcp", "data": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": simulate}},
        {"type": "step", "data": {field: "nonsense"}},
        {"type": "step", "data": {"reference": True}},
        {"type": "reset", "data": {"task_id": "tusk"}},
    ]
    commit = {"type": "step", "data": {field: answer}}
    messages = [{"type": "reset", "data": {"task_id": "task", "episode_id": "e"}}, *probes]
    with open_socket(url) as socket, httpx.Client(base_url=url, trust_env=False) as http:
        said = [http.get(path).text for path in ("/state", "/schema", "/metadata", "/floodgate/splits")]
        said += [http.post(path, json={"split": "set"}).text for path in ("/floodgate/tasks", "/reset")]
        said += [exchange(socket, message) for message in messages + [commit, *probes] * commits]
        return said, json.loads(exchange(socket, commit))["data"]


@pytest.mark.parametrize("make", [flood, supply])
def test_changing_the_future_changes_nothing_on_the_wire(serve, tmp_path, make):
    task = make(99)
    if task.kind == "flood":
        size, field = task.commit_steps("live"), "releases_cfs"
        answer, commits = {dam.id: dam.past_releases_cfs[-1] for dam in task.dams}, len(task.scenarios) - 1
    else:
        size, field, answer, commits = 1, "transfers", [[0, 0.5], [0, 0]], 3
    heard = []
    for index, each in enumerate([task, make(commits * size)]):
        (tmp_path / str(index)).mkdir()
        write_tasks(path := tmp_path / str(index) / "set.jsonl", [with_reference(each)])
        heard.append(everything_said(serve(path), field, answer, commits))
    (one, its_end), (other, others_end) = heard

    assert one == other
    assert its_end["done"]
    assert its_end["observation"]["grade"]["cost"] != others_end["observation"]["grade"]["cost"]
    assert "regret" not in "".join(one)
    for secret in (task.digest, "digest", '"optimum"', "lazy"):
        assert secret not in "".join(one) + json.dumps(its_end)


def test_a_bad_task_is_explained_in_the_log_only(serve, tmp_path, caplog):
    path = write_lines(tmp_path / "set.jsonl", basins.one_dam() | {"id": "bad", "steps": 5}, basins.one_dam())
    with open_socket(serve(path)) as socket:
        message = ask(socket, "reset", task_id="bad")["data"]["message"]
        assert ask(socket, "reset", task_id="one-dam")["type"] == "observation"
    assert message == "the task 'bad' is not valid; the server's log says why"
    assert "set.jsonl:1: " in caplog.text


def test_so_is_a_failure_of_the_server(serve, monkeypatch, caplog):
    def fail(episode):
        raise ArithmeticError("the optimum is 360")

    monkeypatch.setattr(FloodEpisode, "_grade", fail)
    with open_socket(serve()) as socket:
        ask(socket, "reset", task_id="one-dam", mode="plan")
        reply = ask(socket, "step", releases_cfs={"dam": 50})
    assert reply["data"]["message"] == "the server failed; its log says why"
    assert "the optimum is 360" in caplog.text
