"""What the pages tell, and what they refuse."""

import copy
import html
import json
import re
import shutil
import threading

import httpx
import pytest
from starlette.testclient import TestClient

import floodgate
from floodgate.generator import GeneratedTasks
from floodgate.room import add_room, play, review, serving
from floodgate.room.pages import Visit
from floodgate.runs import load_run
from floodgate.server import FloodGateClient, create_app
from floodgate.server.catalog import Catalog
from floodgate.server.generated import GeneratedCatalog
from oracle.supply import plans
from sim.flood.csv_plans import write_plan
from tests import basins, reservoirs
from tests.commands import write_lines
from tests.floodgate.room.texts import SCRIPT
from tests.floodgate.runs.commands import floodgate as command


@pytest.fixture
def client(room):
    with httpx.Client(base_url=room, trust_env=False, timeout=60) as client:
        yield client


def reward(response):
    return float(re.search(r'id="reward" value="([^"]*)"', response.text)[1])


def fault(response):
    assert response.status_code == 422
    return html.unescape(re.search(r'id="fault">(.*?)</div>', response.text, re.DOTALL)[1])


def pages_of(tmp_path, versions, **fields):
    catalogs = [Catalog([write_lines(tmp_path / f"{n}.jsonl", each)]) for n, each in enumerate(versions)]
    return [play.play(Visit(catalog, [], fields, None)).html() for catalog in catalogs]


def test_a_flood_page_is_the_same_whatever_the_future(tmp_path):
    fields = basins.one_dam()
    other = copy.deepcopy(fields)
    other["dams"][0]["inflow_cfs"], other["gauges"][0]["local_cfs"] = [100, 100, 300, 5], [20, 120, 700, 0]
    other["meta"] = {
        "storm": "big",
        "operator": {"releases_cfs": {"dam": [1, 2, 3, 4]}},
        "baselines": {"live": {}},
    }
    first, second = pages_of(tmp_path, [fields, other], task="one-dam", do="commit")
    assert "Decision 2 of 2" in first and first == second
    other["dams"][0]["inflow_cfs"][1] = 150  # the past does show
    assert pages_of(tmp_path, [other], task="one-dam", do="commit") != [first]


def test_a_supply_page_is_the_same_whatever_the_future(tmp_path):
    fields = reservoirs.pair().with_draws().model_dump(mode="json")
    other = copy.deepcopy(fields)
    other["rain"][2:], other["demand"][2:], other["config"]["seed"] = [[9, 9]] * 2, [[0, 7]] * 2, 12345
    first, second = pages_of(tmp_path, [fields, other], task="pair", do="commit", days="2")
    assert "Day 3 of 4" in first and first == second


def test_a_plan_that_overfills_a_lake_is_refused_at_its_step(client, tasks):
    typed = {"task": "one-dam", "mode": "plan", "do": "commit"}
    emptied = client.post("/play", data=typed | {"r0-0": "150", "r0-1": "250", "r0-2": "350"})
    assert re.search(r'id="r0-2-fault".*falls below its limit of 100 af', emptied.text)
    legal = client.post("/play", data=typed | {"r0-0": "80", "r0-1": "0", "r0-2": "80"})
    assert reward(legal) == pytest.approx(1)


def test_a_large_basin_is_shown_in_parts_and_ids_stay_text(client):
    shown = []
    for part in "123":
        page = client.post("/play", data={"task": "large", "part": part}).text
        assert page.count("<fieldset") == 11
        shown += re.findall(r'alt="(\w+): storage', page)
    assert shown == [f"dam{n}" for n in range(11)]
    for address in "/play", "/watch":
        page = client.get(address, params={"task": SCRIPT, "agent": "hold", "at": 99})
        assert page.status_code == 200 and "<script" not in page.text
        assert "default-src 'none'" in page.headers["content-security-policy"]


def test_bad_requests_get_a_reason(client):
    for address, fields, reason in [
        ("/play", {"task": "one-dan"}, "did you mean 'one-dam'"),
        ("/play", {"task": "pair", "mode": "plan"}, "day by day"),
        ("/play", {"task": "one-dam", "mode": "x"}, "mode"),
        ("/play", {"task": "one-dam", "made": "[[1"}, "start again"),
        ("/play", {"task": "one-dam", "made": '[[1, {"dam": 1e9}]]'}, "start again"),
        ("/play", {"task": "pair", "made": "[[999999999999, [[0, 0], [0, 0]]]]"}, "start again"),
        ("/watch", {"task": "pair", "agent": "os:getcwd"}, "unknown supply agent"),
        ("/episode", {"name": "runs/talker", "task": "large"}, "has not played"),
        ("/upload", {"text": " "}, "choose a file"),
        ("/upload", {"text": '{"task_id": "one-dam",'}, "the text:1: after task_id: not valid JSON"),
        ("/upload", {"text": '{"task_id": "one-dam", "releases_cfs": {"x": []}}'}, "unknown dam 'x'"),
        ("/upload", {"text": '{"releases_cfs": {"dam": [1]}}'}, "task_id: missing"),
        ("/upload", {"text": '{"episode": 1}'}, "episode: should be an object"),
        ("/upload", {"text": "[]"}, "is an empty array"),
        ("/upload", {"text": "time,dam\n"}, "choose one"),
        ("/upload", {"text": "time,dam\n", "task": "pair"}, "a CSV plan needs a flood task"),
    ]:
        assert reason in fault(client.post(address, data=fields)), fields


def test_uploads_may_be_csv_unfinished_or_a_transcript(client, tasks, folder, tmp_path):
    task = tasks[SCRIPT]
    write_plan(tmp_path / "plan.csv", task, floodgate.solve(task))
    files = {"file": ("../../plan.csv.gz", (tmp_path / "plan.csv").read_bytes())}
    assert reward(client.post("/upload", data={"task": SCRIPT}, files=files)) == pytest.approx(1)

    for text, expected in [
        ('{"task_id": "one-dam", "mode": "live", "releases_cfs": {"dam": [50, 50, NaN, 1e308]}}', 0.1),
        ('{"task_id": "pair", "transfers": [[[0, 1], [0, 0]]]}', 0.05),
    ]:
        graded = client.post("/upload", data={"text": text})
        assert reward(graded) == expected and "Broken rules" in graded.text
        assert "No legal answer" in client.post("/upload", data={"text": text, "go": "2"}).text

    transcript = load_run(folder / "runs/talker").transcript_path("one-dam", 1).read_bytes()
    assert "I will open" in client.post("/upload", data={"go": "2"}, files={"file": ("t", transcript)}).text
    index = (folder / "runs/talker/index.json").read_bytes()
    assert "serve --runs" in fault(client.post("/upload", files={"file": ("index.json", index)}))


def test_the_servers_guards_cover_the_room_and_its_own_routes_still_work(client, room):
    assert client.post("/upload", files={"file": ("big.json", b" " * (4 * 2**20 + 1))}).status_code == 413
    assert (
        client.post("/play", data={"task": "pair"}, headers={"origin": "http://other.invalid"}).status_code
        == 403
    )
    assert "/play" not in client.get("/openapi.json").json()["paths"]
    with FloodGateClient(room) as env:
        env.reset(task_id="one-dam", mode="plan")
        assert env.step({"releases_cfs": {"dam": [80, 0, 80, 80]}}).reward == pytest.approx(1)


def test_only_runs_inside_the_given_folder_are_read(client, folder):
    assert re.findall(r'href="run\?name=([^"]*)"', client.get("/review").text) == ["runs%2Ftalker"]
    for name in "runs/link", "runs/../private", str(folder / "private"):
        assert "unknown run" in fault(client.get("/run", params={"name": name}))


def test_a_run_cannot_bring_its_own_tasks_and_a_failure_is_not_scored(folder, tmp_path):
    def episode(tasks, **fields):
        asked = {"name": "copy", "task": "one-dam"} | fields
        return review.episode(Visit(Catalog([tasks]), [tmp_path / "copy"], asked, None, True)).html()

    shutil.copytree(folder / "private", tmp_path / "copy", ignore=shutil.ignore_patterns("transcripts"))
    index = json.loads((tmp_path / "copy/index.json").read_text())
    index["task_set"]["file"] = str(folder / "small.jsonl")
    index["episodes"][0] |= {"ending": "failed", "reason": "timed out", "grade": None}
    index["episodes"][0]["submission"]["releases_cfs"] = {"dam": [50, 50]}
    (tmp_path / "copy/index.json").write_text(json.dumps(index))

    with pytest.raises(floodgate.InputError, match="is not served here"):
        episode("supply-v1")
    with pytest.raises(floodgate.InputError, match="another version"):
        episode(write_lines(tmp_path / "changed.jsonl", basins.one_dam(storage_af=501)))
    last = episode(folder / "small.jsonl", at="99")
    assert "failed: timed out" in last and "Decision 2 of 2" in last and 'id="reward"' not in last


def test_a_busy_room_refuses_at_once_and_a_failure_tells_nothing(monkeypatch, caplog):
    add_room(app := create_app("supply-v1"))
    client = TestClient(app, "http://127.0.0.1")
    monkeypatch.setattr(play, "start_episode", lambda *_: {}["the true inflow"])
    failed = client.get("/play?task=task1_easy-0")
    assert failed.status_code == 500 and "true inflow" not in failed.text and "true inflow" in caplog.text
    monkeypatch.setattr(serving, "MAX_WAITING", 1)
    assert client.get("/").status_code == 200  # the failure gave its place back
    monkeypatch.setattr(serving, "MAX_WAITING", 0)
    assert (client.get("/").status_code, client.get("/health").status_code) == (503, 200)


def test_a_run_of_generated_tasks_is_replayed_beyond_those_that_are_listed(tmp_path):
    generated = GeneratedTasks("supply", difficulty="easy", name="made")
    floodgate.write_tasks(file := tmp_path / "made.jsonl", [generated[5000]])
    assert (
        command("run", "--tasks", file, "--agent", "no-transfers", "--out", tmp_path / "run").exit_code == 0
    )
    visit = Visit(
        GeneratedCatalog([generated]), [tmp_path / "run"], {"name": "run", "task": "made-5000"}, None, True
    )
    assert "Day 1 of 90" in review.episode(visit).html()


def test_no_page_waits_behind_what_is_solved_ahead(monkeypatch):
    add_room(app := create_app("supply-v1"))
    client, finish, waits = TestClient(app, "http://127.0.0.1"), threading.Event(), []
    monkeypatch.setattr(play, "oracle", lambda *_: waits.append(finish.wait(20)))
    try:
        assert [client.get("/play?task=task1_easy-0").status_code for _ in range(3)] == [200] * 3
        assert waits == []
    finally:
        finish.set()


def test_the_last_commit_solves_only_what_the_earlier_ones_left(monkeypatch):
    catalog, typed = Catalog(["supply-v1"]), {"task": "task1_easy-3", "t0-1": "0.123", "do": "commit"}
    page = play.play(Visit(catalog, [], typed | {"days": "28"}, None))
    page.prepare()
    days, solve = [], plans.best_plan
    monkeypatch.setattr(plans, "best_plan", lambda *known: days.append(len(known[2])) or solve(*known))
    last = play.play(Visit(catalog, [], page.values["state"] | typed | {"days": "2"}, None))
    assert (last.template, days) == ("result", [1])


def test_serve_names_a_folder_that_is_not_there(tmp_path):
    result = command("serve", "--port", "0", "--tasks", "supply-v1", "--runs", tmp_path / "none")
    assert result.exit_code == 2 and "is not a folder" in result.stderr
