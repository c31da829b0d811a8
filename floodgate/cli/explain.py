"""`floodgate explain`"""

from __future__ import annotations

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
from scoring.inputs import open_submissions, task_document
from sim.errors import InputError, located
from sim.io.documents import Document
from sim.schema import MODES, Mode
from sim.tasks import known_tasks, parse_task
from sim.units import units_of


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
                raise InputError(f"task_id: {job.task}" if job.submission else job.task)
            task = parse_task(job.task)
            if fields is None:
                prices = explain_task(task)
                return Item(prices.to_dict()), describe_task(prices, units_of(task.meta))
            episode = explain(task, fields)
            return Item(episode.to_dict()), describe(episode, units_of(task.meta))
    except FAULTS as fault:
        return Item.refused(job.task_id, fault), ""


def _jobs(
    submissions: str | None, tasks: str | None, task_ids: tuple[str, ...], mode: Mode | None
) -> list[_Job]:
    if submissions:
        entries, known = open_submissions(submissions, tasks, task_ids, mode)
        return [_Job(task_id, task_document(known, task_id), document) for task_id, document in entries]
    known = known_tasks(tasks)
    return [_Job(task_id, task_document(known, task_id), None) for task_id in task_ids]


@click.command()
@click.argument("submissions", required=False)
@click.option("--task", "task_ids", multiple=True, metavar="ID", help="Only this task. May be repeated.")
@click.option("--tasks", metavar="TASKS", help="A task file or shipped set. By default, all shipped sets.")
@click.option(
    "--mode", type=click.Choice(MODES, case_sensitive=False), help="The mode of a CSV plan.  [default: plan]"
)
@json_option
@jobs_option
@exit_on_fault()
def command(
    submissions: str | None,
    task_ids: tuple[str, ...],
    tasks: str | None,
    mode: Mode | None,
    as_json: bool,
    jobs: Workers,
) -> None:
    """Explain where SUBMISSIONS lost reward or, without any, what a --task turns on."""
    if not submissions and not task_ids:
        raise click.UsageError("give a file of submissions, or a --task")
    work = _jobs(submissions, tasks, task_ids, mode)
    with Progress("explanations", lambda: len(work)) as progress:
        report = Report(progress, (), as_json=as_json)
        for item, text in run_jobs(_explain, work, jobs):
            progress.advance()
            if text and not as_json:
                progress.echo(text + "\n")
            else:
                report.add(item)
    report.finish()
