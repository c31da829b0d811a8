"""Steps a second through OpenEnv's client, beside an empty environment: `python benchmarks/server.py`.

Every server is a process of its own on loopback, with the same uvicorn settings, and gets the same action.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import socket
import time
from contextlib import AsyncExitStack
from typing import Any

from openenv.core import GenericEnvClient
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app

from floodgate import load_task
from floodgate.server import create_app
from floodgate.server.listening import listen, run, url_of
from oracle.table import format_table

TASK = "task3_hard-0"
CLIENTS = {1: 4, 16: 1}  # how many at once, and the episodes that each plays in a round
ROUNDS = 15


class Transfers(Action):
    transfers: Any = None


class Empty(Environment):
    """As `openenv init` lays one out, with nothing in it. OpenEnv runs its steps in a thread."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def reset(self, seed: Any = None, episode_id: Any = None, **_: Any) -> Observation:
        return Observation()

    def step(self, action: Action, timeout_s: Any = None, **_: Any) -> Observation:
        return Observation(reward=0.0)


class EmptyAsync(Empty):
    """Without the thread: the protocol's own ceiling."""

    async def step_async(self, action: Action, timeout_s: Any = None, **_: Any) -> Observation:
        return self.step(action)


SERVERS = {"empty environment": Empty, "FloodGate supply": None, "empty, with no thread": EmptyAsync}


def serve(name: str, listener: socket.socket) -> None:
    empty = SERVERS[name]
    run(
        create_fastapi_app(empty, Transfers, Observation, 64) if empty else create_app("supply-v1"),
        [listener],
    )


async def rates(urls: dict[str, str], clients: int, episodes: int) -> dict[str, float]:
    """Each server's best round, resets and grading included. They take turns, as the machine may be busy."""
    task = load_task(TASK)
    size = task.network.size
    action = {"transfers": [[0.01 * (1 + i + j) for j in range(size)] for i in range(size)]}

    async def play(env: GenericEnvClient) -> None:
        for _ in range(episodes):
            await env.reset(task_id=TASK)
            for _ in range(task.horizon):
                result = await env.step(action)
            assert not result.observation.get("task_id") or result.observation["grade"]["rho"] is not None

    best = dict.fromkeys(urls, 0.0)
    async with AsyncExitStack() as stack:
        envs = {
            name: [await stack.enter_async_context(GenericEnvClient(url, 120)) for _ in range(clients)]
            for name, url in urls.items()
        }
        for _ in range(ROUNDS):
            for name in urls:
                start = time.perf_counter()
                await asyncio.gather(*map(play, envs[name]))
                best[name] = max(
                    best[name], clients * episodes * task.horizon / (time.perf_counter() - start)
                )
    return best


def main() -> None:
    listeners = {name: listen("127.0.0.1", 0) for name in SERVERS}
    for name, listener in listeners.items():
        multiprocessing.Process(target=serve, args=(name, listener), daemon=True).start()
    urls = {name: url_of(listener) for name, listener in listeners.items()}
    rows = []
    for clients, episodes in CLIENTS.items():
        best = asyncio.run(rates(urls, clients, episodes))
        for name, rate in best.items():
            share = f"{rate / best['empty environment']:.0%}"
            rows.append(
                {"server": name, "clients": clients, "steps a second": round(rate), "of empty": share}
            )
    print(format_table(rows, ["server", "clients", "steps a second", "of empty"]))


if __name__ == "__main__":
    main()
