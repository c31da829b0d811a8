"""Grading live episodes on one core, beside other tools: `python -m benchmarks.live`.

Every way grades the same episodes in a process of its own, and must give FloodGate's regrets.
Times are CPU seconds.
"""

from __future__ import annotations

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import floodgate
from benchmarks.measuring import noisy_optima, python, show
from floodgate.generator import GeneratedTasks
from sim.tasks import task_line

PARTS = "small", "large", "fresh"
NOISE = 0.1
OURS, TEXTBOOK = "FloodGate", "Textbook"


class Way(NamedTuple):
    tool: str
    parts: tuple[str, ...] = PARTS
    episodes: int = 64
    """The most that it grades of one task. A way that keeps nothing grades one episode on each basin."""


WAYS = {
    "floodgate": Way(OURS),
    "pyoptinterface": Way("PyOptInterface", episodes=16),
    "pyoptinterface:apart": Way("PyOptInterface", ("small", "large")),  # a model for each LP: best on repeats
    "linopy": Way("linopy", episodes=16),
    "rtc_tools": Way("RTC-Tools", ("small", "fresh"), episodes=1),
    "textbook": Way(TEXTBOOK, ("small",), episodes=1),
}
PEERS = list(WAYS)[1:]

Played = tuple[floodgate.FloodTask, list[dict[str, list[float]]]]
Episode = dict[str, Any]
"""What `benchmarks.playing` reports of one."""


def draw_basins(part: str, seed: int) -> list[list[Played]]:
    """For each basin, some solved tasks with their episodes."""
    rng = np.random.default_rng(seed)

    def generated(dams: int, basin: int, size: int) -> list[floodgate.Task]:
        return GeneratedTasks("flood", f"{seed}/{basin}", dams=dams, basins=1, yardstick="hold")[:size]

    if part == "large":
        basins, counts = [generated(14, basin, 1) for basin in range(2)], [4]
    else:
        counts, sample = [1, 1, 64] if part == "small" else [1], floodgate.load_tasks("flood-v1-sample")
        cumberland = [sample[index] for index in rng.permutation(len(sample))[: len(counts)]]
        basins = [cumberland, *(generated(4, basin, len(counts)) for basin in range(2))]
    return [
        [
            (task, list(map(task.network.by_dam, noisy_optima(task, NOISE, count, rng))))
            for task, count in zip(tasks, counts, strict=True)
        ]
        for tasks in basins
    ]


def play(way: str, played: list[Played], folder: Path) -> list[list[Episode]]:
    episodes, results = folder / "episodes", folder / "results"
    with episodes.open("w") as file:
        for task, made in played:
            print(json.dumps([json.loads(task_line(task)), made[: WAYS[way].episodes]]), file=file)
    python("-m", "benchmarks.playing", way, episodes, results)
    return json.loads(results.read_text())


def measure(
    part: str, way: str, basins: list[list[Played]], folder: Path
) -> Iterator[tuple[str, list[Episode]]]:
    """Each column's episodes, basin by basin."""
    if part == "fresh":
        for played in basins:
            [[episode]] = play(way, played, folder)
            yield "New process", [episode | {"seconds": episode["since start"]}]
        return
    tiny = GeneratedTasks("flood", dams=1, days=2, yardstick="hold")[0]  # it pays for the imports
    keeps, warm_up = WAYS[way].episodes > 1, (tiny, [tiny.reference.releases_cfs])
    _, *tasks = play(way, [warm_up, *(t for basin in basins for t in basin[: None if keeps else 1])], folder)
    if part == "large":
        for first, *later in tasks:
            yield from (("14 dams, first", [first]), ("14 dams, later", later))
    elif keeps:
        for first, second, third in zip(*[iter(tasks)] * 3, strict=True):
            yield from (("First on a basin", first), ("New task", second + third[:1]))
            yield from ((f"{count} to a task", third[:count]) for count in (16, 64) if count <= len(third))
    else:
        yield from (("First on a basin", first) for first in tasks)


def table(found: dict[str, dict[str, list[Episode]]]) -> list[dict[str, Any]]:
    """A tool with two designs has the better one in each column."""
    columns, seconds = found["floodgate"], defaultdict(dict)
    for way, own in found.items():
        for column, episodes in own.items():
            mean, row = np.mean([each["seconds"] for each in episodes]).item(), seconds[WAYS[way].tool]
            row[column] = min(mean, row.get(column, mean))
    ratios: dict[str, dict[str, str]] = defaultdict(dict)
    for column, ours in seconds[OURS].items():
        if peers := [
            row[column] for tool, row in seconds.items() if tool not in (OURS, TEXTBOOK) and column in row
        ]:
            ratios["Beside the fastest peer"][column] = f"**{min(peers) / ours:.1f}×**"
        if TEXTBOOK in seconds and not column.startswith(("14", "New process")):
            ratios["Beside the textbook way"][column] = f"{seconds[TEXTBOOK]['First on a basin'] / ours:.0f}×"
        share = np.mean([each["in HiGHS"] for each in columns[column]]) / ours
        ratios["Time inside HiGHS"][column] = f"{share:.0%}"
    rows = ratios | {f"{tool}, s": row for tool, row in seconds.items()}
    return [{"": name} | {column: row.get(column, "") for column in columns} for name, row in rows.items()]


@click.command()
@click.option(
    "--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS, help="Only this one."
)
@click.option("--peer", "peers", multiple=True, type=click.Choice([*PEERS, "none"]), default=PEERS)
@click.option("--seed", default=0, help="Draws the basins, the tasks and the episodes.")
def main(parts: tuple[str, ...], peers: tuple[str, ...], seed: int) -> None:
    found: dict[str, dict[str, list[Episode]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        basins = draw_basins(part, seed)
        for way in "floodgate", *(each for each in peers if each in WAYS and part in WAYS[each].parts):
            with tempfile.TemporaryDirectory() as folder:
                for column, episodes in measure(part, way, basins, Path(folder)):
                    found[way][column] += episodes
    for way, columns in found.items():
        for column, episodes in columns.items():
            theirs, ours = (
                [each["regrets"] for each in own] for own in (episodes, found["floodgate"][column])
            )
            np.testing.assert_allclose(
                theirs, ours, rtol=0, atol=1e-7 * np.max(ours), err_msg=f"{way}, {column}"
            )
    show(table(found))


if __name__ == "__main__":
    main()
