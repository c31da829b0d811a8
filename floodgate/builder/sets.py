"""Solving built tasks, and writing them as a set."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from floodgate.agents.baselines import with_baselines
from floodgate.agents.inflation import inflation
from floodgate.agents.yardstick import YardstickName, with_yardstick, yardstick_is_legal
from oracle.cli.batch import FAULTS, Item, Progress, Report, run_jobs
from oracle.solution import solve
from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.io.documents import read_documents
from sim.io.files import PathLike, together, writing
from sim.outputs import FileKind
from sim.schema import MODES, Mode
from sim.tasks import task_line

_COLUMNS = ("task_id", "optimum", "lazy", "lazy_regret")


def has_recorded_releases(task: FloodTask) -> bool:
    """Whether the operator's releases that come with the task are the record's, and not a rule's."""
    return _is_from_record((task.meta or {}).get("operator"))


def _is_from_record(operator: object) -> bool:
    return isinstance(operator, dict) and operator.get("source") == "record"


def _holds_recorded_releases(path: Path) -> bool:
    """An agent's submissions have the same shape, but not this `meta`."""
    return all(_is_from_record(document.parse().get("meta")) for document in read_documents(path))


OPERATOR_FILE = FileKind("a file of an operator's recorded releases", _holds_recorded_releases)


def write_set(
    tasks: Sequence[FloodTask],
    out: PathLike,
    *,
    yardstick: YardstickName = "blind",
    operator: PathLike | None = None,
    jobs: int = 1,
    as_json: bool = False,
) -> None:
    """Give the tasks their yardstick and answers, and write them with progress, a table and an exit status.

    `operator` is a file for the record's own releases, as submissions. It is not written if no task has any.
    """
    operator = operator if any(map(has_recorded_releases, tasks)) else None
    with (
        Progress("tasks", lambda: len(tasks)) as progress,
        together(out, operator),
        writing(out) as file,
        writing(operator) if operator else nullcontext() as submissions,
    ):
        report = Report(progress, _COLUMNS, as_json=as_json)
        for task, (item, line) in zip(tasks, run_jobs(partial(_finish, yardstick), tasks, jobs), strict=True):
            report.add(item)
            progress.advance()
            file.write(line)
            if submissions and line and has_recorded_releases(task):
                submissions.write(_operator_line(task, "plan" if "optimum" in item.fields else "live"))
        if not file.tell():
            raise InputError(f"{out}: not written, as every task was refused")
        if submissions and not submissions.tell():
            raise InputError(f"{out}: not written, as every task with releases for {operator} was refused")
    report.finish()


def _finish(yardstick: YardstickName, task: FloodTask) -> tuple[Item, bytes]:
    try:
        task = with_baselines(with_yardstick(task, yardstick))
    except FAULTS as fault:
        return Item.refused(task.id, f"{task.id}: {fault}"), b""
    assert task.reference
    answers = task.reference.model_dump(include=set(_COLUMNS), exclude_none=True)
    remark = _remark(task)
    return Item({"task_id": task.id, **answers}, f"{task.id}: {remark}" if remark else ""), task_line(task)


def _remark(task: FloodTask) -> str | None:
    """What somebody who scores agents on this task should know."""
    assert task.reference
    refused: Mode | None = None
    if task.reference.optimum is None:
        refused = "plan"
    elif task.live and task.reference.lazy_regret is None:
        refused = "live"
    if refused:
        try:
            solve(task, refused)
        except InputError as reason:
            return f"has no {refused} mode: {reason}"
    for mode in MODES:
        if sign := inflation(task, mode):
            return f"holding is a weak yardstick here, as {sign}; --yardstick blind mends that"
    if not yardstick_is_legal(task):
        return "the yardstick breaks a limit, so rewards may be high: compare costs too"
    return None


def _operator_line(task: FloodTask, mode: Mode) -> bytes:
    operator = dict((task.meta or {})["operator"])
    submission = {"task_id": task.id, "mode": mode, "releases_cfs": operator.pop("releases_cfs")}
    return json.dumps(submission | {"meta": operator}).encode() + b"\n"
