"""Choosing each run's folder, so that an interrupted run resumes and a finished one is never shown as new.

Equal settings do not mean an equal player: an agent's weights, or the model behind a name, may have changed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from floodgate.runs.folder import already_finished, earlier_run
from floodgate.runs.running import PlannedRun
from sim.errors import InputError


def in_default_folder(plan: PlannedRun) -> PlannedRun:
    """Resume the latest unfinished run of this plan, or else take the next of NAME, NAME@2, NAME@3…"""
    first, index = plan.folder, plan.new_index()
    pattern = re.compile(rf"{re.escape(first.name)}(?:@(\d+))?")
    taken = {int(m[1] or 1): path for path in first.parent.glob("*") if (m := pattern.fullmatch(path.name))}
    unfinished = []
    for number, folder in taken.items():
        with suppress(InputError):  # The folder holds another run, or something else, and is left alone.
            if (earlier := earlier_run(folder, index)) and not earlier.finished:
                unfinished.append((earlier.played, number))
    if unfinished:
        return plan._replace(folder=taken[max(unfinished)[1]])
    return plan._replace(folder=first.with_name(f"{first.name}@{max(taken) + 1}")) if taken else plan


def still_to_play(plans: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Check the folders that the user named, before anything is written.

    A finished run is refused. Only when the command resumes another agent's run is it left out instead,
    because the interrupted command itself may have finished it.
    """
    earlier = [earlier_run(plan.folder, plan.new_index()) for plan in plans]
    finished = [run.folder for run in earlier if run and run.finished]
    if finished and not any(run and not run.finished for run in earlier):
        raise already_finished(finished[0])
    return [plan for plan in plans if plan.folder not in finished]
