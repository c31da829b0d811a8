"""The room in headless Chromium."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import floodgate
from floodgate.agents import FLOOD_AGENTS
from floodgate.runs import load_run
from tests.floodgate.room.browsing import accessibility_faults, click, enter, reward
from tests.floodgate.room.texts import SCRIPT

pytestmark = pytest.mark.browser


def test_a_live_flood_played_to_the_end_gets_the_graders_reward(page):
    task = floodgate.load_task("cumberland-2025-04-02-base")
    releases = floodgate.play(task, "live", FLOOD_AGENTS["rule-curve"]).round()
    page.goto("/")
    page.get_by_label("Flood task").select_option(task.id)
    click(page, "Play this flood")
    for decision in range(10):
        assert page.inner_text("#progress") == f"Decision {decision + 1} of 10"
        assert "Data: reconstructed" in page.inner_text("#provenance")
        commit = [f"{value:,.0f}" for value in releases[:, 4 * decision :][:, :4].ravel()]
        page.eval_on_selector_all(
            "fieldset input", "(all, typed) => all.forEach((box, n) => box.value = typed[n])", commit
        )
        click(page, "Commit")

    submission = {"mode": "live", "releases_cfs": task.network.by_dam(releases)}
    assert reward(page) == pytest.approx(floodgate.grade(task, submission).reward, abs=1e-9)
    assert page.inner_text("#reward") == f"{reward(page):.3f}"
    assert {"you", "hold", "scenario-optimal"} <= set(page.locator("#baselines th").all_inner_texts())
    assert "operator (reconstructed)" in page.inner_text("#legend")
    assert (
        page.eval_on_selector_all("#charts img", "all => all.filter(each => each.naturalWidth).length") == 12
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert json.loads(Path(download.value.path()).read_text())["releases_cfs"] == submission["releases_cfs"]

    worst = floodgate.explain(task, submission).worst
    assert f"steps {worst['first']}–{worst['last']} lost {worst['regret']:,.0f}" in page.inner_text("#worst")
    click(page, "See that decision")
    assert page.inner_text("#regret") == f"{worst['regret']:,.0f}"


def test_a_supply_episode_played_to_the_end_gets_the_graders_reward(page, tasks):
    page.goto("/")
    click(page, "Play this supply task")
    assert page.inner_text("#cost") == "11"
    page.get_by_label("From 0 to 1").fill("-1")
    click(page, "Commit")
    assert "may be from 0 to" in page.inner_text("#t0-1-fault")
    page.get_by_label("From 0 to 1").fill("0.5")
    click(page, "Preview")
    assert page.inner_text("#progress") == "Day 1 of 4" and float(page.inner_text("#cost")) < 11
    click(page, "Commit")
    page.get_by_label("From 0 to 1").fill("1")
    page.get_by_label("Days to keep this up").fill("30")
    click(page, "Commit")
    transfers = [[[0.0, moved], [0.0, 0.0]] for moved in (0.5, 1.0, 1.0, 1.0)]
    assert reward(page) == floodgate.grade(tasks["pair"], {"transfers": transfers}).reward
    assert "lost" in page.inner_text("#worst")


def test_a_newcomer_commits_by_keyboard_alone(page):
    page.goto("/")
    enter(page)
    held = page.inner_text("#cost")
    page.wait_for_selector("#r0-0:focus")
    page.keyboard.press("Tab")
    page.keyboard.type("0")
    enter(page)
    assert page.inner_text("#progress") == "Decision 1 of 2" and page.inner_text("#cost") != held
    enter(page)
    assert page.inner_text("#progress") == "Decision 2 of 2"


def test_two_tabs_do_not_share_an_episode(page, tasks):
    page.goto("/play?task=one-dam")
    other = page.context.new_page()
    other.goto(page.url)
    page.fill("#r0-0", "80")
    click(page, "Commit")
    click(other, "Preview")
    assert (page.inner_text("#progress"), other.inner_text("#progress")) == (
        "Decision 2 of 2",
        "Decision 1 of 2",
    )
    for tab in other, page, other:
        click(tab, "Commit")
    for tab, release in (page, 80), (other, 50):
        submission = {"mode": "live", "releases_cfs": {"dam": [release] * 4}}
        assert reward(tab) == pytest.approx(floodgate.grade(tasks["one-dam"], submission).reward, abs=1e-9)


def test_an_illegal_release_is_explained_beside_its_field_and_kept(page):
    page.goto("/play?task=one-dam")
    page.fill("#r0-0", "70 cfs")
    # More than the three that would end an agent's episode.
    for typed, told in (
        ("171.5", "may be 170 at most"),
        ("-5", "least"),
        ("3k", "2,000"),
        (SCRIPT, "a number"),
    ):
        page.fill("#r0-1", typed)
        click(page, "Commit")
        field = page.wait_for_selector("#r0-1:focus")
        fault = page.locator(f"#{field.get_attribute('aria-describedby')}")
        assert told in fault.inner_text()
        assert 0 < fault.bounding_box()["y"] - field.bounding_box()["y"] < 50
        assert (page.input_value("#r0-0"), field.input_value()) == ("70 cfs", typed)
        assert page.inner_text("#progress") == "Decision 1 of 2"
    page.fill("#r0-1", "170")
    click(page, "Commit")
    assert page.inner_text("#progress") == "Decision 2 of 2"


def test_a_run_is_sorted_and_replayed_and_a_models_script_is_text(page, folder):
    run = load_run(folder / "runs/talker")
    page.goto("/")
    click(page, "Review", "link")
    click(page, "talker", "link")
    ids = page.locator("#episodes tbody a")
    worst_first = [each.task_id for each in sorted(run.episodes, key=lambda each: each.grade.reward)]
    assert ids.all_inner_texts() == worst_first
    click(page, "Reward", "link")
    assert ids.all_inner_texts() == worst_first[::-1]
    click(page, "one-dam", "link")
    enter(page)
    assert f"I will open the gates. {SCRIPT}" in page.inner_text("#words")
    assert page.locator("script").count() == 0 and page.title() == "one-dam · FloodGate"
    words, charts = (page.locator(name).bounding_box() for name in ("#words", "#charts"))
    assert words["x"] + words["width"] < charts["x"]
    enter(page)
    assert reward(page) == pytest.approx(run.records["one-dam", 1].grade.reward, abs=1e-9)


def test_a_baseline_is_watched_to_its_grade(page):
    page.goto("/watch")
    page.get_by_label("Flood baseline").select_option("scenario-optimal")
    click(page, "Watch this flood")
    assert page.locator("#commit td").all_inner_texts() == ["80", "0"]
    click(page, "Run")
    page.wait_for_selector("#reward")
    assert reward(page) == pytest.approx(1)


def test_an_uploaded_plan_is_graded(page, tasks, tmp_path):
    submission = {"task_id": "one-dam", "releases_cfs": {"dam": [80, 10, 80, 70]}}
    (tmp_path / "plan.json").write_text(json.dumps(submission))
    page.goto("/upload")
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "plan.json")
    click(page, "Grade it")
    assert reward(page) == floodgate.grade(tasks["one-dam"], submission).reward
    click(page, "Replay")
    assert page.locator("#commit td").all_inner_texts() == ["80", "10", "80", "70"]


def test_no_view_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    addresses = [
        "/",
        "/play?task=one-dam",
        "/play?task=pair",
        "/watch?task=pair&agent=greedy&at=9",
        "/review",
    ]
    addresses += ["/run?name=runs/talker", "/episode?name=runs/talker&task=one-dam&at=2", "/upload"]
    for address in addresses:
        assert page.goto(address).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
        assert page.locator("script").count() == 0


def test_the_printed_link_and_the_form_each_sign_a_browser_in(browser, folder):
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--tasks", folder / "small.jsonl"]
    environment = os.environ | {"FLOODGATE_TOKEN": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            room, link = (server.stderr.readline().split()[-1] for _ in range(2))
            with browser.new_page() as page:
                page.goto(link)
                assert page.url == f"{room}/"
                click(page, "Play this supply task")
                assert page.inner_text("#progress") == "Day 1 of 4"
            with browser.new_page() as page:
                assert page.goto(f"{room}/play?task=pair").status == 403
                page.fill("#token", link.partition("token=")[2])
                click(page, "Sign in")
                assert page.inner_text("#progress") == "Day 1 of 4"
        finally:
            server.terminate()


def test_a_term_opens_its_meaning_and_the_first_page_is_accessible(page):
    page.goto("/")
    page.get_by_role("button", name="yardstick").first.click()
    assert "sets the scale of the reward" in page.inner_text(":popover-open")
    assert accessibility_faults(page) == []
