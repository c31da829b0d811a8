"""`floodgate check`"""

from __future__ import annotations

import sys

import click

from oracle.cli.batch import REFUSED, exit_on_fault
from oracle.cli.table import printable
from sim.schema import MODES, Mode


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--basin", metavar="BASIN.json", help="The basin of a record.  [default: basin.json beside it]")
@click.option("--tasks", metavar="TASKS", help="The tasks of a submission.  [default: all shipped sets]")
@click.option("--task", "task_id", metavar="ID", help="The task that a CSV plan is for.")
@click.option(
    "--mode", type=click.Choice(MODES, case_sensitive=False), default="plan", help="The mode of a CSV plan."
)
@exit_on_fault()
def command(
    files: tuple[str, ...], basin: str | None, tasks: str | None, task_id: str | None, mode: Mode
) -> None:
    """Explain what is wrong with a basin, record, forecast file, task or submission."""
    from floodgate.cli.checks.files import Context, check_file

    faulty = False
    for file in files:
        for level, text in check_file(file, Context(basin, tasks, task_id, mode)):
            faulty |= level == "error"
            click.echo(f"{level}: {printable(text)}", err=level == "error")
    if faulty:
        sys.exit(REFUSED)
