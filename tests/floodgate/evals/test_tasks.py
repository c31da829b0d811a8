"""`inspect eval floodgate/…`"""

import gzip
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from floodgate.episodes import Episode, start_episode
from sim.tasks import validate_task, write_tasks
from tests import basins, reservoirs
from tests.floodgate.evals.provider import FAULTS, KEY, MODEL, fails, says
from tests.floodgate.runs.commands import BEST, small_set

inspect_ai = pytest.importorskip("inspect_ai")

from inspect_ai.log import read_eval_log  # noqa: E402
from inspect_ai.model import ModelOutput, ModelUsage, get_model  # noqa: E402

pytestmark = pytest.mark.usefixtures("provider")


def evaluate(name, outputs, **options):
    def metered(*request):
        output = outputs(*request)
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    model = get_model("mockllm/model", custom_outputs=metered)
    task_args = {"tasks": "tasks.jsonl", "tools": options.pop("tools", False)}
    [log] = inspect_ai.eval(
        f"floodgate/{name}", model, task_args=task_args, display="none", ctl_server=False, **options
    )
    return log


def legal_answers(task, mode):
    if task.kind == "supply":
        return [day.tolist() for day in np.abs(reservoirs.random_plans(task, 1)[0])]
    plan, steps = basins.random_plans(task, 0, 1)[0], task.commit_steps(mode)
    return [task.network.by_dam(plan[:, start : start + steps]) for start in range(0, task.steps, steps)]


@pytest.mark.parametrize("tools", [False, True])
@pytest.mark.parametrize(
    ("name", "mode", "gives_up"),
    [
        ("flood_plan", "plan", False),
        ("flood_live", "live", False),
        ("flood_live", "live", True),
        ("supply", "live", False),
    ],
)
def test_python_and_inspect_see_and_score_the_same(name, mode, gives_up, tools):
    task = reservoirs.random_task(1, 3, 4) if name == "supply" else basins.random_task(3, dams=2, steps=8)
    write_tasks("tasks.jsonl", [task])
    legal = legal_answers(task, mode)
    answers = ["nonsense", *([legal[0], "a", "b", "c"] if gives_up else legal)]

    # In Python: what is on the table before each reply, and the reply.
    episode, expected, outputs, told = start_episode(task, mode), [], [], None
    simulate, commit = episode.tools()
    for answer in answers:
        given, text = {episode.answer_field: answer}, answer
        expected.append(told or episode.briefing())
        if tools:
            expected.append(episode.use_tool(simulate, answer))
            outputs += [ModelOutput.for_tool_call("m", tool, given) for tool in (simulate, commit)]
        else:
            text = answer if isinstance(answer, str) else json.dumps(given)
            outputs.append(ModelOutput.from_content("m", text))
        turn = episode.commit(text if isinstance(answer, str) else given)
        told = None if turn.accepted else turn.message

    seen = []
    log = evaluate(name, lambda sent, *_: seen.append(sent[-1].text) or outputs[len(seen) - 1], tools=tools)
    [sample] = log.samples
    assert episode.done and seen == expected
    assert sample.store["turns"][-1]["message"] == turn.message
    assert sample.store["submission"] == episode.submission()
    assert sample.scores["reward"].value == pytest.approx(episode.grade().reward, abs=1e-9)
    assert (sample.scores["reward"].value < 0.2) == gives_up


def test_the_engine_and_the_grader_stay_off_the_event_loop(monkeypatch):
    from floodgate.evals import tasks

    threads = {}

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments):
            threads.setdefault(name, set()).add(threading.get_ident())
            return original(*arguments)

        monkeypatch.setattr(owner, name, watched)

    for owner, name in (
        (Episode, "commit"),
        (Episode, "situation"),
        (tasks, "grade"),
        (tasks, "start_episode"),
    ):
        watch(owner, name)
    small_set(Path("tasks.jsonl"), 12, lambda number: {"tier": "ab"[number % 2]})
    loop = set()

    def hold(*_):
        loop.add(threading.get_ident())
        return ModelOutput.from_content("m", '{"dam": 50}')

    metrics = evaluate("flood_live", hold).results.scores[0].metrics
    assert len(threads) == 4 and not loop & set.union(*threads.values())
    assert metrics["mean"].value == metrics["tier a"].value == pytest.approx(0.2147, abs=1e-4)
    assert metrics["95% low"].value == pytest.approx(metrics["mean"].value)


def test_a_sample_that_a_limit_stops_is_scored_for_what_it_did():
    small_set(Path("tasks.jsonl"), 1)
    log = evaluate("flood_live", lambda *_: ModelOutput.from_content("m", '{"dam": 50}'), token_limit=3)
    assert log.samples[0].scores["reward"].value == pytest.approx(0.1)


def evaluate_over_http(**options):
    small_set(Path("tasks.jsonl"), 1)
    model = get_model(MODEL, memoize=False)
    options |= {"task_args": {"tasks": "tasks.jsonl"}, "display": "none", "ctl_server": False}
    [log] = inspect_ai.eval("floodgate/flood_plan", model, **options)
    return log


@pytest.mark.parametrize(
    ("fault", "options"),
    [("finish abort", {}), ("max_tokens named", {}), ("finish error", {"score_on_error": True})],
)
def test_a_providers_fault_is_an_error_without_a_score(provider, fault, options):
    reply, cause = FAULTS[fault]
    provider.answer = lambda request: reply
    log = evaluate_over_http(**options)
    [sample] = log.samples
    assert (log.status, bool(sample.scores), len(provider.requests)) == ("error", False, 1)
    assert cause.strip("'") in sample.error.message


def test_max_retries_0_sends_one_request(provider):
    provider.answer = lambda request: fails(500)
    assert (evaluate_over_http(max_retries=0).status, len(provider.requests)) == ("error", 1)


@pytest.mark.slow
def test_a_time_limit_that_runs_out_in_an_outage_gives_no_score(provider):
    provider.answer = lambda request: fails(503)
    [sample] = evaluate_over_http(time_limit=3).samples
    assert sample.error and not sample.scores


def everything_under(folder):
    for file in Path(folder).rglob("*"):
        if file.suffix == ".eval":
            yield read_eval_log(file).model_dump_json().encode()
        elif file.is_file():
            yield gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


@pytest.mark.slow
def test_from_the_command_line_a_failure_is_an_error_without_the_key_and_can_be_retried(provider):
    def inspect(*arguments):
        command = [sys.executable, "-m", "inspect_ai._cli.main", *map(str, arguments), "--display", "plain"]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    small_set(Path("tasks.jsonl"), 3)
    good, echo = says(json.dumps({"dam": BEST})), f"bad key {KEY}"
    answers = iter([good, fails(400, echo)])
    provider.answer = lambda request: next(answers, fails(500, echo))
    options = "-T", "tasks=tasks.jsonl", "--model", MODEL, "--max-retries", 0, "--max-samples", 1
    done = inspect("eval", "floodgate/flood_plan", *options)
    [first] = Path("logs").glob("*.eval")
    log = read_eval_log(first)
    assert (log.status, log.eval.task) == ("error", "floodgate/flood_plan")
    assert [bool(sample.scores) for sample in log.samples] == [True, False, False]
    kept = b"".join([*everything_under("."), done.stdout.encode(), done.stderr.encode()])
    assert b"bad key [redacted]" in kept and KEY.encode() not in kept

    provider.answer, provider.requests = lambda request: good, []
    inspect("eval-retry", first)
    log = read_eval_log(max(Path("logs").glob("*.eval"), key=lambda file: file.stat().st_mtime))
    assert (log.status, log.results.completed_samples, len(provider.requests)) == ("success", 3, 2)
    assert log.results.scores[0].metrics["mean"].value == 1
    assert set(log.results.scores[0].metrics) == {"mean", "tier none", "storm t0", "storm t1", "storm t2"}


def test_the_outcome_is_a_metric_over_every_epoch():
    task = validate_task(
        basins.one_dam(outlets={"storage_af_cfs": [[0, 60], [9999, 60]], "rate": 1}) | {"format": 2}
    )
    write_tasks("tasks.jsonl", [task])
    replies = iter(['{"dam": 50}', '{"dam": 50}', '{"dam": [60, 0]}', '{"dam": 60}'])
    log = evaluate(
        "flood_live", lambda *_: ModelOutput.from_content("m", next(replies)), epochs=2, max_samples=1
    )
    outcomes = [sample.scores["reward"].metadata["outcome_reward"] for sample in log.samples]
    metrics = {name: each.value for score in log.results.scores for name, each in score.metrics.items()}
    assert outcomes[0] != outcomes[1] and metrics["outcome"] == pytest.approx(np.mean(outcomes))
