"""Supply steps a second, beside an empty OpenEnv environment: `python -m benchmarks.server`.

Each server is a process of its own on loopback, and gets the same actions from OpenEnv's clients.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import socket
import time
from contextlib import AsyncExitStack
from typing import Any

import uvicorn
from openenv.core import GenericEnvClient
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app

from benchmarks.measuring import show
from benchmarks.serving import serving
from floodgate import load_task
from floodgate.server.listening import listen, url_of

TASK = load_task("task3_hard-0")
SIZE = TASK.network.size
ACTION = {"transfers": [[0.01 * (1 + i + j) for j in range(SIZE)] for i in range(SIZE)]}
ROUNDS = 8


class Transfers(Action):
    transfers: Any = None


class Empty(Environment):
    """As `openenv init` lays one out, with nothing in it."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def reset(self, seed: Any = None, episode_id: Any = None, **_: Any) -> Observation:
        return Observation()

    def step(self, action: Action, timeout_s: Any = None, **_: Any) -> Observation:
        return Observation(reward=1.0)


def serve_empty(listener: socket.socket) -> None:
    app = create_fastapi_app(Empty, Transfers, Observation, 64)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


async def play(env: GenericEnvClient) -> None:
    await env.reset(task_id=TASK.id)
    rewards = [(await env.step(ACTION)).reward for _ in range(TASK.horizon)]
    assert rewards[-1] >= 0.2  # only a whole, legal episode earns this


async def rates(urls: dict[str, str], clients: int) -> dict[str, Any]:
    """The servers take turns, and each keeps its best round, as the machine may be busy."""
    best, envs = dict.fromkeys(urls, 0.0), {}
    async with AsyncExitStack() as stack:
        for name, url in urls.items():
            envs[name] = [await stack.enter_async_context(GenericEnvClient(url, 120)) for _ in range(clients)]
        for name in [*urls] * ROUNDS:
            start = time.perf_counter()
            await asyncio.gather(*map(play, envs[name]))
            best[name] = max(best[name], clients * TASK.horizon / (time.perf_counter() - start))
    return {"Clients": clients} | best


if __name__ == "__main__":
    listener = listen("127.0.0.1", 0)
    multiprocessing.Process(target=serve_empty, args=(listener,), daemon=True).start()
    with serving("--tasks", "supply-v1", "--no-room") as (_, ours):
        urls = {"FloodGate, steps a second": ours, "An empty environment": url_of(listener)}
        show([asyncio.run(rates(urls, clients)) for clients in (1, 8)])
