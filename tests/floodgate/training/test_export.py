import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import floodgate
from floodgate.cli import main
from floodgate.training import DecisionReward, demonstrations, prompts
from floodgate.training.files import read_rows
from floodgate.training.verl import compute_score
from tests.basins import one_dam, random_fields
from tests.commands import write_lines


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "tasks.jsonl", one_dam(), random_fields(2, dams=2, steps=6, flow=0.01))


def export(arguments, status=0):
    done = CliRunner().invoke(main, ["export", *arguments.split()], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.mark.slow
@pytest.mark.parametrize(("name", "loader"), [("rows.jsonl.gz", "json"), ("rows.parquet", "parquet")])
def test_no_reward_moves_on_the_way_through_a_file_and_datasets(name, loader, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    rows = demonstrations("tasks.jsonl")
    assert f"Wrote {len(rows)} rows of 2 tasks" in export(f"tasks.jsonl --demonstrations --out {name}")
    loaded = datasets.load_dataset(loader, data_files=name, split="train", cache_dir="cache")
    assert loaded.to_list() == list(read_rows(name)) == rows
    assert min(DecisionReward("tasks.jsonl")(list(loaded["completion"]), **loaded[:])) >= 0.97


@pytest.mark.slow
def test_workers_write_the_same_file():
    export("tasks.jsonl --out one.jsonl")
    export("tasks.jsonl --out two.jsonl --jobs 2")
    assert Path("one.jsonl").read_bytes() == Path("two.jsonl").read_bytes()
    assert list(read_rows("one.jsonl")) == prompts("tasks.jsonl", "decision")


@pytest.mark.parametrize("mode", ["decision", "plan"])
def test_verls_columns_are_all_that_its_reward_needs(mode):
    pytest.importorskip("pyarrow")
    export(f"tasks.jsonl --mode {mode} --verl --demonstrations --out verl.parquet")
    for index, row in enumerate(read_rows("verl.parquet")):
        call = {"data_source": row["data_source"], "ground_truth": row["reward_model"]["ground_truth"]}
        call |= {"extra_info": row["extra_info"], "tasks": "tasks.jsonl", "reward_router_address": None}
        assert (row["extra_info"]["index"], row["messages"][:1]) == (index, row["prompt"])
        assert compute_score(solution_str=row["messages"][1]["content"], **call) >= 0.97
        assert compute_score(solution_str="No.", **call) == 0
    assert index > 0


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_only_its_own_files_are_replaced(name):
    pytest.importorskip("pyarrow")
    [row, _] = prompts("tasks.jsonl", "plan")
    users = write_lines(Path(name), row | {"my_label": 1}).read_bytes()
    assert "replace it with --force" in export(f"tasks.jsonl --mode plan --out {name}", 2)
    assert Path(name).read_bytes() == users
    for options in "--force --verl", "--demonstrations", "":
        export(f"tasks.jsonl --mode plan --out {name} {options}")
    assert next(read_rows(name)) == row
    assert "would be overwritten" in export("tasks.jsonl --out tasks.jsonl --force", 2)


def test_a_refused_task_is_named_and_the_rest_are_written():
    supply = json.loads(floodgate.load_task("task1_easy-0").model_dump_json(exclude_none=True))
    write_lines(Path("mixed.jsonl"), supply, "{", one_dam())
    said = export("mixed.jsonl --out rows.jsonl", 2)
    assert "error: mixed.jsonl:1" in said and "error: mixed.jsonl:2" in said
    before = list(read_rows("rows.jsonl"))
    assert before == prompts([one_dam()], "decision")
    write_lines(Path("mixed.jsonl"), supply)
    assert "not written" in export("mixed.jsonl --out rows.jsonl", 2)
    assert list(read_rows("rows.jsonl")) == before
