"""Playing episodes with a baseline, the record's operator, or a user's function."""

from __future__ import annotations

import hashlib
import importlib
import inspect
import pkgutil
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from floodgate.agents import SUPPLY_AGENTS
from floodgate.agents.baselines import flood_agents
from floodgate.episodes import Episode, start_episode
from floodgate.runs.running import PendingEpisode
from floodgate.runs.secrets import Redactor
from floodgate.runs.selection import Selection, distinct
from floodgate.runs.transcript import Transcript, TranscriptTurn, transcript_of
from oracle.cli.batch import Workers, run_jobs
from sim.errors import InputError, unknown
from sim.io.documents import Document
from sim.kinds import for_kind
from sim.runs import Settings
from sim.schema import digest_of
from sim.tasks import parse_task

OPERATOR = "operator"
BASELINES = "baselines"

_MAX_SHOWN_CHARACTERS = 2000  # A refused answer that is not text is cut to this in the transcript.

_AGENTS: dict[str, Callable[[Any, str], Callable[..., Any]]] = {
    "flood": lambda task, name: flood_agents(task)[name],
    "supply": lambda task, name: SUPPLY_AGENTS[name](),
}
"""For each kind of task, how to get a built-in agent for one episode."""

_imported_for: dict[str, str] = {}
"""For each user's agent that this process has played, the id of the latest command that used it."""
_importing = threading.Lock()


def baselines(selection: Selection) -> list[str]:
    """The built-in agents that can play these tasks."""
    first, *others = (task.baselines for task in selection.tasks.values())
    shared = [name for name in first if all(name in names for names in others)]
    return [*shared, *[OPERATOR] * bool(selection.with_operator().tasks)]


def prepare_agent(name: str, selection: Selection) -> tuple[Selection, dict[str, Any]]:
    """The tasks that the agent plays, and its part of the settings. Refuses a name that finds no agent."""
    if ":" in name:
        return selection, {"agent": name, "agent_digest": _source_digest(_import(name))}
    if name == OPERATOR:
        selection = selection.with_operator()
        if not (operators := [task.operator for task in selection.tasks.values() if task.operator]):
            raise InputError("--agent: none of these tasks holds the releases of a record")
        return selection, {
            "agent": name,
            "agent_digest": digest_of(operator.digest for operator in operators),
            "agent_provenance": distinct(operator.provenance for operator in operators),
        }
    if name not in (known := baselines(selection)):
        what = unknown(f"{selection.kind} agent", name, [*known, BASELINES])
        raise InputError(f"--agent: {what}; your own is named module:function")
    return selection, {"agent": name}


def play_agents(pending: Sequence[PendingEpisode], workers: Workers = 1) -> None:
    """Play the episodes. Each is saved as it ends, so a kill loses none that waited behind a slow one."""
    command_id = uuid.uuid4().hex
    jobs = [_Job(each.run.index.settings, each.task, each.repeat, command_id) for each in pending]
    for number, transcript in run_jobs(
        _play_numbered, enumerate(jobs), workers if jobs else 1, in_order=False
    ):
        pending[number].keep(transcript)


class _Job(NamedTuple):
    settings: Settings
    task: Document
    repeat: int
    command_id: str


def _play_numbered(job: tuple[int, _Job]) -> tuple[int, Transcript]:
    return job[0], _play(job[1])


def _play(job: _Job) -> Transcript:
    episode, turns, redact = start_episode(parse_task(job.task), job.settings.mode), [], Redactor()
    started = time.monotonic()
    try:
        with redirect_stdout(sys.stderr):  # Standard output is kept for the board.
            _reload_if_stale(job.settings.agent or "", job.command_id)
            decide = _decider(job.settings.agent or "", episode)
            while not episode.done:
                decision, answer = episode.decision, decide()
                turn = episode.commit(answer.model_dump() if isinstance(answer, BaseModel) else answer)
                said = (
                    answer
                    if isinstance(answer, str)
                    else ""
                    if turn.accepted
                    else repr(answer)[:_MAX_SHOWN_CHARACTERS]
                )
                reply, message = redact((said, turn.message))
                turns.append(
                    TranscriptTurn(decision=decision, reply=reply, accepted=turn.accepted, message=message)
                )
        return transcript_of(episode, job.repeat, turns, time.monotonic() - started)
    except (Exception, SystemExit) as error:
        failure = redact(_describe(error))
        return transcript_of(episode, job.repeat, turns, time.monotonic() - started, failure=failure)


def _reload_if_stale(name: str, command_id: str) -> None:
    """A cluster's worker outlives a command, and would otherwise keep the old code and weights."""
    if ":" not in name:
        return
    with _importing:
        if _imported_for.get(name, command_id) != command_id and (
            module := sys.modules.get(_module_name(name))
        ):
            importlib.reload(module)
        _imported_for[name] = command_id


def _module_name(agent: str) -> str:
    return agent.rpartition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def _decider(name: str, episode: Episode) -> Callable[[], Any]:
    task = episode.task
    if name == OPERATOR:
        return lambda: episode.recorded_commit((task.meta or {})["operator"])
    agent = _import(name) if ":" in name else for_kind(_AGENTS, task, "a baseline")(task, name)
    return lambda: episode.ask(agent)


def _import(name: str) -> Callable[..., Any]:
    """Import `module:function`, where the module may lie in the current folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    function = name.rpartition(":")[2]
    try:
        with redirect_stdout(sys.stderr):
            agent = pkgutil.resolve_name(f"{_module_name(name)}:{function}")
    except (Exception, SystemExit) as error:
        raise InputError(f"--agent: {name} cannot be imported: {Redactor()(_describe(error))}") from None
    if not callable(agent):
        raise InputError(f"--agent: {name} is not a function")
    return agent


def _source_digest(agent: Callable[..., Any]) -> str | None:
    """Hash the file that defines the agent, so that a run does not resume with an agent that was edited."""
    file = getattr(inspect.getmodule(getattr(agent, "func", agent)), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:32] if file and Path(file).is_file() else None


def _describe(error: BaseException) -> str:
    """Name the exception, and the last line of the user's own code in its traceback."""
    here = Path.cwd()
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(here)
        and "site-packages" not in frame.filename
        and frame.filename != __file__
    ]
    where = f" ({Path(frames[-1].filename).relative_to(here)}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}".removesuffix(": ") + where
