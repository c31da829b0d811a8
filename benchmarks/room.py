"""How quickly the control room follows a player, in headless Chromium: `python -m benchmarks.room`.

The server is a process of its own on loopback. A slider is timed from its move to the frame in which the
plots are redrawn, and to the graded preview. A page is timed until it has loaded. Beside these is the
server's CPU time, which other work on the machine disturbs less. The peer is Matplotlib, drawing as many
bare panels as a flood on the Cumberland has.
"""

from __future__ import annotations

import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import psutil
from matplotlib.figure import Figure
from playwright.sync_api import Page, sync_playwright

from benchmarks.measuring import show
from benchmarks.serving import serving

TASKS = {"Cumberland": "cumberland-2025-02-14-storm", "Cascade": "v2-cascade-0", "Supply": "task3_hard-0"}
THINKING = 1.5  # seconds before a player's move, in which the server solves ahead
PEER = "Matplotlib, 12 bare panels"

# Waits for the graded preview, and gives the seconds until the frame after the script first showed a reply.
MOVE = """async (slider, share) => {
    const { form } = slider, original = show, start = performance.now();
    const drawn = new Promise((done) => (show = (...reply) => {
        (show = original)(...reply);
        requestAnimationFrame(() => done(performance.now() - start));
    }));
    const graded = new Promise((done) =>
        new MutationObserver(() => form.ariaBusy === "false" && done()).observe(form, { attributes: true }));
    slider.value = share * slider.max;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    await graded;
    return (await drawn) / 1000;
}"""

seconds: dict[str, list[float]] = defaultdict(list)
cpu_seconds: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(name: str, process: psutil.Process) -> Iterator[None]:
    wall, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    yield
    seconds[name].append(time.perf_counter() - wall)
    cpu_seconds[name].append(sum(process.cpu_times()[:2]) - cpu)


def bare_figure() -> None:
    with timed(PEER, psutil.Process()):
        figure = Figure(figsize=(14, 6), layout="constrained")
        for axes in figure.subplots(3, 4).flat:
            axes.plot(range(40))
        figure.savefig(BytesIO(), format="svg")


def play(page: Page, server: psutil.Process, name: str) -> None:
    """A whole episode, with three moves of a slider before each commit."""
    page.goto(f"/play?task={TASKS[name]}")
    if page.locator("#days").count():
        page.fill("#days", "40")
    while not page.locator("#reward").count():
        time.sleep(THINKING)
        for share in 0.6, 0.2, 0.4:
            with timed(f"{name}: the graded preview follows", server):
                drawn = page.locator(".slider").first.evaluate(MOVE, share)
            seconds[f"{name}: plots follow a slider"].append(drawn)
        with timed(f"{name}: the page after a commit", server), page.expect_event("load"):
            page.click("#commit")


def main() -> None:
    if not (chromium := shutil.which("chromium")):
        print("No chromium on PATH, so the control room is not measured.")
        return
    with serving() as (pid, url), sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(base_url=url)
        for name in TASKS:
            play(page, psutil.Process(pid), name)
            bare_figure()
    rows = [
        {
            "what": name,
            "median s": np.median(each),
            "9 in 10 within": np.quantile(each, 0.9),
            "longest": max(each),
        }
        | ({"median CPU s": np.median(cpu_seconds[name])} if name in cpu_seconds else {})
        for name, each in sorted(seconds.items())
    ]
    show(rows)


if __name__ == "__main__":
    main()
