"""Steps a second through OpenEnv's client, beside an empty environment: `python -m benchmarks.server`.

Every server is a process of its own on loopback, and gets the same actions.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import uvicorn
from openenv.core import GenericEnvClient
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app

from floodgate import load_task
from floodgate.server import create_app
from floodgate.server.listening import listen, run, url_of
from oracle.cli.table import format_table

TASK = load_task("task3_hard-0")
SIZE = TASK.network.size
ACTION = {"transfers": [[0.01 * (1 + i + j) for j in range(SIZE)] for i in range(SIZE)]}
ROUNDS = 25

Round = Callable[[], int]
"""Plays whole episodes, the reset and the grade included, and says how many steps that was."""


class Transfers(Action):
    transfers: Any = None


class Empty(Environment):
    """As `openenv init` lays one out, with nothing in it."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def reset(self, seed: Any = None, episode_id: Any = None, **_: Any) -> Observation:
        return Observation()

    def step(self, action: Action, timeout_s: Any = None, **_: Any) -> Observation:
        return Observation(reward=0.0)


class EmptyAsync(Empty):
    """OpenEnv runs `step` in a thread, and this without one."""

    async def step_async(self, action: Action, timeout_s: Any = None, **_: Any) -> Observation:
        return self.step(action)


def empty(listener: socket.socket) -> None:
    app = create_fastapi_app(Empty, Transfers, Observation, 64)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


def ceiling(listener: socket.socket) -> None:
    run(create_fastapi_app(EmptyAsync, Transfers, Observation, 64), [listener])


def floodgate(listener: socket.socket) -> None:
    run(create_app("supply-v1"), [listener])


PEER = "empty environment"
CASES: dict[str, tuple[Callable[[socket.socket], None], dict[str, Any]]] = {
    PEER: (empty, {}),
    "FloodGate": (floodgate, {"task_id": TASK.id}),
    "FloodGate, briefings=False": (floodgate, {"task_id": TASK.id, "briefings": False}),
    "empty, no thread or compression": (ceiling, {}),
}


@contextmanager
def blocking(url: str, options: dict[str, Any]) -> Iterator[Round]:
    def play() -> int:
        env.reset(**options)
        results = [env.step(ACTION).reward for _ in range(TASK.horizon)]
        assert not options or results[-1] >= 0.2  # only a whole, legal episode earns this
        return TASK.horizon

    with GenericEnvClient(url, 120).sync() as env:
        yield play


@contextmanager
def awaiting(clients: int, url: str, options: dict[str, Any]) -> Iterator[Round]:
    envs = [GenericEnvClient(url, 120) for _ in range(clients)]

    async def play(env: GenericEnvClient) -> int:
        await env.reset(**options)
        results = [(await env.step(ACTION)).reward for _ in range(TASK.horizon)]
        assert not options or results[-1] >= 0.2
        return TASK.horizon

    async def on_all(work: Callable[[GenericEnvClient], Any]) -> list[Any]:
        return await asyncio.gather(*map(work, envs))

    with asyncio.Runner() as runner:
        yield lambda: sum(runner.run(on_all(play)))
        runner.run(on_all(GenericEnvClient.close))


CLIENTS = {"1 sync": blocking, "1 async": partial(awaiting, 1), "8 async": partial(awaiting, 8)}


def best_rates(rounds: dict[str, Round]) -> dict[str, float]:
    """They take turns, and each keeps its best round, as the machine may be busy."""
    best = dict.fromkeys(rounds, 0.0)
    for _ in range(ROUNDS):
        for name, play in rounds.items():
            start = time.perf_counter()
            best[name] = max(best[name], play() / (time.perf_counter() - start))
    return best


def main() -> None:
    urls = {}
    for serve in (empty, floodgate, ceiling):
        listener = listen("127.0.0.1", 0)
        multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
        urls[serve] = url_of(listener)
    rows: dict[str, dict[str, str]] = {name: {"steps a second": name} for name in CASES}
    for column, connect in CLIENTS.items():
        with ExitStack() as stack:
            best = best_rates(
                {name: stack.enter_context(connect(urls[s], options)) for name, (s, options) in CASES.items()}
            )
        for name, rate in best.items():
            rows[name][column] = f"{rate:,.0f} ({rate / best[PEER]:.0%})"
    print(format_table(list(rows.values()), ["steps a second", *CLIENTS]))


if __name__ == "__main__":
    main()
