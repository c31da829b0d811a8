"""`python -m oracle.solve`"""

from __future__ import annotations

import gc
from contextlib import closing, nullcontext
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import click

from oracle.cli.batch import (
    FAULTS,
    Item,
    Progress,
    Report,
    Workers,
    defer_parts_of_numpy,
    exit_on_fault,
    force_option,
    jobs_option,
    json_option,
    run_jobs,
    skip_last_collection,
)
from oracle.errors import SolverError
from oracle.solution import solve, with_reference
from sim.errors import InputError, located
from sim.io.documents import Document
from sim.io.files import together, writing
from sim.outputs import CSV_PLAN, TASK_FILE, Output, check_outputs
from sim.schema import MODES, Mode
from sim.tasks import TaskFile, parse_task, task_line

_COLUMNS = ("task_id", "mode", "optimum", "lazy", "lazy_regret", "replayed", "exact")


class _Job(NamedTuple):
    document: Document
    mode: Mode
    exact: bool
    rewrite: bool
    export: bool


class _Solved(NamedTuple):
    item: Item
    line: bytes | None = None
    """The task's new line, if the file is being written again."""
    lps: dict[str, bytes] | None = None
    """Its MPS files by name, if they were asked for."""


def _solve(job: _Job) -> _Solved:
    try:
        task = parse_task(job.document)
        with located(job.document):
            solution = solve(task, job.mode, exact=job.exact)
            line = task_line(with_reference(task, solution)) if job.rewrite else None
    except FAULTS as fault:
        place = f"{job.document}: " if isinstance(fault, SolverError) else ""
        return _Solved(Item.refused(job.document.peek("id"), f"{place}{fault}"))
    if not job.export:
        return _Solved(Item(solution.to_dict()), line)

    from oracle.mps import mps_files

    return _Solved(Item(solution.to_dict()), line, mps_files(task, solution))


def _write_lps(folder: str, lps: dict[str, bytes]) -> None:
    with together(*(Path(folder, name) for name in lps)):
        for name, text in lps.items():
            with writing(Path(folder, name)) as file:
                file.write(text)


@click.command()
@click.argument("tasks")
@click.option(
    "--task", "task_ids", multiple=True, metavar="ID", help="Solve only this task. May be repeated."
)
@click.option("--mode", type=click.Choice(MODES, case_sensitive=False), default="plan", show_default=True)
@click.option("--exact", is_flag=True, help="For supply tasks, also find the best plan that can be played.")
@json_option
@click.option("--out", metavar="FILE", help="Write the tasks again, with their references filled in.")
@click.option("--mps", metavar="DIR", help="Write the LPs to this folder, as MPS files.")
@click.option("--csv", metavar="FILE", help="Write one flood task's releases as a CSV plan.")
@force_option
@jobs_option
@exit_on_fault()
def command(
    tasks: str,
    task_ids: tuple[str, ...],
    mode: Mode,
    exact: bool,
    as_json: bool,
    out: str | None,
    mps: str | None,
    csv: str | None,
    force: bool,
    jobs: Workers,
) -> None:
    """Solve TASKS: a task file, or the name of a shipped set."""
    defer_parts_of_numpy()
    skip_last_collection()
    gc.set_threshold(50_000)  # importing the solver makes many objects, and no garbage
    file = TaskFile(tasks)
    selected = file.ordinals(task_ids) if task_ids else range(len(file.documents))
    others: list[Output] = [(csv, CSV_PLAN)]
    if mps:
        from oracle.mps import mps_outputs

        others += mps_outputs(mps, task_ids or file.ids)
    # Only --out may be the task file itself, as it writes every task of it again.
    check_outputs([(out, TASK_FILE)], force=force)
    check_outputs(others, inputs=[file.path, out], force=force)
    if csv and len(selected) > 1:
        raise InputError("--csv: holds the plan of one task: choose it with --task")
    work = (_Job(file.documents[ordinal], mode, exact, bool(out), bool(mps)) for ordinal in selected)
    with (
        Progress("tasks", lambda: len(selected)) as progress,
        writing(out) if out else nullcontext() as copy,
        closing(run_jobs(_solve, work, jobs)) as results,
    ):
        report = Report(progress, _COLUMNS, as_json=as_json)
        solved = 0
        for task_id in task_ids:
            if task_id not in file:
                report.add(Item.refused(task_id, f"--task: {file.unknown(task_id)}"))
        for ordinal in range(len(file.documents)) if copy else selected:
            line = None
            if ordinal in selected:
                item, line, lps = next(results)
                if mps and lps:
                    _write_lps(mps, lps)
                if csv and "error" not in item.fields:
                    from sim.flood.csv_plans import write_plan

                    write_plan(csv, parse_task(file.documents[ordinal]), item.fields)
                solved += "error" not in item.fields
                report.add(item)
                progress.advance()
            if copy:
                copy.write(line or file.documents[ordinal].as_line())
        if out and not solved:
            raise InputError(f"{out}: not written, as no task was solved")
    report.finish()


if __name__ == "__main__":
    # Import this module under its own name, as a worker cannot import the functions of `__main__`.
    import_module("oracle.solve").command(prog_name="python -m oracle.solve")
