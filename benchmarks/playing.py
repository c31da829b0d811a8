"""One way of grading, in a process of its own, for `benchmarks.live`. It imports only what that way needs.

`python -m benchmarks.playing WAY EPISODES RESULTS`. Each line of EPISODES has a task and its episodes.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

Way = tuple[Callable[[dict[str, Any]], Any], Callable[[Any, dict[str, list[float]]], list[float]]]
"""What makes a task of its fields, and what gives the regrets of an episode's releases."""

in_highs = 0.0


def floodgate() -> Way:
    from highspy._core import _Highs

    from floodgate import grade
    from sim.tasks import as_task

    def timed(highs: _Highs, run: Callable[[_Highs], Any] = _Highs.run) -> Any:
        global in_highs
        start, status = time.thread_time(), run(highs)
        in_highs += time.thread_time() - start
        return status

    _Highs.run = timed
    return as_task, lambda task, releases: grade(task, {"mode": "live", "releases_cfs": releases}).regrets


def textbook() -> Way:
    import numpy as np

    from benchmarks.textbook import textbook_regrets
    from sim.tasks import as_task

    return as_task, lambda task, releases: textbook_regrets(task, np.array(list(releases.values())))


def peer(way: str) -> Way:
    from benchmarks.peers.matrix import Grader

    tool, _, apart = way.partition(":")
    return dict, Grader(import_module(f"benchmarks.peers.with_{tool}").Solver, apart=bool(apart))


def main(way: str, episodes_path: str, results_path: str) -> None:
    read, regrets_of = floodgate() if way == "floodgate" else textbook() if way == "textbook" else peer(way)
    results = []
    for fields, episodes in map(json.loads, Path(episodes_path).read_bytes().splitlines()):
        task = read(fields)
        results.append([])
        for releases in episodes:
            start, before = time.process_time(), in_highs
            regrets, end = regrets_of(task, releases), time.process_time()
            times = {"seconds": end - start, "since start": end, "in HiGHS": in_highs - before}
            results[-1].append({"regrets": regrets, **times})
    Path(results_path).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
