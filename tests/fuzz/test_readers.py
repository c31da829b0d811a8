"""A spoilt file gives a finite result, or a refusal that names it: never another exception, or a warning.

Each case is a function of its seed. `FUZZ_CASES=5000 pytest tests/fuzz` searches further.
"""

import gzip
import io
import json
import os
import random
import re
import shutil
import zipfile
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from click.testing import CliRunner

import floodgate
from floodgate.agents.archives import ArchiveAgent, load_archive
from floodgate.basins import load_basin, write_basin
from floodgate.basins.basin import basin_text
from floodgate.basins.starter import BASIN
from floodgate.cli import main
from floodgate.cli.init import write_starter
from floodgate.records.record import read_record
from floodgate.review import places
from sim.flood.csv_plans import read_plan
from sim.tasks import task_line, validate_task
from tests.basins import one_dam, random_fields, with_additions
from tests.commands import json_lines
from tests.mutations import ODD_CELLS, garbled, mutated, spoilt_csv, spoilt_json, spoilt_rows
from tests.reservoirs import pair

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NAMES_ITS_INPUT = re.compile(
    r"\.json|\.csv|\.xlsx|\.dss|/run\b|-2024-\d\d-\d\d|: no such task file|name too long"
)
BUILD = "build --basin basin.json --start 2024-01-10 --steps 6 --scenarios 2 --jobs 1 --json --out out.jsonl"
PLAN = "time,dam_release_cfs\n" + "".join(f"2025-02-13T{6 * n:02}:00,{80 + n}\n" for n in range(4))
FORECASTS = "issue_time,member,valid_time,lake_inflow_cfs,town_stage_ft\n" + "".join(
    f"2024-01-{day:02}T12:00Z,{member},2024-01-{day + 1 + n // 4}T{n % 4 * 6:02}:00Z,{900 * member + n},9\n"
    for day in (9, 10)
    for member in (1, 2)
    for n in range(8)
)
BY_PLACE = "issue_date,place,lead_hours,inflow_m3s,local_m3s,keep\n" + "".join(
    f"2024-01-{day:02},{place},{6 * n},{30 + n},{9 + n},\n"
    for day in (9, 10)
    for place in ("lake", "town")
    for n in range(8)
)
SIDE_BY_SIDE = "GMT,lake,lake,town,town\n,QINE,QINE,QINE,QINE\n" + "".join(
    f"2024-01-{10 + n // 4} {n % 4 * 6:02}:00:00,1.{n},2.{n},3.{n},4.{n}\n" for n in range(16)
)
EXPORTS = [
    "# USGS\nagency_cd,site_no,datetime,tz_cd,7_00060,7_00060_cd\n5s,15s,20d,6s,14n,10s\n"
    + "".join(f"USGS,01,2024-01-13 {n:02}:15,CST,{400 + n},A\n" for n in range(20)),
    "Ordinate,Date / Time,TOWN FLOW\nUnits,,CFS\nType,,PER-AVER\n"
    + "".join(f"{n},{13 + n}Jan2024 2400,{400 + n}\n" for n in range(6)),
    "STATION_ID,DATE TIME,VALUE,DATA_FLAG,UNITS\n"
    + "".join(f"X,202401{13 + n} 0000,{400 + n}, ,CFS\n" for n in range(6)),
]
EXPORT_NAMES = [
    "town=a.csv",
    "town_flow_cfs=a.csv",
    "town_flow_cfs=a.csv:3",
    "record.csv town_flow_cfs=a.csv",
]


def command(line):
    """What it printed, or None if it refused."""
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code in (0, 2), result.output
    if result.exit_code == 0:
        return result.stdout
    errors = [each for each in result.stderr.splitlines() if each.startswith("error: ")]
    assert errors or "error" in result.stdout, result.output
    if not line.startswith("curate"):  # whose gaps are no one file's fault
        assert all(map(NAMES_ITS_INPUT.search, errors)), errors
    return None


@contextmanager
def refused_by_name(name):
    try:
        yield
    except floodgate.InputError as fault:
        assert name in str(fault)


def solves_and_grades(content):
    Path("tasks.jsonl").write_bytes(content)
    if command("check tasks.jsonl") is None:
        return
    [task] = floodgate.load_tasks("tasks.jsonl")
    assert validate_task(json.loads(task_line(task))).digest == task.digest
    for mode in "plan", "live":
        if solved := command(f"solve tasks.jsonl --mode {mode} --json --jobs 1"):
            Path("plan.json").write_text(solved)
            [grade] = json_lines(command("grade plan.json --tasks tasks.jsonl --json --jobs 1"))
            assert 0 <= grade["reward"] <= 1
            if task.kind == "flood":
                assert grade["reward"] == pytest.approx(1, abs=1e-4)
    if task.kind == "flood" and command("solve tasks.jsonl --csv plan.csv") and "\0" not in task.id:
        with refused_by_name("plan.csv"):
            assert all(len(each) == task.steps for each in read_plan("plan.csv", task).values())


def flood_task(rng):
    fields = rng.choice([one_dam(), random_fields(rng.randrange(9), dams=2, steps=4, scenarios=2)])
    solves_and_grades(spoilt_json(fields, rng))


def format_2_task(rng):
    """Only what format 2 adds is spoilt, as few random changes would find it."""
    fields = with_additions(random_fields(rng.randrange(9), dams=2, steps=4, scenarios=2))
    dam, live = fields["dams"][0], fields["live"]
    holder, name = rng.choice(
        [
            *((dam, "outlets"), (dam, "outlets"), (dam, "storage_cost"), (dam, "end_storage_cost")),
            *((live["forecasts"][0], "probabilities"), (live, "lookahead_steps")),
            (fields, "lazy_releases_cfs"),
        ]
    )
    holder[name] = mutated(holder[name], rng)
    solves_and_grades(json.dumps(fields).encode())


def task_meta(rng):
    """A `meta` may hold anything, yet briefings, agents and explanations read it."""
    if not Path("out.jsonl").exists():
        starter()
        assert command(f"{BUILD} --record record.csv --tier half-full")
    fields = json.loads(Path("out.jsonl").read_text())
    holder = rng.choice([fields, *fields["dams"], *fields["gauges"]])
    holder["meta"] = mutated(holder["meta"], rng)
    Path("tasks.jsonl").write_text(json.dumps(fields))
    if command("check tasks.jsonl"):
        [task] = floodgate.load_tasks("tasks.jsonl")
        for place in places.lakes(task) + places.gauges(task):
            assert np.isfinite([*place.levels.values()]).all()
        shutil.rmtree("runs", ignore_errors=True)
        assert command("run --tasks tasks.jsonl --agent rule-curve --jobs 1 --out runs")
        assert command(f"explain --task {task.id} --tasks tasks.jsonl")


def supply_task(rng):
    task = pair({"drought_start_day": 2, "drought_end_day": 3}, grader=rng.choice(["easy", "medium", "hard"]))
    solves_and_grades(spoilt_json(rng.choice([task, task.with_draws()]).model_dump(mode="json"), rng))


def submission(rng):
    task = rng.choice([validate_task(one_dam()), pair(grader="hard")])
    floodgate.write_tasks("tasks.jsonl", [task])
    fields = dict(floodgate.solve(task, rng.choice(["plan", "live"]))) | {"id": 1, "meta": {"a": 1}}
    answer = "releases_cfs" if task.kind == "flood" else "transfers"
    spoilt = json.dumps(fields | {answer: mutated(fields[answer], rng)}).encode()
    Path("plan.json").write_bytes(rng.choice([spoilt, spoilt_json(fields, rng)]))
    command("check plan.json --tasks tasks.jsonl")
    for grade in json_lines(command("grade plan.json --tasks tasks.jsonl --json --jobs 1") or ""):
        assert 0 <= grade["reward"] <= 1


def csv_plan(rng):
    floodgate.write_tasks("tasks.jsonl", [validate_task(one_dam() | {"step_hours": 6})])
    Path("plan.csv").write_bytes(spoilt_csv(PLAN, rng))
    for grade in json_lines(
        command("grade plan.csv --task one-dam --tasks tasks.jsonl --json --jobs 1") or ""
    ):
        assert 0 <= grade["reward"] <= 1


def run_folder(rng):
    if not Path("whole").exists():
        floodgate.write_tasks("set.jsonl", [validate_task(one_dam())])
        assert command("run --tasks set.jsonl --agent hold --repeats 2 --jobs 1 --out whole")
    [index] = Path("whole").rglob("index.json")
    spoilt = index.parent.with_name("run") / index.name
    spoilt.parent.mkdir(exist_ok=True)
    spoilt.write_bytes(spoilt_json(json.loads(index.read_text()), rng))
    json_lines(command(f"grade {spoilt.parent} --json --jobs 1") or "")
    command(f"board {spoilt.parent}")
    spoilt.unlink()


def results_entry(rng):
    """A model's run, with all that run format 2 adds."""
    if not Path("hold").exists():
        Path("shipped/small").mkdir(parents=True)
        Path("results").mkdir()
        floodgate.write_tasks("shipped/small/tasks.jsonl", [validate_task(one_dam())])
    with (
        patch("sim.io.files._shipped", lambda _: Path("shipped").resolve()),
        patch("sim.tasks.PUBLISHED_SETS", ("small",)),
    ):
        if not Path("hold").exists():
            assert command("run --tasks small --agent hold --repeats 2 --jobs 1 --out hold")
            assert command("results --add hold")
        index = json.loads(Path("hold/index.json").read_text())
        prices = dict.fromkeys(["input", "output", "cache_read", "cache_write"], 1)
        index["settings"] |= {"agent": None, "model": "a/b", "prices": prices, "sandbox": "docker"}
        index["task_set"] |= {"credit": ["USGS"], "ranked_by": "outcome"}
        for episode in index["episodes"]:
            episode["tokens"] = {"input": 900, "output": 80, "cache_read": 100, "cost_usd": 0.5}
        holder = rng.choice([index, index, index["episodes"][0]])
        name = rng.choice(["settings", "task_set", "episodes"] if holder is index else ["tokens", "grade"])
        holder[name] = mutated(holder[name], rng)
        entry, content = "results/small/hold.json.gz", gzip.compress(json.dumps(index).encode(), mtime=0)
        Path(entry).write_bytes(garbled(content, rng) if rng.random() < 0.05 else content)
        command("results --write")
        command(f"board {entry}")
        json_lines(command(f"board {entry} --json") or "")


def archive(rng):
    flows = np.arange(1, 49).reshape(4, 2, 2, 3)
    arrays = {"places": ["lake", "town"], "step_hours": 6, "forecast_cfs": flows, "observed_cfs": flows[:, 0]}
    name = rng.choice([*arrays])
    with suppress(ValueError):  # rows of unequal lengths
        arrays[name] = np.array(mutated(np.array(arrays[name]).tolist(), rng))
    np.savez_compressed(content := io.BytesIO(), **arrays)
    Path("a.npz").write_bytes(garbled(content.getvalue(), rng) if rng.random() < 0.3 else content.getvalue())
    with refused_by_name("a.npz"):
        found = load_archive("a.npz")
        assert np.isfinite(ArchiveAgent(found).corrected(found.forecast_cfs[0])).all()


def starter():
    """The example's record up to the day after its first crest, with its basin in place."""
    if not Path("starter").exists():
        write_starter(Path("starter"))
    Path("basin.json").write_text(json.dumps(BASIN))
    header, *rows = Path("starter/record.csv").read_text().splitlines(keepends=True)
    Path("record.csv").write_text("".join([header, *rows[32:50]]))
    return Path("record.csv").read_text()


def builds_and_curates(record, rng):
    command(f"check {record}")
    tier = rng.choice(["base", "storm", "half-full", "base --largest 1"])
    json_lines(command(f"{BUILD} --record {record} --tier {tier}") or "")
    if command(
        f"curate --basin basin.json --out curated {record} {rng.choice(['--fit-travel', '--keep-gaps'])}"
    ):
        assert command("check curated/record.csv.gz --basin basin.json")


def basin(rng):
    starter()
    fields = BASIN | {"prices": {"change_per_cfs": 0.04, "flood_pool_per_af_day": [[0.5, 0.01]]}}
    fields["forecast_errors"] = {"first_log_sd": 0.3, "daily_log_sd": 0.2, "correlation_days": 1.5}
    Path("basin.json").write_bytes(spoilt_json(fields, rng))
    if command("check basin.json"):
        builds_and_curates("record.csv", rng)


def metric_basin(rng):
    """One that is read must also be written back, and read again, as the same."""
    starter()
    fields = json.loads(basin_text(BASIN | {"units": "metric"}))
    fields["dams"][0] |= {
        "muskingum_x": 0.2,
        "subreaches": 2,
        "operating": {"release_max_m3s": {"01-01": 150, "06-01": 90}, "storage_max_hm3": 150},
        "prices": {"end_flood_pool_per_hm3": [[0.5, 30]], "end_refill_days": 20, "change_per_m3s": 1},
    }
    fields["gauges"][0] |= {
        "min_flow_m3s": {"01-01": 5, "07-01": 9},
        "prices": {"peak_per_m3s": {"minor": 9}},
    }
    Path("basin.json").write_bytes(spoilt_json(fields, rng))
    if command("check basin.json"):
        write_basin("again.json", load_basin("basin.json"))
        assert load_basin("again.json") == load_basin("basin.json")
        json_lines(command(f"{BUILD} --record record.csv") or "")


def export(rng):
    starter()
    Path("a.csv").write_bytes(spoilt_csv(rng.choice(EXPORTS), rng))
    if command(f"curate --basin basin.json --out curated --keep-gaps {rng.choice(EXPORT_NAMES)}"):
        command("check curated/record.csv.gz --basin basin.json")


def dss(rng):
    hecdss = pytest.importorskip("hecdss")
    starter()
    if not Path("whole.dss").exists():
        hecdss.HecDss.set_global_debug_level(0)
        times = [datetime(2024, 1, 9) + timedelta(hours=6 * n) for n in range(20)]
        with hecdss.HecDss("whole.dss") as file:
            for name in "LAKE/FLOW-IN", "TOWN/FLOW-LOCAL":
                about = {"units": "CFS", "data_type": "PER-AVER", "path": f"/CREEK/{name}//6Hour/OBS/"}
                file.put(hecdss.RegularTimeSeries.create([*range(400, 420)], times, **about))
    content = bytearray(Path("whole.dss").read_bytes())
    used = np.flatnonzero(content).tolist()  # most of the file is empty
    for _ in range(rng.choice([1, 2, 8])):
        content[rng.choice(used) + rng.choice([0, 0, -1])] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
    Path("a.dss").write_bytes(content[: rng.choice(used)] if rng.random() < 0.2 else content)
    command("check a.dss")


def record(rng):
    content, name = spoilt_csv(starter(), rng), rng.choice(["a.csv"] * 9 + ["a.csv.gz"])
    Path(name).write_bytes(garbled(gzip.compress(content, mtime=0), rng) if name.endswith(".gz") else content)
    builds_and_curates(name, rng)


def one_cell(rng):
    """Whatever is typed into a cell, no other value changes or is lost."""
    rows, creek = [[*line.split(","), "note"] for line in starter().splitlines()], load_basin("basin.json")
    whole = read_record("record.csv", creek)
    row, column = rng.randrange(1, len(rows)), rng.randrange(1, len(rows[0]))
    rows[row][column] = rng.choice([*ODD_CELLS, '"6 in', "1,500", "1\n", ";"])
    Path("a.csv").write_text("\n".join(map(",".join, rows)), "utf-8")
    with refused_by_name("a.csv:"):
        spoilt = read_record("a.csv", creek)
        assert spoilt.times == whole.times
        for name, values in whole.columns.items():
            changed = np.flatnonzero(spoilt.columns[name] != values).tolist()
            assert changed == [] or (changed, name) == ([row - 1], rows[0][column])


def workbook(rng):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (
        spoilt_rows(starter(), rng) if rng.random() < 0.2 else [r.split(",") for r in starter().split()]
    ):
        book.active.append([_typed(cell.replace("\0", "")) for cell in row])
    book.save(whole := io.BytesIO())
    with zipfile.ZipFile(whole) as parts, zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as spoilt:
        chosen = rng.choice([*parts.namelist(), *["xl/worksheets/sheet1.xml", None] * 4])
        for name in parts.namelist():
            spoilt.writestr(name, garbled(parts.read(name), rng) if name == chosen else parts.read(name))
    if chosen is None:
        Path("a.xlsx").write_bytes(garbled(Path("a.xlsx").read_bytes(), rng))
    command("check a.xlsx")


def _typed(cell):
    for kind in float, lambda text: datetime.fromisoformat(text).replace(tzinfo=None):
        try:
            return kind(cell)
        except ValueError:
            continue
    return cell


def forecasts(rng):
    starter()
    Path("forecasts.csv").write_bytes(spoilt_csv(rng.choice([FORECASTS, BY_PLACE, SIDE_BY_SIDE]), rng))
    if command("check forecasts.csv"):
        json_lines(command(f"{BUILD} --record record.csv --forecasts forecasts.csv") or "")


CASES = {
    **{flood_task: 40, task_meta: 15, supply_task: 40, submission: 40, csv_plan: 40, run_folder: 20},
    **{basin: 30, record: 30, one_cell: 100, workbook: 20, forecasts: 20},
    **{format_2_task: 15, results_entry: 20, archive: 60, metric_basin: 15, export: 30, dss: 4},
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_spoilt_file_is_read_or_refused(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(int(os.environ.get("FUZZ_CASES", CASES[case]))):
        print("seed", seed)
        case(random.Random(seed))
