"""Make a shipped set from a fresh seed: `python -m floodgate.generator.shipped NAME`.

A released set never changes, so this refuses to replace one. The seed is not kept.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import click

from floodgate.agents.archives import ARCHIVES
from floodgate.agents.baselines import with_baselines
from floodgate.basins import Basin
from floodgate.episodes.scoring_terms import is_ranked_by_outcome
from floodgate.generator.seeds import Key, new_seed
from floodgate.generator.source import GeneratedTasks
from floodgate.records.cumberland import record_basin
from oracle.cli.batch import Progress, Workers, exit_on_fault, jobs_option, run_jobs
from sim.errors import InputError
from sim.io.files import writing
from sim.tasks import Task, task_line

RAW_BASINS = 4
ARCHIVED_STORMS = 100

_HARD = GeneratedTasks(split="test", difficulty="hard", days=8)


def _cumberland() -> Basin:
    """Without its operating limits, which keep releases so low that the gauges' room would seldom matter."""
    basin = record_basin()
    return basin.with_places(dam.model_copy(update={"operating": {}}) for dam in basin.dams)


class ShippedSet(NamedTuple):
    tasks: int
    tiers: Callable[[], dict[str, GeneratedTasks]]
    turns: tuple[str, ...]
    """The tiers take these turns, two tasks each, so that the first tasks and an audit's halves have all."""


def _test_tiers() -> dict[str, GeneratedTasks]:
    return {
        "cumberland": replace(_HARD, basin=_cumberland(), draw_prices=True, yardstick="solver"),
        "cascade": replace(_HARD, dams=(8, 16), yardstick="solver"),
    }


_RAW = replace(_HARD, days=6, dams=(3, 4), basins=RAW_BASINS, draw_prices=True, raw_forecasts=True)
SETS = {
    # Strong models come close to solving four dams, and differ most on large rivers.
    "flood-v2-test": ShippedSet(120, _test_tiers, ("cumberland", *["cascade"] * 4)),
    "flood-v2-raw": ShippedSet(200, lambda: {"raw": _RAW}, ("raw",)),
}


class Edition(NamedTuple):
    """One drawing of a set. Its mark is random, and tells nothing of its seed."""

    name: str
    seed: str
    mark: str

    def task(self, index: int) -> Task:
        """Without its baselines."""
        _, tiers, turns = SETS[self.name]
        *earlier, tier = islice(cycle(turns), index // 2 + 1)
        tasks, number = tiers()[tier], 2 * earlier.count(tier) + index % 2
        task = replace(tasks, seed=self.seed, name=f"v2-{tier}")[number]
        meta = {
            "tier": tier,
            "canary": f"Benchmark data, never to be trained on. FloodGate canary {self.mark}",
        }
        if tasks.raw_forecasts:
            basin = number % RAW_BASINS
            meta |= {"tier": f"river-{basin + 1}", "archive": self._archive_name(basin)}
        return task.model_copy(update={"meta": (task.meta or {}) | meta})

    def line(self, index: int) -> bytes:
        """Baselines are stored as rewards, which would mislead where tasks are ranked by the outcome."""
        task = self.task(index)
        return task_line(task if is_ranked_by_outcome(task, "live") else with_baselines(task))

    def write_archives(self, folder: Path) -> None:
        for tasks in SETS[self.name].tiers().values():
            for basin in range(RAW_BASINS if tasks.raw_forecasts else 0):
                floods, key = replace(tasks, seed=self.seed).floods(basin), Key(self.seed)
                folder.mkdir(exist_ok=True)
                archive = floods.archive(key.child("archive", basin), tasks.difficulty, ARCHIVED_STORMS)
                archive.write(folder / f"{self._archive_name(basin)}.npz")

    def _archive_name(self, basin: int) -> str:
        return f"river-{basin + 1}-{self.mark[:8]}"


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(SETS)))
@click.option("--out", type=Path, metavar="FOLDER", help="[default: tasks/NAME]")
@jobs_option
@exit_on_fault()
def main(name: str, out: Path | None, jobs: Workers) -> None:
    folder, count = out or Path("tasks") / name, SETS[name].tasks
    if (path := folder / "tasks.jsonl.gz").exists():
        raise InputError(f"{path}: exists already: give --out another folder")
    folder.mkdir(parents=True, exist_ok=True)
    edition = Edition(name, new_seed(), str(uuid.uuid4()))
    edition.write_archives(folder / ARCHIVES)
    with Progress("tasks", lambda: count) as progress, writing(path) as file:
        for line in run_jobs(edition.line, range(count), jobs):
            file.write(line)
            progress.advance()


if __name__ == "__main__":
    main()
