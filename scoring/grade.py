"""`python -m scoring.grade`"""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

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
)
from scoring.grading import Fault, grade_each, stale_reference
from scoring.reward import Grade
from sim.errors import InputError, located
from sim.io.documents import Document
from sim.runs import read_submissions
from sim.schema import MODES, Mode
from sim.tasks import ShippedTasks, TaskFile, known_tasks, parse_task

_COLUMNS = (
    *("task_id", "id", "mode", "reward", "rho", "cost"),
    *("optimum", "lazy", "lazy_regret", "score", "violations", "breaches"),
)
_WINDOW = 4096  # submissions that are held at once, and sorted by task
_PLANS_PER_JOB = 256  # parsed, they still fit the processor's cache


class _Job(NamedTuple):
    """Submissions to one task, each with its place in the input."""

    task: Document | str
    """The task, or why there is none."""
    entries: list[tuple[int, Document]]


def _jobs(documents: Iterator[Document], tasks: TaskFile | ShippedTasks, workers: Workers) -> Iterator[_Job]:
    """Submissions wait as text, and are parsed only when and where they are graded."""
    numbered = enumerate(documents)
    while window := list(islice(numbered, _WINDOW)):
        groups: dict[tuple[str | None, bool], list[tuple[int, Document]]] = {}
        for order, document in window:
            likely_live = b'"live"' in document.text
            groups.setdefault((document.peek("task_id"), likely_live), []).append((order, document))
        for (task_id, likely_live), entries in groups.items():
            try:
                task: Document | str = "should be a string" if task_id is None else tasks.find(task_id)
            except InputError as fault:
                task = str(fault)
            size = _live_per_job(len(window), workers) if likely_live else _PLANS_PER_JOB
            yield from (_Job(task, entries[first : first + size]) for first in range(0, len(entries), size))


def _live_per_job(waiting: int, workers: Workers) -> int:
    """A task's episodes stay together for their warm starts, unless that would leave workers idle."""
    if workers == 1:
        return 8  # about a second's work, for the progress bar's sake
    return 64 if isinstance(workers, str) else max(8, min(64, waiting // (2 * workers)))


_parse_task = lru_cache(maxsize=32)(parse_task)


def _grade(job: _Job) -> list[tuple[int, Item]]:
    results: dict[int, Grade | Fault] = {}
    submissions, remark = {}, None
    for order, document in job.entries:
        try:
            submissions[order] = _read(document)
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


def _read(document: Document) -> dict[str, Any]:
    fields = document.parse()
    if fields.get("task_id") is None:
        raise InputError("task_id: missing")
    return fields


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
@click.option("--task", "task_id", metavar="ID", help="Read SUBMISSIONS as a CSV plan for this task.")
@click.option(
    "--mode", type=click.Choice(MODES, case_sensitive=False), help="Of a CSV plan.  [default: plan]"
)
@json_option
@jobs_option
def command(
    submissions: str, tasks: str | None, task_id: str | None, mode: Mode | None, as_json: bool, jobs: Workers
) -> None:
    """Grade SUBMISSIONS: a JSON object, a JSON array or JSON Lines, in a file or on standard input (-).

    A run's folder or index.json is graded again, by default on the tasks that it was made on.
    """
    # Looking for pydantic's plugins means reading every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(50_000)  # by default it would scan the parsed submissions' numbers again and again
    bytes(2**24)  # once glibc has freed a large block, it keeps each batch's memory for the next

    def count() -> int | None:
        return sum(1 for _ in read_submissions(submissions)[0]) if Path(submissions).is_file() else None

    with exit_on_fault():
        if not task_id and (mode or submissions.lower().endswith(".csv")):
            raise InputError(f"{submissions}: a CSV plan needs --task ID; JSON names its own task and mode")
        documents, tasks_of_run = (iter(()), None) if task_id else read_submissions(submissions)
        known = known_tasks(tasks or tasks_of_run)
        if task_id:
            from sim.flood.csv_plans import plan_document

            documents = iter([plan_document(submissions, parse_task(known.find(task_id)), mode or "plan")])
        with Progress("submissions", (lambda: 1) if task_id else count) as progress:
            report = Report(progress, _COLUMNS, as_json=as_json)
            for item in _in_order(run_jobs(_grade, _jobs(documents, known, jobs), jobs), progress):
                report.add(item)
        report.finish()


if __name__ == "__main__":
    # Under its own name, as a worker cannot import the functions of `__main__`.
    import_module("scoring.grade").command(prog_name="python -m scoring.grade")
