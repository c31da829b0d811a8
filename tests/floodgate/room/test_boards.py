"""Boards and lists of episodes, in a browser."""

import json
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import floodgate
from floodgate.generator import GeneratedTasks
from floodgate.room import review
from floodgate.room.pages import Visit
from floodgate.server.catalog import Catalog
from floodgate.server.generated import GeneratedCatalog
from tests import basins
from tests.commands import write_lines
from tests.floodgate.room import reviewing
from tests.floodgate.room.browsing import click
from tests.floodgate.room.reviewing import BEST, HOLD, PAIR, cells, check_page, copies, playing
from tests.floodgate.room.texts import SCRIPT
from tests.floodgate.runs.commands import floodgate as command

room, runs = reviewing.room, reviewing.runs

LONG = "qwen3-235b-a22b-instruct-2507"
MARKUP = f"{SCRIPT} [link](http://other.invalid) ![](http://other.invalid/a.png) **bold**"


def markdown_tables(text):
    tables = []
    for token in MarkdownIt().enable("table").parse(text):
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif token.type == "inline" and token.level > 3:
            tables[-1][-1].append("".join(child.content for child in token.children))
    return tables


@pytest.mark.browser
def test_a_board_has_every_figure_of_board_md_and_explains_it(page, runs):
    tasks, folder = copies(10), runs / "whole"
    for name, good in (f"{LONG}-fp8", 7), (f"{LONG}-awq", 3):
        with playing(folder / name, tasks, model=MARKUP, max_tokens=99) as play:
            for n, task in enumerate(tasks):
                play(BEST if n < good else HOLD if n < 9 else ["No."] * 3, task)
    command("run", "--tasks", folder / f"{LONG}-fp8.jsonl", "--agent", "hold", "--out", folder / "lazy")
    page.goto("/review?group=runs/whole")

    (titles, *standings), (_, *pairs) = markdown_tables(command("board", folder).stdout)
    assert {"95% interval", "median ρ", "outcome", "tier a", "ended by refusals", "cost, USD"} < set(titles)
    assert page.locator(".standings thead th").count() == len(titles)
    for table, rows in (".standings", standings), (".paired", pairs):
        plain = [[c.split("\n")[0].replace(",", "").strip("–") for c in row] for row in cells(page, table)]
        assert plain == rows
    assert [row[0] for row in standings] == [f"{LONG}-fp8", f"{LONG}-awq", "lazy"]
    assert f"model {MARKUP}, without tools, max tokens 99" in page.inner_text(".board")
    assert page.locator(".board a").count() == 3 and page.locator(".board img").count() == 0

    for word, meaning in ("Median ρ", "share of the yardstick's"), ("hold", "Leaves every gate"):
        page.locator(".standings").get_by_role("button", name=word).click()
        assert meaning in page.inner_text(":popover-open")
        page.keyboard.press("Escape")
    page.get_by_label("Differences from").select_option("lazy")
    click(page, "Show")
    assert [row[1] for row in cells(page, ".paired")] == ["lazy", "lazy"]

    check_page(page)
    page.eval_on_selector(".standings", "table => table.parentNode.scrollLeft = 999")
    assert 0 < page.locator(".standings tbody th").first.bounding_box()["x"] < 50


@pytest.mark.browser
def test_a_bar_stands_beside_the_figure_that_it_draws(page, runs):
    with playing(runs / "by-outcome" / "best", [basins.misforecast()]) as play:
        play(BEST)
    page.goto("/review?group=runs/by-outcome")
    beside = float(page.inner_text(".standings tbody td:has(+ .drawn)"))
    assert beside != float(cells(page, ".standings")[0][1])  # the mean reward, by which it is not ranked
    assert (float(page.get_attribute(".bar circle", "cx")) - 5) / 110 == pytest.approx(beside, abs=0.002)


@pytest.mark.browser
def test_a_flood_run_and_a_supply_run_in_one_folder_each_keep_their_means(page, runs):
    with playing(runs / "mixed/flood") as play:
        play(BEST)
    with playing(runs / "mixed/supply", [PAIR]) as play:
        play(["[[0, 0], [0, 0]]"] * 4)
    page.goto("/review?group=runs/mixed")
    assert [row[1] for row in cells(page, ".standings")] == ["1.000", "0.215"]
    assert "2 boards" in page.inner_text("main")


@pytest.mark.browser
def test_failed_episodes_are_counted_as_failed_and_those_not_played_sort_last(page, runs, monkeypatch):
    monkeypatch.setattr(review, "ROWS_PER_PAGE", 6)
    tasks = {n: task for n, task in enumerate(copies(101)) if n in (0, 1, 2, 3, 4, 10, 20, 100)}
    with playing(runs / "part/model", list(tasks.values())) as play:
        for n, replies in (2, HOLD), (10, BEST), (100, BEST[:1] + HOLD[:1]):
            play(replies, tasks[n])
        for n in 0, 1:
            play([], tasks[n], failure="Error code: 401")
    page.goto("/review?group=runs/part")
    assert "2 failed with Error code: 401" in page.inner_text(".board")
    click(page, "model", "link")

    def first():
        return [row[0] for row in cells(page, "#episodes")]

    assert first() == ["t2", "t100", "t10", "t0", "t1", "t3"]
    click(page, "Reward", "link")
    assert first() == ["t10", "t100", "t2", "t0", "t1", "t3"]
    click(page, "Task", "link")
    assert first() == ["t0", "t1", "t2", "t10", "t100", "t3"]
    click(page, "Task", "link")
    assert first() == ["t100", "t10", "t2", "t1", "t0", "t20"]
    click(page, "2", "link")
    assert first() == ["t4", "t3"]
    click(page, "2 failed", "link")
    assert [row[-1] for row in cells(page, "#episodes")] == ["failed\nError code: 401"] * 2
    check_page(page)


def visit(runs, tasks, **fields):
    return Visit(tasks if isinstance(tasks, Catalog) else Catalog([tasks]), [runs], fields, None, True)


def test_only_runs_inside_the_given_folder_are_read(tmp_path):
    for name in "runs/shown", "private":
        with playing(tmp_path / name) as play:
            play(BEST)
    (tmp_path / "runs/link").symlink_to(tmp_path / "private")
    asked = tmp_path / "runs", tmp_path / "private.jsonl"
    assert list(review.boards(visit(*asked)).values["boards"][0]["players"]) == ["shown"]
    for name in "runs/link", "runs/../private", str(tmp_path / "private"):
        with pytest.raises(floodgate.InputError, match="unknown run"):
            review.episodes(visit(*asked, name=name))


def test_a_run_cannot_bring_its_own_tasks(tmp_path):
    with playing(run := tmp_path / "run") as play:
        play(BEST)
    shutil.rmtree(run / "transcripts")
    asked = {"name": "run", "task": "one-dam"}
    assert "Decision 1 of 2" in review.episode(visit(run, tmp_path / "run.jsonl", **asked)).html()
    changed = write_lines(tmp_path / "changed.jsonl", basins.one_dam(storage_af=501))
    for tasks, fields, cause in [
        ("supply-v1", {}, "is not served here"),
        (changed, {}, "another version"),
        (changed, {"task": "other"}, "has not played"),
    ]:
        with pytest.raises(floodgate.InputError, match=cause):
            review.episode(visit(run, tasks, **asked | fields))


def test_a_board_follows_a_run_as_it_is_played_and_when_it_is_played_again(tmp_path):
    def mean():
        [board] = review.boards(visit(tmp_path / "runs", "supply-v1")).values["boards"]
        return next(block for block in board["blocks"] if isinstance(block, dict))["rows"][0].get("mean")

    with playing(tmp_path / "runs/model", tasks := copies(2)) as play:
        assert mean() is None
        play(BEST)
        assert mean() == "1.000"
        play(HOLD, tasks[1])
    assert mean() == "0.607"
    shutil.rmtree(tmp_path / "runs/model")
    with playing(tmp_path / "runs/model") as play:
        play(HOLD)
    assert mean() == "0.215"


@pytest.mark.parametrize(
    ("failure", "words"), [(None, "No answer was accepted"), ("401", "has not been made")]
)
def test_a_plan_that_was_never_accepted_has_one_page(tmp_path, failure, words):
    with playing(run := tmp_path / "run", mode="plan") as play:
        play(["No."] * (1 if failure else 3), failure=failure)
    page = review.episode(visit(run, tmp_path / "run.jsonl", name="run", task="one-dam"))
    assert page.values["shown"] == 1 and words in page.html() and "Refused: " in page.html()


def test_the_runs_of_the_first_release_are_shown():
    folder = Path(__file__).parents[2] / "stored/format-1/runs"
    boards = review.boards(visit(folder, "supply-v1"))
    names = [player["name"] for board in boards.values["boards"] for player in board["players"].values()]
    assert len(names) == len(list(folder.glob("*/index.json"))) and "Mean reward" in boards.html()
    assert all("finished" in review.episodes(visit(folder, "supply-v1", name=name)).html() for name in names)


def test_a_damaged_run_leaves_the_others_their_board(tmp_path):
    with playing(tmp_path / "runs/sound") as play:
        play(BEST)
    (tmp_path / "runs/cut").mkdir()
    (tmp_path / "runs/cut/index.json").write_text(json.dumps({"kind": "run"}))
    page = review.boards(visit(tmp_path / "runs", "supply-v1")).html()
    assert "1.000" in page and "cannot be read" in page and str(tmp_path) not in page


def test_a_run_of_generated_tasks_is_replayed_beyond_those_that_are_listed(tmp_path):
    generated = GeneratedTasks("supply", difficulty="easy", name="made")
    with playing(tmp_path / "run", [generated[5000]]) as play:
        play([])
    asked = visit(tmp_path / "run", GeneratedCatalog([generated]), name="run", task="made-5000")
    assert "Day 1 of 90" in review.episode(asked).html()
