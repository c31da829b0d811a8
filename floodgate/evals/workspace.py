"""What a model has on the code track: Inspect's Python tool, and files of all that it may know."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync
from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, execute_tools
from inspect_ai.tool import ToolCall, ToolDef, ToolInfo, python
from inspect_ai.util import SandboxUnavailableError, sandbox

from floodgate.agents.archives import archive_file
from floodgate.episodes import Episode, start_episode
from floodgate.evals.sandboxes import check_sandbox
from floodgate.runs.transcript import TranscriptTurn
from sim.runs import has_outcome

PYTHON = "python"
CALLS = 20
"""Of the Python tool, for each decision."""
SECONDS = 120
"""For each call."""
OBSERVATION, ARCHIVE = "observation.json", "archive.npz"

_FLOOD_FIELDS = (
    "In it, scenarios.inflow_cfs and scenarios.local_cfs are [place][scenario][steps from now], and "
    "past_releases_cfs ends with the latest. network.steps, network.gauge_steps and a cost's level that is a "
    "list count from the task's start, and step is now. A route's weights are the shares that arrive after "
    "0, 1, 2… steps."
)
_ARCHIVE_FIELDS = (
    f"{ARCHIVE} holds this basin's past forecasts and what followed them: forecast_cfs[issue, scenario, "
    "place, lead], observed_cfs[issue, place, lead], places and step_hours. A dam's flow is its inflow, and "
    "a gauge's its local flow."
)


class Workspace:
    """One episode's use of the current sandbox. Files last from one decision to the next."""

    def __init__(self, episode: Episode, task_file: Path, *, unisolated: bool) -> None:
        self._episode, self._task_file, self._unisolated = episode, task_file, unisolated
        self._first: dict[str, Any] = {}
        self._scored_by_outcome = has_outcome(episode.task.kind, episode.mode)
        self._archive = archive_file(episode.task)
        self._tool = python(timeout=SECONDS)
        self.calls_left = CALLS

    def tool_info(self) -> ToolInfo:
        tool = ToolDef(self._tool)
        return ToolInfo(name=tool.name, description=tool.description, parameters=tool.parameters)

    def instructions(self) -> str:
        sentences = [
            f"The {PYTHON} tool runs your code, with NumPy, SciPy and highspy and no network: {CALLS} calls "
            f"for each decision, of up to {SECONDS} s each. Code cannot commit, so give your answer "
            "yourself. Files that you save in the working folder last to the episode's end, though this "
            f"conversation does not. There, {OBSERVATION} holds the decision at hand in full."
        ]
        if self._episode.task.kind == "flood":
            sentences.append(_FLOOD_FIELDS)
        if self._archive:
            sentences.append(_ARCHIVE_FIELDS)
        if self._scored_by_outcome:
            sentences.append("As you have code, your score is the outcome: the cost on the real flows.")
        return " ".join(sentences)

    async def prepare(self, earlier: Sequence[TranscriptTurn] = ()) -> None:
        """Check a new sandbox and fill it. Earlier turns' code runs again, to restore the files it saved."""
        await check_sandbox(self._task_file, unisolated=self._unisolated)
        if self._archive:
            await sandbox().write_file(ARCHIVE, await run_sync(self._archive.read_bytes))
        replay = await run_sync(start_episode, self._episode.task, self._episode.mode)
        # A supply task states its config only in the first observation, and each file must stand alone.
        self._first, submission = await run_sync(replay.observation), self._episode.submission()
        for turn in earlier:
            if code := [use.arguments for use in turn.tool_calls if use.name == PYTHON and use.ran]:
                while replay.decision < turn.decision:
                    await run_sync(replay.commit, replay.recorded_commit(submission))
                await self._show(replay)
                for arguments in code:
                    await self._execute(ToolCall("again", PYTHON, json.loads(arguments)))

    async def begin_decision(self) -> None:
        self.calls_left = CALLS
        await self._show(self._episode)

    async def run(self, call: ToolCall) -> str:
        """Spend a call. An error in the code is its result, but a sandbox that is gone is raised."""
        self.calls_left -= 1
        return await self._execute(call)

    async def _show(self, episode: Episode) -> None:
        fields = self._first | await run_sync(episode.observation)
        if self._scored_by_outcome:
            fields["ranked_by"] = "outcome"
        await sandbox().write_file(OBSERVATION, json.dumps(fields))

    async def _execute(self, call: ToolCall) -> str:
        done = await execute_tools([ChatMessageAssistant(content="", tool_calls=[call])], [self._tool])
        [result] = done.messages
        assert isinstance(result, ChatMessageTool)
        if result.error and result.error.type == "sandbox_unavailable":
            raise SandboxUnavailableError(result.error.message)
        error = f"\nError: {result.error.message}" if result.error else ""
        return f"{result.text}{error}".strip() or "The code printed nothing."
