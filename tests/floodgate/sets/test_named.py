import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from floodgate import InputError, load_task, load_tasks
from floodgate.cli import main
from floodgate.runs import load_run
from floodgate.sets import pinned_sets, recipes
from floodgate.sets.__main__ import command as pin
from tests.named_sets import FOLDER, serving, write_named_set

NAME = "creek-record"
IDS = [f"{NAME}-{day}-base" for day in ("2020-01-06", "2020-12-06", "2021-01-06")]
_first_pins = []


@pytest.fixture
def mirror(tmp_path, monkeypatch, description, record_lines):
    """The set is pinned, its files are served, and the cache is empty."""
    write_named_set(tmp_path, description, record_lines)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recipes, "__path__", [str(tmp_path / "recipes")])
    monkeypatch.setenv("FLOODGATE_CACHE", "cache")
    with serving(tmp_path / "mirror") as server:
        monkeypatch.setenv("FLOODGATE_MIRROR", server.url)
        pins = tmp_path / "recipes" / "creek_record.json"
        if not _first_pins:  # the search takes a second, so it is made once
            assert CliRunner().invoke(pin, catch_exceptions=False).exit_code == 0
            _first_pins.append(pins.read_text())
            shutil.rmtree("cache")
            server.served.clear()
        pins.write_text(_first_pins[0])
        yield server


def floodgate(arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def cached():
    return sorted(p.name for p in Path("cache").rglob("*") if p.is_file() and p.name != ".lock")


def test_the_first_use_says_what_it_fetches_and_the_second_needs_no_source(mirror, capsys):
    tasks = load_tasks(NAME)
    said = capsys.readouterr()
    assert f"downloading 2 files of creek-works/records from {mirror.url}" in said.err and not said.out
    assert [task.id for task in tasks] == IDS
    for task in tasks:
        assert task.fresh_reference and task.lazy_releases_cfs and task.meta["yardstick"] == "blind"
        assert task.meta["credit"] == ["Flows: Creek Works."]
    shutil.rmtree("cache/downloads")
    assert load_tasks(NAME) == tasks
    assert len(mirror.served) == 2 and not capsys.readouterr().err


def test_the_splits_go_by_water_year(mirror):
    assert [task.id for task in load_tasks(f"{NAME}-test")] == IDS[:1]
    assert [(t.id, t.meta["water_year"]) for t in load_tasks(f"{NAME}-train")] == [(i, 2021) for i in IDS[1:]]


def test_a_task_is_found_by_its_id_alone(mirror):
    with pytest.raises(InputError, match="did you mean"):
        load_task(IDS[0] + "x")
    assert not mirror.served
    assert load_task(IDS[1]).id == IDS[1]


def test_a_folder_serves_as_a_mirror(mirror, monkeypatch):
    monkeypatch.setenv("FLOODGATE_MIRROR", "absent")
    with pytest.raises(InputError, match=r"absent.creek-works.*basin.json: cannot be fetched: No such file"):
        load_tasks(NAME)
    monkeypatch.setenv("FLOODGATE_MIRROR", "mirror")
    assert len(load_tasks(NAME)) == 3 and not mirror.served


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.replace(b"115", b"116", 1), "it is not the pinned file"),
        (lambda data: data[:1000], "the connection was cut"),
        (None, "the server answered 404"),
    ],
)
def test_a_bad_download_is_refused_and_leaves_only_whole_files(mirror, monkeypatch, spoil, cause):
    monkeypatch.setenv("FLOODGATE_MIRROR", mirror.url.replace("//", "//ann:made-up@"))
    record = Path("mirror", FOLDER, "the record.csv")
    mirror.spoil = spoil
    if not spoil:
        record.rename("away")
    result = floodgate(f"fetch {NAME} --out t.jsonl")
    assert result.exit_code == 2 and f"the%20record.csv: cannot be fetched: {cause}" in result.stderr
    assert "made-up@" not in result.output
    assert [name[17:] for name in cached()] == ["basin.json"] and not Path("t.jsonl").exists()

    mirror.spoil = bytes
    if not spoil:
        Path("away").rename(record)
    assert "downloading 1 file of" in floodgate(f"fetch {NAME} --out t.jsonl").stderr
    assert load_tasks("t.jsonl") == load_tasks(NAME)


def test_no_network_names_the_remedy(mirror, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("FLOODGATE_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        result = floodgate(f"solve {NAME}")
    assert (
        result.exit_code == 2 and "cannot be reached" in result.stderr and "FLOODGATE_MIRROR" in result.stderr
    )
    assert not cached()


def test_a_download_that_was_spoilt_in_the_cache_is_fetched_again(mirror):
    tasks = load_tasks(NAME)
    shutil.rmtree("cache/sets")
    next(Path("cache/downloads").glob("*.csv")).write_text("time\n")
    assert load_tasks(NAME) == tasks and len(mirror.served) == 3


def test_a_cache_that_cannot_be_written_is_named(mirror):
    Path("cache").write_text("a file")
    with pytest.raises(InputError, match=r"cache.sets.*cannot be written"):
        load_tasks(NAME)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pins: pins["tasks"][IDS[2]].update(digest="0" * 32), "has the digest"),
        (lambda pins: pins["choices"].pop(), "was not made"),
    ],
)
def test_a_set_that_differs_from_its_pins_is_not_kept(mirror, change, cause):
    file = Path("recipes/creek_record.json")
    change(pins := json.loads(file.read_text()))
    file.write_text(json.dumps(pins))
    with pytest.raises(InputError, match=f"{NAME}: {IDS[2]} {cause}"):
        load_tasks(NAME)
    assert not list(Path("cache/sets").rglob("*.gz*"))
    assert CliRunner().invoke(pin, [NAME]).exit_code == 0
    assert file.read_text() == _first_pins[0] and len(load_tasks(NAME)) == 3


@pytest.mark.slow
def test_two_processes_at_once_build_the_set_once(mirror):
    code = "import floodgate.sets as s; s.recipes.__path__ = ['recipes']; "
    code += f"print(s.pinned_sets()[{NAME!r}].built())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with pinned_sets()[NAME].locked():  # so that both have found the cache empty before either builds
        both = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(2)]
        assert all("waiting for another process" in each.stderr.readline() for each in both)
    (first, said), (second, also_said) = (each.communicate(timeout=200) for each in both)
    assert first == second and len(load_tasks(first.strip())) == 3
    assert (said + also_said).count("building 3 tasks") == 1 and len(mirror.served) == 2


def test_fetch_lists_the_sets_and_guards_its_output(mirror):
    assert floodgate("fetch").stdout.splitlines() == [
        f"{NAME} (3 tasks): Made-up floods.",
        f"  {NAME}-train (2 tasks)",
        f"  {NAME}-test (1 task)",
    ]
    assert f"did you mean '{NAME}'" in floodgate("fetch creek-recrod").stderr
    assert NAME in floodgate("solve creek").stderr
    Path("notes.txt").write_text("mine")
    assert "is not a task file" in floodgate(f"fetch {NAME} --out notes.txt").stderr
    assert not mirror.served


def test_a_run_shows_the_pinned_digest_and_regrades_without_the_cache(mirror):
    board = floodgate(f"run --tasks {NAME} --agent operator --out run").stdout
    assert f"board: {NAME}," in board and pinned_sets()[NAME].pins.digest in board and "Creek Works" in board
    shutil.rmtree("cache")
    shutil.move("run", "moved")
    grades = [json.loads(line)["reward"] for line in floodgate("grade moved --json").stdout.splitlines()]
    assert grades == pytest.approx([episode.grade.reward for episode in load_run("moved").episodes])
    assert len(grades) == 3 and not Path("cache").exists()


def test_a_run_on_a_users_own_file_outlives_the_file(mirror):
    floodgate(f"fetch {NAME} --out mine.jsonl")
    floodgate("run --tasks mine.jsonl --agent hold --limit 1 --out run")
    Path("mine.jsonl").unlink()
    assert floodgate("grade run").exit_code == 0 and load_run("run").task(IDS[0]).id == IDS[0]


def test_the_server_takes_named_sets_for_public_and_training_finds_them(mirror):
    from floodgate.server.catalog import Catalog
    from floodgate.training.sources import TaskFinder

    catalog = Catalog([f"{NAME}-train", f"{NAME}-test"])
    assert not catalog.has_private_tasks and catalog.splits[f"{NAME}-test"] == IDS[:1]
    assert TaskFinder(NAME)(IDS[0]).id == IDS[0]


def test_a_sets_name_gives_its_baselines_board_which_is_played_once(mirror):
    first = floodgate(f"board {NAME}-test --mode plan")
    assert "playing the baselines" in first.stderr and "| operator (" in first.stdout
    floodgate(f"run --tasks {NAME}-test --mode plan --agent hold --out mine")
    again = floodgate(f"board {NAME}-test mine")
    assert not again.stderr and "| mine " in again.stdout and "| rule-curve " in again.stdout
