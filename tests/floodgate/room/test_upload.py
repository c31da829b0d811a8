"""An upload is read as `grade` reads a file, but its tasks come from the server alone."""

import gzip
import html
import json
import random
import re

import httpx
import pytest

import floodgate
from floodgate.room import replay
from floodgate.runs import load_run
from tests.floodgate.room import reviewing
from tests.floodgate.room.browsing import click, reward
from tests.floodgate.room.reviewing import BEST, DAM, cells, check_page, playing, submit

room, runs = reviewing.room, reviewing.runs

PLAN = {"task_id": "one-dam", "releases_cfs": {"dam": [80, 10, 80, 70]}}
REWARD = floodgate.grade(DAM, PLAN).reward
CSV = "time,dam\n2025-02-13 00:00,80\n2025-02-13 12:00,10\n2025-02-14 00:00,80\n2025-02-14 12:00,70\n"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))


def choose(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})
    click(page, "Grade it")


@pytest.mark.browser
def test_five_megabytes_are_graded_and_too_many_get_the_form_with_the_limit(page, tmp_path):
    for size in 5, 17:
        (tmp_path / "plan.json").write_text(json.dumps(PLAN) + " " * size * 2**20)
        page.goto("/upload")
        page.set_input_files("#file", tmp_path / "plan.json")
        click(page, "Grade it")
        assert reward(page) == REWARD if size == 5 else "limit of 8 MiB" in page.inner_text("#fault")
    assert page.is_visible("#file")


@pytest.mark.browser
def test_a_picture_is_called_no_text_and_a_csv_is_kept_while_its_task_is_chosen(page):
    page.goto("/upload")
    choose(page, "plan.png", PNG)
    assert "plan.png: is not text" in page.inner_text("#fault")
    choose(page, "plan.txt", f"[Draft] Releases\n{CSV}".encode())
    assert "choose one" in page.inner_text("#fault") and "plan.txt" in page.inner_text("#kept")
    check_page(page)
    page.get_by_label("Task").select_option("one-dam")
    click(page, "Grade it")
    assert reward(page) == REWARD
    click(page, "Replay")
    assert cells(page, "#commit")[0][1:] == ["80", "10"]


@pytest.mark.browser
def test_one_of_many_submissions_is_picked_even_after_a_broken_line(page):
    submit(page, "\n".join(['{"task_id": "pair",}', json.dumps(PLAN | {"mode": "live"}), json.dumps(PLAN)]))
    page.get_by_label("Which of the 3 submissions").select_option(label="Line 3: one-dam")
    click(page, "Grade it")
    assert reward(page) == REWARD


@pytest.fixture
def post(room):
    """Give the reward of an upload, or else what the page says is wrong."""

    def post(content=None, name="file", **fields):
        page = client.post("/upload", data=fields, files=content and {"file": (name, content)})
        if graded := re.search(r'id="reward" value="([^"]*)"', page.text):
            return float(graded[1])
        return html.unescape(page.text.partition("<main")[2])

    with httpx.Client(base_url=room, trust_env=False, timeout=60) as client:
        yield post


def test_a_gzipped_plan_is_graded_within_the_limit_of_any_upload(post):
    for text in CSV, json.dumps(PLAN):
        zipped = gzip.compress(b"\xef\xbb\xbf" + text.encode())
        assert post(zipped, "../../plan.gz", task="one-dam") == REWARD
    assert "limit of 8 MiB" in post(gzip.compress(b" " * (2**23 + 1)))
    assert "cannot be read" in post(zipped[:-9])


def test_a_body_of_no_declared_length_and_a_long_field_have_limits_too(room, post):
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    headers = {"content-type": "multipart/form-data; boundary=x"}
    body = iter([head, *[b" " * 2**20] * 17])
    page = httpx.post(f"{room}/upload", content=body, headers=headers, trust_env=False)
    assert page.status_code == 413 and "limit of 8 MiB" in page.text
    assert "limit of 8 MiB" in post(b"{}", text="x" * (2**23 + 1))


def test_a_file_that_zips_badly_need_not_be_chosen_again(post):
    noise = random.Random(0).randbytes(3_500_000).hex()  # it zips as badly as releases with all their digits
    asked = post(f"{json.dumps(PLAN)}\n{json.dumps(PLAN | {'id': noise})}".encode(), "many.jsonl")
    carried = dict(re.findall(r'name="(from|kept)" value="([^"]*)"', asked))
    assert post(**carried, pick="0 many.jsonl:1") == REWARD


def test_large_uploads_do_not_pile_up_in_memory(post):
    for n in range(3):
        assert "unknown field" in post(json.dumps(PLAN | {"notes": str(n) * 2**21}).encode())
    assert sum(len(review.submission.get("notes", "")) for review in replay._review.cache.values()) <= 2**22


def test_bad_text_gets_its_cause(post):
    for fields, cause in [
        ({"text": " "}, "choose a file"),
        ({"text": '{"task_id": "one-dam",'}, "the text:1: after task_id: not valid JSON"),
        ({"text": '{"task_id": "one-dam", "releases_cfs": {"x": []}}'}, "unknown dam 'x'"),
        ({"text": '{"releases_cfs": {"dam": [1]}}'}, "task_id: missing"),
        ({"text": '{"episode": 1}'}, "episode: should be an object"),
        ({"text": "[]"}, "is an empty array"),
        ({"text": CSV, "task": "pair"}, "a CSV plan needs a flood task"),
        ({"kept": "a"}, "choose it again"),
    ]:
        assert cause in post(**fields), fields


def test_an_unfinished_submission_is_graded_and_replayed_to_where_it_stops(post):
    for text, expected, stop in [
        ('{"task_id": "one-dam", "mode": "live", "releases_cfs": {"dam": [5, 5, NaN, 1e308]}}', 0.1, "✗ –"),
        ('{"task_id": "pair", "transfers": [[[0, 1], [0, 0]]]}', 0.05, "has none here"),
    ]:
        assert post(text=text) == expected and stop in post(text=text, go="2")


def test_a_run_or_its_transcript_is_replayed_on_the_servers_own_task(post, runs):
    with playing(runs / "model") as play:
        play([f"I will open the gates. {BEST[0]}", BEST[1]])
    transcript = load_run(runs / "model").transcript_path("one-dam", 1).read_bytes()
    assert "I will open the gates" in post(transcript, go="1")
    index = json.loads((runs / "model/index.json").read_bytes())
    index["task_set"]["file"] = "absent.jsonl"
    assert post(json.dumps(index).encode(), "index.json") == pytest.approx(1)
    index["settings"]["repeats"] = 1000
    index["task_set"]["tasks"] *= 101
    assert "limit of 100,000 episodes" in post(json.dumps(index).encode(), "index.json")
    assert "is empty" in post(b" ", str(runs / "model"), task="one-dam")  # a name leads to no file
