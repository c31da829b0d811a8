"""`floodgate run --model`, against a provider on loopback."""

import json
import subprocess
import sys
import threading
from base64 import b64encode
from itertools import count
from pathlib import Path

import pytest

from floodgate.runs import load_run
from sim.runs import read_document
from sim.tasks import write_tasks
from tests.floodgate.evals.provider import FAULTS, KEY, MODEL, calls, fails, says
from tests.floodgate.runs.commands import BEST, floodgate, small_set
from tests.reservoirs import random_task

pytest.importorskip("inspect_ai")

ANSWER = {"releases_cfs": {"dam": BEST}}
OTHER = {"releases_cfs": {"dam": [50] * 4}}
GOOD = says(f"Hold back in step 1.\n```json\n{json.dumps(ANSWER)}\n```")


def run(*options, tasks=1, mode="plan"):
    source = small_set(Path("tasks.jsonl"), tasks) if isinstance(tasks, int) else tasks
    return floodgate("run", "--tasks", source, "--mode", mode, "--model", MODEL, "--out", "run", *options)


def in_turn(*answers):
    remaining = iter(answers)
    return lambda request: next(remaining)


def best_live(request):
    steps = BEST[:2] if "Commit steps 0-1" in request["messages"][0]["content"] else BEST[2:]
    return says(json.dumps({"releases_cfs": {"dam": steps}}))


def test_settings_reach_the_provider_and_the_index(provider):
    provider.answer = lambda request: GOOD
    done = run("--temperature", 0.3, "--max-tokens", 77, "--reasoning-effort", "low", "--repeats", 2, tasks=2)
    assert done.exit_code == 0
    assert [(r["temperature"], r["max_tokens"], r["reasoning_effort"]) for r in provider.requests] == [
        (0.3, 77, "low")
    ] * 4
    made = load_run("run")
    assert (made.index.settings.temperature, made.index.settings.max_tokens) == (0.3, 77)
    assert [(e.grade.reward, e.tokens.input, e.tokens.output) for e in made.episodes] == [(1, 100, 10)] * 4
    transcript = made.transcript("t1", 2)
    [turn] = transcript.turns
    assert (turn.decision, turn.accepted) == (0, True) and turn.reply.startswith("Hold back")
    assert provider.requests[0]["messages"][0]["content"] == f"{transcript.instructions}\n\n{turn.situation}"
    assert "temperature was 0.3" in run("--temperature", 1, tasks=2).stderr


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (says(""), "empty"),
        (says(None, "length"), "token limit"),
        (says('{"releases_cfs": {"dam": [80, 0, 8', "length"), "cut off"),
        (says('{"releases_cfs": {"dam": [80, NaN, 80, 80]}}'), "finite"),
        (says("half a character: \ud83d"), "no answer"),
        (calls(("submit", '{"releases_cfs": {"dam": [80, 0')), "cut off"),
        (calls(("submit", '{"releases_cfs": {"dam": [80, NaN, 80, 80]}}')), "finite"),
        (calls(("open_gates", ANSWER)), "neither ran a simulation"),
        (says("I cannot", "content_filter"), "no answer"),
        (says("Hm.", "eos_token"), "no answer"),
        (says("", "MALFORMED_FUNCTION_CALL"), "empty"),
    ],
)
def test_an_unreadable_answer_is_an_illegal_commit_and_its_zero_counts(provider, reply, cause):
    provider.answer = lambda request: reply
    done = run("--tools")
    [episode] = load_run("run").episodes
    assert (done.exit_code, episode.ending, episode.grade.reward) == (0, "refused", 0)
    assert cause in episode.reason and len(provider.requests) == 3
    assert "| 0.000 | 1/1" in done.stdout


@pytest.mark.parametrize(
    "reply",
    [says(f"{json.dumps(OTHER)} No: {json.dumps(ANSWER)}"), calls(("submit", OTHER), ("submit", ANSWER))],
)
def test_the_last_of_two_answers_counts(provider, reply):
    provider.answer = lambda request: reply
    run("--tools")
    assert load_run("run").episodes[0].grade.reward == 1


def test_a_refusal_is_explained_and_the_next_try_counts_in_full(provider):
    provider.answer = in_turn(says('{"releases_cfs": {"dam": 9000}}'), GOOD)
    run()
    assert "more than its maximum" in provider.requests[1]["messages"][-1]["content"]
    assert load_run("run").episodes[0].grade.reward == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_providers_fault_gets_no_grade_and_is_played_again(provider, fault):
    reply, cause = FAULTS[fault]
    provider.answer = lambda request: reply
    done = run()
    [episode] = load_run("run").episodes
    assert (done.exit_code, episode.ending, episode.grade, len(provider.requests)) == (2, "failed", None, 1)
    assert cause in episode.reason

    provider.answer = in_turn(says("?"), says("?"), GOOD)  # The fault has cost none of the three tries.
    assert run().exit_code == 0 and load_run("run").episodes[0].grade.reward == 1


@pytest.mark.parametrize("fault", [name for name in FAULTS if name.startswith("max_tokens")])
def test_no_room_for_max_tokens_is_a_fault_later_in_a_conversation_too(provider, fault):
    provider.answer = in_turn(says("?"), FAULTS[fault][0])
    run()
    assert "--max-tokens" in load_run("run").episodes[0].reason


def test_a_cancelled_response_of_the_responses_api_is_a_fault(provider):
    response = {"id": "r", "object": "response", "model": "test", "status": "cancelled", "output": []}
    provider.answer = lambda request: (200, response | {"tools": []})
    run("-M", "responses_api=true")
    assert "'cancelled'" in load_run("run").episodes[0].reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "retries"),
    [([MODEL], 0), ([MODEL], 2), (["openai/gpt-4o", "-M", "responses_api=false"], 2), (["vllm/test"], 0)],
)
def test_max_retries_counts_every_request(provider, monkeypatch, model, retries):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    provider.answer = lambda request: fails(500)
    done = run("--model", *model, "--base-url", provider.url, "--max-retries", retries)
    assert (done.exit_code, len(provider.requests)) == (2, retries + 1)


@pytest.mark.parametrize(
    "overflow",
    [
        fails(400, "too long", "context_length_exceeded"),
        fails(400, "This model's maximum context length is 512 tokens. You requested 0 output tokens.", 400),
    ],
)
def test_after_an_overflow_the_next_try_has_the_briefing_alone(provider, overflow):
    provider.answer = in_turn(says("blah " * 99), overflow, GOOD)
    run()
    assert [len(request["messages"]) for request in provider.requests] == [1, 3, 1]
    assert load_run("run").episodes[0].grade.reward == 1


def test_a_model_that_only_simulates_comes_to_an_end(provider):
    provider.answer = lambda request: calls(("simulate", ANSWER))
    run("--tools")
    turns = load_run("run").transcript("t0").turns
    assert [turn.accepted for turn in turns] == [None] * 8 + [False] * 3
    assert json.loads(turns[0].tool_calls[0].result)["mean_cost"] == 360


def test_a_model_that_never_calls_its_tools_may_answer_in_text(provider):
    provider.answer = lambda request: GOOD
    run("--tools")
    assert [tool["function"]["name"] for tool in provider.requests[0]["tools"]] == ["simulate", "submit"]
    assert load_run("run").episodes[0].grade.reward == 1


def test_one_reply_never_reaches_into_the_next_decision(provider):
    hold = {"releases_cfs": {"dam": 50}}
    provider.answer = lambda request: calls(("commit", hold), ("commit", hold), ("simulate", hold))
    run("--tools", mode="live")
    turns = load_run("run").transcript("t0").turns
    assert [turn.decision for turn in turns] == [0, 1]
    town = json.loads(turns[0].tool_calls[2].result)["gauges"]["town"]
    assert town["mean_flow_cfs"] == "0=70 1=170 2=70 3=70"


def test_the_context_does_not_grow_with_the_days(provider):
    write_tasks("supply.jsonl", [random_task(0, size=2, horizon=40)])
    provider.answer = lambda request: says('{"transfers": [[0, 0], [0, 0]]}')
    run(tasks="supply.jsonl", mode="live")
    sizes = [len(json.dumps(request["messages"])) for request in provider.requests]
    assert len(sizes) == 40 and max(sizes) < sizes[0] + 200
    assert load_run("run").episodes[0].ending == "finished"


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_failure_is_retried_at_no_cost_to_the_model(provider, status):
    provider.answer = in_turn(fails(status), fails(status), GOOD)
    assert run().exit_code == 0
    transcript = load_run("run").transcript("t0")
    assert transcript.episode.grade.reward == 1 and len(transcript.turns) == 1


@pytest.mark.parametrize("failure", [fails(429), fails(500), fails(401), (200, {"choices": []})])
def test_a_lasting_failure_is_reported_not_scored_and_taken_up_where_it_stopped(provider, failure):
    answers = iter([says("?"), says('{"releases_cfs": {"dam": [80, 0]}}'), says("?")])
    provider.answer = lambda request: next(answers, failure)
    done = run("--max-retries", 0, mode="live")
    [episode] = load_run("run").episodes
    assert (done.exit_code, episode.ending, episode.grade) == (2, "failed", None)
    assert "error: run: t0, repeat 1" in done.stderr and "0/1" in done.stdout and "incomplete" in done.stdout
    assert failure[0] == 200 or str(failure[0]) in episode.reason

    provider.answer = in_turn(says("?"), says('{"releases_cfs": {"dam": 80}}'))
    assert run(mode="live").exit_code == 0
    transcript = load_run("run").transcript("t0")
    assert transcript.episode.grade.reward == pytest.approx(1)
    assert "Tries left: 1" in transcript.turns[-2].message  # a failure gives no tries back
    assert transcript.episode.tokens.output == 50


def test_a_model_whose_run_is_finished_is_asked_again(provider):
    small_set(Path("tasks.jsonl"), 1)
    for reply in says("?"), GOOD:
        provider.answer = lambda request, reply=reply: reply
        done = floodgate("run", "--tasks", "tasks.jsonl", "--mode", "plan", "--model", MODEL)
    assert "| 1.000 |" in done.stdout
    assert [load_run(f).episodes[0].grade.reward for f in sorted(Path("runs").glob("*/*"))] == [0, 1]
    assert [run().exit_code, run().exit_code] == [0, 2]


def test_a_provider_that_is_down_stops_the_run_early(provider):
    provider.answer = lambda request: fails(401)
    done = run("--max-connections", 1, tasks=14)
    assert done.exit_code == 2 and "10 failed, and 4 not played out" in done.stdout


@pytest.mark.parametrize("status", [400, 401, 500, "overflow"])
def test_no_key_reaches_the_output_or_the_files(provider, status):
    login, in_path, in_query = "me:pass-0123456", "tok0123456789abcdef", "q-secret-998877"
    url = provider.url.replace("//", f"//{login}@") + f"/{in_path}?key={in_query}"

    def echo(request):
        said = f"bad key {KEY} in {request['authorization']} at {request['path']} of {url}, h-secret-1122"
        return fails(400, said, "context_length_exceeded") if status == "overflow" else fails(status, said)

    provider.answer = echo
    headers = 'default_headers={"x-api-key": "h-secret-1122"}'
    done = run("--base-url", url, "--max-retries", 0, "-M", headers)
    kept = done.output + "".join(read_document(file).text.decode() for file in Path("run").rglob("*.*"))
    assert "bad key [redacted]" in kept
    for secret in KEY, "pass-0123456", b64encode(login.encode()).decode(), in_path, in_query, "h-secret-1122":
        assert secret not in kept


def test_a_missing_key_or_unknown_provider_is_a_message(provider, monkeypatch):
    monkeypatch.delenv("LOCAL_API_KEY")
    done = run()
    assert done.exit_code == 2 and "LOCAL_API_KEY" in done.stderr and "[bold]" not in done.stderr
    assert "not recognized" in floodgate("run", "--tasks", "tasks.jsonl", "--model", "nobody/x").stderr
    assert not Path("run").exists()


@pytest.mark.slow
def test_a_killed_run_resumes_without_losing_or_repeating_a_decision(provider):
    numbers, waiting, killed = count(1), threading.Event(), threading.Event()

    def stall_at_the_sixth(request):
        if next(numbers) == 6:
            waiting.set()
            killed.wait(60)
        return best_live(request)

    provider.answer = stall_at_the_sixth
    small_set(Path("tasks.jsonl"), 5)
    options = ["--tasks", "tasks.jsonl", "--model", MODEL, "--out", "run", "--max-connections", "1"]
    with subprocess.Popen([sys.executable, "-m", "floodgate", "run", *options]) as process:
        try:
            assert waiting.wait(120)
            assert "another run is writing there" in floodgate("run", *options).stderr
        finally:
            process.kill()
            killed.set()
    assert [e.ending for e in load_run("run").episodes] == ["finished", "finished", "interrupted"]

    assert floodgate("run", *options).exit_code == 0
    assert len(provider.requests) == 5 * 2 + 1  # only the request that got no reply is sent again
    assert [e.grade.reward for e in load_run("run").index.episodes] == pytest.approx([1] * 5)
