"""Sessions outlive bad messages, and do not outlive their clients."""

import json
import socket as sockets
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
from openenv.core import MCPToolClient
from websockets.exceptions import ConnectionClosed

from floodgate import with_reference, write_tasks
from floodgate.episodes import FloodEpisode
from floodgate.server import FloodGateClient
from floodgate.server.catalog import Catalog
from floodgate.server.limits import MAX_MESSAGE_SIZE
from floodgate.server.threads import OTHER_THREADS, SOLVER_THREADS
from tests.floodgate.server.wire import ask, exchange, open_socket

MOVE = [[0, 1], [0, 0]]
NOT_MESSAGES = {
    "": "not valid JSON",
    '{"type": "step", "data": {"transf': "not valid JSON",
    "[1, 2]": "should be a JSON object",
    "null": "should be a JSON object",
    b"\x00\xff": "binary",
    "[" * 100_000: "recursion limit",
    '{"type": ' + "9" * 5000 + "}": "number out of range",
    '{"type": "\\ud800"}': "not valid JSON",
    " " * (2 * MAX_MESSAGE_SIZE): "longer than the limit of 4,194,304",
}
BAD_MESSAGES = [
    ({}, "Unknown message type"),
    ({"type": ["step"]}, "Unknown message type"),
    ({"type": "step", "data": float("nan")}, "Invalid message"),
    ({"type": "step", "data": {}}, "exactly one of releases_cfs, transfers and text"),
    ({"type": "step", "data": {"transfers": MOVE, "text": "both"}}, "exactly one of"),
    ({"type": "step", "data": {"transfer": MOVE}}, "action: transfer: unknown field"),
    ({"type": "step", "data": {"text": 5}}, "text: should be a valid string"),
    ({"type": "step", "data": {"type": "call_tool"}}, "tool_name"),
    ({"type": "reset", "data": {"task": "pair"}}, "reset: task: unknown field"),
    ({"type": "reset", "data": {"self": 1}}, "reset: self: unknown field"),
    ({"type": "reset", "data": {"task_id": "pear"}}, "did you mean 'pair'"),
    ({"type": "reset", "data": {"task_id": "pair", "mode": "plan"}}, "its mode is 'live'"),
    ({"type": "reset", "data": {"mode": "fast"}}, "mode: should be 'plan' or 'live'"),
    ({"type": "reset", "data": {"seed": -1}}, "seed: "),
    ({"type": "reset", "data": {"split": "smal"}}, "did you mean 'small'"),
]


def error_of(reply):
    reply = json.loads(reply) if isinstance(reply, str) else reply
    assert reply["type"] == "error", reply
    return reply["data"]["message"]


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def post(url, path, **options):
    return httpx.post(url + path, trust_env=False, verify=False, **options)


def has_room(url):
    made = post(url, "/mcp", json=rpc("openenv/session/create")).json()
    if "result" in made:
        post(url, "/mcp", json=rpc("openenv/session/close", **made["result"]))
    return "result" in made


def gets_room(url, seconds=10):
    end = time.monotonic() + seconds
    while not (free := has_room(url)) and time.monotonic() < end:
        time.sleep(0.05)
    return free


def test_a_session_lives_through_bad_and_out_of_turn_messages(url):
    with open_socket(url) as socket:
        assert "call reset first" in error_of(ask(socket, "step", transfers=MOVE))
        ask(socket, "reset", task_id="pair")
        ask(socket, "step", transfers=MOVE)
        before = ask(socket, "state")
        for message, cause in [*NOT_MESSAGES.items(), *BAD_MESSAGES]:
            assert cause in error_of(exchange(socket, message))
            assert ask(socket, "state") == before
        rewards = [ask(socket, "step", transfers=MOVE)["data"]["reward"] for _ in range(3)]
        assert rewards == pytest.approx([0, 0, 1])
        assert "the episode is over" in error_of(ask(socket, "step", transfers=MOVE))
        assert ask(socket, "reset", task_id="pair")["data"]["observation"]["grade"] is None


def test_so_does_one_on_the_mcp_socket(url):
    with open_socket(url, "/mcp") as socket:
        for message, cause in NOT_MESSAGES.items():
            assert cause in json.loads(exchange(socket, message))["error"]["message"]
        assert len(json.loads(exchange(socket, rpc("tools/list")))["result"]["tools"]) == 3


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/reset", '{"task_id": "pair"}', 200, "Run 2 reservoirs"),
        ("/reset", '{"task_id": "pear"}', 422, "did you mean 'pair'"),
        ("/reset", '{"seed": NaN}', 422, "seed"),
        ("/reset", '{"task_id": "\\ud800"}', 422, "not valid JSON"),
        ("/reset", "{", 422, "JSON"),
        ("/step", '{"action": {"transfers": [[0]]}}', 422, "WebSocket"),
        ("/step", '{"action": {"type": []}}', 422, "WebSocket"),
        ("/mcp", '{"jsonrpc": "2.0", "method": "\\ud800"}', 200, "not valid JSON"),
        ("/mcp", json.dumps(rpc("tools/list", session_id=[1])), 200, "Invalid Request"),
        ("/floodgate/num_tasks", '{"split": "small"}', 200, '"num_tasks":8'),
        ("/floodgate/task", '{"split": "small", "index": 4}', 200, '{"task_id":"pair","kind":"supply"}'),
        ("/floodgate/tasks", '{"split": "big"}', 422, "unknown split"),
        pytest.param("/reset", " " * (MAX_MESSAGE_SIZE + 1), 413, "", id="huge"),
    ],
)
def test_http_requests_get_an_answer_or_the_cause(url, path, body, status, cause):
    reply = post(url, path, content=body, headers={"content-type": "application/json"})
    assert (reply.status_code, cause in reply.text) == (status, True), reply.text


def test_places_are_capped_and_a_vanished_client_frees_its_own(serve, caplog):
    url = serve(max_sessions=2)
    with FloodGateClient(url) as stays, open_socket(url) as leaves:
        stays.reset(task_id="pair")
        ask(leaves, "state")
        with open_socket(url) as third:
            assert json.loads(third.recv(10))["data"]["code"] == "CAPACITY_REACHED"
        leaves.send(json.dumps({"type": "reset", "data": {"task_id": "random-1"}}))
        leaves.socket.shutdown(sockets.SHUT_RDWR)  # before its reply
        assert gets_room(url)
        assert stays.step({"transfers": MOVE}).observation.decision == 1
    assert "Traceback" not in caplog.text


def test_so_does_a_vanished_mcp_client(serve):
    url = serve(max_sessions=1)
    session = post(url, "/mcp", json=rpc("openenv/session/create")).json()["result"]["session_id"]
    with open_socket(url, f"/ws?session_id={session}") as socket:
        ask(socket, "reset", task_id="pair")
        assert not has_room(url)
        socket.socket.shutdown(sockets.SHUT_RDWR)
        assert gets_room(url)


def test_an_idle_session_is_closed_and_a_busy_one_is_not(serve):
    url = serve(max_sessions=3, idle_seconds=1)
    with open_socket(url) as idle, FloodGateClient(url) as busy, MCPToolClient(url).sync() as by_http:
        busy.reset(task_id="pair")
        by_http.reset(task_id="pair")
        for _ in range(7):
            time.sleep(0.2)
            busy.call_tool("simulate", transfers=MOVE)
            by_http.call_tool("simulate", transfers=MOVE)
        with pytest.raises(ConnectionClosed, match="idle"):
            idle.recv(0.5)
        assert busy.state().step_count == by_http.state().step_count == 7
        assert gets_room(url)


def test_a_task_that_is_slow_to_come_stalls_no_episode_under_way(serve, monkeypatch):
    url, loading, finish, load = serve(), threading.Semaphore(0), threading.Event(), Catalog.load

    def slow_load(catalog, task_id):
        loading.release()
        finish.wait(30)
        return load(catalog, task_id)

    with ExitStack() as stack:
        env = stack.enter_context(FloodGateClient(url, message_timeout_s=10))
        env.reset(task_id="one-dam")
        monkeypatch.setattr(Catalog, "load", slow_load)
        slow = [stack.enter_context(open_socket(url)) for _ in range(OTHER_THREADS)]
        stack.callback(finish.set)
        for socket in slow:
            socket.send(json.dumps({"type": "reset", "data": {"task_id": "pair"}}))
            assert loading.acquire(timeout=10)
        assert env.step({"releases_cfs": {"dam": [80, 0]}}).observation.accepted


@pytest.mark.parametrize("solves", [SOLVER_THREADS - 1, 5 * SOLVER_THREADS])
def test_solving_stalls_no_other_session(serve, tasks, tmp_path, monkeypatch, solves):
    write_tasks(path := tmp_path / "set.jsonl", [with_reference(tasks[name]) for name in ("one-dam", "pair")])
    url, waiting, finish, grade = serve(path), [], threading.Event(), FloodEpisode._grade

    def slow_grade(episode):
        if episode.mode == "live" and episode.state.last_release_cfs == 50:
            waiting.append(episode)
            finish.wait(30)
        return grade(episode)

    monkeypatch.setattr(FloodEpisode, "_grade", slow_grade)
    with ExitStack() as stack:
        slow = [stack.enter_context(open_socket(url)) for _ in range(solves)]
        stack.callback(finish.set)
        for socket in slow:
            ask(socket, "reset", task_id="one-dam")
            ask(socket, "step", releases_cfs={"dam": 50})
            socket.send(json.dumps({"type": "step", "data": {"releases_cfs": {"dam": 50}}}))
        with FloodGateClient(url, message_timeout_s=10) as env:
            env.reset(task_id="pair")
            assert [env.step({"transfers": MOVE}).reward for _ in range(4)][-1] == pytest.approx(1)
            env.reset(task_id="one-dam", mode="plan")
            assert env.step({"releases_cfs": {"dam": [80, 0, 80, 80]}}).reward == pytest.approx(1)
            env.reset(task_id="one-dam", mode="live")
            assert env.step({"releases_cfs": {"dam": [80, 0]}}).observation.accepted
            assert "mean_cost" in env.call_tool("simulate", releases_cfs={"dam": 80}).observation.text
            if solves < SOLVER_THREADS:  # otherwise its own solve takes its turn
                assert env.step({"releases_cfs": {"dam": 80}}).reward == pytest.approx(1)
        assert len(waiting) == min(solves, SOLVER_THREADS)
        finish.set()
        assert {round(json.loads(socket.recv(10))["data"]["reward"], 3) for socket in slow} == {0.215}
