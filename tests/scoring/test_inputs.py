"""What `grade` reads, `explain`, `plot` and the room's upload read too."""

import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from floodgate.cli import main
from floodgate.review.submissions import read_submission
from tests.basins import one_dam
from tests.commands import json_lines, write_lines

TASK = "--tasks tasks.jsonl --task one-dam"


def floodgate(command, status=0, **options):
    done = CliRunner().invoke(main, command.split(), catch_exceptions=False, **options)
    assert done.exit_code == status, done.output
    return done.stderr if status else done.stdout


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", "__all__")  # which `grade` would otherwise leave set
    write_lines(tmp_path / "tasks.jsonl", one_dam(), one_dam() | {"id": "other"})
    Path("all.jsonl").write_text(floodgate("solve tasks.jsonl --json"))
    plan = json.loads(floodgate("solve tasks.jsonl --task one-dam --json --csv plan.csv"))
    Path("unnamed.json").write_text("\ufeff" + json.dumps({"releases_cfs": plan["releases_cfs"]}), "utf-8")
    Path("plan.txt").write_bytes(Path("plan.csv").read_bytes())
    for name in "plan.csv", "all.jsonl":
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            f"{name} {TASK}"
            for name in ("plan.csv", "plan.csv.gz", "plan.txt", "all.jsonl.gz", "unnamed.json")
        ),
        f"plan.csv {TASK} --mode live",
        "run --task one-dam",
        "run/index.json --task one-dam",
    ],
)
def test_every_command_reads_every_form(arguments):
    if arguments.startswith("run"):
        floodgate("run --tasks tasks.jsonl --agent scenario-optimal --mode plan --out run")
    for command in "grade", "explain":
        [line] = json_lines(floodgate(f"{command} {arguments} --json"))
        assert (line["task_id"], line["reward"]) == ("one-dam", pytest.approx(1))
        assert line["mode"] == ("live" if "live" in arguments else "plan")
    floodgate(f"plot {arguments} --network --out a.svg")
    assert "one-dam" in Path("a.svg").read_text()


@pytest.mark.parametrize("name", ["plan.csv", "all.jsonl"])
@pytest.mark.parametrize("command", ["grade", "explain"])
def test_standard_input_may_be_csv_or_json(command, name):
    [line] = json_lines(floodgate(f"{command} - {TASK} --json", input=Path(name).read_bytes()))
    assert line["reward"] == pytest.approx(1)


@pytest.mark.parametrize("command", ["grade", "explain", "plot --out a.svg"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plan.csv.gz", "does not name its task"),
        ("all.jsonl --mode live", "JSON names its own mode"),
        ("all.jsonl --task third", "holds no submission to 'third'"),
        ("unnamed.json", "task_id: missing"),
    ],
)
def test_every_command_refuses_what_is_ambiguous(command, arguments, message):
    assert message in floodgate(f"{command} {arguments} --tasks tasks.jsonl", 2)


def test_one_repeat_of_a_run_is_chosen_by_its_id():
    floodgate("run --tasks tasks.jsonl --agent hold --mode plan --repeats 2 --out run")
    assert floodgate("check run/index.json").count("a legal submission") == 4
    assert "holds 2 submissions to 'other'" in floodgate("plot run --task other --out a.svg", 2)
    task, submission = read_submission("run", task_id="other", label="2")
    assert (task.id, submission["id"]) == ("other", 2)


def test_a_picture_gets_one_error_and_a_bracket_may_open_the_title_of_a_csv():
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\n" * 50)
    assert floodgate("grade a.png", 2) == "error: a.png: is not UTF-8 text, so it holds no JSON submission\n"
    Path("titled.txt").write_text("[Draft] Releases\n" + Path("plan.csv").read_text())
    assert json_lines(floodgate(f"grade titled.txt {TASK} --json"))[0]["reward"] == pytest.approx(1)
