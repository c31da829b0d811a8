"""Replays and their grades, in a browser."""

import re

import pytest

import floodgate
from floodgate.review import reviews
from scoring.reward import reward_of
from tests.floodgate.room import reviewing
from tests.floodgate.room.browsing import click, enter, reward
from tests.floodgate.room.reviewing import BEST, HOLD, WIDE, cells, check_page, playing, submit
from tests.floodgate.room.texts import SCRIPT

pytestmark = pytest.mark.browser

room, runs = reviewing.room, reviewing.runs


def episode(page, name, at=1):
    page.goto(f"/episode?name=runs/{name}&task=one-dam&at={at}")
    return page.inner_text("main")


def test_a_plans_worst_decision_opens_its_day_with_times_the_oracle_and_the_loss(page):
    submit(page, {"task_id": "one-dam", "releases_cfs": {"dam": [80, 0, 50, 50]}})
    assert "from 14 Feb, 00:00 (steps 2–3) lost 59.5 points" in page.inner_text("#worst")
    click(page, "See that decision")
    assert page.inner_text("#progress") == "Day 2 of 2" and page.inner_text("#regret") == "59.5 points"
    assert page.locator("#commit thead th").all_inner_texts() == ["cfs", "14 Feb\n00:00", "12:00"]
    assert cells(page, "#commit") == [
        ["dam", "50", "50"],
        ["oracle", "80", "80"],
        ["Share of the regret: 59.5 points"],
    ]
    check_page(page)


def test_an_illegal_plan_shows_its_releases_and_marks_the_fault(page):
    submit(page, {"task_id": "one-dam", "releases_cfs": {"dam": [0.0125, 0, 2500, None]}})
    assert "14 Feb, 00:00 (step 2): the release is 500 cfs over its upper limit" in page.inner_text(".faults")
    check_page(page)
    click(page, "See the first")
    assert cells(page, "#commit") == [["dam", "✗ 2,500", "✗ –"]]
    click(page, "← Back")
    assert cells(page, "#commit") == [["dam", "0.0125", "0"]]


def test_the_advice_on_a_supply_episode_can_be_typed_and_names_who_paid(page):
    limit = floodgate.load_task("task3_hard-0").config.max_transfer_per_pair
    page.goto("/watch?task=task3_hard-0&agent=no-transfers&at=999")
    words = page.inner_text("#worst")
    moves = re.findall(r"([\d.]+) from (\d) to (\d)", words)
    assert "On an average day" in words and moves and all(0 < float(move[0]) <= limit for move in moves)
    assert any(re.search(r"Paid by reservoir (\d)", words)[1] in move[1:] for move in moves)
    first, last = re.search(r"days (\d+)–(\d+)", words).groups()
    click(page, "See those days")
    assert page.inner_text("#progress") == f"Day {first} of 365"
    assert f"days {first}–{last}" in page.inner_text("#lost")
    assert {(row[1], 0 < float(row[2]) <= limit) for row in cells(page, "#commit")} == {("0", True)}
    check_page(page)


def test_a_run_in_a_folder_named_as_a_baseline_does_not_replace_it(page, runs):
    with playing(runs / "hold") as play:
        play(BEST)
    episode(page, "hold", 9)
    rewards = {row[0]: row[-1] for row in cells(page, "#baselines")}
    assert (rewards["hold"], rewards["hold (this episode)"]) == ("0.215", "1.000")
    assert page.inner_text("#worst") == "Nothing was lost: the oracle could have done no better."


def test_the_baselines_play_a_large_task_only_when_asked(page, monkeypatch):
    monkeypatch.setattr(reviews, "MAX_DAM_DECISIONS", 1)
    submit(page, {"task_id": "one-dam", "mode": "live", "releases_cfs": {"dam": [60] * 4}})
    assert [row[0] for row in cells(page, "#baselines")] == ["oracle", "yardstick", "uploaded"]
    click(page, "Let them play")
    assert {"rule-curve", "uploaded"} < {row[0] for row in cells(page, "#baselines")}


def test_an_episode_is_in_play_until_its_run_stops(page, runs):
    with playing(runs / "going") as play:
        play(BEST[:1])
        assert "still being played" in episode(page, "going", 9)
        assert page.inner_text("#progress") == "Decision 2 of 2" and page.locator("#reward").count() == 0
        page.goto("/run?name=runs/going")
        assert cells(page, "#episodes")[0][-1] == "in play"
    text = episode(page, "going")
    assert "The run was stopped" in text and "still being played" not in text


def test_a_providers_error_is_not_called_an_illegal_answer(page, runs):
    with playing(runs / "unauthorised") as play:
        play(BEST[:1], failure=f"Error code: 401 {SCRIPT}")
    text = episode(page, "unauthorised", 9)
    assert f"401 {SCRIPT}" in page.inner_text("#ending") and "legal" not in text and "refused" not in text
    assert page.inner_text("#nothing") == "This decision has not been made."


def test_a_refused_episode_shows_its_refusals_and_a_models_script_is_text(page, runs):
    with playing(runs / "refused") as play:
        play([BEST[0], SCRIPT, '{"dam": [9000, 0]}', "No."])
    episode(page, "refused", 9)
    assert reward(page) == 0.1 and "3 answers in a row were refused" in page.inner_text("#ending")
    assert page.locator("#refusals li").count() == 3 and "largest loss" not in page.inner_text("main").lower()
    assert page.inner_text("#worst").startswith("Until then")
    click(page, "See the last refusal")
    assert page.inner_text("#progress") == "Decision 2 of 2" and SCRIPT in page.inner_text("#words")
    words, charts = (page.locator(name).bounding_box() for name in ("#words", "#charts"))
    assert words["x"] + words["width"] < charts["x"]
    check_page(page)


def test_a_page_of_one_decision_solves_that_one_alone_and_once(page, runs, monkeypatch):
    with playing(runs / "held") as play:
        play(HOLD)
    solved, explain = [], reviews.explain_commit
    monkeypatch.setattr(
        reviews, "explain_commit", lambda *it: solved.append(it[0].state.step) or explain(*it)
    )
    monkeypatch.setattr(reviews, "grade", None)
    monkeypatch.setattr(reviews, "stored_rewards", lambda *_: {"hold": reward_of(1)})
    episode(page, "held")
    enter(page)
    click(page, "← Back")
    assert solved == [0, 2] and page.inner_text("#regret") == "480 points"
    click(page, "Grade")
    assert solved == [0, 2] and reward(page) == pytest.approx(reward_of(1))


def test_a_baseline_is_watched_to_its_grade(page):
    page.goto("/watch")
    check_page(page)
    page.get_by_label("Flood task").select_option("one-dam")
    page.get_by_label("scenario-optimal").check()
    click(page, "Watch this flood task")
    assert cells(page, "#commit")[0] == ["dam", "80", "0"]
    click(page, "Run")
    page.wait_for_selector("#reward")
    assert reward(page) == pytest.approx(1)


def test_fourteen_dams_keep_their_names_in_sight_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/watch?task=wide&agent=hold")
    page.eval_on_selector("#commit", "table => table.parentNode.scrollLeft = 999")
    names = page.locator("#commit .made th")
    assert names.all_inner_texts() == list(WIDE.network.dam_ids)
    assert 0 < names.last.bounding_box()["x"] < 50
