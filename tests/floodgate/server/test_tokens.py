"""Tasks that do not ship need the token, on every route, and the token is never repeated."""

import json
import logging
import os
import shutil
import subprocess
import sys

import httpx
import pytest
from openenv.core import GenericEnvClient, MCPToolClient
from openenv.core.env_server import CallToolAction
from starlette.testclient import TestClient

from floodgate import InputError
from floodgate.generator import GeneratedTasks
from floodgate.room import add_room
from floodgate.runs import load_run
from floodgate.server import FloodGateClient, catalog, create_app
from floodgate.server.generated import GeneratedCatalog
from sim.io.files import shipped_sets
from sim.tasks import PUBLISHED_SETS
from tests.floodgate.runs.commands import floodgate
from tests.floodgate.server.wire import ask, exchange, open_socket

TOKEN = "correct-horse-battery-staple"
HEADER = {"X-FloodGate-Token": TOKEN}
SHIPPED = "task1_easy-0"
MOVE = [[0, 1], [0, 0]]
BEST_PLAN = {"releases_cfs": {"dam": [80, 0, 80, 80]}}


@pytest.fixture(autouse=True)
def no_token_in_the_environment(monkeypatch):
    monkeypatch.delenv("FLOODGATE_TOKEN", raising=False)


@pytest.fixture(scope="module")
def runs(task_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens") / "runs"
    for name, tasks, task in ("hidden", task_file, "pair"), ("open", "supply-v1", SHIPPED):
        options = "--tasks", tasks, "--task", task, "--agent", "no-transfers", "--out", folder / name
        assert floodgate("run", *options).exit_code == 0
    return folder


@pytest.fixture
def url(serve, task_file, runs):
    """A server of private and shipped tasks together."""
    return serve([task_file, "supply-v1"], [runs], token=TOKEN, public_tasks=False)


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        yield client


def test_a_private_episode_starts_only_with_the_token(url):
    with GenericEnvClient(url).sync() as env:
        refusals = set()
        for choice in (
            {"task_id": "one-dam", "mode": "plan"},
            {"task_id": "one-dan"},
            {"split": "small"},
            {"split": "smal"},
            {"seed": 9},
            *({"task_id": "pair", "token": wrong} for wrong in ("", None, True, [TOKEN], TOKEN[:-1], "é")),
        ):
            with pytest.raises(RuntimeError, match="give the token") as refusal:
                env.reset(**choice)
            refusals.add(str(refusal.value))
        assert len(refusals) == 1  # so a refusal does not tell which names exist
        assert env.reset(task_id=SHIPPED).observation["task_id"] == SHIPPED
        assert env.reset(split="supply-v1", seed=0).observation["task_id"] == SHIPPED

        env.reset(task_id="one-dam", mode="plan", token=TOKEN)
        with pytest.raises(RuntimeError, match="give the token"):
            env.reset(task_id="one-dam")  # the session does not remember it
        assert env.step(BEST_PLAN).reward == pytest.approx(1)


def test_our_client_sends_it(url, monkeypatch):
    with FloodGateClient(url) as env, pytest.raises(RuntimeError, match="give the token"):
        env.reset(task_id="pair")
    with FloodGateClient(url, token=TOKEN).sync() as env:
        assert env.reset(seed=4).observation.task_id == "pair"
        assert env.new_session().reset(seed=4).observation.task_id == "pair"
    monkeypatch.setenv("FLOODGATE_TOKEN", TOKEN)
    with FloodGateClient(url) as env:
        assert env.reset(task_id="pair").observation.task_id == "pair"


def test_tools_within_an_episode_need_none(url):
    with MCPToolClient(url).sync() as env:
        with pytest.raises(RuntimeError, match="give the token"):
            env.reset(task_id="pair")
        env.reset(task_id="pair", token=TOKEN)
        for _ in range(3):
            env.call_tool("commit", transfers=MOVE)
        last = env.step(CallToolAction(tool_name="commit", arguments={"transfers": MOVE}))
        assert last.reward == pytest.approx(1)


def test_http_resets_and_listings_need_it(http):
    for path, body, expected in [
        ("/reset", {"task_id": "pair"}, "Run 2 reservoirs"),
        ("/floodgate/tasks", {"split": "small"}, "one-dam"),
        ("/floodgate/num_tasks", {"split": "small"}, '"num_tasks":8'),
        ("/floodgate/task", {"split": "small", "index": 4}, "pair"),
        ("/floodgate/task_range", {"split": "small", "start": 4}, "pair"),
    ]:
        assert expected in http.post(path, json=body, headers=HEADER).text
        assert expected in http.post(path, json=body, params={"token": TOKEN}).text
        assert http.post(path, json=body).status_code == 403  # on the same connection
    assert http.post("/reset", json={"task_id": "pair", "token": TOKEN}).status_code == 200
    assert [split["name"] for split in http.get("/floodgate/splits").json()] == ["supply-v1"]
    assert len(http.get("/floodgate/splits", headers=HEADER).json()) == 2
    assert SHIPPED in http.post("/floodgate/tasks", json={"split": "supply-v1"}).text


def test_so_do_the_rooms_pages_runs_and_uploads(http, runs):
    pages = ["/play?task=pair", "/watch?task=pair&agent=no-transfers", "/run?name=runs/hidden"]
    pages += ["/episode?name=runs/hidden&task=pair"]
    menus = {"/": "one-dam", "/watch": "one-dam", "/upload": "one-dam", "/review": "hidden"}
    transcript = load_run(runs / "hidden").transcript_path("pair", 1).read_text()
    uploads = [{"text": json.dumps({"task_id": "one-dam"} | BEST_PLAN)}, {"text": transcript}]

    assert [http.get(page).status_code for page in pages] == [403] * 4
    for page, name in menus.items():
        assert name not in (text := http.get(page).text) and 'name="token"' in text
    for upload in uploads:
        assert "token" in (text := http.post("/upload", data=upload).text) and 'id="reward"' not in text
    assert "hidden" not in http.get("/run?name=runs/hiden").text
    assert http.get(f"/episode?name=runs/open&task={SHIPPED}").status_code == 200
    assert http.post("/", data={"token": "wrong"}).status_code == 403 and not http.cookies

    signed_in = http.post(pages[0], data={"token": TOKEN}, follow_redirects=True)
    assert "Day 1 of 4" in signed_in.text and signed_in.headers["cache-control"] == "private"
    assert [http.get(page).status_code for page in pages] == [200] * 4
    for page, name in menus.items():
        assert name in (text := http.get(page).text) and 'name="token"' not in text
    assert all('id="reward"' in http.post("/upload", data=upload).text for upload in uploads)


def test_the_token_is_in_no_reply_and_no_log(url, http, caplog):
    caplog.set_level(logging.INFO, "uvicorn")
    caplog.set_level(logging.INFO, "uvicorn.access")
    misplaced = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "token": TOKEN}
    messages = [
        {"type": "reset", "data": {"task_id": "pair", "token": TOKEN}},
        {"type": "state"},
        {"type": "step", "data": {"transfers": MOVE, "token": TOKEN}},
        {"type": "reset", "data": {"task_id": "pear", "token": TOKEN}},
        {"type": "reset", "data": {"seed": -1, "token": TOKEN}},
        {"type": "reset", "data": {}, "token": TOKEN},
        {"type": "reset", "data": [TOKEN]},
        {"type": "state", "data": {"token": TOKEN}},
        {"type": "mcp", "data": misplaced},
    ]
    with open_socket(url) as socket, open_socket(url, f"/mcp?token={TOKEN}") as mcp:
        said = [exchange(socket, message) for message in messages] + [exchange(mcp, misplaced)]
    replies = [
        http.post("/mcp", json=misplaced),
        http.post("/floodgate/tasks", json={"split": "small", "token": TOKEN}),
        http.post("/reset", json={"seed": "x", "token": TOKEN}),
        http.get(f"/?token={TOKEN}", headers={"origin": "https://other.example"}),
        http.get(f"/play?token={TOKEN}&task=pair"),
        http.get("/play?task=pair"),
    ]
    assert (replies[-2].headers["location"], replies[-1].status_code) == ("./play?task=pair", 200)
    assert "HttpOnly" in replies[-2].headers["set-cookie"]
    said += [f"{reply.headers.multi_items()}{reply.text}" for reply in replies]
    logged = [record.getMessage() for record in caplog.records if not record.name.startswith("httpx")]
    assert any("GET /play?task=pair" in line for line in logged)
    assert TOKEN not in "".join(said + logged)


def test_an_app_made_in_python_is_private_by_default():
    tasks = GeneratedCatalog([GeneratedTasks("supply", difficulty="easy", name="made")])
    add_room(app := create_app(tasks, public=True))
    client = TestClient(app, "http://localhost")
    assert client.post("/reset", json={"seed": 3}).status_code == 403
    assert client.get("/play?task=made-3").status_code == 403
    assert client.get("/floodgate/splits").json() == []
    started = client.post("/reset", json={"seed": 3, "token": app.state.token})
    assert started.json()["observation"]["task_id"] == "made-3"
    assert create_app(tasks).state.token != app.state.token


def test_a_file_does_not_become_public_by_its_name_or_place(task_file, tmp_path, monkeypatch):
    assert set(PUBLISHED_SETS) == set(shipped_sets())
    assert not catalog.Catalog(["supply-v1"]).has_private_tasks
    namesake = shutil.copy(task_file, tmp_path / "supply-v1.jsonl")
    visible = catalog.Catalog(["supply-v1", namesake]).without_token
    assert SHIPPED in visible and "pair" not in visible and not visible.splits
    monkeypatch.setattr("sim.tasks.shipped_sets", lambda: {"mine": task_file})
    assert catalog.Catalog([task_file]).has_private_tasks


def test_an_empty_token_opens_nothing_and_a_weak_one_is_refused(task_file, monkeypatch):
    monkeypatch.setenv("FLOODGATE_TOKEN", "")
    client = TestClient(create_app(task_file), "http://localhost")
    assert client.post("/reset", json={"token": ""}).status_code == 403
    monkeypatch.setenv("FLOODGATE_TOKEN", "abc")
    with pytest.raises(InputError, match=r"^FLOODGATE_TOKEN: should be 16 to 255 ASCII characters, with no"):
        create_app(task_file)


@pytest.mark.slow
@pytest.mark.parametrize("given", ["", TOKEN])
def test_the_command_prints_only_a_token_that_it_made(task_file, given):
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--no-room", "--tasks", task_file]
    environment = os.environ | {"FLOODGATE_TOKEN": given}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url, line = server.stderr.readline().split(" at ")[1].strip(), server.stderr.readline()
            with open_socket(url) as socket:
                assert ask(socket, "reset", task_id="pair")["type"] == "error"
                assert ask(socket, "reset", seed=4, token=given or line.split()[-1])["type"] == "observation"
        finally:
            server.terminate()
        assert TOKEN not in line and server.stderr.read() == ""
