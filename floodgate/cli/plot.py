"""`floodgate plot`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from oracle.cli.batch import exit_on_fault, force_option
from sim.io.files import STANDARD_INPUT
from sim.outputs import FileKind, check_outputs, opening
from sim.schema import MODES, Mode

# What Matplotlib puts near the start of a PNG, an SVG and a PDF. A photograph or a paper has none of them.
_PLOT_MARKS = (b"Software\0Matplotlib", b'<g id="figure_1">', b"%PDF-1.4\n%\xac\xdc \xab\xba")
_PLOT = FileKind("a plot", lambda path: any(mark in opening(path)[:2048] for mark in _PLOT_MARKS))


@click.command()
@click.argument("submissions", required=False)
@click.option("--out", required=True, metavar="FILE", help="The picture: a .png, .svg or .pdf file.")
@click.option("--task", "task_id", metavar="ID", help="The task, unless SUBMISSIONS holds just one.")
@click.option("--id", "label", metavar="ID", help="The submission with this id or, in a run, this repeat.")
@click.option("--tasks", metavar="TASKS", help="A task file or shipped set. By default, all shipped sets.")
@click.option("--agent", metavar="NAME", help="Let this built-in agent play the task.")
@click.option(
    "--mode", type=click.Choice(MODES, case_sensitive=False), help="The mode of an agent or a CSV plan."
)
@click.option("--place", "only", multiple=True, metavar="ID", help="Only this dam or gauge. May be repeated.")
@click.option("--decision", type=click.IntRange(0), metavar="K", help="The forecast at decision K, from 0.")
@click.option("--thorough", is_flag=True, help="Let the oracle and the baselines play even a large task.")
@click.option("--network", is_flag=True, help="The task's dams and gauges.")
@click.option("--board", is_flag=True, help="SUBMISSIONS is a run, or a folder of runs: plot their board.")
@force_option
@exit_on_fault()
def command(out: str, force: bool, **options: Any) -> None:
    """Draw a graded episode of SUBMISSIONS or of an --agent or, with neither, a --task's forecast."""
    if options["board"] and not options["submissions"]:
        raise click.UsageError("--board needs a run, or a folder of runs")
    if not (options["submissions"] or options["task_id"]):
        raise click.UsageError("give a file of submissions, or a --task")
    if options["submissions"] and options["agent"]:
        raise click.UsageError("give a file of submissions or an --agent, not both")
    from floodgate import plots
    from floodgate.plots.figures import format_of

    format_of(out)
    check_outputs([(out, _PLOT)], inputs=[options["submissions"], options["tasks"]], force=force)
    plots.save(_figure(**options), out)


def _figure(
    submissions: str | None,
    task_id: str | None,
    label: str | None,
    tasks: str | None,
    agent: str | None,
    mode: Mode | None,
    only: tuple[str, ...],
    decision: int | None,
    thorough: bool,
    network: bool,
    board: bool,
) -> Any:
    from floodgate import plots
    from floodgate.review.endings import ending
    from floodgate.review.reviews import baseline
    from floodgate.review.submissions import read_submission, run_at
    from floodgate.runs import load_run
    from sim.runs import indexes_under
    from sim.tasks import load_task

    task: Any
    submission: dict[str, Any] | None
    if submissions and board:
        return plots.board([load_run(index) for index in indexes_under(Path(submissions))])
    if submissions:
        task, submission = read_submission(submissions, tasks, task_id, mode, label)
    else:
        task = load_task(task_id or "", tasks)
        submission = baseline(task, agent, mode) if agent else None
    if network:
        return plots.network(task)
    if submission is None or decision is not None:
        return plots.forecast(task, decision or 0, submission, only=only)
    name, ended = agent or str(submission.get("id") or Path(submissions or "").name), []
    if submissions and (run := run_at(submissions)):
        repeat = submission.get("id")
        name = f"{run.label}, repeat {repeat}" if repeat else run.label
        ended = ending(run.records.get((task.id, repeat or 1)))
    name = "submission" if name == STANDARD_INPUT else name
    return plots.episode(task, submission, name=name, only=only, thorough=thorough, notes=ended[:1])
