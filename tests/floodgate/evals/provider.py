"""An OpenAI-style provider on loopback, which answers as a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "openai-api/local/test"
KEY = "sk-test-4f9a7c1e0b2d4e6f8a0c"


def says(text, finish="stop"):
    return _completion({"content": text}, finish)


def calls(*uses):
    """Each use is a tool's name and its arguments: an object, or the very text."""
    tool_calls = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for number, (name, given) in enumerate(uses)
    ]
    return _completion({"content": None, "tool_calls": tool_calls}, "tool_calls")


def fails(status, message="no", code=None):
    return status, {"error": {"message": message, "type": "error", "code": code}}


def _completion(message, finish):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    head = {"id": "c", "object": "chat.completion", "created": 0, "model": "test"}
    return 200, head | {"choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"path": self.path, "authorization": self.headers["Authorization"]}
        self.server.requests.append(request)
        status, body = self.server.answer(request)
        data = json.dumps(body).encode()
        with suppress(ConnectionError):  # a test may have killed the client
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """Set `answer` to a function of the request; `requests` has them all."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def _no_room(message):
    return fails(400, f"This model's maximum context length is 8192 tokens. {message}", 400), "--max-tokens"


# Responses that are not the model's doing, each with a part of the reason that the user should be given.
FAULTS = {
    **{
        f"finish {reason}": (says('{"dam": 50}', reason), repr(reason))
        for reason in ("error", "abort", "insufficient_system_resource", "never_heard_of", None)
    },
    "no tokens": (
        (200, says("")[1] | {"usage": {"prompt_tokens": 9, "completion_tokens": 0, "total_tokens": 9}}),
        "no tokens",
    ),
    "max_tokens named": _no_room("'max_tokens' or 'max_completion_tokens' is too large: 32000."),
    "max_tokens as completion": _no_room(
        "You requested 9000 tokens (900 in the messages, 8100 in the completion)."
    ),
    "max_tokens as output": _no_room(
        "You requested 8100 output tokens and your prompt has 900 input tokens."
    ),
    "small context, by code": (fails(400, "too long", "context_length_exceeded"), "briefing alone"),
    "small context, in words": (fails(400, "The request exceeds the context size."), "briefing alone"),
    "blocked prompt": (fails(400, "The prompt was filtered.", "content_filter"), "blocked the request"),
}
