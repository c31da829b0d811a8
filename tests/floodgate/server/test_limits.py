"""A message past a limit gets a short refusal, on every route."""

import json

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from floodgate.server.limits import MAX_FRAME_BYTES
from tests.floodgate.server.wire import ask, exchange, open_socket

RPC = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
LONG = "x" * 2**20


def keys(count):
    return {f"k{n}": 0 for n in range(count)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (keys(300_000), "250,000 values"),
        (keys(50_000), "fields, and the limit is 32"),
        ({LONG: 0}, "longer than 255"),
        ({"type": LONG, "method": LONG}, "longer than 255"),
        ({"transfers": [[]] * 200_000}, "250,000 values"),
    ],
)
def test_the_refusal_is_short_and_the_session_goes_on(url, extra, cause):
    with open_socket(url) as socket, open_socket(url, "/mcp") as mcp:
        ask(socket, "reset", task_id="pair")
        replies = [exchange(socket, {"type": kind, "data": extra}) for kind in ("step", "reset", "mcp")]
        replies += [exchange(socket, {"type": "step", "data": {}} | extra), exchange(mcp, RPC | extra)]
        assert ask(socket, "state")["data"]["task_id"] == "pair"
    with httpx.Client(base_url=url, trust_env=False) as http:
        replies += [http.post(path, json=extra).text for path in ("/reset", "/floodgate/tasks", "/mcp")]
    assert all(cause in reply and len(reply) < 300 for reply in replies), [each[:200] for each in replies]


def test_an_answer_full_of_unknown_names_gets_a_short_reply_too(url):
    with open_socket(url) as socket:
        for answer in keys(50_000), {LONG: 0}, {"dam": LONG}:
            ask(socket, "reset", task_id="one-dam", briefings=False)
            call = {"type": "call_tool", "tool_name": "simulate"}
            for action in (
                {"releases_cfs": answer},
                call | {"arguments": answer},
                call | {"arguments": {"releases_cfs": answer}},
            ):
                assert len(exchange(socket, {"type": "step", "data": action})) < 10_000


def test_a_huge_message_is_not_read(url):
    with open_socket(url) as socket, pytest.raises(ConnectionClosed):
        exchange(socket, " " * (MAX_FRAME_BYTES + 1))
    with open_socket(url) as socket:
        assert json.loads(exchange(socket, {"type": "state"}))["type"] == "state"
