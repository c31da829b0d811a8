"""Tokens, cost and the cap, against a provider on loopback."""

import json
from pathlib import Path

import pytest

from floodgate.runs import load_run
from sim.runs import Tokens
from tests.floodgate.evals.provider import MODEL, calls, says
from tests.floodgate.runs.commands import floodgate, small_set

pytest.importorskip("inspect_ai")

ANSWER = {"releases_cfs": {"dam": 80}}
A_DOLLAR_A_REPLY = "--prices", 10_000, 0, 0, 0


def run(*options):
    tasks = small_set(Path("tasks.jsonl"), 2)
    return floodgate(
        "run", "--tasks", tasks, "--model", MODEL, "--out", "run", "--max-connections", 1, *options
    )


def with_usage(usage):
    status, body = says(json.dumps(ANSWER))
    return lambda request: (status, body | {"usage": usage})


def test_cached_tokens_are_counted_and_priced_apart(provider):
    counts = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    provider.answer = with_usage(counts | {"prompt_tokens_details": {"cached_tokens": 600}})
    board = run("--prices", 30, 150, 3, 40).stdout
    tokens = load_run("run").episodes[0].tokens
    assert (tokens.input, tokens.cache_read, tokens.output) == (2000, 1200, 200)
    assert tokens.cost_usd == pytest.approx(2 * (400 * 30 + 100 * 150 + 600 * 3) / 1e6)
    head, _, row = [
        [cell.strip() for cell in line.split("|")] for line in board.splitlines() if line.startswith("|")
    ][:3]
    cells = dict(zip(head, row, strict=True))
    assert (cells["tokens"], cells["cache read"], cells["cost, USD"]) == ("4400", "2400", "0.115")


def test_no_price_is_guessed(provider):
    provider.answer = lambda request: says(json.dumps(ANSWER))
    assert "give them with --prices" in run("--max-cost", 5).stderr and not provider.requests
    assert "USD" not in run().stdout
    assert load_run("run").episodes[0].tokens.cost_usd is None
    assert (Tokens(input=1, cost_usd=1.0) + Tokens(input=1)).cost_usd is None


def test_inspects_own_prices_serve(provider, monkeypatch):
    from inspect_ai.model import ModelCost, ModelInfo, _model_info, set_model_info

    monkeypatch.setattr(_model_info, "_custom_models", {})
    monkeypatch.setattr(_model_info, "_result_cache", {})
    cost = ModelCost(input=10_000, output=0, input_cache_read=0, input_cache_write=0)
    set_model_info(MODEL, ModelInfo(cost=cost))
    provider.answer = lambda request: says(json.dumps(ANSWER))
    assert "has cost $2.0000" in run("--max-cost", 2).stderr


def test_the_cap_interrupts_and_a_higher_one_resumes(provider):
    """Each decision takes two replies, so the cap falls inside the second decision."""
    provider.answer = lambda request: calls(("commit" if request["messages"][1:] else "simulate", ANSWER))
    for _ in range(2):  # The second command must remember what the first spent.
        done = run("--tools", *A_DOLLAR_A_REPLY, "--max-cost", 2.5)
        assert (done.exit_code, len(provider.requests)) == (2, 3) and "raise --max-cost" in done.stderr
        [episode] = load_run("run").episodes
        assert (episode.ending, episode.decisions, episode.grade) == ("interrupted", 1, None)
    done = run("--tools", *A_DOLLAR_A_REPLY, "--max-cost", 9)
    assert done.exit_code == 0 and "stopped" not in done.stderr
    one, other = load_run("run").episodes
    assert (one.tokens.cost_usd, other.tokens.cost_usd, len(provider.requests)) == (5, 4, 9)
    assert one.grade.reward == other.grade.reward


def test_a_cap_stops_a_provider_that_counts_nothing(provider):
    provider.answer = with_usage(None)
    assert "cannot be kept" in run(*A_DOLLAR_A_REPLY, "--max-cost", 50).stderr
    assert len(provider.requests) == 1


@pytest.mark.parametrize("amount", ["nan", "inf", "-1", "$5"])
def test_a_cap_is_an_amount(provider, amount):
    done = run(*A_DOLLAR_A_REPLY, "--max-cost", amount)
    assert done.exit_code == 2 and "--max-cost" in done.stderr and not provider.requests
