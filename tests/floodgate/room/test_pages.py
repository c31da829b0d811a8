"""What the pages of a game tell, and what they refuse."""

import copy
import html
import json
import re
import threading

import numpy as np
import pytest

import floodgate
from floodgate.agents.baselines import baseline_names
from floodgate.episodes import start_episode
from floodgate.review import places
from floodgate.room import first_flood, flood, glossary, home, play, serving
from floodgate.room.forms import Field
from floodgate.room.pages import Visit
from floodgate.server.catalog import Catalog
from floodgate.sets import pinned_sets
from oracle.flood.decision import best_decision, value_commit
from oracle.supply import plans
from sim.tasks import validate_task
from tests import basins, reservoirs
from tests.commands import write_lines
from tests.floodgate.room.visiting import client_of, commit, found, reward, state, submitted
from tests.floodgate.runs.commands import floodgate as command


@pytest.fixture(scope="module")
def client(task_file):
    return client_of([task_file, "flood-v1-sample"])


@pytest.fixture
def serve(tmp_path):
    return lambda *tasks: client_of(write_lines(tmp_path / "tasks.jsonl", *tasks))


def boxes(releases):
    return {
        f"r{d}-{step}": repr(value)
        for d, row in enumerate(releases.tolist())
        for step, value in enumerate(row)
    }


def previewed(client, page, typed=()):
    reply = client.post("/preview", data=state(page) | dict(typed)).json()
    return reply | {"cost": float(re.search(r'id="cost" value="([^"]*)"', reply["parts"]["expected"])[1])}


def all_that_is_sent(client, task_id, typed):
    """After one commit: the page, with the lesson and as pictures, and both kinds of preview."""
    page = commit(client, client.get("/play", params={"task": task_id}), typed)
    asked = (
        ("/play", {"do": "lesson"}),
        ("/play", {"pictures": "1"}),
        ("/preview", {}),
        ("/preview", {"settled": ""}),
    )
    replies = [page, *(client.post(address, data=state(page) | fields) for address, fields in asked)]
    assert all(reply.status_code == 200 for reply in replies) and 'id="lesson"' in replies[1].text
    return [str(page.url), *(reply.text for reply in replies)]


def test_all_that_a_live_flood_sends_is_the_same_whatever_the_future(serve):
    fields = basins.one_dam(outlets={"storage_af_cfs": [[0, 60], [1000, 600]], "rate": 30}) | {"format": 2}
    other = copy.deepcopy(fields)
    other["dams"][0]["inflow_cfs"], other["gauges"][0]["local_cfs"] = [100, 100, 300, 5], [20, 120, 700, 0]
    other["meta"] = {"storm": "big", "tier": "wet", "operator": {"releases_cfs": {"dam": [1, 2, 3, 4]}}}
    first, second = (all_that_is_sent(serve(each), "one-dam", {}) for each in (fields, other))
    assert "Decision 2 of 2" in first[1] and first == second
    other["dams"][0]["inflow_cfs"][1] = 150  # the past does show
    assert all(map(str.__ne__, all_that_is_sent(serve(other), "one-dam", {})[1:], first[1:]))


def test_a_level_beyond_the_look_ahead_is_not_sent(serve):
    def sent(levels):
        fields = basins.one_dam() | {"format": 2}
        fields["gauges"][0]["flow_cost"][0]["above"] = levels
        fields["dams"][0]["end_storage_cost"][0]["above"] = [5 * level for level in levels]
        forecasts = [
            {"inflow_cfs": {"dam": [[100] * n]}, "local_cfs": {"town": [[20] * n]}} for n in (2, 2, 2, 1)
        ]
        live = {"commit_steps": 1, "lookahead_steps": 2, "forecasts": forecasts}
        return all_that_is_sent(serve(fields | {"live": live}), "one-dam", {})

    assert sent([100, 110, 120, 130]) == sent([100, 110, 120, 190]) != sent([100, 110, 125, 130])


def test_all_that_a_supply_task_sends_is_the_same_whatever_the_future(serve):
    fields = reservoirs.pair().with_draws().model_dump(mode="json")
    other = copy.deepcopy(fields)
    other["rain"][2:], other["demand"][2:], other["config"]["seed"] = [[0, 9]] * 2, [[7, 0]] * 2, 12345
    first, second = (all_that_is_sent(serve(each), "pair", {"days": "2"}) for each in (fields, other))
    assert "Day 3 of 4" in first[1] and "The planner" in first[2] and first == second


def test_the_best_commit_previews_cheaper_than_holding_and_then_has_no_regret(client):
    task = floodgate.load_task("cumberland-2025-02-13-base")
    best = best_decision(start_episode(task, "live").observe())
    page = client.get("/play", params={"task": task.id})
    held, shown = previewed(client, page), previewed(client, page, boxes(best.commit))
    assert shown["cost"] == pytest.approx(best.value) and shown["cost"] < held["cost"]
    assert "less than keeping the last releases" in shown["parts"]["verdict"]
    lesson = client.post("/play", data=state(commit(client, page, boxes(best.commit))) | {"do": "lesson"})
    assert found(r'id="regret">(.*?)<', lesson) == "0 points"


def test_format_2_is_previewed_as_it_is_graded_and_played_to_the_graders_reward(serve):
    fields = basins.with_additions(basins.random_fields(2, dams=2, steps=6), seed=2)
    task, client = validate_task(fields), serve(fields)
    episode, page = start_episode(task, "live"), client.get("/play", params={"task": task.id})
    assert all(mark in page.text for mark in ("moving level", "outlet capacity", "end of the look-ahead"))
    [plan] = basins.random_plans(task, 1, 1)
    while not episode.done:
        seen = episode.observe()
        made = plan[:, seen.state.step :][:, : seen.commit_steps]
        assert previewed(client, page, boxes(made))["cost"] == pytest.approx(value_commit(seen, made).value)
        page = commit(client, page, boxes(made))
        episode.commit(made)
    assert reward(page) == pytest.approx(episode.grade().reward, abs=1e-9)


def test_a_sketch_follows_the_boxes_without_the_solver_and_agrees_once_they_have_settled(client, monkeypatch):
    page = client.get("/play?task=one-dam")
    graded = previewed(client, page, {"r0-0": "70"})
    monkeypatch.setattr("oracle.flood.decision.best_after", None)

    def sketch(release):
        return client.post("/preview", data=state(page) | {"r0-0": release, "settled": "r0-0=70"}).json()

    assert sketch("70")["charts"] == graded["charts"]
    [lake] = (
        each for each in sketch("20")["charts"]["chart-2"]["series"] if each["label"] == "forecast mean"
    )
    assert lake["values"][:3] == [500, 580, 660]


def test_a_lake_that_would_cross_a_limit_is_named_with_the_time_and_the_chance(serve):
    outlets = {"storage_af_cfs": [[0, 90], [10_000, 90]], "rate": 30}
    fields = basins.one_dam(storage_max_af=650, outlets=outlets) | {"format": 2}
    first = fields["live"]["forecasts"][0]
    first |= {"inflow_cfs": {"dam": [[100] * 4, [140, 140, 0, 0]]}, "probabilities": [0.7, 0.3]}
    fields["dams"][0]["storage_cost"][1]["above"] = 650
    page = (client := serve(fields)).get("/play?task=one-dam")

    def warnings(release):
        told = previewed(client, page, {"r0-0": release})["parts"]["expected"]
        return re.findall(r"<li.*?>(.*?)</li>", html.unescape(told))

    assert warnings("80") == ["No limit would be crossed."]
    assert warnings("50") == ["dam could rise above its upper limit as soon as 14 Feb, 00:12 (chance: 30%)."]
    assert warnings("0") == ["dam would rise above its upper limit by 14 Feb, 00:12."]
    assert warnings("95") == ["dam would release more than its outlets can pass by 13 Feb, 12:06."]
    plan = client.get("/play?task=one-dam&mode=plan")
    assert "This is 5 cfs more than the outlets can pass" in commit(client, plan, {"r0-0": "95"}).text


def test_a_supply_preview_counts_the_days_after_and_names_a_loss(client):
    page = client.get("/play?task=pair")
    idle, moved = previewed(client, page), previewed(client, page, {"t0-1": "1"})
    assert (idle["cost"], moved["cost"]) == pytest.approx((11 + 3 * 0.5, 4 * 0.5))
    assert "Reservoir 0 would overflow on day 1" in idle["parts"]["expected"]
    assert "No limit would be crossed" in moved["parts"]["expected"]


def test_a_plan_that_empties_a_lake_is_refused_at_its_step(client):
    page = client.get("/play?task=one-dam&mode=plan")
    emptied = commit(client, page, {"r0-0": "150", "r0-1": "250", "r0-2": "350"})
    assert found(r'id="r0-2-fault">(.*?)<', emptied).startswith("By this step the lake is 50 af below")
    assert reward(commit(client, page, {"r0-0": "80", "r0-1": "0", "r0-2": "80"})) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "high", "value"),
    [
        ("12,5", 60_000, 12.5),
        ("12,500", 60_000, 12_500),
        ("12 500,5", 60_000, 12_500.5),
        ("12.500,5", 60_000, 12_500.5),
        ("12,500.5", 60_000, 12_500.5),
        ("2,5k", 60_000, 2500),
        ("１２", 60_000, 12),
        ("0,125", 60_000, 0.125),
        (",05", 1, 0.05),
        ("1,250", 3, 1.25),
        ("12.500", 500, 12.5),
        ("70,000", 60_000, "Type a number from 0 to 60,000."),
        ("1,2,3", 60_000, "Type a number from 0 to 60,000."),
        ("1e999", 60_000, "Type a number from 0 to 60,000."),
        ("12.500", 60_000, "Is this 12.5 or 12,500? Type it with no point for thousands."),
    ],
)
def test_a_box_reads_a_decimal_comma_and_asks_where_it_cannot_tell(text, high, value):
    field = Field("box", "", "", text, 0, high, 0)
    field.read(high)
    assert (field.fault or field.value) == value


@pytest.mark.parametrize(("flow", "units"), [(5000, "us"), (5000, "metric"), (3, "us"), (3, "metric")])
def test_either_end_of_the_range_that_a_box_states_is_a_legal_release(flow, units):
    task = validate_task(basins.random_fields(4, dams=3, steps=8, flow=flow) | {"meta": {"units": units}})
    episode, rng = start_episode(task, "live"), np.random.default_rng(0)
    while not episode.done:
        typed = {}
        for name in (field.name for field in flood.form(episode, {}).fields):
            [fault] = (field.fault for field in flood.form(episode, typed | {name: "x"}).faults)
            typed[name] = rng.choice(re.search(r"from (\S+) to (\S+)", fault).groups())
        form = flood.form(episode, typed)
        assert not form.faults and episode.commit(form.choice).accepted


def test_one_release_may_stand_for_many_days_of_a_long_flood(serve):
    fields = basins.one_dam(inflow_cfs=[100] * 24) | {
        "format": 2,
        "steps": 24,
        "step_hours": 24,
    }
    fields["gauges"][0]["local_cfs"] = [20] * 24
    forecasts = [
        {"inflow_cfs": {"dam": [[100] * n]}, "local_cfs": {"town": [[20] * n]}} for n in [2] * 23 + [1]
    ]
    client = serve(fields | {"live": {"commit_steps": 1, "lookahead_steps": 2, "forecasts": forecasts}})
    page = commit(client, client.get("/play?task=one-dam"), {"r0-0": "90", "days": "10"})
    assert "Decision 11 of 24" in page.text
    times = previewed(client, page)["charts"]["chart-1"]["times"]
    assert (times[0], times[-1]) == ("21 Feb, 00:00", "25 Feb, 00:00")
    assert "Type a whole number from 1 to 14." in commit(client, page, {"days": "1,5"}).text
    done = commit(client, page, {"r0-0": "80", "days": "99"})
    assert submitted(done)["releases_cfs"]["dam"] == [90] * 10 + [80] * 14


def test_an_episode_too_long_for_an_address_stays_in_the_form(client, monkeypatch):
    monkeypatch.setattr(play, "MAX_ADDRESS", 10)
    page = commit(client, client.get("/play?task=one-dam"), {"r0-0": "80"})
    assert not page.history and "Decision 2 of 2" in page.text
    assert submitted(commit(client, page))["releases_cfs"] == {"dam": [80] * 4}


def test_the_guided_flood_has_a_tip_a_day_and_rewards_following_them(client):
    page = client.get("/play", params={"task": first_flood.ID})
    for release, tip in (
        (9000, "make room"),
        (8000, "making room"),
        (3000, "Cut"),
        (1000, "crest"),
        (6000, "falling"),
    ):
        assert tip in found(r'id="tip">(.*?)<', page)
        page = commit(client, page, {"r0-0": release})
    assert reward(commit(client, page, {"r0-0": 8000})) > 0.95


def test_the_first_page_tells_the_truth_about_the_shipped_tasks_that_it_offers():
    real = {task_id for each in pinned_sets().values() for task_id in each.task_ids}
    for offered in (each for each in home.FEATURED if each.task_id not in real):
        task = floodgate.load_task(offered.task_id)
        size = len(task.dams) if task.kind == "flood" else task.network.size
        assert re.findall(r"\d+", offered.size) == [str(size), str(start_episode(task, "live").decisions)]
        assert offered.label == places.provenance(task).label


def test_every_baseline_is_explained():
    tasks = first_flood.task(), reservoirs.pair()
    assert {name for task in tasks for name in baseline_names(task)} <= glossary.BASELINES.keys()


def test_every_task_is_reached_from_the_first_page(client, tasks):
    def links(page, address):
        return [html.unescape(link) for link in re.findall(rf'href="({address}\?[^"]*)"', page.text)]

    lists = [client.get(link) for link in links(client.get("/"), "tasks")]
    assert len({link for page in lists for link in links(page, "play")}) == len(tasks) + 24
    assert "Cumberland, with 1.5 times the flows" in lists[0].text and ">13 Feb 2025<" in lists[0].text


def test_bad_requests_get_a_reason(client):
    def made(*commits):
        return play._packed(list(commits))

    for address, fields, reason in [
        ("/play", {"task": "one-dan"}, "did you mean 'one-dam'"),
        ("/play", {"task": "pair", "mode": "plan"}, "day by day"),
        ("/play", {"task": "one-dam", "mode": "x"}, "mode"),
        ("/play", {"task": "one-dam", "made": "[[1é"}, "start again"),
        ("/play", {"task": "one-dam", "made": made((1, [[50, 50]]))[:-8]}, "start again"),
        ("/play", {"task": "one-dam", "made": made((1, [[1e9, 0]]))}, "start again"),
        ("/play", {"task": "pair", "made": made((1, [[0, 0], [0]]))}, "start again"),
        ("/play", {"task": "pair", "made": made((10**12, [[0, 0], [0, 0]]))}, "start again"),
        ("/preview", {"task": "pair", "made": made((4, [[0, 0], [0, 0]]))}, "is over"),
        ("/tasks", {"set": "smal"}, "did you mean 'small'"),
    ]:
        refused = client.post(address, data=fields)
        assert refused.status_code == 422 and reason in found(r'id="fault">(.*?)<', refused), fields


def test_the_servers_guards_cover_the_room(client):
    foreign = {"origin": "http://other.invalid"}
    assert client.post("/preview", data={"task": "pair"}, headers=foreign).status_code == 403
    assert client.post("/play", data={"made": "0" * 5 * 2**20}).status_code == 413
    assert "/play" not in client.get("/openapi.json").json()["paths"]
    for reply in client.get("/play?task=pair"), client.get("/preview?task=pair"):
        assert "default-src 'none'; script-src 'self';" in reply.headers["content-security-policy"]


def test_without_the_token_a_hidden_task_gives_nothing_and_nor_does_one_in_play(task_file):
    client = client_of([task_file, "supply-v1"], public_tasks=False)
    token = {"X-FloodGate-Token": client.app.state.token}

    def statuses(task_id, headers=None):
        fields = {"task": task_id, "do": "lesson", "agent": "greedy"}
        return {
            client.post(page, data=fields, headers=headers).status_code
            for page in ("/play", "/preview", "/watch")
        }

    def send(session, kind, **data):
        session.send_text(json.dumps({"type": kind, "data": data}))
        assert session.receive_json()["type"] == "observation"

    assert client.get("/tasks?set=small").status_code == 403
    with client.websocket_connect("ws://127.0.0.1/ws") as session:
        send(session, "reset", task_id="pair", token=client.app.state.token)
        assert statuses("pair") == statuses("unknown") == {403}
        send(session, "reset", task_id="task1_easy-0")
        assert statuses("task1_easy-0") == {409}
        uploaded = client.post("/upload", data={"text": '{"task_id": "task1_easy-0", "transfers": []}'}).text
        assert "An agent is playing" in uploaded and 'id="reward"' not in uploaded
        assert statuses("task1_easy-0", token) == statuses("task1_easy-1") == {200}
        send(session, "step", transfers=np.zeros((2, 2)).tolist(), days=30)
        assert statuses("task1_easy-0") == {200}


def test_a_busy_room_refuses_at_once_and_a_failure_tells_nothing(monkeypatch, caplog):
    client = client_of("supply-v1")
    monkeypatch.setattr(play, "start_episode", lambda *_: {}["the true inflow"])
    failed = client.get("/play?task=task1_easy-0")
    assert failed.status_code == 500 and "true inflow" not in failed.text and "true inflow" in caplog.text
    monkeypatch.setattr(serving, "MAX_WAITING", 1)
    assert client.get("/").status_code == 200  # the failure gave its place back
    monkeypatch.setattr(serving, "MAX_WAITING", 0)
    assert (client.get("/").status_code, client.get("/health").status_code) == (503, 200)


def test_no_page_waits_behind_what_is_solved_ahead(client, monkeypatch):
    finish, waits = threading.Event(), []
    monkeypatch.setattr(play, "_solve_ahead", lambda _: waits.append(finish.wait(20)))
    try:
        assert [client.get("/play?task=pair").status_code for _ in range(3)] == [200] * 3
        assert waits == []
    finally:
        finish.set()


def test_the_last_commit_solves_only_what_the_earlier_ones_left(monkeypatch):
    def page(days):
        made = play._packed([(days, [[0, 0.123], [0, 0]])])
        return play.play(Visit(catalog, [], {"task": "task1_easy-3", "made": made}, None))

    catalog = Catalog(["supply-v1"])
    page(28).prepare()
    days, solve = [], plans.best_plan
    monkeypatch.setattr(plans, "best_plan", lambda *known: days.append(len(known[2])) or solve(*known))
    assert (page(30).template, days) == ("result", [1])


def test_serve_names_a_folder_that_is_not_there(tmp_path):
    result = command("serve", "--port", "0", "--tasks", "supply-v1", "--runs", tmp_path / "none")
    assert result.exit_code == 2 and "is not a folder" in result.stderr
