"""Starting the server, who may reach it, and OpenEnv's own checks."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from click.testing import CliRunner
from openenv.cli.__main__ import app as openenv
from starlette.testclient import TestClient
from typer.testing import CliRunner as TyperRunner
from websockets.exceptions import InvalidStatus

from floodgate.cli import main
from floodgate.cli.serve import command
from floodgate.server import catalog, create_app
from floodgate.server.app import IDLE_SECONDS, MAX_SESSIONS
from floodgate.server.tools import list_tools
from sim.io.files import shipped_sets
from tests import basins
from tests.commands import write_lines
from tests.floodgate.server.wire import ask, open_socket

MANIFEST = Path(__file__).parents[3] / "openenv.yaml"
SPACE = "me-floodgate.hf.space"


@pytest.mark.parametrize(
    ("options", "host", "origin", "admitted"),
    [
        ({}, "127.0.0.1:7860", None, True),
        ({}, "[::1]:7860", "http://[::1]:7860", True),
        ({}, "localhost:7860", "http://localhost:7860", True),
        ({}, "localhost:7860", "http://localhost:3000", False),
        ({}, "127.0.0.1:7860", "https://other.example", False),
        ({}, "127.0.0.1:7860", "null", False),
        ({}, "127.0.0.1:7860", "http://[", False),
        ({}, "other.example:7860", None, False),
        ({}, "other.example:7860", "http://other.example:7860", False),
        ({"allowed_hosts": ["Proxy.example"]}, "proxy.example", None, True),
        ({"allowed_hosts": ["https://proxy.example/"]}, "127.0.0.1:7860", "https://proxy.example", True),
        ({"public": True}, "trainer-node:7860", None, True),
        ({"public": True}, "other.example:7860", "http://other.example:7860", False),
        ({"public": True}, SPACE, f"https://{SPACE}", True),
        ({"public": True}, SPACE, "https://other.hf.space", False),
    ],
)
def test_only_the_servers_own_pages_may_drive_it(task_file, monkeypatch, options, host, origin, admitted):
    monkeypatch.setenv("SPACE_HOST", SPACE)
    headers = {"host": host} | ({"origin": origin} if origin else {})
    reply = TestClient(create_app(task_file, public_tasks=True, **options)).post(
        "/reset", json={"seed": 4}, headers=headers
    )
    assert reply.status_code == (200 if admitted else 403)
    assert "access-control-allow-origin" not in reply.headers


def test_by_default_it_is_on_loopback_and_checks_sockets_too(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    with open_socket(url, origin=url) as socket:
        assert ask(socket, "state")["type"] == "state"
    with pytest.raises(InvalidStatus, match="403"), open_socket(url, origin="https://other.example"):
        pass


def test_every_shipped_set_is_served_and_the_root_is_free():
    app = create_app()
    client = TestClient(app, "http://localhost")
    assert [split["name"] for split in client.get("/floodgate/splits").json()] == list(shipped_sets())
    assert [client.get(path).status_code for path in ("/", "/docs", "/redoc")] == [404] * 3
    app.get("/")(lambda: "a page")
    assert client.get("/").json() == "a page"


def test_the_cache_of_tasks_is_bounded(tmp_path, monkeypatch):
    path = write_lines(tmp_path / "set.jsonl", *(basins.one_dam() | {"id": name} for name in "abc"))
    monkeypatch.setattr(catalog, "CACHE_BYTES", path.stat().st_size * 2 // 3)
    tasks = catalog.Catalog([path, path])
    first = tasks.load("a")
    assert tasks.load("a") is first
    tasks.load("b"), tasks.load("c")
    assert tasks.load("a") is not first


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (None, "set.jsonl: no such task file"),
        ([], "set.jsonl: is empty"),
        ([basins.one_dam(), "{oops"], "set.jsonl:2: not valid JSON"),
        ([{"task_id": "a", "id": "a submission"}], "set.jsonl:1: kind: should be"),
        ([basins.one_dam()] * 2, "set.jsonl:2: id: 'one-dam' is already the id of"),
    ],
)
def test_a_bad_task_file_stops_the_start(tmp_path, lines, cause):
    path = tmp_path / "set.jsonl"
    if lines is not None:
        write_lines(path, *lines)
    result = CliRunner().invoke(main, ["serve", "--port", "0", "--tasks", str(path)])
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_so_does_a_port_in_use(url):
    port = urlsplit(url).port
    result = CliRunner().invoke(main, ["serve", "--port", str(port)])
    assert result.exit_code == 2
    assert f"cannot listen on 127.0.0.1 port {port}: address already in use" in result.stderr


def test_so_does_a_missing_extra():
    code = "import sys; sys.modules['fastapi'] = None; from floodgate.cli import main; main(['serve'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install '.[server]'" in done.stderr


def test_the_help_gives_the_real_defaults():
    helps = {option.name: option.help for option in command.params}
    assert f"[default: {MAX_SESSIONS}]" in helps["max_sessions"]
    assert f"[default: {IDLE_SECONDS:.0f}]" in helps["idle_seconds"]


def test_openenv_validates_the_manifest_and_the_running_server(url, tmp_path):
    (tmp_path / MANIFEST.name).write_text(MANIFEST.read_text())
    static = TyperRunner().invoke(openenv, ["validate", str(tmp_path), "--level", "static", "--json"])
    running = TyperRunner().invoke(openenv, ["validate", "--url", url, "--json"])
    assert json.loads(static.stdout)["verdict"] == "pass"
    assert json.loads(running.stdout)["passed"]
    declared = yaml.safe_load(MANIFEST.read_text())["validation"]["capabilities"]["declared_tools"]
    assert declared == [tool.name for tool in list_tools(None)]
