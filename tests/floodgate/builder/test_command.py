import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from floodgate import grade, load_tasks
from floodgate.basins import Basin
from floodgate.basins.prices import Prices
from floodgate.cli import main


@pytest.fixture
def build(tmp_path, monkeypatch, description, record_lines):
    monkeypatch.chdir(tmp_path)

    def build(options):
        Path("b.json").write_text(json.dumps(description))
        Path("r.csv").write_text("\n".join(record_lines))
        return CliRunner().invoke(main, f"build --basin b.json --record r.csv --out t.jsonl {options}")

    return build


@pytest.mark.slow
def test_it_writes_solved_tasks_and_the_operators_releases(build):
    result = build("--start 2020-01-05 --start 2020-01-06T12:00 --operator o.jsonl")
    assert result.exit_code == 0
    tasks = load_tasks("t.jsonl")
    assert [task.id for task in tasks] == ["creek-2020-01-05-base", "creek-2020-01-06T1200-base"]
    for task, line in zip(tasks, Path("o.jsonl").read_text().splitlines(), strict=True):
        assert task.id in result.stdout and task.reference.digest == task.digest
        assert task.meta["baselines"]["live"]["scenario-optimal"] == 1
        assert grade(task, {"releases_cfs": task.reference.releases_cfs}).reward == pytest.approx(1)
        assert grade(task, json.loads(line)).cost > task.reference.optimum


@pytest.mark.parametrize(("option", "name"), [("", "blind"), ("--yardstick hold", "hold")])
def test_it_stores_the_yardstick_that_it_is_asked_for(build, option, name):
    assert build(f"--start 2020-01-06 --steps 16 --scenarios 3 {option}").exit_code == 0
    [task] = load_tasks("t.jsonl")
    assert task.meta["yardstick"] == name and (task.lazy_releases_cfs is None) == (name == "hold")


@pytest.mark.slow
def test_workers_change_no_byte(build):
    options = "--start 2020-01-06 --tier base --tier storm --steps 16 --scenarios 3"
    build(options)
    alone = Path("t.jsonl").read_bytes()
    assert build(f"{options} --jobs 2").exit_code == 0
    assert Path("t.jsonl").read_bytes() == alone


def test_a_task_with_no_legal_plan_loses_no_other(build, description):
    description["dams"][0] |= {
        "release_max_cfs": 500,
        "pools_ft": {"min": 100, "guide": 110, "flood_top": 120},
    }
    result = build("--start 2020-01-01 --start 2020-01-07 --steps 12 --scenarios 0")
    assert result.exit_code == 2
    assert re.search("error: creek-2020-01-07-base: .*'upper' cannot keep", result.stderr)
    assert [task.id for task in load_tasks("t.jsonl")] == ["creek-2020-01-01-base"]
    result = build("--start 2020-01-07 --steps 12 --scenarios 2")
    assert result.exit_code == 0 and "has no plan mode" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--start 01/02/2020", "not a day or time"),
        ("--start 2021-01-01", "r.csv: has no row at 2021-01-01"),
        ("--start 2020-01-15", "r.csv:81: no row follows"),
        ("--start 2020-01-05 --operator r.csv", "r.csv: is named twice"),
        ("--start 2020-01-05 --tier storm --operator o.jsonl", "needs the base tier"),
        ("--start 2020-01-05 --basin absent.json", "absent.json: cannot be read"),
        (f"--start 2020-01-05 --name {'x' * 200}", "id: "),
    ],
)
def test_a_refusal_leaves_the_earlier_file(build, options, message):
    Path("t.jsonl").write_text(earlier := '{"kind": "flood", "id": "earlier"}')
    result = build(options)
    assert result.exit_code == 2 and message in result.stderr
    assert Path("t.jsonl").read_text() == earlier


def test_a_saved_basin_builds_the_same_tasks_and_replaces_no_other_basin(build, description):
    description["dams"][1]["release_min_cfs"] = 750  # the record has 700
    options = "--start 2020-01-05 --scenarios 0 --yardstick hold"
    assert "release_min_cfs from 750 cfs to 700 cfs" in build(f"{options} --save-basin saved.json").stderr
    fitted = Path("t.jsonl").read_text()
    assert build(f"{options} --save-basin saved.json").exit_code == 0
    assert build(f"{options} --basin saved.json --as-stated").exit_code == 0
    assert Path("t.jsonl").read_text() == fitted
    Path("mine.json").write_text(json.dumps(description))
    assert "is not a fitted basin" in build(f"{options} --save-basin mine.json").stderr


def test_the_manuals_basin_and_prices_are_right():
    manual = (Path(__file__).parents[3] / "docs/reference/basins.md").read_text(encoding="utf-8")
    assert Basin.model_validate_json(re.search("```json(.*?)```", manual, re.DOTALL)[1]).id == "creek"
    listed = {name: re.search(rf"\| `{name}` \| `(.*?)`", manual)[1] for name in Prices.model_fields}
    assumed = Prices(
        end_above_guide_per_af=Prices().end_above_guide, end_flood_pool_per_af=Prices().end_flood_pool
    )
    assert Prices(**{name: json.loads(value) for name, value in listed.items()}) == assumed
