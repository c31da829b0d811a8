"""Grades made in worker processes, for a program whose threads would compete for Python's lock."""

from __future__ import annotations

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from typing import Any

from cachetools import LRUCache, cached
from pydantic_core import from_json

from oracle.cli.workers import Pool, started
from oracle.errors import SolverError
from scoring.grading import grade
from scoring.reward import Grade
from sim.tasks import Task, as_task

CACHE_BYTES = 4 * 2**20
"""How much JSON a worker's parsed tasks may stand for."""

_log = logging.getLogger(__name__)


class Graders:
    """Any thread may use it. Workers start when they are first needed, and hold nothing but caches."""

    def __init__(self, count: int) -> None:
        self._count, self._lock, self._stack = count, threading.Lock(), ExitStack()
        self._pool: Pool | None = None

    def grade(self, task: Task, submission: Mapping[str, Any]) -> Grade:
        """If no worker can start, or one dies, the grade is made here. The next one tries new workers."""
        job, pool, future = (task.model_dump_json(exclude_none=True), submission), None, None
        try:
            with self._lock:
                pool = self._pool = self._pool or self._stack.enter_context(started(self._count))
                future = pool.submit(_grade, job)
            graded: Grade = future.result()
        except (BrokenExecutor, OSError, SolverError) as fault:
            if future and not isinstance(fault, BrokenExecutor):  # the grade's own fault
                raise
            _log.error("grading without a worker process: %s", fault)
            self._end(pool)
            return grade(task, submission)
        return graded

    def close(self) -> None:
        self._end(self._pool)

    def _end(self, pool: Pool | None) -> None:
        with self._lock:
            if pool is self._pool:  # or another thread has already replaced it
                self._pool = None
                self._stack.close()


def _grade(job: tuple[str, Mapping[str, Any]]) -> Grade:
    return grade(_parsed(job[0])[0], job[1])


@cached(LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry[1]))
def _parsed(text: str) -> tuple[Task, int]:
    return as_task(from_json(text)), len(text)
