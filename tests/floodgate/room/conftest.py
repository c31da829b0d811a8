"""One real `floodgate serve` on loopback, with small tasks, and a browser."""

import shutil
import subprocess
import sys

import pytest

pytest.importorskip("openenv")
pytest.importorskip("flask_bootstrap")

from floodgate import write_tasks
from sim.tasks import validate_task
from tests import basins, reservoirs
from tests.floodgate.room.texts import DAMS, SCRIPT

OFF_THE_NETWORK = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="session")
def tasks():
    labelled = {"label": "assumed", "note": SCRIPT}
    operator = {"label": SCRIPT, "releases_cfs": {"dam": [60] * 4}}
    told = {"basin": SCRIPT, "provenance": labelled, "credit": [SCRIPT], "operator": operator}
    ramped = basins.one_dam(ramp_up_cfs=100, storage_max_af=690, meta={"name": SCRIPT}) | {"meta": told}
    ramped["dams"][0]["storage_cost"][1]["above"] = 690
    # Midnight in Paris is no step's start.
    paris = basins.random_fields(3, dams=2, steps=8) | {"start": "2025-01-01T01:00:00+01:00", "step_hours": 6}
    wide = basins.with_additions(
        basins.random_fields(5, dams=14, steps=6), ("levels", "outlets", "lookahead")
    )
    abreast = basins.one_dam() | {"id": "three-dams", "live": None}
    abreast["dams"] = [abreast["dams"][0] | {"id": f"d{n}", "meta": {"name": x}} for n, x in enumerate(DAMS)]
    abreast["routes"] = [{"from": dam["id"], "to": "town", "weights": [1]} for dam in abreast["dams"]]
    floods = ramped, paris | {"id": SCRIPT}, wide | {"id": "14-dams", "meta": {"units": "metric"}}, abreast
    supplies = (
        reservoirs.pair(),
        reservoirs.random_task(1, size=14, horizon=3).model_copy(update={"id": "14-lakes"}),
    )
    return {task.id: task for task in [*map(validate_task, floods), *supplies]}


@pytest.fixture(scope="session")
def task_file(tasks, tmp_path_factory):
    write_tasks(file := tmp_path_factory.mktemp("room") / "small.jsonl", tasks.values())
    return file


@pytest.fixture(scope="session")
def room(task_file):
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--public"]
    command += ["--tasks", task_file, "--tasks", "flood-v1-sample"]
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
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        yield context.new_page()
    assert requests and all(url.startswith((f"{room}/", "data:")) for url in requests)
    assert [text for text in complaints if "status of 4" not in text] == []
