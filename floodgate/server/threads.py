"""Where a session's work is done, so that the event loop stays free for the others."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sim.errors import InputError

Done = TypeVar("Done")

# More would only fight over Python's lock, and each thread that solves keeps a solver's memory.
SOLVERS = min(max(4, os.cpu_count() or 1), 8)
OTHERS = 4

_log = logging.getLogger(__name__)

# Each has its own queue, so that no quick step waits behind a grade, or the making of a task.
solvers = ThreadPoolExecutor(SOLVERS, "solver")
loaders = ThreadPoolExecutor(OTHERS, "loader")
others = ThreadPoolExecutor(OTHERS, "session")


async def in_thread(pool: ThreadPoolExecutor, work: Callable[[], Done]) -> Done:
    return await asyncio.get_running_loop().run_in_executor(pool, hide_internal_errors, work)


def hide_internal_errors(work: Callable[[], Done]) -> Done:
    """OpenEnv sends a client the text of any exception, and an unforeseen one might tell of the future."""
    try:
        return work()
    except InputError:
        raise
    except Exception:
        _log.exception("a session's request failed")
        raise RuntimeError("the server failed; its log says why") from None
