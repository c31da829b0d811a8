"""`floodgate verify`"""

from __future__ import annotations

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
from scoring.verification import verify
from sim.errors import InputError, counted, located
from sim.io.documents import Document
from sim.tasks import TaskFile, parse_task


def _verify(document: Document) -> Item:
    try:
        task = parse_task(document)
        with located(document):
            if differences := verify(task):
                raise InputError("; ".join(differences))
    except FAULTS as fault:
        return Item.refused(document.peek("id"), fault)
    return Item({"task_id": task.id, "task_digest": task.digest, "verified": True})


@click.command()
@click.argument("tasks")
@json_option
@jobs_option
@exit_on_fault()
def command(tasks: str, as_json: bool, jobs: Workers) -> None:
    """Solve every reference of TASKS again from cold, replay its plan, and report any difference."""
    file, verified = TaskFile(tasks), 0
    with Progress("tasks", lambda: len(file.documents)) as progress:
        report = Report(progress, (), as_json=as_json)
        for item in run_jobs(_verify, file.documents, jobs):
            progress.advance()
            verified += "verified" in item.fields
            if as_json or "error" in item.fields:
                report.add(item)
    if not as_json:
        click.echo(f"{verified} of {counted(len(file.documents), 'reference')} verified")
    report.finish()
