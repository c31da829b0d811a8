"""Where a session's work is done, so that the event loop stays free for the others."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sim.errors import InputError

Result = TypeVar("Result")

# More threads would only compete for Python's lock, and each thread that solves keeps a solver's memory.
SOLVER_THREADS = min(max(4, os.cpu_count() or 1), 8)
OTHER_THREADS = 4
# Sessions take a third of an episode's time, so their one process keeps about two workers busy, and each
# worker's caches can take 300 MB.
MAX_JOBS = 2

_log = logging.getLogger(__name__)

# Each pool has its own queue, so that a quick step never waits for a grade or for a task to load.
solver_pool = ThreadPoolExecutor(SOLVER_THREADS, "solver")
loader_pool = ThreadPoolExecutor(OTHER_THREADS, "loader")
step_pool = ThreadPoolExecutor(OTHER_THREADS, "session")


def default_jobs() -> int:
    """How many processes should grade: one for each core that this one may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_JOBS)


async def in_thread(pool: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(pool, hide_internal_errors, work)


def hide_internal_errors(work: Callable[[], Result]) -> Result:
    """OpenEnv sends a client the text of any exception, and an unforeseen one might tell of the future."""
    try:
        return work()
    except InputError:
        raise
    except Exception:
        _log.exception("a session's request failed")
        raise RuntimeError("the server failed; its log says why") from None
