"""One run from start to board, whoever plays it."""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from floodgate.runs.board import format_board
from floodgate.runs.comparison import compare
from floodgate.runs.folder import BOARD, Run, recording
from floodgate.runs.selection import Selection
from floodgate.runs.transcript import Transcript
from oracle.batch import Progress
from oracle.table import printable
from sim.files import write_text
from sim.runs import RunIndex, Settings

Keep: TypeAlias = Callable[[Transcript], None]
Player: TypeAlias = Callable[[Run, Selection, Keep], None]
"""Plays the episodes that a run lacks, and hands over each transcript as soon as it has it."""


def make_run(folder: Path, selection: Selection, settings: Settings, player: Player) -> Run:
    """Begin or resume a run. Failures go to standard error as they come, and so does the first refusal."""
    index = RunIndex(
        floodgate_version=version("floodgate-bench"), settings=settings, task_set=selection.describe(folder)
    )
    with recording(folder, index) as recorder:
        run, total, refusal_told = recorder.run, len(index.planned()), False
        with Progress(f"episodes of {printable(folder.name)}", lambda: len(run.remaining())) as progress:
            if done := total - len(run.remaining()):
                progress.echo(printable(f"note: {folder}: keeping {done} of {total} episodes"), err=True)

            def keep(transcript: Transcript) -> None:
                nonlocal refusal_told
                recorder.add(transcript)
                record = transcript.episode
                what = printable(f"{folder}: {record.task_id}, repeat {record.repeat}: {record.reason}")
                if record.ending == "failed":
                    progress.echo(f"error: {what}", err=True)
                elif record.ending == "refused" and not refusal_told:
                    progress.echo(f"note: {what}", err=True)
                    refusal_told = True
                progress.advance(record.ending != "interrupted")

            try:
                player(run, selection, keep)
            finally:
                write_text(folder / BOARD, format_board(compare([run])))
    return run
