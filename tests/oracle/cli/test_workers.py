import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from oracle.cli.batch import run_jobs
from oracle.errors import SolverError
from tests.basins import random_fields, random_plans, random_task, submission
from tests.commands import json_lines, run, write_lines


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        yield local


def test_a_dead_process_is_an_error_and_no_hang():
    with pytest.raises(SolverError, match="worker process died"):
        list(run_jobs(os._exit, [1, 1], 2))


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
