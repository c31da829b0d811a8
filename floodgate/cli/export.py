"""`floodgate export`"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import click

from oracle.cli.batch import (
    FAULTS,
    REFUSED,
    Progress,
    Workers,
    exit_on_fault,
    force_option,
    jobs_option,
    run_jobs,
)
from oracle.cli.table import printable
from sim.errors import InputError, counted, located
from sim.io.documents import Document
from sim.outputs import check_outputs
from sim.tasks import TaskFile, parse_task

if TYPE_CHECKING:
    from floodgate.training.rows import Row, RowMode


@click.command()
@click.argument("tasks")
@click.option(
    "--mode",
    type=click.Choice(["decision", "plan", "live"], case_sensitive=False),
    default="decision",
    show_default=True,
    help="A row for each live decision, for each whole plan, or for each episode with tools.",
)
@click.option("--demonstrations", is_flag=True, help="Add the oracle's reasons and answer to each row.")
@click.option("--verl", is_flag=True, help="Write the columns that verl reads.")
@click.option(
    "--out", required=True, metavar="FILE", help="Parquet if it ends in .parquet, and otherwise JSON Lines."
)
@force_option
@jobs_option
@exit_on_fault()
def command(
    tasks: str, mode: RowMode, demonstrations: bool, verl: bool, out: str, force: bool, jobs: Workers
) -> None:
    """Write the tasks of a file or set as rows for a trainer."""
    from floodgate.training.files import ROW_FILE, write_rows
    from floodgate.training.verl import verl_row

    if mode == "live" and (demonstrations or verl):
        raise InputError(
            "--demonstrations and --verl are for one reply a row, so give --mode decision or plan"
        )
    file = TaskFile(tasks)
    check_outputs([(out, ROW_FILE)], inputs=[file.path], force=force)
    written = refused = 0

    def rows() -> Iterator[Row]:
        nonlocal written, refused
        for made in results:
            if isinstance(made, Exception):
                progress.echo(f"error: {printable(str(made))}", err=True)
                refused, made = refused + 1, []
            for row in made:
                yield verl_row(row, written) if verl else row
                written += 1
            progress.advance()
        if not written:
            raise InputError(f"{out}: not written, as no task gave a row")

    with (
        Progress("tasks", lambda: len(file.documents)) as progress,
        closing(run_jobs(partial(_rows, mode, demonstrations), file.documents, jobs)) as results,
    ):
        write_rows(out, rows())
    click.echo(
        f"Wrote {counted(written, 'row')} of {counted(len(file.documents) - refused, 'task')} to {out}"
    )
    if refused:
        sys.exit(REFUSED)


def _rows(mode: RowMode, completed: bool, document: Document) -> list[Row] | Exception:
    from floodgate.training.rows import rows_of

    try:
        task = parse_task(document)
        with located(document):
            return list(rows_of(task, mode, completed=completed))
    except FAULTS as fault:
        return fault if isinstance(fault, InputError) else InputError(f"{document}: {fault}")
