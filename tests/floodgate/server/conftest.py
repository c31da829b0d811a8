"""One real `floodgate serve` on loopback, and small in-process servers for tests that need their own."""

import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

pytest.importorskip("openenv")

import uvicorn

from floodgate import write_tasks
from floodgate.room import add_room
from floodgate.server import create_app
from floodgate.server.listening import listen, url_of
from sim.tasks import validate_task
from tests import basins, reservoirs


@pytest.fixture(scope="session")
def tasks():
    floods = [validate_task(basins.one_dam()), *(basins.random_task(s, dams=2, steps=8) for s in (1, 2, 3))]
    supplies = [reservoirs.random_task(s).model_copy(update={"id": f"supply-{s}"}) for s in (1, 2, 3)]
    return {task.id: task for task in [*floods, reservoirs.pair(), *supplies]}


@pytest.fixture(scope="session")
def task_file(tasks, tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "small.jsonl"
    write_tasks(path, tasks.values())
    return path


@pytest.fixture(scope="session")
def url(task_file):
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--public"]
    command += ["--tasks", task_file, "--tasks", "flood-v1-sample"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split(" at ")[1].strip()
        finally:
            server.terminate()
        assert server.stderr.read() == ""  # whatever the clients did, no traceback


@pytest.fixture
def serve(task_file):
    """Start a server with `create_app`'s arguments, and return its address."""
    with ExitStack() as stack:

        def start(tasks=task_file, runs=(), **options):
            listener = stack.enter_context(listen("127.0.0.1", 0))
            app = create_app(tasks, **{"public_tasks": True} | options)
            add_room(app, runs)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            address = url_of(listener)
            thread.start()
            stack.callback(thread.join, 10)
            stack.callback(setattr, server, "should_exit", True)
            return address

        yield start
