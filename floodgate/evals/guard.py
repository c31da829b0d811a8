"""Taking keys out of a provider's replies and errors, before Inspect writes them to its logs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from inspect_ai.model import ContentReasoning, ContentText, Model, ModelOutput

from floodgate.runs.secrets import Redactor


def guard(model: Model) -> Redactor:
    """Inspect has no hook between a provider and its logs, so this wraps the provider's `generate`, once."""
    api = model.api
    if not isinstance(api.generate, _Guarded):
        redact = Redactor(api_key=api.api_key, base_url=api.base_url, model_args=model.model_args)
        api.generate = _Guarded(api.generate, redact)  # type: ignore[method-assign]
    return api.generate.redact


class _Guarded:
    def __init__(self, generate: Callable[..., Awaitable[Any]], redact: Redactor) -> None:
        self._generate, self.redact = generate, redact

    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            result = await self._generate(*args, **kwargs)
        except Exception as error:
            self._clean_error(error, set())
            raise
        output, call = result if isinstance(result, tuple) else (result, None)
        if isinstance(output, Exception):
            self._clean_error(output, set())
        else:
            self._clean_output(output)
        if call is not None:
            call.response = self.redact(call.response)
        return result

    def _clean_error(self, error: BaseException | None, seen: set[int]) -> None:
        """In place, as its class and status decide whether Inspect retries."""
        if error is None or id(error) in seen:
            return
        seen.add(id(error))
        error.args = self.redact(error.args)
        vars(error).update(self.redact(vars(error)))
        for other in (error.__cause__, error.__context__, *getattr(error, "exceptions", ())):
            self._clean_error(other, seen)

    def _clean_output(self, output: ModelOutput) -> None:
        """Some errors, such as a context overflow, come as an output that quotes them."""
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
