"""However a command that writes is stopped, the earlier file stays whole and the command runs again."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import floodgate
from tests.basins import random_fields
from tests.commands import run, write_lines


@pytest.fixture
def tasks(tmp_path):
    return write_lines(tmp_path / "tasks.jsonl", *(random_fields(seed, dams=6) for seed in range(60)))


def close_pipe(process):
    process.stdout.close()


@pytest.mark.parametrize(
    ("stop", "jobs"),
    [
        (lambda process: process.send_signal(signal.SIGINT), 1),
        (lambda process: process.send_signal(signal.SIGINT), 2),
        (subprocess.Popen.terminate, 1),
        (subprocess.Popen.kill, 2),
        (close_pipe, 1),
    ],
    ids=["ctrl-c", "ctrl-c with workers", "terminate", "kill with workers", "closed pipe"],
)
def test_a_stopped_command_leaves_the_file_and_no_process(tasks, stop, jobs):
    before = tasks.read_bytes()
    command = [sys.executable, "-m", "floodgate", "solve", tasks, "--json", "--out", tasks, f"--jobs={jobs}"]
    # A shell that starts the tests in the background makes its children ignore Ctrl-C.
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed
    ) as process:
        process.stdout.readline()
        stop(process)
        _, errors = process.communicate(timeout=60)  # which waits for the workers too, as they hold the pipe
    assert process.returncode != 0
    assert b"Traceback" not in errors
    assert tasks.read_bytes() == before
    assert run("floodgate", "solve", tasks, "--task", "random-0", "--out", tasks).returncode == 0
    assert floodgate.load_task("random-0", tasks).reference


def test_a_full_disk_is_a_message_and_leaves_the_file(tasks):
    before = tasks.read_bytes()
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))  # noqa: E731
    done = run("floodgate", "solve", tasks, "--out", tasks, preexec_fn=full)
    assert (done.returncode, done.stderr) == (2, f"error: {tasks}: cannot be written: File too large\n")
    assert (tasks.read_bytes(), list(tasks.parent.iterdir())) == (before, [tasks])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_a_message(tasks, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "oracle.solve", tasks, "--task", "random-0", "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "error: cannot go on: [Errno 28] No space left on device\n")
