"""A newcomer's path: `init`, `check`, `build`, CSV plans, and the published schemas."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from floodgate import load_tasks
from floodgate.cli import main
from floodgate.cli.checks.schemas import DOCUMENTS, schema_text
from sim.io.files import shipped_data, shipped_sets

ROOT = Path(__file__).parents[4]
TASK = "--tasks tasks.jsonl --task creek-2024-01-08-base"


def floodgate(line, status=0):
    result = CliRunner().invoke(main, line)
    assert result.exit_code == status, result.output
    return result.stdout if "--json" in line else result.output


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("creek")
    for line in floodgate(["init", str(folder)]).splitlines()[2:]:
        assert "note" not in floodgate(line.strip().removeprefix("floodgate "))
    return folder


@pytest.fixture(autouse=True)
def folder(built, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "creek"))


@pytest.mark.slow
def test_init_builds_its_two_floods_and_overwrites_nothing():
    assert [task.id for task in load_tasks("tasks.jsonl")] == [
        "creek-2024-01-08-base",
        "creek-2024-01-31-base",
    ]
    edit("basin.json", "Example Creek", "Mine")
    assert "already exists" in floodgate("init .", 2) and "Mine" in Path("basin.json").read_text()
    assert floodgate("check tasks.jsonl").count("for plan and live mode") == 2


def test_the_largest_flood_with_a_whole_record_is_taken():
    build = "build --basin basin.json --record record.csv --scenarios 0 --out t.jsonl --largest"
    assert "creek-2024-01-08" in floodgate(f"{build} 1")
    assert "has 2 separate floods" in floodgate(f"{build} 9", 2)
    edit("record.csv", ",12400,", ",,")
    output = floodgate(f"{build} 1")
    assert "passed over the flood of 2024-01-1" in output and "creek-2024-01-31" in output


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "message"),
    [
        ("basin.json", '"flows_into": "town"', '"flows_into": "twon"', 2, "did you mean 'town'"),
        ("basin.json", '"UTC"', '"Mars/Olympus"', 2, "time_zone: 'Mars/Olympus' is not a time zone"),
        ("basin.json", '"id": "creek",', '"id": "creek"', 2, "not valid JSON at line 3"),
        (
            "record.csv",
            "lake_inflow_cfs",
            "lake_inflow",
            2,
            "record.csv:1: column 3: 'lake_inflow' names no unit",
        ),
        ("record.csv", "lake_inflow_cfs", "lake_inflow_m3s", 0, "lake: inflow less release differs"),
        ("record.csv", ",12400,", ",-999,", 0, "record.csv:47: lake_inflow_cfs: has no value, in 1 of 200"),
        ("tasks.jsonl", '"steps":40', '"steps":41', 2, "tasks.jsonl:1: "),
        ("tasks.jsonl", '"ramp_up_cfs":3000', '"ramp_up_cfs":4000', 0, "reference: stale"),
    ],
)
def test_check_names_the_place_and_cause(file, old, new, status, message):
    edit(file, old, new)
    assert message in floodgate(f"check {file}", status)


def test_check_explains_a_submission_and_goes_on_past_a_bad_one():
    plans = [{"lake": [400, 9000]}, {"lame": []}, {"lake": [400] * 40}]
    lines = [json.dumps({"task_id": "creek-2024-01-08-base", "releases_cfs": plan}) for plan in plans]
    Path("s.jsonl").write_text("\n".join(lines))
    output = floodgate("check s.jsonl --tasks tasks.jsonl", 2)
    assert "s.jsonl:1: lake at step 1: breaks release_max_cfs by 1,000.0" in output
    assert "s.jsonl:2: releases_cfs: unknown dam 'lame'" in output and "ok: s.jsonl:3" in output


def reward(options=""):
    return json.loads(floodgate(f"grade plan.csv {TASK} --json {options}"))["reward"]


@pytest.mark.parametrize("mode", ["plan", "live"])
def test_a_solved_csv_plan_is_graded_as_perfect(mode):
    floodgate(f"solve tasks.jsonl --task creek-2024-01-08-base --mode {mode} --csv plan.csv")
    assert reward(f"--mode {mode}") == pytest.approx(1)
    assert "a legal submission" in floodgate(f"check plan.csv {TASK} --mode {mode}")


def test_a_csv_plan_as_people_save_it():
    floodgate("solve tasks.jsonl --task creek-2024-01-08-base --csv plan.csv")
    _, *rows = csv.reader(Path("plan.csv").read_text().splitlines())
    lines = [
        f"{time[:16].replace('-', '/')};{float(cfs) * 0.3048**3:.6f};".replace(".", ",") for time, cfs in rows
    ]
    text = "\r\n".join(["\ufeffMy plan", "", "TIME;Example Lake (m³/s);Remarks", *reversed(lines), ";;"])
    Path("plan.csv").write_text(text, encoding="utf-8")
    assert reward() == pytest.approx(1, abs=1e-4)
    edit("plan.csv", lines[30], "")
    assert reward() == pytest.approx(0.2 * 30 / 40)
    for old, new, message in [
        (lines[0], "", "is not the first step"),
        ("TIME", "TIME (UTC+3)", "is not the first step"),
        ("Example Lake", "Lame", "unknown dam"),
        (lines[5], f"{lines[5]}\n{lines[5][:16]};1;", "already the time"),
    ]:
        Path("plan.csv").write_text(text.replace(old, new), encoding="utf-8")
        assert message in floodgate(f"grade plan.csv {TASK}", 2)


def test_csv_options_that_make_no_sense():
    assert "one task" in floodgate("solve tasks.jsonl --csv plan.csv", 2)
    assert "would be overwritten" in floodgate("solve tasks.jsonl --task x --csv tasks.jsonl", 2)
    assert "needs --task" in floodgate("grade record.csv --tasks tasks.jsonl", 2)
    assert "CSV plan" in floodgate(f"grade tasks.jsonl {TASK} --mode live", 2)
    assert not Path("plan.csv").exists()


def test_an_id_that_looks_like_a_formula_stays_text_and_reads_back():
    Path("tasks.jsonl").write_text(Path("tasks.jsonl").read_text().replace('"lake"', '"=SUM(1,2)"'))
    floodgate("solve tasks.jsonl --task creek-2024-01-08-base --csv plan.csv")
    assert Path("plan.csv").read_text().startswith('time,"\'=SUM(1,2)_release_cfs"\n')
    assert reward() == pytest.approx(1)


def test_grading_json_loads_no_table_reader():
    code = "import sys, scoring.grade; assert not {'sim.io.tables', 'pandas'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_published_schemas_are_current(name):
    published = (ROOT / "schemas" / f"{name}.schema.json").read_text(encoding="utf-8")
    assert published == schema_text(name), f"run: floodgate schema {name} > schemas/{name}.schema.json"


def test_the_schemas_take_real_files_and_refuse_bad_ones():
    jsonschema = pytest.importorskip("jsonschema")
    task = json.loads(Path("tasks.jsonl").read_text().splitlines()[0])
    supply = json.loads(shipped_sets()["supply-v1"].read_text().splitlines()[0])
    solved = json.loads(floodgate("solve tasks.jsonl --json").splitlines()[0])
    basins = [json.loads((folder / "basin.json").read_text()) for folder in (Path(), shipped_data())]
    for name, good, bad in [
        ("basin", basins, basins[0] | {"dams": []}),
        ("task", [task, supply], task | {"steps": 0}),
        ("submission", [solved], solved | {"mode": "both"}),
    ]:
        validator = jsonschema.Draft202012Validator(json.loads(floodgate(f"schema {name}")))
        validator.check_schema(validator.schema)
        assert all(map(validator.is_valid, good)) and not validator.is_valid(bad)
