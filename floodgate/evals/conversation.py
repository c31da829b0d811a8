"""A model playing an episode. `inspect eval` and `floodgate run --model` both come through here."""

from __future__ import annotations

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
from floodgate.evals.spending import CapReached, Meter
from floodgate.evals.tools import respond, tool_infos
from floodgate.evals.workspace import PYTHON, Workspace
from floodgate.runs.transcript import TranscriptTurn


class Conversation:
    """Each decision opens a new conversation with the briefing, which holds all that the decision needs.

    So day 365 needs no more context than day 1. The engine works in threads, off the event loop.
    """

    def __init__(
        self,
        episode: Episode,
        model: Model,
        *,
        tools: bool,
        workspace: Workspace | None = None,
        meter: Meter | None = None,
    ) -> None:
        self.episode, self._model, self._workspace = episode, model, workspace
        self._meter = meter or Meter(model)
        self._tools = tool_infos(episode) if tools else []
        self.instructions = episode.instructions()
        if workspace:
            self._tools.append(workspace.tool_info())
            self.instructions += f"\n{workspace.instructions()}"
        self.turns: list[TranscriptTurn] = []
        self.messages: list[ChatMessage] = []
        """The messages of the latest decision."""
        self.output: ModelOutput | None = None
        self.provider_errors: list[Exception] = []
        """The provider's errors since the model's last reply."""
        self._redact = guard(model)

    async def decide(self) -> None:
        """Talk until a commit is accepted or the episode ends.

        A failure of the provider or the sandbox is raised, and so is `CapReached`.
        """
        episode, decision = self.episode, self.episode.decision
        situation: str | None = (await run_sync(episode.situation)).strip()
        self.messages = [ChatMessageUser(content=f"{self.instructions}\n\n{situation}")]
        if self._workspace:
            await self._workspace.begin_decision()
        history_start = 1
        while episode.decision == decision and not episode.done:
            self.output = output = await self._generate([self.messages[0], *self.messages[history_start:]])
            reply = TranscriptTurn(
                decision=decision,
                situation=situation,
                reply=output.completion,
                reasoning=_reasoning(output),
                stop_reason=output.stop_reason,
                tokens=self._meter.count(output),
            )
            self.turns.append(reply)  # It is paid for, even if the sandbox now fails.
            ran = await self._run_code(output)
            known = [tool.name for tool in self._tools]
            turn, uses, verdict_told = await run_sync(respond, episode, output, known, ran)
            verdict = {"accepted": turn.accepted, "message": turn.message} if turn else {}
            self.turns[-1] = reply.model_copy(update={"tool_calls": tuple(uses), **verdict})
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

    async def _run_code(self, output: ModelOutput) -> dict[int, str]:
        """Run the reply's code in order, while calls are left. Code that is not isolated may print a key."""
        results = {}
        for place, call in enumerate(output.message.tool_calls or []):
            if call.function == PYTHON and self._workspace and self._workspace.calls_left:
                results[place] = self._redact(await self._workspace.run(call))
        return results

    async def _generate(self, messages: list[ChatMessage]) -> ModelOutput:
        if self._meter.stop:
            raise CapReached
        failed_attempts.set(self.provider_errors)
        output = await self._model.generate(messages, self._tools)
        self.provider_errors.clear()
        return output


def _reasoning(output: ModelOutput) -> str | None:
    parts = [part for part in output.message.content if isinstance(part, ContentReasoning)]
    return "\n".join((part.summary or "") if part.redacted else part.reasoning for part in parts) or None
