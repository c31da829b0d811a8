"""`python -m scoring.grade`"""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import click

from oracle.cli.batch import (
    Item,
    Progress,
    Report,
    Workers,
    exit_on_fault,
    jobs_option,
    json_option,
    run_jobs,
    skip_last_collection,
)
from scoring.grading import Fault, grade_each, stale_reference
from scoring.inputs import Entry, open_submissions, task_document
from scoring.reward import Grade
from sim.errors import InputError, located
from sim.io.documents import Document
from sim.runs import read_submissions
from sim.schema import MODES, Mode
from sim.tasks import ShippedTasks, TaskFile, parse_task

_COLUMNS = (
    *("task_id", "id", "mode", "reward", "rho", "outcome_reward", "cost"),
    *("optimum", "lazy", "lazy_regret", "score", "violations", "breaches"),
)
_WINDOW = 4096  # submissions that are held at once, and sorted by task
_PLANS_PER_JOB = 256  # so many, once parsed, still fit the processor's cache


class _Job(NamedTuple):
    """Submissions to one task, each with its place in the input."""

    task: Document | str
    """The task, or why there is none."""
    entries: list[tuple[int, Document]]


def _jobs(submissions: Iterator[Entry], tasks: TaskFile | ShippedTasks, workers: Workers) -> Iterator[_Job]:
    """Submissions wait as text, and are parsed only when and where they are graded."""
    numbered = enumerate(submissions)
    while window := list(islice(numbered, _WINDOW)):
        groups: dict[tuple[str | None, bool], list[tuple[int, Document]]] = {}
        for order, (task_id, document) in window:
            likely_live = b'"live"' in document.text
            groups.setdefault((task_id, likely_live), []).append((order, document))
        for (task_id, likely_live), entries in groups.items():
            task = task_document(tasks, task_id)
            size = _live_per_job(len(window), workers) if likely_live else _PLANS_PER_JOB
            yield from (_Job(task, entries[first : first + size]) for first in range(0, len(entries), size))


def _live_per_job(waiting: int, workers: Workers) -> int:
    """How many live episodes make a job. More share their warm starts, but too many leave workers idle."""
    if workers == 1:
        return 8  # about a second's work, for the progress bar's sake
    return 64 if isinstance(workers, str) else max(8, min(64, waiting // (2 * workers)))


_parse_task = lru_cache(maxsize=32)(parse_task)


def _grade(job: _Job) -> list[tuple[int, Item]]:
    results: dict[int, Grade | Fault] = {}
    submissions, remark = {}, None
    for order, document in job.entries:
        try:
            submissions[order] = document.parse()
        except InputError as fault:
            results[order] = fault
    try:
        if isinstance(job.task, str):
            raise InputError(f"task_id: {job.task}")
        with located("its task"):
            task = _parse_task(job.task)
        remark = (stale := stale_reference(task)) and f"{job.task}: {stale}"
        results |= zip(submissions, grade_each(task, list(submissions.values())), strict=True)
    except InputError as fault:
        results |= dict.fromkeys(submissions, fault)

    def item(document: Document, result: Grade | Fault) -> Item:
        if isinstance(result, Exception):
            return Item.refused(document.peek("task_id"), f"{document}: {result}")
        return Item(result.to_dict(), remark)

    return [(order, item(document, results[order])) for order, document in job.entries]


def _in_order(batches: Iterable[list[tuple[int, Item]]], progress: Progress) -> Iterator[Item]:
    waiting: dict[int, Item] = {}
    due = 0
    for batch in batches:
        waiting |= batch
        while due in waiting:
            yield waiting.pop(due)
            due += 1
        progress.advance(len(batch))


@click.command()
@click.argument("submissions")
@click.option("--tasks", metavar="TASKS", help="A task file or shipped set. By default, all shipped sets.")
@click.option("--task", "task_id", metavar="ID", help="Only this task. A CSV plan needs it.")
@click.option(
    "--mode", type=click.Choice(MODES, case_sensitive=False), help="The mode of a CSV plan.  [default: plan]"
)
@json_option
@jobs_option
def command(
    submissions: str, tasks: str | None, task_id: str | None, mode: Mode | None, as_json: bool, jobs: Workers
) -> None:
    """Grade SUBMISSIONS: JSON, JSON Lines or a CSV plan, in a file or on standard input (-).

    A run's folder or index.json is graded again, by default on the tasks that it was made on.
    """
    skip_last_collection()
    # Looking for pydantic's plugins means reading every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(50_000)  # by default it would scan the parsed submissions' numbers again and again
    # Once glibc has freed one large block, it keeps freed memory, so each batch reuses that of the last.
    bytes(2**24)

    def count() -> int | None:
        """Only for a progress bar. A pipe cannot be read twice, so it goes uncounted."""
        if task_id or not Path(submissions).is_file():
            return None
        return sum(1 for _ in read_submissions(submissions)[0])

    with exit_on_fault():
        entries, known = open_submissions(submissions, tasks, [task_id] if task_id else [], mode)
        with Progress("submissions", count) as progress:
            report = Report(progress, _COLUMNS, as_json=as_json)
            for item in _in_order(run_jobs(_grade, _jobs(entries, known, jobs), jobs), progress):
                report.add(item)
        report.finish()


if __name__ == "__main__":
    # Import this module under its own name, as a worker cannot import the functions of `__main__`.
    import_module("scoring.grade").command(prog_name="python -m scoring.grade")
