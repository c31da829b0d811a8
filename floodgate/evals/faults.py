"""Telling a provider's fault from a model's own reply, so that only the model's replies are graded."""

from __future__ import annotations

import re
from typing import Any

from inspect_ai.model import ModelCall, ModelOutput

# Inspect gives the stop reason "unknown" to every finish reason that it does not know. Of those, only these
# are the model's doing: it ended its turn, or it wrote a tool call that the provider could not parse.
_MODELS_OWN_REASONS = {
    "end_turn",
    "eos_token",
    "stop_sequence",
    "tool_use",
    "malformed_function_call",
    "malformed_model_output",
    "malformed_tool_use",
    "unexpected_tool_call",
}

# Inspect knows a context overflow by OpenAI's error code. Other servers of that API only say so in words.
_OVERFLOW = re.compile(
    r"context (length|size|window)|maximum model length|(prompt|input) is too long", re.IGNORECASE
)
_BAD_REQUEST = (400, 413, 422)

# Servers also report an overflow when the prompt fits but leaves less room than `max_tokens` asks for.
_NO_ROOM_FOR_MAX_TOKENS = re.compile(
    r"max_(completion_|new_|output_)?tokens(?! must be at least)"
    r"|\b[1-9]\d* (output tokens|(tokens )?(in|for) the (completion|output))"
)


class ProviderFault(Exception):
    """The provider answered, but not with a reply of the model's. The episode fails and gets no grade."""


def is_overflow(error: Exception) -> bool:
    """Whether the provider rejected the request as too long for the model's context."""
    return getattr(error, "status_code", None) in _BAD_REQUEST and bool(_OVERFLOW.search(str(error)))


def find_fault(output: ModelOutput, call: ModelCall | None, *, briefing_only: bool) -> str | None:
    """Say why `output` is not the model's doing, or return None if it is.

    Inspect turns some rejected requests into outputs, whose text is the provider's error message.
    """
    if output.empty:
        return "the provider's response holds no reply"
    generated = bool(output.usage and output.usage.output_tokens)
    if output.stop_reason == "model_length" and not generated:
        if _NO_ROOM_FOR_MAX_TOKENS.search(output.completion):
            return f"the context has no room for --max-tokens; lower it: {output.completion}"
        # A conversation that overflows only after the model's own replies is the model's doing.
        return f"the briefing alone does not fit the context: {output.completion}" if briefing_only else None
    if output.stop_reason == "content_filter" and not generated:
        return f"the provider blocked the request: {output.completion}"
    if call is None:
        return None  # The model runs in this process, and may give no stop reason at all.

    response: dict[str, Any] = call.response or {}
    if output.stop_reason == "unknown":
        reason = _finish_reason(response)
        own = str(reason).lower() in _MODELS_OWN_REASONS
        return None if own else f"the provider cut the reply short, with the finish reason {reason!r}"
    if output.stop_reason in ("stop", "tool_calls"):
        # For OpenAI's Responses API, Inspect reports a cancelled or unfinished response as a normal stop.
        if response.get("object") == "response" and response.get("status") not in (None, "completed"):
            return f"the provider cut the reply short, with the status {response['status']!r}"
        if output.usage and not (generated or output.completion or output.message.tool_calls):
            return "the provider generated no tokens"
    return None


def _finish_reason(response: dict[str, Any]) -> Any:
    """Find the finish reason in a raw response of OpenAI's, Google's, Anthropic's or Bedrock's shape."""
    reply = (response.get("choices") or response.get("candidates") or [response])[0]
    names = ("finish_reason", "finishReason", "stop_reason", "stopReason")
    return next((reply[name] for name in names if name in reply), None)
