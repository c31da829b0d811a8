"""A room in this process, with runs of made-up models. A test module takes `room` and `runs` from here."""

import json
import re
import threading
from contextlib import contextmanager

import pytest
import uvicorn

from floodgate import with_reference, write_tasks
from floodgate.episodes import start_episode
from floodgate.room import add_room
from floodgate.runs.folder import recording
from floodgate.runs.running import PlannedRun
from floodgate.runs.selection import select
from floodgate.runs.transcript import TranscriptTurn, transcript_of
from floodgate.server import create_app
from floodgate.server.listening import listen, url_of
from sim.runs import Settings, Tokens
from sim.tasks import validate_task
from tests import basins, reservoirs
from tests.floodgate.room.browsing import accessibility_faults, is_too_wide

DAM = with_reference(validate_task(basins.one_dam() | {"step_hours": 12}))
WIDE = basins.random_task(5, dams=14, steps=4).model_copy(update={"id": "wide"})
PAIR = reservoirs.pair()
BEST = ['{"dam": [80, 0]}', '{"dam": [80, 80]}']
HOLD = ['{"dam": [50, 50]}'] * 2


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folder that the room reviews. Beside it lie the tasks."""
    folder = tmp_path_factory.mktemp("review") / "runs"
    folder.mkdir()
    write_tasks(folder.with_name("small.jsonl"), [DAM, WIDE, PAIR])
    return folder


@pytest.fixture(scope="module")
def room(runs):
    add_room(app := create_app([runs.with_name("small.jsonl"), "supply-v1"], public_tasks=True), [runs])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        address = url_of(listener)
        thread.start()
        yield address
        server.should_exit = True
        thread.join(10)


@contextmanager
def playing(folder, tasks=(DAM,), **settings):
    """Give a function that records an episode from a model's replies. The run goes on in the block."""
    write_tasks(file := folder.with_name(f"{folder.name}.jsonl"), tasks)
    player = {"mode": "live", "prompt_version": 2, "model": "made/up"} | settings
    plan = PlannedRun(folder, select(str(file), player["mode"]), Settings(**player))
    with recording(folder, plan.new_index(), plan.documents) as recorder:

        def play(replies, task=tasks[0], failure=None):
            episode, turns = start_episode(task, player["mode"]), []
            for reply in replies:
                decision, (accepted, message, _) = episode.decision, episode.commit(reply)
                said = {"reply": reply, "accepted": accepted, "message": message}
                spent = Tokens(input=1200, output=300, cache_read=200, cost_usd=0.25)
                turns.append(TranscriptTurn(decision=decision, tokens=spent, **said))
            recorder.add(transcript_of(episode, 1, turns, 1.0, failure=failure))

        yield play


def copies(count):
    return [DAM.model_copy(update={"id": f"t{n}", "meta": {"tier": "ab"[n % 2]}}) for n in range(count)]


def cells(page, table):
    """The text of a table's body, row by row."""
    script = "rows => rows.map(row => [...row.querySelectorAll('th, td:not(.drawn)')].map(c => c.innerText))"
    return page.eval_on_selector_all(f"{table} tbody tr", script)


def submit(page, fields):
    page.goto("/upload")
    page.fill("#text", fields if isinstance(fields, str) else json.dumps(fields))
    with page.expect_navigation():
        page.get_by_role("button", name="Grade it").click()


def check_page(page):
    """On a phone, the page fits, is accessible, names no field, and has run nobody's script."""
    page.set_viewport_size({"width": 390, "height": 800})
    assert not is_too_wide(page)
    assert accessibility_faults(page) == []
    assert not re.search(r"\w_(cfs|af|tokens|effort|read|reward)\b", page.inner_text("main"))
    assert page.title() != "ran"
