"""An output replaces only a file of its own kind, never an input, and only if the command made something."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from floodgate.cli import main
from floodgate.cli.init import write_starter
from floodgate.cumberland.__main__ import main as cumberland
from floodgate.supply.command import command as supply
from tests.basins import one_dam
from tests.commands import write_lines

BUILD = "build --basin basin.json --record record.csv --largest 1 --steps 8 --scenarios 0"
CURATE = "curate record.csv --basin basin.json --fit-travel --out o"
GENERATE = "generate --kind supply --count 1"
PLOT = "plot --tasks tasks.jsonl --task one-dam --network --out"
WRITERS = [
    ("solve tasks.jsonl --out o/a.jsonl.gz", "a.jsonl.gz", "basin.json"),
    ("solve tasks.jsonl --csv o/a.csv", "a.csv", "record.csv"),
    ("solve tasks.jsonl --csv o/a.csv", "a.csv", "releases.csv"),
    ("solve tasks.jsonl --mps o", "one-dam.plan.mps", "notes.md"),
    (f"{GENERATE} --out o/p.seed", "p.seed", "p.seed"),
    (f"{BUILD} --out o/a.jsonl", "a.jsonl", "plan.json"),
    (f"{BUILD} --out o/a.jsonl --operator o/b.jsonl", "b.jsonl", "plan.json"),
    (CURATE, "basin.json", "basin.json"),
    (CURATE, "report.md", "notes.md"),
    (CURATE, "record.csv.gz", "record.csv"),
    *((f"{PLOT} o/a.{kind}", f"a.{kind}", "notes.md") for kind in ("png", "svg", "pdf")),
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_starter(tmp_path)
    write_lines(tmp_path / "tasks.jsonl", one_dam())
    write_lines(tmp_path / "plan.json", {"task_id": "one-dam", "releases_cfs": {"dam": [50] * 4}})
    write_lines(tmp_path / "releases.csv", "time,dam_release_cfs", "2024-01-01 00:00,50")
    write_lines(tmp_path / "notes.md", "# My notes")
    write_lines(tmp_path / "p.seed", "5f" * 32)
    Path("o").mkdir()


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def succeeds(command):
    done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def refusal(command, group=main):
    before, done = files(), CliRunner().invoke(group, command.split(), catch_exceptions=False)
    assert (done.exit_code, files()) == (2, before), done.output
    return done.output


@pytest.mark.parametrize(("command", "output", "users"), WRITERS)
def test_only_force_replaces_another_kind_and_its_own_needs_none(command, output, users):
    content, path = Path(users).read_bytes(), Path("o", output)
    path.write_bytes(content := gzip.compress(content) if output.endswith(".gz") else content)
    [line] = refusal(command).splitlines()  # no result is printed, as no work was done
    assert line.startswith(f"error: {path}: is not ") and line.endswith("--force")
    succeeds(f"{command} --force")
    assert path.read_bytes() != content
    succeeds(command)


@pytest.mark.parametrize(
    "command",
    [
        "solve tasks.jsonl --csv tasks.jsonl",
        "solve tasks.jsonl --csv same --out ./same",
        f"{GENERATE} --seed-file p.seed --out p.seed",
        f"{GENERATE} --new-seed new --out new",
        f"{BUILD} --out link",
        "curate record.csv --basin basin.json --fit-travel --out .",
    ],
)
def test_not_even_force_replaces_an_input_or_another_output(command):
    Path("link").symlink_to("record.csv")
    assert "would be overwritten" in refusal(f"{command} --force")


@pytest.mark.parametrize("source", ["basin.json", "tasks.jsonl --task other"])
@pytest.mark.parametrize("out", ["tasks.jsonl", "new.jsonl"])
def test_solving_nothing_writes_nothing(source, out):
    assert f"{out}: not written" in refusal(f"solve {source} --out {out}")


def test_a_curated_basin_that_was_edited_is_the_users():
    succeeds(CURATE)
    basin = Path("o/basin.json")
    basin.write_text(json.dumps(json.loads(basin.read_text()) | {"name": "Mine"}))
    assert "o/basin.json: is not" in refusal(CURATE)


@pytest.mark.parametrize("option", ["--out o", "--out notes.md/a", "--mps notes.md", "--csv " + "a" * 300])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(option):
    [line] = refusal(f"solve tasks.jsonl --json {option}").splitlines()
    assert "cannot be written" in line


def test_an_empty_file_is_replaced():
    Path("empty").touch()
    succeeds("solve tasks.jsonl --out empty")
    assert "reference" in Path("empty").read_text()


@pytest.mark.parametrize("command", ["record record.csv", "sample record.csv", "real o"])
def test_the_cumberland_commands_follow_the_rule(command):
    shutil.copy("plan.json", "o/corps.jsonl")
    assert "--force" in refusal(command, cumberland)


def test_the_supply_command_follows_the_rule():
    command = "--task task1_easy --seeds 1 --out p.seed"
    assert "--force" in refusal(command, supply)
    assert CliRunner().invoke(supply, f"{command} --force").exit_code == 0
    assert json.loads(Path("p.seed").read_text())["kind"] == "supply"


def test_long_ids_get_mps_files_of_their_own():
    write_lines(Path("tasks.jsonl"), *(one_dam() | {"id": "水" * 189 + end} for end in "一二"))
    succeeds("solve tasks.jsonl --mode live --mps o")
    assert len({path.name.split(".")[0] for path in Path("o").iterdir()}) == 2
