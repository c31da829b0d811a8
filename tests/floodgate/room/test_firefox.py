"""What differs most between browsers, in a second engine."""

import shutil
import socket

import pytest

import floodgate

marionette = pytest.importorskip("marionette_driver.marionette")

from marionette_driver import Wait, errors  # noqa: E402

pytestmark = pytest.mark.browser


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    preferences = {"network.dns.disabled": True, "intl.accept_languages": "de"}
    log = str(tmp_path / "gecko.log")
    driver = marionette.Marionette(bin=program, port=port, headless=True, prefs=preferences, gecko_log=log)
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()


def test_a_decimal_comma_the_plots_reload_and_back(firefox, room, tasks):
    def element(selector):
        return firefox.find_element("css selector", selector)

    def wait_for(selector, text=""):
        changing = errors.NoSuchElementException, errors.StaleElementException
        Wait(firefox, 30, ignored_exceptions=changing).until(
            lambda _: element(selector).text.startswith(text)
        )

    firefox.navigate(f"{room}/play?task=pair")
    element("#t0-1").send_keys("0,5")
    wait_for("#view[aria-busy=false] #cost", "7.25 points")
    assert element(".slider").get_property("value") == "0.5" and element("canvas").is_displayed()
    element("#commit").click()
    wait_for("#progress", "Day 2 of 4")
    firefox.refresh()
    wait_for("#progress", "Day 2 of 4")
    firefox.go_back()
    wait_for("#progress", "Day 1 of 4")
    assert element("#t0-1").get_property("value") == "0,5"
    element("#days").send_keys("4")
    element("#commit").click()
    wait_for("#reward")
    graded = floodgate.grade(tasks["pair"], {"transfers": [[[0, 0.5], [0, 0]]] * 4})
    assert float(element("#reward").get_attribute("value")) == graded.reward
