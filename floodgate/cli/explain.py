"""`floodgate explain`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import click

from oracle.cli.batch import (
    FAULTS,
    Item,
    Progress,
    Report,
    Workers,
    exit_on_fault,
    jobs_option,
    json_option,
    run_jobs,
)
from sim.errors import InputError, located
from sim.io.documents import Document, read_documents
from sim.tasks import ShippedTasks, TaskFile, known_tasks, parse_task


class _Job(NamedTuple):
    task_id: str | None
    task: Document | str
    """The task, or why there is none."""
    submission: Document | None


def _explain(job: _Job) -> tuple[Item, str]:
    from floodgate.review.explanations import describe, describe_task
    from scoring.explanation import explain, explain_task

    try:
        with located(job.submission or "--task"):
            fields: dict[str, Any] | None = job.submission.parse() if job.submission else None
            if isinstance(job.task, str):
                raise InputError(job.task)
            task = parse_task(job.task)
            if fields is None:
                prices = explain_task(task)
                return Item(prices.to_dict()), describe_task(prices)
            episode = explain(task, fields)
            return Item(episode.to_dict()), describe(episode)
    except FAULTS as fault:
        return Item.refused(job.task_id, fault), ""


def _jobs(
    submissions: str | None, task_ids: tuple[str, ...], tasks: TaskFile | ShippedTasks
) -> Iterator[_Job]:
    wanted: list[tuple[str | None, Document | None]] = [(task_id, None) for task_id in task_ids]
    if submissions:
        given = [(document.peek("task_id"), document) for document in read_documents(submissions)]
        wanted = [each for each in given if not task_ids or each[0] in task_ids]
        if not wanted:
            raise InputError(f"{submissions}: holds no submission to {', '.join(task_ids)}")
    for task_id, submission in wanted:
        try:
            yield _Job(
                task_id, tasks.find(task_id) if task_id else "task_id: missing, or not a name", submission
            )
        except InputError as fault:
            yield _Job(task_id, str(fault), submission)


@click.command()
@click.argument("submissions", required=False)
@click.option("--task", "task_ids", multiple=True, metavar="ID", help="Only this task. May be repeated.")
@click.option("--tasks", metavar="TASKS", help="A task file or shipped set. By default, all shipped sets.")
@json_option
@jobs_option
@exit_on_fault()
def command(
    submissions: str | None, task_ids: tuple[str, ...], tasks: str | None, as_json: bool, jobs: Workers
) -> None:
    """Explain where SUBMISSIONS lost reward or, without any, what a --task turns on."""
    if not submissions and not task_ids:
        raise click.UsageError("give a file of submissions, or a --task")
    work = list(_jobs(submissions, task_ids, known_tasks(tasks)))
    with Progress("explanations", lambda: len(work)) as progress:
        report = Report(progress, (), as_json=as_json)
        for item, text in run_jobs(_explain, work, jobs):
            progress.advance()
            if text and not as_json:
                progress.echo(text + "\n")
            else:
                report.add(item)
    report.finish()
