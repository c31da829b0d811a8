"""How long the control room takes to answer, plots included: `python -m benchmarks.room`.

The server is a process of its own on loopback. Each page is timed to its last byte, and by the server's CPU
time, which other work on the machine disturbs less. Beside them is Matplotlib, drawing as many bare panels
as a flood page has, under its own layout engine.
"""

from __future__ import annotations

import html
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
from matplotlib.figure import Figure

from benchmarks.measuring import show
from benchmarks.serving import serving

FLOODS = "cumberland-2025-02-14-storm", "cumberland-2025-04-01-base", "cumberland-2025-04-03-half-full"
SUPPLIES = "task3_hard-0", "task3_hard-1", "task3_hard-2"
THINKING = 3.0  # seconds before a player's first move, in which the server solves the task
PEER = "Matplotlib, 12 bare panels"

times: dict[str, list[tuple[float, float]]] = defaultdict(list)


@contextmanager
def timed(name: str, process: psutil.Process) -> Iterator[None]:
    wall, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    yield
    times[name].append((time.perf_counter() - wall, sum(process.cpu_times()[:2]) - cpu))


def bare_figure() -> None:
    with timed(PEER, psutil.Process()):
        figure = Figure(figsize=(14, 6), layout="constrained")
        for axes in figure.subplots(3, 4).flat:
            axes.plot(range(40))
        figure.savefig(BytesIO(), format="svg")


def play(url: str, server: psutil.Process, kind: str, typed: dict[str, str]) -> None:
    """Ten commits, each after a preview."""

    def send(name: str, fields: dict[str, str]) -> str:
        with timed(f"{kind}: {name}", server):
            reply = build_opener(ProxyHandler({})).open(f"{url}/play", urlencode(fields).encode())
            return str(reply.read().decode())

    page = send("first page", {"task": typed["task"]})
    time.sleep(THINKING)
    for name in ["commit"] * 9 + ["last commit, graded and explained"]:
        [made] = re.findall(r'name="made" value="([^"]*)"', page)
        fields = typed | {"made": html.unescape(made)}
        send("preview", fields | {"do": "preview"})
        page = send(name, fields | {"do": "commit"})
    assert 'id="reward"' in page
    if kind == "supply":  # nothing of this one can be solved while the player thinks
        assert 'id="reward"' in send(
            "a year in one commit", typed | {"t1-0": "0.01", "days": "365", "do": "commit"}
        )


def main() -> None:
    with serving() as (pid, url):
        for flood, supply in zip(FLOODS, SUPPLIES, strict=True):
            play(url, psutil.Process(pid), "flood", {"task": flood, "r2-0": "4000"})
            play(url, psutil.Process(pid), "supply", {"task": supply, "t0-1": "0.03", "days": "40"})
            bare_figure()
            bare_figure()
    medians = {name: np.median(each, axis=0).tolist() for name, each in times.items()}
    rows = [
        {"page": name, "median s": wall, "longest s": max(times[name])[0], "median CPU s": cpu}
        | {"of Matplotlib's": cpu / medians[PEER][1]}
        for name, (wall, cpu) in medians.items()
    ]
    show(rows)


if __name__ == "__main__":
    main()
