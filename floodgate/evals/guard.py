"""Checking each response of a provider before Inspect caches or logs it: keys are hidden, and faults raised.

Inspect has no hook at that point, so this wraps the provider's `generate`. That is why pyproject.toml caps
Inspect's version.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from inspect_ai.model import ChatMessage, ContentReasoning, ContentText, Model, ModelAPI, ModelOutput

from floodgate.evals.faults import ProviderFault, find_fault, is_overflow
from floodgate.runs.secrets import Redactor

failed_attempts: ContextVar[list[Exception]] = ContextVar("failed_attempts")
"""A caller may put a list here to collect its request's errors, including those that Inspect retries."""


def guard(model: Model) -> Redactor:
    """Wrap the model's provider, unless it is wrapped already. Return the redactor that hides its keys."""
    api = model.api
    if not isinstance(api.generate, _GuardedGenerate):
        api.generate = _GuardedGenerate(model)  # type: ignore[method-assign]
        _leave_retries_to_inspect(api)
    return api.generate.redact


def _leave_retries_to_inspect(api: ModelAPI) -> None:
    """Make `--max-retries` the only limit. By default OpenAI's client tries each request three times."""
    initialize = api.initialize

    def turn_off_client_retries() -> None:
        client: Any = getattr(api, "client", None)
        if hasattr(client, "max_retries"):
            client.max_retries = 0

    def initialize_without_retries() -> None:
        initialize()
        turn_off_client_retries()

    turn_off_client_retries()
    # A provider may make a new client later, as vLLM's does at its first request.
    api.initialize = initialize_without_retries  # type: ignore[method-assign]


class _GuardedGenerate:
    def __init__(self, model: Model) -> None:
        self._api, self._generate = model.api, model.api.generate
        self.redact = Redactor(
            api_key=model.api.api_key, base_url=model.api.base_url, model_args=model.model_args
        )

    async def __call__(self, input: list[ChatMessage], *args: Any, **kwargs: Any) -> Any:
        try:
            result = await self._generate(input, *args, **kwargs)
        except Exception as error:
            self._note_failure(error)
            raise
        output, call = result if isinstance(result, tuple) else (result, None)
        if call is not None:
            call.response = self.redact(call.response)
        if isinstance(output, Exception) and is_overflow(output):
            output = ModelOutput.from_content(self._api.model_name, str(output), stop_reason="model_length")
        if isinstance(output, ModelOutput):
            self._clean_output(output)
            if fault := find_fault(output, call, briefing_only=all(m.role != "assistant" for m in input)):
                output = ProviderFault(fault)
        if isinstance(output, Exception):
            self._note_failure(output)
        return output, call  # Inspect logs the call, and raises an error that stands in place of the output.

    def _note_failure(self, error: Exception) -> None:
        self._clean_error(error, set())
        failed_attempts.get([]).append(error)

    def _clean_error(self, error: BaseException | None, seen: set[int]) -> None:
        """Hide keys in the error itself, because its class and status decide whether Inspect retries."""
        if error is None or id(error) in seen:
            return
        seen.add(id(error))
        error.args = self.redact(error.args)
        vars(error).update(self.redact(vars(error)))
        for other in (error.__cause__, error.__context__, *getattr(error, "exceptions", ())):
            self._clean_error(other, seen)

    def _clean_output(self, output: ModelOutput) -> None:
        """Hide keys in an output, which may quote an error such as a context overflow."""
        output.completion, output.error = self.redact((output.completion, output.error))
        for choice in output.choices:
            message = choice.message
            message.content = self.redact(message.content)
            for part in message.content if isinstance(message.content, list) else ():
                if isinstance(part, ContentText):
                    part.text = self.redact(part.text)
                elif isinstance(part, ContentReasoning):
                    part.reasoning, part.summary = self.redact((part.reasoning, part.summary))
            for call in message.tool_calls or ():
                vars(call).update(self.redact(vars(call)))
            if details := choice.stop_details:
                details.explanation = self.redact(details.explanation)
