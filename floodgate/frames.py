"""Tidy pandas frames: a row for each observation, and units in the columns' names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from floodgate.review import places
from floodgate.review.traces import flood_trace, read_releases, supply_trace
from floodgate.runs import Run
from floodgate.runs.comparison import Board
from oracle.flood.answers import FloodSolution
from oracle.supply.answers import SupplySolution
from scoring.explanation import Explanation
from scoring.reward import Grade
from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.schema import Array
from sim.supply.task import SupplyTask
from sim.supply.weather import DEMAND, RAIN
from sim.tasks import Task

Framed = Task | FloodSolution | SupplySolution | Grade | Explanation | Run | Board


def frame(source: Framed | Iterable[Framed]) -> pd.DataFrame:
    """A task's flows, a solution's decisions, a grade, an explanation, a run's episodes or a board's runs.

    Several of one kind give one frame.
    """
    match source:
        case FloodTask():
            return _labelled(source, _flows(source, source.truth.inflow_cfs, source.truth.local_cfs, 0))
        case SupplyTask():
            return _labelled(source, _weather(source, source.horizon))
        case FloodSolution() | SupplySolution():
            return _decisions(source)
        case Grade():
            return pd.DataFrame([_scalars(source)])
        case Explanation():
            return _regrets(source)
        case Run():
            return _episodes(source)
        case Board():
            return _standings(source)
        case Iterable() if not isinstance(source, str | bytes | Mapping):
            return pd.concat([frame(each) for each in source] or [pd.DataFrame()], ignore_index=True)
    raise InputError(
        f"a frame is made of a task, solution, grade, explanation, run or board, not {type(source).__name__}"
    )


def forecasts(task: FloodTask) -> pd.DataFrame:
    """Every scenario of every live decision."""
    if not isinstance(task, FloodTask) or not task.live:
        raise InputError(f"{task.id!r} has no forecasts")
    parts = [
        _flows(
            task, flows.inflow_cfs[s], flows.local_cfs[s], k * task.live.commit_steps, decision=k, scenario=s
        )
        for k, flows in enumerate(task.scenarios)
        for s in range(len(flows))
    ]
    return _labelled(task, pd.concat(parts, ignore_index=True))


def outcome(task: Task, submission: Mapping[str, Any]) -> pd.DataFrame:
    """What a submission or solution leads to at each place and step, for as far as it goes."""
    if isinstance(task, SupplyTask):
        days = supply_trace(task, submission)
        moved = {"sent": days.transfers.sum(axis=2), "received": days.transfers.sum(axis=1)}
        left = {"storage": days.storage, "shortage": days.shortage, "overflow": days.overflow}
        columns = {name: values.ravel() for name, values in (moved | left).items()}
        return _labelled(task, _weather(task, len(days.storage)).assign(**columns))
    trace = flood_trace(task, read_releases(task, submission))
    at_dams = {
        "release_cfs": trace.releases_cfs,
        "storage_af": trace.storage_af,
        "elevation_ft": _feet(places.lakes(task), trace.storage_af),
    }
    at_gauges = {"flow_cfs": trace.flow_cfs, "stage_ft": _feet(places.gauges(task), trace.flow_cfs)}
    return _labelled(task, _by_place(task, 0, at_dams, at_gauges))


def _feet(these: Sequence[places.Place], amounts: Array) -> Array:
    return np.reshape([place.feet(row) for place, row in zip(these, amounts, strict=True)], amounts.shape)


def _flows(task: FloodTask, inflow: Array, local: Array, first: int, **keys: int) -> pd.DataFrame:
    flows = _by_place(task, first, {"uncontrolled_cfs": inflow}, {"uncontrolled_cfs": local})
    return flows.assign(**keys)[[*keys, *flows]]


def _by_place(
    task: FloodTask, first: int, at_dams: Mapping[str, Array], at_gauges: Mapping[str, Array]
) -> pd.DataFrame:
    """From `(place, step)` arrays that begin at step `first`."""
    network, parts = task.network, []
    for kind, ids, ends, columns in (
        ("dam", network.dam_ids, [task.steps] * len(task.dams), at_dams),
        ("gauge", network.gauge_ids, network.gauge_steps, at_gauges),
    ):
        steps = first + np.arange(next(iter(columns.values())).shape[1])
        place, step = np.nonzero(steps < np.array(ends)[:, None])
        keys = {"place": np.array(ids, str)[place], "kind": kind, "step": steps[step]}
        parts.append(pd.DataFrame(keys | {name: values[place, step] for name, values in columns.items()}))
    rows = pd.concat(parts, ignore_index=True)
    rows.insert(
        3, "time", pd.Timestamp(task.start) + pd.to_timedelta(rows["step"] * task.step_hours, unit="h")
    )
    return rows


def _weather(task: SupplyTask, days: int) -> pd.DataFrame:
    day, reservoir = np.indices((days, task.network.size)).reshape(2, -1)
    return pd.DataFrame(
        {
            "day": day + 1,
            "reservoir": reservoir,
            "drought": task.climate.drought[day],
            "rain": task.weather[day, RAIN, reservoir],
            "demand": task.weather[day, DEMAND, reservoir],
        }
    )


def _labelled(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(task_id=task.id, data=places.provenance(task).label)[["task_id", *rows, "data"]]


def _decisions(solution: FloodSolution | SupplySolution) -> pd.DataFrame:
    if isinstance(solution, FloodSolution):
        rows = [(dam, *each) for dam, series in solution.releases_cfs.items() for each in enumerate(series)]
        made = pd.DataFrame(rows, columns=["dam", "step", "release_cfs"])
    else:
        plan = np.array(solution.transfers)
        day, i, j = np.nonzero(np.broadcast_to(1 - np.eye(plan.shape[1]), plan.shape))
        made = pd.DataFrame({"day": day + 1, "from": i, "to": j, "transfer": plan[day, i, j]})
    return made.assign(task_id=solution.task_id, mode=solution.mode)[["task_id", "mode", *made]]


def _scalars(grade: Mapping[str, Any]) -> dict[str, Any]:
    """Regrets as their sum, and violations and breaches as their counts."""
    row = {}
    for name, value in grade.items():
        if name == "regrets":
            row["regret"] = float(sum(value))
        elif name != "task_digest":
            row[name] = len(value) if isinstance(value, list) else np.nan if value is None else value
    return row


def _regrets(explanation: Explanation) -> pd.DataFrame:
    rows = [
        (explanation.task_id, number, decision["first"], decision["last"], dam, regret)
        for number, decision in enumerate(explanation.decisions)
        for dam, regret in decision["by_dam"].items() or [(None, decision["regret"])]
    ]
    return pd.DataFrame(rows, columns=["task_id", "decision", "first", "last", "dam", "regret"])


def _episodes(run: Run) -> pd.DataFrame:
    """Every planned episode has a row, so that one without a grade is not hidden."""
    task_set, settings = run.index.task_set, run.index.settings
    tasks, rows = {task.id: task for task in task_set.tasks}, []
    for task_id, repeat in run.index.planned():
        task, record = tasks[task_id], run.records.get((task_id, repeat))
        grade = record.grade if record else None
        rows.append(
            {"run": run.folder.resolve().name, "task_id": task_id, "repeat": repeat, "mode": settings.mode}
            | {"tier": task.tier, "storm": task.storm, "ending": record.ending if record else "not played"}
            | {name: getattr(grade, name, None) for name in ("reward", "rho", "cost", "score")}
            | {"decisions": record.decisions if record else 0, "seconds": record.seconds if record else 0.0}
            | {"tokens": record.tokens.input + record.tokens.output if record else 0}
            | {"data": task_set.provenance[task.provenance].label}
            | {"releases": ", ".join(each.label for each in settings.agent_provenance) or None}
        )
    return pd.DataFrame(rows).astype(dict.fromkeys(("reward", "rho", "cost", "score"), float))


def _standings(board: Board) -> pd.DataFrame:
    rows = [
        {"run": each.run, "tasks": section.tasks, "storms": section.storms, "mean": each.reward.mean}
        | dict(zip(("low", "high"), each.reward.interval or (None, None), strict=True))
        | {"score": each.score, "completed": each.completed, "total": each.total, "tokens": each.tokens}
        | {"data": ", ".join(dict.fromkeys(told.label for told, _ in board.provenance))}
        | {"releases": ", ".join(told.label for told in board.settings[each.run].agent_provenance) or None}
        for section in board.sections
        for each in section.standings
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(("mean", "low", "high", "score"), float))
