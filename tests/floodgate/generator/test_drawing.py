"""The environments and the server draw from a generator."""

import json
import subprocess
import sys

import pytest

from floodgate import InputError
from floodgate.generator import GeneratedTasks
from floodgate.generator.recipes import read_recipe

SMALL = {
    "Flood": {"dams": 1, "basins": 1, "yardstick": "hold"},
    "Supply": {"kind": "supply", "difficulty": "easy"},
}


@pytest.mark.parametrize("name", SMALL)
def test_each_reset_of_an_environment_draws_a_new_task(name):
    gymnasium = pytest.importorskip("gymnasium")
    env = gymnasium.make(f"floodgate.gym:FloodGate/{name}-v0", task=GeneratedTasks(**SMALL[name]))

    def first_task(seed):
        assert env.reset(seed=seed)[0] in env.observation_space
        return env.unwrapped.submission()["task_digest"]

    assert first_task(1) == first_task(1) != first_task(2)
    done = False
    while not done:
        *_, done, _, info = env.step(0 * env.action_space.sample())
    assert info["grade"]["rho"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("Flood", {"dams": 3}), ("Flood", {"kind": "supply"}), ("Supply", {"kind": "supply"})],
)
def test_an_environment_refuses_tasks_that_would_not_fit_its_spaces(name, settings):
    gymnasium = pytest.importorskip("gymnasium")
    with pytest.raises(InputError, match=r"^task: "):
        gymnasium.make(f"floodgate.gym:FloodGate/{name}-v0", task=GeneratedTasks(**settings))


def test_a_recipe_finds_its_seed_beside_it(tmp_path):
    (tmp_path / "seed").write_text("open sesame\n")
    recipe = tmp_path / "recipe.json"
    recipe.write_text(json.dumps({"seed_file": "seed", "dams": [1, 2], "split": "test"}))
    assert (read := read_recipe(recipe)).seed == "open sesame" and (read.dams, read.split) == ((1, 2), "test")
    recipe.write_text(json.dumps({"dificulty": "easy"}))
    with pytest.raises(InputError, match=r"recipe\.json.*dificulty"):
        read_recipe(recipe)


def test_the_server_makes_the_task_of_a_seed_or_an_id():
    pytest.importorskip("openenv")
    from starlette.testclient import TestClient

    from floodgate.server import create_app
    from floodgate.server.generated import GeneratedCatalog

    sources = [GeneratedTasks(seed="not-to-be-seen", name=name, **each) for name, each in SMALL.items()]
    client = TestClient(create_app(GeneratedCatalog(sources), public_tasks=True), base_url="http://127.0.0.1")
    with client, client.websocket_connect("ws://127.0.0.1/ws") as socket:

        def reset(**options):
            socket.send_json({"type": "reset", "data": options})
            return socket.receive_text()

        assert '"Flood-123456"' in reset(seed=123456, split="Flood")
        assert '"Supply-3"' in reset(seed=7)
        reply = reset(task_id="Flood-99")
        assert '"Flood-99"' in reply and "not-to-be-seen" not in reply
        for wrong in "Flood-099", "Flood--1", "Flood-" + "9" * 30, "Fire-1":
            assert json.loads(reset(task_id=wrong))["type"] == "error"


@pytest.mark.slow
def test_floodgate_serve_takes_a_recipe(tmp_path):
    pytest.importorskip("openenv")
    (tmp_path / "recipe.json").write_text(json.dumps({"name": "mine", "size": 5000, **SMALL["Flood"]}))
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--no-room"]
    with subprocess.Popen(
        [*command, "--generator", tmp_path / "recipe.json"], stderr=subprocess.PIPE
    ) as server:
        try:
            assert server.stderr.readline().startswith(b"Serving 5,000 tasks at ")
        finally:
            server.terminate()
