"""How long the control room takes to answer, plots included: `python benchmarks/room.py`.

The server is a process of its own on loopback. Each page is timed to its last byte, beside the time that
Matplotlib takes for as many bare panels under its own layout engine.
"""

from __future__ import annotations

import html
import re
import subprocess
import sys
import time
from collections import defaultdict
from io import BytesIO
from statistics import median
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from matplotlib.figure import Figure

from oracle.table import format_table

FLOODS = "cumberland-2025-02-14-storm", "cumberland-2025-04-01-base", "cumberland-2025-04-03-half-full"
SUPPLIES = "task3_hard-0", "task3_hard-1", "task3_hard-2"
THINKING = 1.0  # seconds before a player's first move, in which the server solves the task


def bare_figure() -> float:
    started = time.perf_counter()
    figure = Figure(figsize=(14, 6), layout="constrained")
    for axes in figure.subplots(3, 4).flat:
        axes.plot(range(40))
    figure.savefig(BytesIO(), format="svg")
    return time.perf_counter() - started


def play(url: str, task: str, typed: dict[str, str], times: dict[str, list[float]], kind: str) -> None:
    opener = build_opener(ProxyHandler({}))

    def send(fields: dict[str, str]) -> tuple[str, float]:
        started = time.perf_counter()
        page = opener.open(f"{url}/play", urlencode({"task": task} | fields).encode()).read().decode()
        return page, time.perf_counter() - started

    page, seconds = send({})
    times[f"{kind}: first page"].append(seconds)
    time.sleep(THINKING)
    while 'id="reward"' not in page:
        [made] = re.findall(r'name="made" value="([^"]*)"', page)
        fields = typed | {"made": html.unescape(made)}
        times[f"{kind}: preview"].append(send(fields | {"do": "preview"})[1])
        page, seconds = send(fields | {"do": "commit"})
        last = 'id="reward"' in page
        times[f"{kind}: last commit, graded and explained" if last else f"{kind}: commit"].append(seconds)


def main() -> None:
    times: dict[str, list[float]] = defaultdict(list)
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            url = server.stderr.readline().split(" at ")[1].strip()
            for flood, supply in zip(FLOODS, SUPPLIES, strict=True):
                play(url, flood, {"r2-0": "4000"}, times, "flood")
                play(url, supply, {"t0-1": "0.03", "days": "40"}, times, "supply")
                times["Matplotlib, 12 bare panels"] += [bare_figure(), bare_figure()]
        finally:
            server.terminate()
    peer = median(times["Matplotlib, 12 bare panels"])
    rows = [
        {
            "page": name,
            "median s": median(each),
            "longest s": max(each),
            "of Matplotlib's": median(each) / peer,
        }
        for name, each in times.items()
    ]
    print(format_table(rows, list(rows[0])))


if __name__ == "__main__":
    main()
