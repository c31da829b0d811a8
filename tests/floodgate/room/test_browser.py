"""Playing in headless Chromium."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import floodgate
from floodgate.room import first_flood
from tests.floodgate.room.browsing import accessibility_faults, click, enter, is_too_wide, reward, type_in
from tests.floodgate.room.texts import DAMS, SCRIPT

pytestmark = pytest.mark.browser

CUMBERLAND = "/play?task=cumberland-2025-02-13-base"
PHONE = {"width": 390, "height": 740}
FIELD_NAME = re.compile(r"\w_(cfs|af|cost|steps|hours)\b")


def check(page):
    assert not is_too_wide(page)
    assert accessibility_faults(page) == []
    assert not FIELD_NAME.search(page.text_content("main")) and page.title() != "ran"


def faults(page):
    told = page.eval_on_selector_all(".fault", "all => all.map(each => [each.id, each.textContent])")
    return {name.removesuffix("-fault"): text for name, text in told if text}


def comes_into_sight(page, selector):
    """Whether both its ends come on the screen, with nothing over them. Scrolling to it takes a moment."""
    script = """selector => {
        const element = document.querySelector(selector);
        const { left, right, top, height } = element.getBoundingClientRect();
        const shown = [left + 3, right - 3].map(x => document.elementFromPoint(x, top + height / 2));
        return shown.every(each => element.contains(each));
    }"""
    return page.wait_for_function(script, arg=selector)


def test_a_newcomer_plays_the_guided_flood_by_keyboard_and_gets_the_graders_reward(page):
    page.goto("/")
    page.get_by_role("button", name="yardstick").click()
    assert "sets the scale of the reward" in page.inner_text(":popover-open")
    page.keyboard.press("Escape")
    check(page)
    click(page, "Start the guided flood", "link")
    releases = [6000, 8000, 3000, 1000, 6000, 7000]
    for decision, release in enumerate(releases):
        assert page.inner_text("#progress") == f"Decision {decision + 1} of 6"
        if decision == 1:
            click(page, "What would the oracle have done last time?")
            regret = page.inner_text("#regret")
            assert page.locator("#choices td").all_inner_texts() == ["6,000", "9,000"]
            check(page)
            page.focus("#r0-0")
        page.wait_for_selector("#r0-0:focus")
        page.keyboard.press("Control+a")
        page.keyboard.type(f"{release}\n")
        enter(page)

    submission = {"mode": "live", "releases_cfs": {"dam": releases}}
    graded = floodgate.grade(first_flood.task(), submission)
    assert reward(page) == pytest.approx(graded.reward, abs=1e-9)
    assert regret == f"{graded.regrets[0]:,.0f} points"
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert json.loads(Path(download.value.path()).read_text())["releases_cfs"] == {"dam": releases}


def test_a_slider_moves_its_box_the_later_ones_and_the_plots_which_tell_their_values(page):
    def reading():
        page.mouse.move(0, 0)
        plot = page.get_by_label("A plot of Wolf Creek: release").locator(".u-over")
        plot.hover(position={"x": 1, "y": 20})
        return page.inner_text("#reading")

    page.goto(CUMBERLAND)
    assert reading().startswith("13 Feb, 00:00\nforecast mean: 500 cfs")
    held = page.inner_text("#cost")
    page.get_by_label("Slider: Wolf Creek, 13 Feb, 00:00").fill("20000")
    type_in(page, {})
    assert reading().startswith("13 Feb, 00:00\nforecast mean: 20,000 cfs")
    assert (
        page.input_value("#r0-0")
        == page.get_by_label("Slider: Wolf Creek, 13 Feb, 18:00").input_value()
        == "20000"
    )
    assert page.inner_text("#cost") != held and re.fullmatch(r"[\d,]+ points", page.inner_text("#cost"))
    for dam_limit, ramp_limit in ("500", "8000"), ("60000", "44000"):
        page.get_by_label("Slider: Wolf Creek, 13 Feb, 06:00").fill(dam_limit)
        assert page.input_value("#r0-1") == ramp_limit
    type_in(page, {})
    page.route("**/preview", lambda route: route.fulfill(status=409))
    type_in(page, {"r0-0": "500"})
    assert "out of date" in page.inner_text("#verdict")


def test_every_faulty_box_says_its_range_at_once_and_either_end_is_accepted(page):
    page.goto(CUMBERLAND)
    typed = {"r0-0": "20000", "r0-1": "-5", "r0-3": "99k", "r1-0": SCRIPT}
    expected = {
        "r0-1": "Type a number from 8,000 to 44,000 cfs.",
        "r0-3": "Type a number from 500 to 32,000 cfs.",
        "r1-0": "Type a number from 25 to 13,311 cfs.",
    }
    type_in(page, typed)
    assert faults(page) == expected
    click(page, "Commit")
    assert faults(page) == expected and "Nothing was committed" in page.inner_text("#verdict")
    assert page.wait_for_selector("#r0-1:focus") and page.input_value("#r1-0") == SCRIPT
    type_in(page, {"r0-1": "8,000", "r0-3": "32,000", "r1-0": "25"})
    click(page, "Commit")
    assert page.inner_text("#progress") == "Decision 2 of 10"


def test_a_plans_boxes_have_dates_although_none_is_at_midnight(page):
    page.goto("/play?mode=plan&task=" + SCRIPT)
    labels = page.locator("fieldset").first.locator("label").all_inner_texts()
    assert labels[:5] == ["1 Jan, 01:00", "1 Jan, 07:00", "1 Jan, 13:00", "1 Jan, 19:00", "2 Jan, 01:00"]
    check(page)


def test_dams_side_by_side_are_not_drawn_in_series(page, browser):
    page.goto("/play?task=three-dams")
    page.get_by_text("The river", exact=True).click()
    source = page.get_by_alt_text("The river").get_attribute("src")
    script = """svg => {
        const dams = [...svg.querySelectorAll("use[style*='#0072b2']")];
        const points = dams.map(dam => new DOMPoint(dam.x.baseVal.value, dam.y.baseVal.value));
        const rivers = [...svg.querySelectorAll("path[style*='#56b4e9']")];
        return rivers.map(river => points.filter(point => river.isPointInStroke(point)).length);
    }"""
    with browser.new_page() as drawing:  # a page cannot look into its own images
        drawing.set_content(base64.b64decode(source.partition(",")[2]).decode())
        assert drawing.eval_on_selector("svg", script) == [1, 1, 1]  # each river touches only its own dam
        assert set(DAMS) < set(drawing.locator("text").all_text_contents())


def test_alike_names_are_whole_in_the_titles_of_plots_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("/watch?task=three-dams&agent=hold")
    assert page.locator("figcaption strong").all_inner_texts() == ["town", *DAMS, *DAMS]
    is_whole = "all => all.every(each => each.scrollWidth <= each.clientWidth)"
    assert page.eval_on_selector_all("figcaption", is_whole) and not is_too_wide(page)


def test_on_a_phone_a_grid_of_14_shows_its_labels_its_error_and_every_digit(page):
    page.set_viewport_size(PHONE)
    page.goto("/play?task=14-lakes")
    type_in(page, {"t9-13": "-1", "t9-12": "0.0125"})
    assert page.evaluate("scrollY") > 1000  # the preview came, and the page stayed where it was
    click(page, "Commit")
    page.wait_for_selector("#t9-13:focus")
    assert all(comes_into_sight(page, each) for each in ("#t9-13", "#t9-13-fault", "[for=t9-13]", "#verdict"))
    assert page.eval_on_selector(
        "#t9-12", "box => box.value === '0.0125' && box.scrollWidth <= box.clientWidth"
    )
    assert not is_too_wide(page)


def test_a_phone_shows_all_of_14_dams_in_their_own_units(page):
    page.set_viewport_size(PHONE)
    page.goto("/play?task=14-dams")
    assert page.locator("fieldset canvas").count() == 28 and not is_too_wide(page)
    assert "m³/s" in page.inner_text("main") and not re.search(r"\b(cfs|af)\b", page.text_content("main"))


def test_a_supply_task_takes_a_decimal_comma_and_gets_the_graders_reward(page, tasks):
    page.set_viewport_size(PHONE)
    page.goto("/tasks?set=small")
    check(page)
    click(page, "pair", "link")
    assert page.get_attribute("#t0-1", "inputmode") == "decimal"
    type_in(page, {"t0-1": "0,125"})
    click(page, "Commit")
    assert page.input_value("#t0-1") == "0,125"
    click(page, "What would a planner have done last time?")
    check(page)
    type_in(page, {"t0-1": "1", "days": "30"})
    click(page, "Commit")
    transfers = [[[0.0, moved], [0.0, 0.0]] for moved in (0.125, 1.0, 1.0, 1.0)]
    assert reward(page) == floodgate.grade(tasks["pair"], {"transfers": transfers}).reward


def test_reload_repeats_no_commit_back_undoes_one_and_names_stay_text(page, tasks):
    page.goto("/play?task=one-dam")
    type_in(page, {"r0-0": "0"})
    assert page.inner_text("#warnings").startswith(f"{SCRIPT} would rise above its upper limit")
    click(page, "Commit")
    page.reload()
    assert page.inner_text("#progress") == "Decision 2 of 2"
    page.go_back()
    assert (page.inner_text("#progress"), page.input_value("#r0-0")) == ("Decision 1 of 2", "0")
    type_in(page, {"r0-0": "80"})
    click(page, "Commit")
    click(page, "Commit")
    page.reload()
    submission = {"mode": "live", "releases_cfs": {"dam": [80] * 4}}
    assert reward(page) == pytest.approx(floodgate.grade(tasks["one-dam"], submission).reward, abs=1e-9)
    page.locator(".u-over").first.hover()
    assert SCRIPT in page.inner_text("#reading")
    assert page.locator("script:not([src])").count() == 0 and page.title() == "one-dam · FloodGate"


def test_the_forms_work_without_script_and_a_preview_does_not_jump_to_the_top(browser, room):
    with browser.new_page(base_url=room, java_script_enabled=False, viewport=PHONE) as page:
        page.goto("/play?task=one-dam")
        held = page.inner_text("#cost")
        click(page, "Draw the plots")
        page.fill("#r0-1", "0")
        enter(page)
        assert page.inner_text("#progress") == "Decision 1 of 2" and page.inner_text("#cost") != held
        assert 0 <= page.locator("#effect").bounding_box()["y"] < PHONE["height"]
        assert page.locator("h1").bounding_box()["y"] < 0
        click(page, "Commit")
        assert page.inner_text("#progress") == "Decision 2 of 2" and page.locator(".chart img").count() == 3


def test_the_printed_link_and_the_form_each_sign_a_browser_in(browser, task_file):
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--tasks", task_file]
    environment = os.environ | {"FLOODGATE_TOKEN": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            room, link = (server.stderr.readline().split()[-1] for _ in range(2))
            with browser.new_page() as page:
                page.goto(link)
                assert page.url == f"{room}/"
                click(page, "pair", "link")
                type_in(page, {"t0-1": "1"})
                assert page.inner_text("#cost") == "2 points"
            with browser.new_page() as page:
                assert page.goto(f"{room}/play?task=pair").status == 403
                page.fill("#token", link.partition("token=")[2])
                click(page, "Sign in")
                assert page.inner_text("#progress") == "Day 1 of 4"
        finally:
            server.terminate()
