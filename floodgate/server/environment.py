"""One session: an episode behind OpenEnv's `reset`, `step` and `state`."""

from __future__ import annotations

import asyncio
import random
from functools import partial
from importlib.metadata import metadata
from typing import Any
from uuid import uuid4

from openenv.core.env_server import Environment, ListToolsObservation, Observation
from openenv.core.env_server.types import EnvironmentMetadata

from floodgate.episodes import MAX_REFUSALS, Episode, start_episode
from floodgate.server import tools
from floodgate.server.access import Access, request_has_token
from floodgate.server.catalog import Catalog
from floodgate.server.messages import FloodGateAction, FloodGateObservation, FloodGateState, Start
from floodgate.server.threads import hide_internal_errors, in_thread, loader_pool, solver_pool, step_pool
from scoring.workers import Graders
from sim.errors import InputError, located
from sim.tasks import Task

NAME = "floodgate"


class FloodGateEnvironment(Environment[FloodGateAction, Observation, FloodGateState]):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(
        self, catalog: Catalog, access: Access, in_play: dict[object, str], graders: Graders | None
    ) -> None:
        """The shared `in_play` holds the task of each unfinished episode, which the room withholds."""
        super().__init__()
        self._catalog, self._access, self._in_play, self._graders = catalog, access, in_play, graders
        self._lock = asyncio.Lock()  # tool calls over HTTP may come at the same time
        self._closed = False
        self._set_episode(None, Start())

    def _set_episode(self, episode: Episode | None, start: Start) -> None:
        self._episode, self._briefings, self._steps = episode, start.briefings, 0
        self._episode_id = start.episode_id or str(uuid4())
        self._grade: dict[str, Any] | None = None
        if episode:
            self._in_play[id(self)] = episode.task.id
        else:
            self._in_play.pop(id(self), None)

    def reset(self, /, seed: int | None = None, episode_id: str | None = None, **options: Any) -> Observation:
        """Begin an episode. If it cannot begin, the one under way goes on."""
        catalog = self._visible_tasks(options.pop("token", None))
        return self._begin(*self._choose_task(catalog, {"seed": seed, "episode_id": episode_id, **options}))

    async def reset_async(
        self, /, seed: int | None = None, episode_id: str | None = None, **options: Any
    ) -> Observation:
        catalog = self._visible_tasks(options.pop("token", None))
        arguments = {"seed": seed, "episode_id": episode_id, **options}
        async with self._lock:
            task, start = await in_thread(loader_pool, partial(self._choose_task, catalog, arguments))
            return await in_thread(
                step_pool if task.fresh_reference else solver_pool, partial(self._begin, task, start)
            )

    def _visible_tasks(self, token: object = None) -> Catalog:
        """The session keeps no token from a reset, or an agent that is handed it could reset again."""
        has_token = request_has_token.get() or self._access.accepts(token)
        return self._catalog if has_token else self._catalog.without_token

    def _choose_task(self, catalog: Catalog, arguments: dict[str, Any]) -> tuple[Task, Start]:
        self._check_open()
        with located("reset"):
            start = Start.model_validate(arguments)
        if start.task_id is not None:
            return catalog.load(start.task_id), start
        seed = random.getrandbits(63) if start.seed is None else start.seed
        return catalog.pick(seed, start.split, start.mode), start

    def _begin(self, task: Task, start: Start) -> Observation:
        with located("reset"):
            episode = start_episode(task, start.mode)
        first = FloodGateObservation(
            text=episode.briefing() if start.briefings else "", **episode.observation()
        )
        self._set_episode(episode, start)
        return first

    def step(self, action: FloodGateAction, timeout_s: float | None = None, **_: Any) -> Observation:
        episode = self._episode
        if action.type == "list_tools":
            return ListToolsObservation(tools=tools.list_tools(episode))
        if episode is None:
            self._check_open()
            raise InputError(
                "no episode is under way: call reset first. An episode lasts as long as its WebSocket, "
                "which the server closes when it is left idle"
            )
        fields: dict[str, Any]
        if action.tool_name is None:
            turn = episode.commit(action.answer)
            fields = {
                "text": episode.reply_to(turn) if self._briefings else turn.message,
                "accepted": turn.accepted,
            }
        else:
            decision, refusals = episode.decision, episode.refusals
            reply = tools.call_tool(episode, action.tool_name, action.arguments or {})
            accepted = True if episode.decision > decision else False if episode.refusals > refusals else None
            fields = {"text": reply, "accepted": accepted, "tool_name": action.tool_name, "result": reply}
        self._steps += 1
        reward = 0.0
        if self._grade is None and episode.done:  # the reward is paid only once
            # Without stored answers, each worker would solve again what this process has solved.
            if self._graders and episode.is_slow_to_grade and episode.task.fresh_reference:
                episode.grade(self._graders.grade)
            self._grade, reward = episode.result(), episode.reward()
            self._in_play.pop(id(self), None)
        return FloodGateObservation(
            reward=reward, done=episode.done, grade=self._grade, **fields, **episode.observation()
        )

    async def step_async(
        self, action: FloodGateAction, timeout_s: float | None = None, **_: Any
    ) -> Observation:
        async with self._lock:
            episode, step = self._episode, partial(self.step, action)
            if episode is None or action.type == "list_tools":
                return hide_internal_errors(step)
            if _may_end_episode(episode) and action.tool_name != "simulate":
                return await in_thread(solver_pool if episode.is_slow_to_grade else step_pool, step)
            if episode.is_quick_to_commit(action.answer):
                return hide_internal_errors(step)
            return await in_thread(step_pool, step)

    @property
    def state(self) -> FloodGateState:
        if (episode := self._episode) is None:
            return FloodGateState()
        return FloodGateState(
            episode_id=self._episode_id,
            step_count=self._steps,
            task_id=episode.task.id,
            mode=episode.mode,
            decision=episode.decision,
            decisions=episode.decisions,
            done=self._grade is not None,
            grade=self._grade,
        )

    def close(self) -> None:
        self._closed = True
        self._set_episode(None, Start())

    def _check_open(self) -> None:
        # OpenEnv gives away the place of a session that only polls its state, yet leaves its socket open.
        if self._closed:
            raise InputError("this session was left idle and has lost its place: connect again")

    @property
    def mcp_client(self) -> tools.McpClient:
        return tools.McpClient(self.step_async)

    def get_metadata(self) -> EnvironmentMetadata:
        project = metadata("floodgate-bench")
        return EnvironmentMetadata(name=NAME, description=project["Summary"], version=project["Version"])

    # OpenEnv calls the methods below for its HTTP routes that list tasks.

    def list_splits(self) -> list[str]:
        return list(self._visible_tasks().splits)

    def list_tasks(self, split: str) -> list[Any]:
        return self._visible_tasks().listing(split)

    def num_tasks(self, split: str) -> int:
        return len(self.list_tasks(split))

    def get_task(self, split: str, index: int) -> Any:
        return self.list_tasks(split)[index]

    def get_task_range(self, split: str, start: int | None = None, stop: int | None = None) -> list[Any]:
        return self.list_tasks(split)[start:stop]


def _may_end_episode(episode: Episode) -> bool:
    """Whether the next commit could be the last, in which case it also has to be graded."""
    return episode.decision + 1 == episode.decisions or episode.refusals + 1 == MAX_REFUSALS
