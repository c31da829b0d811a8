import contextlib
import json
import os
import subprocess
import sys

import pytest

import floodgate
from tests.basins import one_dam, random_fields, random_plans, random_task, submission
from tests.commands import json_lines, run, write_lines

pytestmark = pytest.mark.slow


def plan(values, **fields):
    return json.dumps({"task_id": "one-dam", **fields, "releases_cfs": {"dam": "@"}}).replace('"@"', values)


@pytest.fixture(scope="module")
def shipped():
    return floodgate.load_tasks("flood-v1-sample")[0]


def test_each_bad_line_gets_a_grade_or_a_message_and_the_rest_go_on(tmp_path):
    loop = one_dam() | {"id": "loop", "routes": [{"from": "dam", "to": "dam", "weights": [1]}]}
    stale = one_dam() | {"id": "stale", "reference": {"digest": "0", "optimum": 0, "lazy": 1}}
    impossible = one_dam(inflow_cfs=[9000] * 4) | {"id": "impossible"}
    huge = json.dumps(one_dam(storage_af="@") | {"id": "huge"}).replace('"@"', "9" * 5000)
    tasks = write_lines(tmp_path / "tasks.jsonl", one_dam(), loop, stale, impossible, huge)
    best = "[80, 0, 80, 80]"
    cases = [
        (plan(best)[:-8], "after releases_cfs.dam[2]: not valid JSON: it is cut off"),
        (plan("[80, 0, NaN, 80]"), 0.1),
        (plan("[80, 0, 1e999, 80]", mode="live"), 0.1),
        (plan(f"[80, 0, 80, {'9' * 5000}]"), 0.15),
        (plan(best).replace('"dam"', '"damm"'), "releases_cfs: unknown dam 'damm'; did you mean 'dam'?"),
        (plan("[80, 0, 80, 80, 80]"), "releases_cfs.dam: has 5 values for 4 steps"),
        (plan(best, task_id="loop"), f"its task: {tasks}:2: routes: the dams form a loop"),
        (plan(best, task_id="impossible"), "dams[0].storage_max_af: no plan is legal"),
        (plan(best, task_id="huge"), f"its task: {tasks}:5: dams[0].storage_af: should be a finite number"),
        (plan(best, task_id="nowhere"), "task_id: unknown task 'nowhere'"),
        (plan(best, task_id=7), "task_id: missing, or not a string"),
        (plan(best, id=float("nan")), "id: should be a string or a number"),
        (plan(best, task_id="stale"), 1),
        (plan(best, id="last"), 1),
    ]
    file = write_lines(tmp_path / "submissions.jsonl", *(line for line, _ in cases))
    done = run("scoring.grade", file, "--tasks", tasks, "--json")

    assert done.returncode == 2
    results = json_lines(done.stdout)
    for number, (result, (_, expected)) in enumerate(zip(results, cases, strict=True), start=1):
        if isinstance(expected, str):
            assert result.keys() == {"task_id", "error"}
            assert result["error"].startswith(f"{file}:{number}: {expected}")
            assert result["error"] in done.stderr
        else:
            assert result["reward"] == pytest.approx(expected)
    assert (results[0]["task_id"], results[-1]["id"]) == ("one-dam", "last")
    assert f"{tasks}:3: reference: stale" in done.stderr


def test_workers_keep_the_order_and_the_rewards(tmp_path):
    tasks = write_lines(tmp_path / "tasks.jsonl", *(random_fields(seed, dams=2) for seed in range(2)))
    by_task = [[(t, p) for p in random_plans(t, 0, 20)] for t in (random_task(s, dams=2) for s in range(2))]
    mixed = [pair for pairs in zip(*by_task, strict=True) for pair in pairs]
    submissions = [submission(*pair, "live" if i % 5 else "plan") | {"id": i} for i, pair in enumerate(mixed)]
    file = write_lines(tmp_path / "submissions.json", json.dumps(submissions, indent=1))
    results = json_lines(run("floodgate", "grade", file, "--tasks", tasks, "--json", "--jobs", 2).stdout)
    assert [result["id"] for result in results] == list(range(40))
    alone = [floodgate.grade(task, each).rho for (task, _), each in zip(mixed, submissions, strict=True)]
    assert [result["rho"] for result in results] == pytest.approx(alone, abs=1e-9)


def test_a_plan_for_a_shipped_task_is_graded_without_a_solver(tmp_path, shipped):
    file = write_lines(
        tmp_path / "plan.json", {"task_id": shipped.id, "releases_cfs": shipped.reference.releases_cfs}
    )
    done = run(
        "floodgate", "grade", file, "--json", cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert json_lines(done.stdout)[0]["reward"] == pytest.approx(1)
    assert imported & {"numpy", "pyomo", "pandas", "scipy", "highspy"} == {"numpy"}


def test_a_label_stays_text_in_the_table(tmp_path):
    tasks = write_lines(tmp_path / "tasks.jsonl", one_dam())
    done = run("scoring.grade", "-", "--tasks", tasks, input=plan("[]", id="\x1b[2J|<b>"))
    assert (done.returncode, r"\\x1b\[2J\|\<b\>" in done.stdout) == (0, True)


def test_long_work_shows_a_bar_on_a_terminal(tmp_path, shipped):
    termios = pytest.importorskip("termios")
    episodes = [submission(shipped, releases, "live") for releases in random_plans(shipped, 0, 9)]
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [
        sys.executable,
        "-m",
        "scoring.grade",
        write_lines(tmp_path / "live.jsonl", *episodes),
        "--json",
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, text=True, timeout=300)
    os.close(theirs)
    with contextlib.closing(os.fdopen(ours, "rb", buffering=0)) as terminal:
        assert b"8/9" in terminal.read(4096)
    assert len(json_lines(done.stdout)) == 9
