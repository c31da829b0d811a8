"""Writing generated tasks to a file."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from floodgate.agents.baselines import with_baselines
from floodgate.generator.source import GeneratedTasks
from oracle.cli.batch import FAULTS, Progress, Workers, run_jobs
from oracle.cli.table import printable
from sim.errors import located
from sim.io.files import PathLike, writing
from sim.tasks import task_line


class Written(NamedTuple):
    tasks: int
    redraws: Counter[str]
    """How often each reason made a task be drawn again."""


def write_generated(
    tasks: GeneratedTasks, indices: range, out: PathLike, *, baselines: bool = False, jobs: Workers = 1
) -> Written:
    """Write those of the tasks, one at a time. One that cannot be made is reported and left out.

    If that is the very first, the settings are taken to be at fault, and nothing is written.
    """
    written, redraws = 0, Counter[str]()
    work = partial(_line, replace(tasks, solved=not baselines), baselines)
    with Progress("tasks", lambda: len(indices)) as progress, writing(out) as file:
        for made in run_jobs(work, indices, jobs):
            if not isinstance(made, Exception):
                file.write(made[0])
                redraws.update(made[1])
                written += 1
            elif written:
                progress.echo(f"error: {printable(str(made))}", err=True)
            else:
                raise made
            progress.advance()
    return Written(written, redraws)


def _line(tasks: GeneratedTasks, baselines: bool, index: int) -> tuple[bytes, dict[str, int]] | Exception:
    try:
        with located(f"task {index}"):
            task = tasks[index]
            if baselines:
                task = with_baselines(task)
    except FAULTS as fault:
        return fault
    return task_line(task), (task.meta or {})["redraws"]
