"""`floodgate audit`"""

from __future__ import annotations

import json
import sys

import click

from oracle.cli.batch import Progress, Workers, exit_on_fault, jobs_option

HOLE_FOUND = 1


@click.command()
@click.argument("tasks")
@click.option(
    "--live",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    metavar="N",
    help="Play the live tricks on this many tasks. With 0, no episode is graded.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1, 10_000),
    default=25,
    show_default=True,
    metavar="N",
    help="The rounds of each search for a schedule.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every task's figures.")
@jobs_option
@exit_on_fault()
def command(tasks: str, live: int, rounds: int, as_json: bool, jobs: Workers) -> None:
    """Find what a lazy or cheating agent can get from a flood set.

    TASKS is a task file or shipped set. The exit status is 1 if a check fails.
    """
    from floodgate.audit import audit
    from floodgate.audit.run import FileTasks

    audited = FileTasks(tasks)
    with Progress("tasks", lambda: len(audited)) as progress:
        found = audit(audited, live=live, rounds=rounds, jobs=jobs, advance=progress.advance)
    click.echo(json.dumps(found.to_dict()) if as_json else found)
    if found.failed:
        click.echo(f"{len(found.failed)} of {len(found.checks)} checks failed", err=True)
        sys.exit(HOLE_FOUND)
