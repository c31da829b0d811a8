"""A model as the player of `floodgate run`. The run's folder is the one record, so Inspect keeps no log."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from dotenv import find_dotenv, load_dotenv
from inspect_ai.model import GenerateConfig, get_model

from floodgate.episodes import Episode, start_episode
from floodgate.evals.conversation import Conversation
from floodgate.evals.guard import guard
from floodgate.evals.sandboxes import UnfitSandbox, choose_sandbox, new_sandbox, providing
from floodgate.evals.spending import CapReached, Meter
from floodgate.evals.workspace import Workspace
from floodgate.runs.running import PendingEpisode
from floodgate.runs.secrets import Redactor, without_credentials
from floodgate.runs.transcript import Transcript, transcript_of
from sim.errors import InputError
from sim.runs import Prices
from sim.tasks import parse_task

MAX_FAILURES_IN_A_ROW = 10
"""After this many failures, the provider is down or the key is wrong, and no further episode is begun."""

_MAX_FAILURE_CHARACTERS = 1000
_RICH_MARKUP = re.compile(r"\[/?(bold|blue)]")


class ModelPlayer:
    def __init__(
        self,
        name: str,
        task_file: Path,
        *,
        tools: bool,
        sandbox: str | None,
        unisolated: bool,
        prices: Prices | None,
        max_cost: float | None,
        base_url: str | None,
        model_args: dict[str, Any],
        max_connections: int,
        max_retries: int,
        **sampling: Any,
    ) -> None:
        load_dotenv(find_dotenv(usecwd=True))  # as `inspect eval` does
        self._tools, self._connections, self._failures_in_a_row = tools, max_connections, 0
        self._sandbox = None if sandbox is None else choose_sandbox(sandbox, unisolated=unisolated)
        self._task_file, self._unisolated = task_file, unisolated
        try:
            config = GenerateConfig(max_connections=max_connections, max_retries=max_retries, **sampling)
            self._model = get_model(name, config=config, base_url=base_url, memoize=False, **model_args)
        except Exception as error:  # each provider has errors of its own for a missing key or package
            said = Redactor(base_url=base_url, model_args=model_args)(str(error))
            raise InputError(f"--model: {' '.join(_RICH_MARKUP.sub('', said).split())}") from None
        self._redact = guard(self._model)
        arguments = self._redact(without_credentials(model_args))
        self.meter = Meter(self._model, prices, max_cost)
        self.settings = {"model": name, "tools": tools, "model_args": arguments, "prices": prices, **sampling}
        if sandbox:
            kind, colon, file = sandbox.partition(":")
            self.settings |= {"sandbox": f"{kind}{colon}{Path(file).name}", "unisolated": unisolated}

    def __call__(self, pending: Sequence[PendingEpisode]) -> None:
        if pending:  # The cap is on the whole run, with what was spent before it was resumed.
            self.meter.spent_usd = sum(each.tokens.cost_usd or 0 for each in pending[0].run.episodes)
        try:
            anyio.run(self._play_all, iter(pending))
        except BaseExceptionGroup as group:  # Every episode meets the same error, such as a full disk.
            raise group.exceptions[0] from None

    async def _play_all(self, pending: Iterator[PendingEpisode]) -> None:
        one_writer = anyio.CapacityLimiter(1)

        async def play_until_done() -> None:
            while self._may_begin() and (each := next(pending, None)):
                await self._play(each, one_writer)

        sandboxes = providing(self._sandbox) if self._sandbox else nullcontext()
        async with self._model, sandboxes, anyio.create_task_group() as group:
            for _ in range(self._connections):
                group.start_soon(play_until_done)

    def _may_begin(self) -> bool:
        return self._failures_in_a_row < MAX_FAILURES_IN_A_ROW and not self.meter.stop

    async def _play(self, pending: PendingEpisode, one_writer: anyio.CapacityLimiter) -> None:
        """The transcript is kept after every decision, so that no reply that led to one is paid for twice."""
        earlier = await run_sync(pending.run.transcript, pending.task_id, pending.repeat)
        episode = await run_sync(_resume, pending, earlier)
        workspace = (
            Workspace(episode, self._task_file, unisolated=self._unisolated) if self._sandbox else None
        )
        talk = Conversation(episode, self._model, tools=self._tools, workspace=workspace, meter=self.meter)
        talk.turns += earlier.turns if earlier else ()
        started, failure = time.monotonic() - (earlier.episode.seconds if earlier else 0), None

        def so_far() -> Transcript:
            seconds = time.monotonic() - started
            return transcript_of(
                episode, pending.repeat, talk.turns, seconds, failure=failure, instructions=talk.instructions
            )

        async with AsyncExitStack() as stack:
            to_start = self._sandbox
            while True:
                try:
                    if workspace and to_start:
                        await stack.enter_async_context(new_sandbox(to_start))
                        await workspace.prepare(talk.turns)
                        to_start = None
                    await talk.decide()
                    transcript, self._failures_in_a_row = await run_sync(so_far), 0
                except UnfitSandbox:
                    raise
                except CapReached:
                    transcript = so_far()
                except Exception as error:
                    failure, self._failures_in_a_row = self._describe(error), self._failures_in_a_row + 1
                    transcript = so_far()
                await run_sync(pending.keep, transcript, limiter=one_writer)
                if failure or episode.done or self.meter.stop:
                    return

    def _describe(self, error: BaseException) -> str:
        # Inspect wraps the provider's error when it was a bad request, and when the retries ran out.
        if hasattr(error, "provider_message") or hasattr(error, "last_attempt"):
            error = error.__cause__ or error
        said: str = self._redact(f"{type(error).__name__}: {error}")
        return " ".join(said.split())[:_MAX_FAILURE_CHARACTERS]


def _resume(pending: PendingEpisode, earlier: Transcript | None) -> Episode:
    """Rebuild an episode by replaying its accepted commits, and then the tries that were refused since."""
    episode = start_episode(parse_task(pending.task), pending.run.index.settings.mode)
    if earlier:
        for _ in range(earlier.episode.decisions):
            episode.commit(episode.recorded_commit(earlier.episode.submission))
        for turn in earlier.turns:
            if turn.decision == episode.decision and turn.accepted is False:
                episode.commit("")
    return episode
