"""A model playing an episode. `inspect eval` and `floodgate run --model` both come through here."""

from __future__ import annotations

from functools import partial

from anyio.to_thread import run_sync
from inspect_ai.model import (
    ChatMessage,
    ChatMessageTool,
    ChatMessageUser,
    ContentReasoning,
    Model,
    ModelOutput,
)

from floodgate.episodes import Episode
from floodgate.evals.guard import failed_attempts, guard
from floodgate.evals.tools import respond, tool_infos
from floodgate.runs.transcript import TranscriptTurn
from sim.runs import Tokens


class Conversation:
    """Each decision opens a new conversation with the briefing, which holds all that the decision needs.

    So day 365 needs no more context than day 1. The engine works in threads, off the event loop.
    """

    def __init__(self, episode: Episode, model: Model, *, tools: bool) -> None:
        self.episode, self._model = episode, model
        self._tools = tool_infos(episode) if tools else []
        self.instructions = episode.instructions()
        self.turns: list[TranscriptTurn] = []
        self.messages: list[ChatMessage] = []
        """The messages of the latest decision."""
        self.output: ModelOutput | None = None
        self.provider_errors: list[Exception] = []
        """The provider's errors since the model's last reply."""
        guard(model)

    async def decide(self) -> None:
        """Talk until a commit is accepted or the episode ends. A provider's failure is raised."""
        episode, decision = self.episode, self.episode.decision
        briefing = await run_sync(episode.briefing)
        situation: str | None = briefing.removeprefix(self.instructions).strip()
        self.messages = [ChatMessageUser(content=briefing)]
        history_start = 1
        while episode.decision == decision and not episode.done:
            self.output = output = await self._generate([self.messages[0], *self.messages[history_start:]])
            turn, uses, verdict_told = await run_sync(
                partial(respond, episode, output, tools=bool(self._tools))
            )
            self.turns.append(
                TranscriptTurn(
                    decision=decision,
                    situation=situation,
                    reply=output.completion,
                    reasoning=_reasoning(output),
                    stop_reason=output.stop_reason,
                    tool_calls=tuple(uses),
                    accepted=turn.accepted if turn else None,
                    message=turn.message if turn else "",
                    tokens=_tokens(output),
                )
            )
            situation = None
            self.messages.append(output.message)
            for call, use in zip(output.message.tool_calls or [], uses, strict=True):
                self.messages.append(
                    ChatMessageTool(content=use.result, tool_call_id=call.id, function=call.function)
                )
            if turn and not verdict_told:
                self.messages.append(ChatMessageUser(content=turn.message))
            if output.stop_reason == "model_length":
                history_start = len(self.messages)  # The next try is sent the briefing alone.

    async def _generate(self, messages: list[ChatMessage]) -> ModelOutput:
        failed_attempts.set(self.provider_errors)
        output = await self._model.generate(messages, self._tools)
        self.provider_errors.clear()
        return output


def _reasoning(output: ModelOutput) -> str | None:
    parts = [part for part in output.message.content if isinstance(part, ContentReasoning)]
    return "\n".join((part.summary or "") if part.redacted else part.reasoning for part in parts) or None


def _tokens(output: ModelOutput) -> Tokens | None:
    if not (usage := output.usage):
        return None
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    return Tokens(
        input=usage.input_tokens + cached, output=usage.output_tokens, reasoning=usage.reasoning_tokens or 0
    )
