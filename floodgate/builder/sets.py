"""Solving built tasks, and writing them as a set."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from floodgate.agents import baseline_rewards
from oracle.cli.batch import FAULTS, Item, Progress, Report, run_jobs
from oracle.flood.answers import held_releases
from oracle.solution import solve, with_reference
from sim.errors import InputError
from sim.flood.physics import simulate
from sim.flood.rules import storage_excess
from sim.flood.task import FloodTask
from sim.io.documents import read_documents
from sim.io.files import PathLike, together, writing
from sim.outputs import FileKind
from sim.schema import Meta, Mode
from sim.tasks import task_line

_COLUMNS = ("task_id", "optimum", "lazy", "lazy_regret")


def finish(task: FloodTask) -> FloodTask:
    """The task with its reference and its baselines' rewards. Refuses one that has no mode to play in."""
    task = with_reference(task)
    baselines = {
        mode: {agent: round(reward, 6) for agent, reward in rewards.items()}
        for mode, rewards in baseline_rewards(task).items()
    }
    meta = (task.meta or {}) | {"baselines": baselines}
    if shortfalls := outlet_shortfalls(task):
        meta["outlet_shortfalls"] = shortfalls
    return task.model_copy(update={"meta": meta})


def outlet_shortfalls(task: FloodTask) -> Meta:
    """Where the optimum releases more than a dam's outlets pass at the lake's mean level in that step.

    A task's release limit is one number, so it is what they pass when the lake is highest.
    """
    tables = {dam.id: (dam.meta or {}).get("outlets_af_cfs") for dam in task.dams}
    if not (any(tables.values()) and task.reference and task.reference.releases_cfs):
        return {}
    network, state = task.network, task.initial_state
    releases = np.array([task.reference.releases_cfs[dam] for dam in network.dam_ids])
    storage = np.column_stack([state.storage_af, simulate(network, state, task.truth, releases).storage_af])
    levels, shortfalls = (storage[:, :-1] + storage[:, 1:]) / 2, {}
    for index, (dam, table) in enumerate(tables.items()):
        if table:
            excess = releases[index] - np.interp(levels[index], *np.array(table).T)
            if steps := np.flatnonzero(excess > 1).tolist():
                shortfalls[dam] = {"steps": steps, "most_cfs": round(excess.max())}
    return shortfalls


def holding_is_legal(task: FloodTask) -> bool:
    storage = simulate(task.network, task.initial_state, task.truth, held_releases(task)).storage_af
    return not np.any(list(storage_excess(task.network, storage).values()))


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
    operator: PathLike | None = None,
    jobs: int = 1,
    as_json: bool = False,
) -> None:
    """Finish the tasks and write them, as a command does: with progress, a table and an exit status.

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
        for task, (item, line) in zip(tasks, run_jobs(_finish, tasks, jobs), strict=True):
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


def _finish(task: FloodTask) -> tuple[Item, bytes]:
    try:
        task = finish(task)
    except FAULTS as fault:
        return Item.refused(task.id, f"{task.id}: {fault}"), b""
    assert task.reference
    answers = task.reference.model_dump(include=set(_COLUMNS), exclude_none=True)
    remarks = "; ".join(filter(None, [_remark(task), _outlet_remark(task)]))
    return Item({"task_id": task.id, **answers}, remarks and f"{task.id}: {remarks}"), task_line(task)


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
    if not holding_is_legal(task):
        return "holding breaks a storage limit, so rewards will be high: compare costs instead"
    return None


def _outlet_remark(task: FloodTask) -> str | None:
    shortfalls = (task.meta or {}).get("outlet_shortfalls", {})
    dams = [f"{dam} (by up to {each['most_cfs']:,} cfs)" for dam, each in shortfalls.items()]
    return f"the optimum releases more than the outlets could pass at {', '.join(dams)}" if dams else None


def _operator_line(task: FloodTask, mode: Mode) -> bytes:
    operator = dict((task.meta or {})["operator"])
    submission = {"task_id": task.id, "mode": mode, "releases_cfs": operator.pop("releases_cfs")}
    return json.dumps(submission | {"meta": operator}).encode() + b"\n"
