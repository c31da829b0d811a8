"""Writing generated tasks to a file."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial

from floodgate.builder.sets import finish
from floodgate.generator.source import GeneratedTasks
from floodgate.supply.shipped import finished
from oracle.batch import Progress, Workers, run_jobs
from sim.files import PathLike, writing
from sim.flood.task import FloodTask
from sim.tasks import task_line


def write_generated(
    tasks: GeneratedTasks, indices: range, out: PathLike, *, baselines: bool = False, jobs: Workers = 1
) -> Counter[str]:
    """Write those of the tasks, one at a time. Returns how often each reason made one be drawn again."""
    redraws: Counter[str] = Counter()
    work = partial(_line, replace(tasks, solved=not baselines), baselines)
    with Progress("tasks", lambda: len(indices)) as progress, writing(out) as file:
        for line, reasons in run_jobs(work, indices, jobs):
            file.write(line)
            redraws.update(reasons)
            progress.advance()
    return redraws


def _line(tasks: GeneratedTasks, baselines: bool, index: int) -> tuple[bytes, dict[str, int]]:
    task = tasks[index]
    if baselines:
        task = finish(task) if isinstance(task, FloodTask) else finished(task)
    return task_line(task), (task.meta or {})["redraws"]
