"""However a command that writes is stopped, the earlier files stay whole and the command runs again.

By default, one case of each kind is run. `ALL_STOPS=1` runs every stop on every command, which takes minutes.
"""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

import pytest

from floodgate.basins import load_basin
from floodgate.cli.init import write_starter
from floodgate.records.record import read_record
from floodgate.runs import load_run
from sim.io.files import shipped_data
from tests.agencies import Agencies
from tests.basins import one_dam, random_fields
from tests.commands import write_lines

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and /dev/full"),
]

BUILD = "floodgate build --basin ../in/basin.json --record ../in/record.csv --largest 2 --steps 8 --json"
WRITERS = {
    "solve": "oracle.solve ../in/tasks.jsonl --out tasks.jsonl --json",
    "solve --mps": "floodgate solve ../in/tasks.jsonl --task t0 --mode live --mps lps --json",
    "solve --csv": "floodgate solve ../in/tasks.jsonl --task t0 --csv plan.csv",
    "build": f"{BUILD} --out tasks.jsonl --operator operator.jsonl",
    "generate": "floodgate generate --kind supply --count 3 --out tasks.jsonl.gz",
    "generate --new-seed": "floodgate generate --kind supply --count 1 --new-seed seed --out private.jsonl",
    "curate": "floodgate curate ../in/record.csv --basin ../in/basin.json --fit-travel --out .",
    "fetch": "floodgate fetch --basin ../in/cumberland.json --from 2025-02-05 --to 2025-02-08 --out .",
    "init": "floodgate init .",
    "run": "floodgate run --tasks ../in/tasks.jsonl --agent hold --mode plan --out run",
    "plot": "floodgate plot --tasks ../in/tasks.jsonl --task t0 --network --out river.svg",
    "cumberland record": "floodgate.cumberland record record.csv.gz",
    "supply": "floodgate.supply --task task1_easy --seeds 2 --out tasks.jsonl",
}
WRITERS |= {f"{name} --jobs": f"{WRITERS[name]} --jobs 2" for name in ("solve", "build", "generate", "run")}
PRINTERS = {
    "schema": "floodgate schema task",
    "check": "floodgate check ../in/basin.json",
    "grade": "scoring.grade ../in/plan.json --tasks ../in/tasks.jsonl",
    "verify": "floodgate verify flood-v1-sample --json",
    "explain": "floodgate explain ../in/plan.json --tasks ../in/tasks.jsonl",
    "audit": "floodgate audit ../in/random.jsonl --live 0 --rounds 1",
    "board": f"floodgate board {Path(__file__).parents[1]}/runs/live-baselines-24h",
}
SIGNALS = {"Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM, "SIGKILL": signal.SIGKILL}
OUTPUTS = {"closed pipe": "Broken pipe", "full output": "No space left on device"}

STOPPED = [
    ("solve", "closed pipe"),
    ("solve", "full output"),
    ("solve --mps", "SIGTERM"),
    ("build", "Ctrl-C"),
    ("build", "full disk"),
    ("curate", "SIGKILL"),
    ("generate --new-seed", "SIGKILL"),
    ("init", "full disk"),
    ("run", "full disk"),
]
UNHEARD = [("check", "full output"), ("grade", "closed pipe")]
if os.environ.get("ALL_STOPS"):
    STOPPED, UNHEARD = [*product(WRITERS, [*SIGNALS, "full disk", *OUTPUTS])], [*product(PRINTERS, OUTPUTS)]

# The worst moment for a signal: every file but the last has been written. Ctrl-C reaches the workers too.
SIGNAL_AT_SYNC = """
import itertools, os, runpy, sys
number, last, sys.argv = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
syncs, send = itertools.count(1), os.killpg if number == 2 else os.kill
os.fsync = lambda file: next(syncs) == last and send(os.getpid(), number)
runpy.run_module(sys.argv[0], run_name="__main__")
"""


def start(folder, *arguments, most_bytes=None, stdout=subprocess.PIPE):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # which a shell's background jobs ignore
        if most_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    # Under the limit, Python would leave cut-off bytecode in the checkout.
    environment = os.environ | {"PYTHONUNBUFFERED": "", "PYTHONDONTWRITEBYTECODE": "1"}
    options = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, env=environment, preexec_fn=prepare, **options)


def ended(process, seconds=120):
    """The status and the errors. It waits for the workers too, as they hold the pipe."""
    try:
        errors = process.communicate(timeout=seconds)[1]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    assert "Traceback" not in errors, errors
    return process.returncode, [line for line in errors.splitlines() if not line.startswith("note: ")]


def unheard(folder, command, stop):
    if stop == "full output":
        output = os.open("/dev/full", os.O_WRONLY)
    else:
        reader, output = os.pipe()
        os.close(reader)
    process = start(folder, "-m", *command.split(), stdout=output)
    os.close(output)
    return ended(process)


def files(folder):
    """Apart from how long a run's episodes took."""
    return {
        str(path.relative_to(folder)): re.sub(rb'"seconds":[\d.]+', b"", path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """With the inputs, and with every agency on loopback."""
    inputs = tmp_path_factory.mktemp("stops") / "in"
    write_starter(inputs)
    write_lines(inputs / "tasks.jsonl", *(one_dam() | {"id": f"t{n}"} for n in range(3)))
    write_lines(inputs / "random.jsonl", *(random_fields(seed, dams=2) for seed in range(4)))
    write_lines(inputs / "plan.json", {"task_id": "t0", "mode": "plan", "releases_cfs": {"dam": [50] * 4}})
    agencies = Agencies()
    if any(name == "fetch" for name, _ in STOPPED):
        basin = load_basin(shutil.copy(shipped_data() / "basin.json", inputs / "cumberland.json"))
        agencies.serve(basin, read_record(shipped_data() / "record.csv.gz", basin))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (agencies.environment | {"no_proxy": "127.0.0.1"}).items():
            patch.setenv(name, value)
        yield inputs.parent
    agencies.close()


@cache
def undisturbed(root, name):
    (folder := root / name).mkdir()
    assert ended(start(folder, "-m", *WRITERS[name].split()))[0] == 0
    return files(folder)


@pytest.mark.parametrize(("name", "stop"), STOPPED)
def test_a_stopped_command_leaves_the_earlier_files_and_runs_again(root, name, stop):
    whole, command = undisturbed(root, name), WRITERS[name]
    (folder := root / f"{name}, {stop}").mkdir()
    resumed = {file for file in whole if name.startswith("run") or file.startswith("raw/")}
    earlier = {file: b"earlier" for file in whole if file not in {"seed", *resumed} and name != "init"}
    for file, text in earlier.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_bytes(text)
    if earlier:
        command += " --force"  # as the earlier files are of no kind that it writes

    if stop in SIGNALS:
        status, errors = ended(
            start(folder, "-c", SIGNAL_AT_SYNC, +SIGNALS[stop], len(whole), *command.split())
        )
    elif stop == "full disk":
        most = max(len(text) for file, text in whole.items() if not file.startswith("raw/")) * 9 // 10
        status, errors = ended(start(folder, "-m", *command.split(), most_bytes=most))
    else:
        status, errors = unheard(folder, command, stop)

    left = {file: text for file, text in files(folder).items() if file not in resumed}
    if stop in OUTPUTS and left.keys() == whole.keys() - resumed and b"earlier" not in left.values():
        assert "seed" in whole or files(folder) == whole  # it prints only once its work is safe
        assert len(errors) <= 1
        return
    if stop == "SIGKILL":
        assert {file: text for file, text in left.items() if not file.endswith(".part")} == earlier
    else:
        [error] = errors
        cause = {"full disk": "File too large", **OUTPUTS}.get(stop, stop)
        assert cause in error and ("scratch file" in error or any(file in error for file in whole))
        assert (status, left) == (128 + SIGNALS[stop] if stop in SIGNALS else 2, earlier)

    assert ended(start(folder, "-m", *command.split()))[0] == 0
    again = {file: text for file, text in files(folder).items() if not file.endswith(".part")}
    assert again.keys() == whole.keys() and ("seed" in whole or again == whole)


@pytest.mark.parametrize(("name", "stop"), UNHEARD)
def test_a_full_disk_under_the_output_is_a_message_and_a_closed_pipe_is_none(root, name, stop):
    told = (2, [f"error: standard output: cannot be written: {OUTPUTS[stop]}"])
    assert unheard(root / "in", PRINTERS[name], stop) == (told if stop == "full output" else (1, []))


def test_unbuffered_output_is_not_cut_short_in_silence(tmp_path):
    with (tmp_path / "schema.json").open("w") as file:
        process = start(tmp_path, "-u", "-m", *PRINTERS["schema"].split(), most_bytes=1000, stdout=file)
    assert ended(process) == (2, ["error: standard output: cannot be written: File too large"])


SLOW_AT_FIRST = """
import os, time
def act(seen):
    try:
        os.mkdir("first")
    except FileExistsError:
        return {"dam": 50}
    time.sleep(600)
"""


def wait_until(ready):
    deadline = time.monotonic() + 120
    while not ready():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("stop", ["Ctrl-C", "SIGKILL"])
def test_a_slow_episode_holds_up_neither_the_others_nor_a_stop(root, tmp_path, stop):
    (tmp_path / "slow.py").write_text(SLOW_AT_FIRST)
    options = ["--tasks", root / "in/tasks.jsonl", "--agent", "slow:act", "--mode", "plan", "--out", "run"]
    process = start(tmp_path, "-m", "floodgate", "run", *options, "--jobs", 2)
    try:
        wait_until(lambda: len(list(tmp_path.glob("run/transcripts/*.json"))) == 2)
    finally:
        process.send_signal(SIGNALS[stop])
        ended(process)
    assert [episode.ending for episode in load_run(tmp_path / "run").episodes] == ["finished"] * 2


def test_ctrl_c_while_the_workers_load_is_one_line(root):
    process = start(root / "in", "-m", *WRITERS["solve --jobs"].split())

    def loading():
        with suppress(OSError):
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            return any("numpy" in Path(f"/proc/{child}/maps").read_text() for child in children[1:])

    wait_until(loading)
    os.killpg(process.pid, signal.SIGINT)
    assert ended(process) == (130, ["error: stopped by Ctrl-C; tasks.jsonl was not written"])
