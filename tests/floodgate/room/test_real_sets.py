"""What a visitor sees before a named set is built, while it is, and when that fails."""

import threading
import time

import pytest
from click.testing import CliRunner

from floodgate.room import catalog
from floodgate.sets import recipes
from floodgate.sets.__main__ import command as pin
from tests.floodgate.room.visiting import client_of, found
from tests.named_sets import serving, write_named_set

ADDRESS = "/play?task=creek-record-2020-12-06-base"


@pytest.mark.slow
def test_a_set_is_built_only_when_asked_for_and_a_failure_can_be_tried_again(
    tmp_path, monkeypatch, description, record_lines
):
    def once_built():
        while "refresh" in (page := client.get(ADDRESS)).headers:
            time.sleep(0.05)
        return page

    write_named_set(tmp_path, description, record_lines)
    monkeypatch.setattr(recipes, "__path__", [str(tmp_path / "recipes")])
    with serving(tmp_path / "mirror") as mirror:
        monkeypatch.setenv("FLOODGATE_MIRROR", mirror.url)
        monkeypatch.setenv("FLOODGATE_CACHE", str(tmp_path / "pinning"))
        assert CliRunner().invoke(pin, catch_exceptions=False).exit_code == 0
        monkeypatch.setenv("FLOODGATE_CACHE", str(tmp_path / "cache"))
        mirror.served.clear()
        assert client_of("supply-v1").get(ADDRESS).status_code == 422  # it was told what to serve
        monkeypatch.setattr(catalog, "PUBLISHED_SETS", ["supply-v1"])
        client = client_of("supply-v1")

        assert "6 Dec 2020" in client.get("/tasks?set=creek-record").text
        before = client.get(f"{ADDRESS}&build=1").text
        assert "2 files from\n    creek-works/records" in before and "Flows: Creek Works." in before
        assert mirror.served == []

        release = threading.Event()
        mirror.spoil = lambda content: release.wait(20) and content[::-1]
        waiting = client.post(ADDRESS, data={"build": "1"})
        release.set()
        assert 'id="building"' in waiting.text and waiting.headers["refresh"] == f"2; url=.{ADDRESS}"
        failed = once_built()
        assert "it is not the pinned file" in found(r'id="fault">(.*?)</div>', failed)
        assert "Try again" in failed.text and mirror.url not in failed.text

        mirror.spoil = bytes
        client.post(ADDRESS, data={"build": "1"})
        assert "Decision 1 of" in (page := once_built().text) and "Flows: Creek Works." in page
