"""The code track, played by a model on loopback whose code really runs."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from floodgate.agents.archives import Archive
from floodgate.runs import load_run
from sim.tasks import write_tasks
from tests.floodgate.evals.provider import KEY, MODEL, calls, says
from tests.floodgate.runs.commands import BEST, floodgate, small_set
from tests.reservoirs import random_task

inspect_ai = pytest.importorskip("inspect_ai")

LOCAL = "--sandbox", "local", "--unisolated"

# The LP of `one_dam` on the first scenario. Its variables are the releases, the town's excess flows and the
# excess storage at the end.
SOLVER = """
import json
import numpy as np
from scipy.optimize import linprog

seen = json.load(open("observation.json"))
[dam], [town] = seen["network"]["dams"], seen["network"]["gauges"]
[flood], [end] = town["flow_cost"], dam["end_storage_cost"]
inflow, local = seen["scenarios"]["inflow_cfs"]["dam"][0], np.array(seen["scenarios"]["local_cfs"]["town"][0])
n = len(inflow)
rows = np.block([[np.eye(n), -np.eye(n), np.zeros((n, 1))], [-np.ones(n), np.zeros(n), -1]])
limits = [*(flood["above"] - local), end["above"] - seen["storage_af"]["dam"] - sum(inflow)]
best = linprog([0] * n + [flood["rate"]] * n + [end["rate"]], rows, limits)
print(json.dumps({"releases_cfs": {"dam": best.x[: seen["commit_steps"]].tolist()}}))
"""


@pytest.fixture(autouse=True)
def home(provider, monkeypatch, tmp_path):
    """Inspect's tool runs the python3 of a login shell. `docker` is a stand-in, so no engine is reached."""
    docker = tmp_path / "bin" / "docker"
    docker.parent.mkdir()
    docker.write_text(f"#!{sys.executable} -IS\n{Path(__file__).with_name('fake_docker.py').read_text()}")
    docker.chmod(0o755)
    (tmp_path / ".bash_profile").write_text(f"PATH='{Path(sys.executable).parent}':$PATH")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{docker.parent}{os.pathsep}{os.environ['PATH']}")
    small_set(Path("tasks.jsonl"), 1)
    return tmp_path


def run(*options):
    return floodgate("run", "--tasks", "tasks.jsonl", "--model", MODEL, "--out", "run", *options)


def python(code):
    return calls(("python", {"code": code}))


def programmer(request):
    """It saves its solver at the first decision, and later only imports it. It answers what that prints."""
    briefing, *later = request["messages"]
    if later:
        return says(later[-1]["content"])
    saving = f"open('solver.py', 'w').write({SOLVER!r})\n" * ("Commit steps 0-1" in briefing["content"])
    return python(f"{saving}import solver")


def results(task="t0"):
    return [use.result for turn in load_run("run").transcript(task).turns for use in turn.tool_calls]


@pytest.mark.slow
def test_a_model_solves_with_code_and_resumes_with_its_files(provider):
    provider.answer = programmer
    options = *LOCAL, "--prices", 10_000, 0, 0, 0
    assert run(*options, "--max-cost", 2).exit_code == 2  # one decision
    done = run(*options)
    [episode] = load_run("run").episodes
    assert episode.submission["releases_cfs"]["dam"] == pytest.approx(BEST) and len(provider.requests) == 4
    assert episode.grade.outcome_reward == pytest.approx(1)
    [tool] = provider.requests[0]["tools"]
    assert tool["function"]["name"] == "python" and "single-run Python" in tool["function"]["description"]
    assert "your score is the outcome" in provider.requests[0]["messages"][0]["content"]
    for mark in "| run (code, not isolated) |", "Ranked by the **outcome**", "in the sandbox local":
        assert mark in done.stdout and mark in Path("run/board.md").read_text()


@pytest.mark.slow
def test_the_same_under_inspect_eval(provider):
    def evaluate(task_args, **options):
        task_args |= {"tasks": "tasks.jsonl"}
        quiet = {"display": "none", "ctl_server": False}
        return inspect_ai.eval("floodgate/flood_live", MODEL, task_args=task_args, **quiet, **options)[0]

    provider.answer = programmer
    log = evaluate({"sandbox": "local", "unisolated": True})
    assert log.samples[0].scores["outcome_reward"].value == pytest.approx(1)
    assert log.results.scores[0].metrics["mean"].value == pytest.approx(1)
    assert log.eval.metadata["unisolated"] is True
    provider.requests.clear()
    assert "does not isolate" in evaluate({"sandbox": "docker"}, sandbox="local").samples[0].error.message
    assert "-T sandbox=TYPE" in evaluate({}, sandbox="local").samples[0].error.message
    assert not provider.requests


@pytest.mark.slow
def test_inspects_docker_provider_builds_starts_and_removes_our_container(provider, home):
    provider.answer = lambda request: says('{"dam": 80}') if request["messages"][1:] else python("print(6*7)")
    assert run("--sandbox", "docker", "--unisolated", "--mode", "plan").exit_code == 0
    assert results() == ["42"] and not list(home.glob("containers/*"))
    commands = [json.loads(line) for line in (home / "docker.log").read_text().splitlines()]
    ours = [words[words.index("-f") + 1 :][:2] for words in commands if "-f" in words]
    assert [verb for _, verb in ours if verb in ("build", "up", "down")] == ["build", "up", "down"]
    assert {Path(file).parts[-3:] for file, _ in ours} == {("evals", "image", "compose.yaml")}


def test_the_container_has_no_network_and_nothing_of_ours():
    from inspect_ai.util import parse_compose_yaml

    from floodgate.evals.sandboxes import COMPOSE_FILE

    [service] = parse_compose_yaml(str(COMPOSE_FILE)).services.values()
    assert (service.network_mode, service.read_only) == ("none", True)
    assert not (service.volumes or service.environment or service.env_file or service.privileged)
    image = COMPOSE_FILE.with_name("Dockerfile").read_text()
    assert re.findall(r"(\w+)==", image) == ["numpy", "scipy", "highspy"]
    assert not re.search("^(COPY|ADD)", image, re.MULTILINE)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sandbox", "local"], "add --unisolated"),
        (["--sandbox", "docker"], "code can reach FloodGate and the task file"),  # as the stand-in can
        (["--sandbox", "dokcer"], "not recognized"),
        (["--sandbox", "docker:absent.yaml"], "absent.yaml: no such file"),
        (["--unisolated"], "is for --sandbox"),
    ],
)
def test_an_unfit_sandbox_is_refused_before_any_request(provider, home, options, cause):
    done = run(*options)
    assert done.exit_code == 2 and cause in done.stderr
    assert not provider.requests and not list(home.glob("containers/*"))


def test_an_engine_that_is_down_is_named(provider, home):
    (home / "bin" / "docker").write_text("#!/bin/sh\necho no daemon >&2; exit 1")
    assert "require a working Docker Engine" in run("--sandbox", "docker").stderr


@pytest.mark.slow
def test_bad_code_is_the_models_affair_and_its_calls_run_out(provider, monkeypatch):
    monkeypatch.setattr("floodgate.evals.workspace.CALLS", 5)
    monkeypatch.setattr("floodgate.evals.workspace.SECONDS", 3)
    replies = iter(
        [
            python("1/0"),
            python("import time; time.sleep(60)"),
            python("print('x' * 10**6)"),
            python("import os; print(os.environ['LOCAL_API_KEY'], os.listdir())"),
            calls(("python", '{"code": "pri')),
        ]
    )
    provider.answer = lambda request: next(replies, python("print(1)"))
    assert run(*LOCAL).exit_code == 0
    error, slow, long, key, broken, *refused = results()
    assert "ZeroDivisionError" in error and "timed out" in slow and len(long) < 20_000 and "Error" in broken
    assert key == "[redacted] ['observation.json']" and KEY not in json.dumps(
        provider.requests[-1]["messages"]
    )
    assert ["no calls of python are left" in each for each in refused] == [True] * 3
    assert load_run("run").episodes[0].ending == "refused"


def test_a_sandbox_that_dies_is_not_the_models_fault(provider, monkeypatch):
    from inspect_ai.util import SandboxUnavailableError

    async def gone(*args, **kwargs):
        raise SandboxUnavailableError("the container has exited")

    def answer(request):
        monkeypatch.setattr("inspect_ai.util._sandbox.local.LocalSandboxEnvironment.exec", gone)
        return python("print(1)")

    provider.answer = answer
    assert run(*LOCAL).exit_code == 2
    [episode] = load_run("run").episodes
    assert (episode.ending, episode.grade, episode.tokens.input) == ("failed", None, 100)


def test_the_model_is_given_its_basins_archive(provider, monkeypatch, home):
    Path("set/archives").mkdir(parents=True)
    small_set(Path("set/tasks.jsonl"))
    monkeypatch.setattr("sim.io.files._shipped", lambda package: home)
    archive = Archive(("dam", "town"), 12.1, np.full((5, 3, 2, 4), 10), np.full((5, 2, 4), 30))
    archive.write("set/archives/creek.npz")
    small_set(Path("tasks.jsonl"), 1, lambda number: {"archive": "creek"})
    code = "from numpy import load; a = load('archive.npz'); print(a['observed_cfs'].sum())"
    provider.answer = lambda request: says('{"dam": 80}') if request["messages"][1:] else python(code)
    assert run(*LOCAL, "--mode", "plan").exit_code == 0 and results() == ["1200"]
    assert all(
        name in provider.requests[0]["messages"][0]["content"] for name in np.load("set/archives/creek.npz")
    )


def test_each_days_file_of_a_supply_task_stands_alone(provider):
    write_tasks("tasks.jsonl", [task := random_task(0, horizon=2)])
    code = (
        "import json; seen = json.load(open('observation.json')); n = seen['config']['n_reservoirs']\n"
        "print(json.dumps({'transfers': [[0] * n] * n}), 'for decision', seen['decision'])"
    )
    provider.answer = lambda r: says(r["messages"][-1]["content"]) if r["messages"][1:] else python(code)
    done = run(*LOCAL, "--tools")
    assert [each[-1] for each in results(task.id)] == ["0", "1"] and "outcome" not in done.stdout
