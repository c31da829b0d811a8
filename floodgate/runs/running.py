"""Making runs, for agents and models alike: open the folders, play what is missing, write the boards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, TypeAlias

from floodgate.runs.board import format_board
from floodgate.runs.comparison import compare
from floodgate.runs.folder import BOARD, Recorder, Run, recording
from floodgate.runs.selection import Selection
from floodgate.runs.transcript import Transcript
from oracle.cli.batch import Progress
from oracle.cli.table import printable
from sim.io.documents import Document
from sim.io.files import write_text
from sim.runs import RunIndex, Settings


class PlannedRun(NamedTuple):
    folder: Path
    selection: Selection
    settings: Settings

    @property
    def documents(self) -> list[Document]:
        return [task.document for task in self.selection.tasks.values()]

    def new_index(self) -> RunIndex:
        task_set = self.selection.describe()
        return RunIndex(
            floodgate_version=version("floodgate-bench"), settings=self.settings, task_set=task_set
        )


class PendingEpisode(NamedTuple):
    """An episode that a run still lacks."""

    run: Run
    task_id: str
    repeat: int
    task: Document
    keep: Callable[[Transcript], None]
    """Saves the episode's transcript. Call it as soon as there is one, from one thread at a time."""


Player: TypeAlias = Callable[[Sequence[PendingEpisode]], None]


def make_runs(plans: Sequence[PlannedRun], player: Player) -> list[Run]:
    """Begin or resume the runs. They are played together, so that workers start only once."""
    with ExitStack() as stack:
        recorders = [
            stack.enter_context(recording(plan.folder, plan.new_index(), plan.documents)) for plan in plans
        ]
        runs, pending = [recorder.run for recorder in recorders], []
        progress = stack.enter_context(Progress("episodes", lambda: sum(len(r.remaining()) for r in runs)))
        for plan, recorder, run in zip(plans, recorders, runs, strict=True):
            stack.callback(_write_board, run)
            keep, total = _keeper(recorder, progress), len(run.index.planned())
            if done := total - len(run.remaining()):
                progress.echo(printable(f"note: {run.folder}: keeping {done} of {total} episodes"), err=True)
            pending += [
                PendingEpisode(run, *key, plan.selection.tasks[key[0]].document, keep)
                for key in run.remaining()
            ]
        player(pending)
    return runs


def _write_board(run: Run) -> None:
    write_text(run.folder / BOARD, format_board(compare([run])))


def _keeper(recorder: Recorder, progress: Progress) -> Callable[[Transcript], None]:
    """Make the function that saves a transcript, and reports failures and the first ending by refusals."""
    refusal_reported = False

    def keep(transcript: Transcript) -> None:
        nonlocal refusal_reported
        recorder.add(transcript)
        record = transcript.episode
        what = printable(f"{recorder.run.folder}: {record.task_id}, repeat {record.repeat}: {record.reason}")
        if record.ending == "failed":
            progress.echo(f"error: {what}", err=True)
        elif record.ending == "refused" and not refusal_reported:
            progress.echo(f"note: {what}", err=True)
            refusal_reported = True
        progress.advance(record.ending != "interrupted")

    return keep
