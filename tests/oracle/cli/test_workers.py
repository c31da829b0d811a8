import importlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from oracle.cli import workers
from oracle.cli.batch import run_jobs
from oracle.errors import SolverError
from tests.basins import random_fields, random_plans, random_task, submission
from tests.commands import json_lines, run, write_lines

pytestmark = pytest.mark.dask


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        yield local


def test_a_dead_process_is_an_error_and_no_hang():
    with pytest.raises(SolverError, match="worker process died"):
        list(run_jobs(os._exit, [1, 1], 2))


def test_a_cluster_that_loses_its_last_worker_is_an_error_and_no_hang(monkeypatch, capsys):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **options
    ) as local:
        results = run_jobs(time.sleep, [0.05] * 100, local.scheduler_address)
        next(results)
        monkeypatch.setattr(workers, "WORKER_SECONDS", 0)
        local.scale(0)
        with pytest.raises(SolverError, match="the last worker is gone"):
            list(results)
    assert "no worker left" in capsys.readouterr().err


def test_workers_start_beside_files_named_as_floodgates_packages(tmp_path, monkeypatch):
    for name in "sim", "oracle", "scoring":
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the file of a user')")
    (tmp_path / "own_work.py").write_text("import sys, scoring.grade\ndef first_path(_): return sys.path[0]")
    importlib.import_module("scoring")
    monkeypatch.syspath_prepend(tmp_path)
    assert list(run_jobs(importlib.import_module("own_work").first_path, [0], 2)) == [str(tmp_path)]


def test_a_cluster_gives_what_one_process_does_even_if_a_worker_is_killed(cluster, tmp_path):
    tasks = write_lines(tmp_path / "tasks.jsonl", *(random_fields(seed, dams=3) for seed in range(40)), "{")
    solve = [sys.executable, "-m", "oracle.solve", tasks, "--mode", "live", "--json"]
    alone = run(*solve[2:])
    with subprocess.Popen(
        [*solve, "--scheduler", cluster.scheduler_address], stdout=subprocess.PIPE, text=True
    ) as shared:
        first = shared.stdout.readline()
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert shared.poll() is None
        assert first + shared.stdout.read() == alone.stdout
    assert (shared.returncode, len(alone.stdout.splitlines())) == (2, 41)

    played = [
        (task, plan)
        for task in (random_task(s, dams=3) for s in range(3))
        for plan in random_plans(task, 0, 4)
    ]
    file = write_lines(tmp_path / "played.jsonl", *(submission(*each, "live") for each in played))
    here, there = (
        [
            line["rho"]
            for line in json_lines(run("scoring.grade", file, "--tasks", tasks, "--json", *where).stdout)
        ]
        for where in ([], ["--scheduler", cluster.scheduler_address])
    )
    assert (len(there), there) == (12, pytest.approx(here, abs=1e-9))


def test_generate_and_run_take_a_scheduler(cluster, tmp_path):
    def made(name, *where):
        tasks, out = tmp_path / f"{name}.jsonl", tmp_path / name
        assert (
            run(
                "floodgate", "generate", "--kind", "supply", "--count", 3, "--seed", 1, "--out", tasks, *where
            ).returncode
            == 0
        )
        board = run("floodgate", "run", "--tasks", tasks, "--agent", "greedy", "--out", out, *where)
        assert board.returncode == 0, board.stderr
        return Path(tasks).read_bytes(), json_lines(run("scoring.grade", out / "index.json", "--json").stdout)

    assert made("there", "--scheduler", cluster.scheduler_address) == made("here")
