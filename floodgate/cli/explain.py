"""`floodgate explain`"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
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
    submission: Document | None = None
    endings: Mapping[int, list[str]] = {}
    """For a run, why each repeat of this task stopped early."""


def _explain(job: _Job, as_json: bool) -> Item | str:
    """The figures, or a refusal; or else the words."""
    from floodgate.review.explanations import describe, describe_task
    from floodgate.review.reviews import review_of
    from scoring.explanation import explain, explain_task

    try:
        with located(job.submission or "--task"):
            fields: dict[str, Any] | None = job.submission.parse() if job.submission else None
            if isinstance(job.task, str):
                raise InputError(f"task_id: {job.task}" if job.submission else job.task)
            task = parse_task(job.task)
            if fields is None:
                prices = explain_task(task)
                return Item(prices.to_dict()) if as_json else describe_task(prices, units_of(task.meta))
            if as_json:
                return Item(explain(task, fields).to_dict())
            ending = job.endings.get(fields.get("id", 1), []) if job.endings else []
            return describe(review_of(task, fields), ending)
    except FAULTS as fault:
        return Item.refused(job.task_id, fault)


def _jobs(
    submissions: str | None, tasks: str | None, task_ids: tuple[str, ...], mode: Mode | None
) -> list[_Job]:
    if not submissions:
        known = known_tasks(tasks)
        return [_Job(task_id, task_document(known, task_id)) for task_id in task_ids]
    from floodgate.review.endings import ending
    from floodgate.review.submissions import run_at

    entries, known = open_submissions(submissions, tasks, task_ids, mode)
    endings: dict[str | None, dict[int, list[str]]] = defaultdict(dict)
    for record in run.episodes if (run := run_at(submissions)) else ():
        endings[record.task_id][record.repeat] = ending(record)
    return [_Job(name, task_document(known, name), document, endings[name]) for name, document in entries]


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
        for result in run_jobs(partial(_explain, as_json=as_json), work, jobs):
            progress.advance()
            if isinstance(result, str):
                progress.echo(result + "\n")
            else:
                report.add(result)
    report.finish()
