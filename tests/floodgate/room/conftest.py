"""One real `floodgate serve` on loopback, with small tasks and a run to review."""

import json
import shutil
import subprocess
import sys

import pytest

pytest.importorskip("openenv")
pytest.importorskip("flask_bootstrap")

from floodgate import write_tasks
from floodgate.runs import load_run
from sim.tasks import validate_task
from tests import basins, reservoirs
from tests.floodgate.room.texts import SCRIPT
from tests.floodgate.runs.commands import floodgate

OFF_THE_NETWORK = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="session")
def tasks():
    ramped = basins.one_dam(ramp_up_cfs=100, meta={"name": SCRIPT})
    ramped["meta"] = {"provenance": {"label": "assumed", "note": SCRIPT}}
    floods = [validate_task(ramped), basins.random_task(3, dams=2, steps=6).model_copy(update={"id": SCRIPT})]
    large = basins.random_task(5, dams=11, steps=4).model_copy(update={"id": "large"})
    return {task.id: task for task in [*floods, large, reservoirs.pair()]}


@pytest.fixture(scope="session")
def folder(tasks, tmp_path_factory):
    """The tasks, a run whose player wrote a script, and a run outside the folder that is served."""
    folder = tmp_path_factory.mktemp("room")
    write_tasks(folder / "small.jsonl", tasks.values())
    for out in "runs/talker", "private":
        chosen = "--tasks", folder / "small.jsonl", "--task", "one-dam", "--task", SCRIPT
        assert floodgate("run", *chosen, "--agent", "rule-curve", "--out", folder / out).exit_code == 0
    path = load_run(folder / "runs/talker").transcript_path("one-dam", 1)
    transcript = json.loads(path.read_text())
    call = {"name": SCRIPT, "arguments": SCRIPT, "result": SCRIPT}
    transcript["turns"][1] |= {
        "reply": f"I will open the gates. {SCRIPT}",
        "reasoning": SCRIPT,
        "tool_calls": [call],
    }
    path.write_text(json.dumps(transcript))
    (folder / "runs/link").symlink_to(folder / "private")
    return folder


@pytest.fixture(scope="session")
def room(folder):
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--runs", folder / "runs"]
    command += ["--tasks", folder / "small.jsonl", "--tasks", "flood-v1-sample", "--public"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split(" at ")[1].strip()
        finally:
            server.terminate()
        assert server.stderr.read() == ""  # no traceback, and no warning of a plot's


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)


@pytest.fixture
def page(browser, room):
    """Every test also checks that nothing was asked of another host, or blocked by the page's policy."""
    requests, complaints = [], []
    with browser.new_context(base_url=room, viewport={"width": 1366, "height": 768}) as context:
        context.on("request", lambda request: requests.append(request.url))
        context.on("console", lambda message: complaints.append(message.text))
        yield context.new_page()
    assert requests and all(url.startswith((f"{room}/", "data:")) for url in requests)
    assert [text for text in complaints if "status of 4" not in text] == []
