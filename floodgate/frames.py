"""Tidy pandas frames: a row for each observation, and units in the columns' names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from floodgate.episodes.flood_view import outlet_capacity
from floodgate.review import places
from floodgate.review.traces import flood_trace, read_releases, supply_trace
from floodgate.runs import Run
from floodgate.runs.comparison import Board
from oracle.flood.answers import FloodSolution
from oracle.supply.answers import SupplySolution
from scoring.explanation import Explanation
from scoring.reward import Grade
from sim.errors import InputError
from sim.flood.physics import Flows
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS
from sim.kinds import for_kind, require_kind
from sim.results import Result
from sim.schema import Array
from sim.supply.task import SupplyTask
from sim.supply.weather import DEMAND, RAIN
from sim.tasks import Task
from sim.units import units_of

Framed = Task | FloodSolution | SupplySolution | Grade | Explanation | Run | Board

_RUN_FIGURES = ("reward", "rho", "cost", "score", "outcome_reward")


def frame(source: Framed | Iterable[Framed]) -> pd.DataFrame:
    """A task's flows, a solution's decisions, a grade, an explanation, a run's episodes or a board's runs.

    Several of one kind give one frame.
    """
    match source:
        case _ if isinstance(source, Task):
            return _labelled(source, for_kind(_FRAMES, source, "a frame").weather(source))
        case FloodSolution():
            return _of_solution(source, _releases(source))
        case SupplySolution():
            return _of_solution(source, _transfers(source))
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
    """Every scenario of every live decision, with its probability, to the end of the look-ahead."""
    if not (live := require_kind(FloodTask, task, "a frame of forecasts").live):
        raise InputError(f"{task.id!r} has no forecasts")
    parts = []
    for k, flows in enumerate(task.scenarios):
        first = k * live.commit_steps
        for s, share in enumerate(flows.shares):
            rows = _flows(task, flows[s], first, task.horizon(first))
            parts.append(rows.assign(decision=k, scenario=s)[["decision", "scenario", *rows]])
            parts[-1]["probability"] = share
    return _labelled(task, pd.concat(parts, ignore_index=True))


def levels(task: FloodTask) -> pd.DataFrame:
    """Every hinge of every cost curve, with its level at each step at which it is charged."""
    network = require_kind(FloodTask, task, "a frame of levels").network
    ends = dict(zip(network.gauge_ids, network.gauge_steps, strict=True))
    units = {name: units_of(task.meta).like(term.unit) for name, term in COST_TERMS.items()}
    rows = [
        (place, name, index, hinge.side_name, hinge.rate * size, step, hinge.level_at(step) / size, unit)
        for _, place, name, curve in network.each_curve()
        for unit, _, size in [units[name]]
        for index, hinge in enumerate(curve)
        for step in range(ends.get(place, task.steps))[-1 if COST_TERMS[name].once else 0 :]
    ]
    columns = ["place", "curve", "hinge", "side", "rate", "step", "level", "unit"]
    return _labelled(task, pd.DataFrame(rows, columns=columns))


def outcome(task: Task, submission: Mapping[str, Any]) -> pd.DataFrame:
    """What a submission or solution leads to at each place and step, for as far as it goes."""
    return _labelled(task, for_kind(_FRAMES, task, "a frame").outcome(task, submission))


def _supply_outcome(task: SupplyTask, submission: Mapping[str, Any]) -> pd.DataFrame:
    days = supply_trace(task, submission)
    moved = {"sent": days.transfers.sum(axis=2), "received": days.transfers.sum(axis=1)}
    left = {"storage": days.storage, "shortage": days.shortage, "overflow": days.overflow}
    columns = {name: values.ravel() for name, values in (moved | left).items()}
    return _weather(task, len(days.storage)).assign(**columns)


def _flood_outcome(task: FloodTask, submission: Mapping[str, Any]) -> pd.DataFrame:
    trace = flood_trace(task, read_releases(task, submission))
    at_dams = {
        "release_cfs": trace.releases_cfs,
        "storage_af": trace.storage_af,
        "elevation_ft": _feet(places.lakes(task), trace.storage_af),
    }
    if any(dam.outlets for dam in task.dams):
        before = np.hstack([task.initial_state.storage_af[:, None], trace.storage_af])[:, :-1]
        capacity = outlet_capacity(task.network, before)
        at_dams["outlet_capacity_cfs"] = np.where(np.isinf(capacity), np.nan, capacity)
    at_gauges = {"flow_cfs": trace.flow_cfs, "stage_ft": _feet(places.gauges(task), trace.flow_cfs)}
    return _by_place(task, 0, task.steps, at_dams, at_gauges)


def _feet(these: Sequence[places.Place], amounts: Array) -> Array:
    return np.reshape([place.feet(row) for place, row in zip(these, amounts, strict=True)], amounts.shape)


def _flows(task: FloodTask, flows: Flows, first: int, end: int) -> pd.DataFrame:
    at_dams, at_gauges = {"uncontrolled_cfs": flows.inflow_cfs}, {"uncontrolled_cfs": flows.local_cfs}
    return _by_place(task, first, end, at_dams, at_gauges)


def _by_place(
    task: FloodTask, first: int, end: int, at_dams: Mapping[str, Array], at_gauges: Mapping[str, Array]
) -> pd.DataFrame:
    """From `(place, step)` arrays that begin at step `first`, as if the task ended after `end` steps."""
    network, parts = task.network.until(end), []
    for kind, ids, ends, columns in (
        ("dam", network.dam_ids, [end] * len(task.dams), at_dams),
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
    """With the task's id and its data's label, and in its units."""
    units = units_of(task.meta)
    rows = rows.assign(**{name: rows[name] / size for name in rows.columns for size in units.sizes(name)})
    rows = rows.rename(columns=units.name)
    return rows.assign(task_id=task.id, data=places.provenance(task).label)[["task_id", *rows, "data"]]


def _releases(solution: FloodSolution) -> pd.DataFrame:
    rows = [(dam, *each) for dam, series in solution.releases_cfs.items() for each in enumerate(series)]
    return pd.DataFrame(rows, columns=["dam", "step", "release_cfs"])


def _transfers(solution: SupplySolution) -> pd.DataFrame:
    plan = np.array(solution.transfers)
    day, i, j = np.nonzero(np.broadcast_to(1 - np.eye(plan.shape[1]), plan.shape))
    return pd.DataFrame({"day": day + 1, "from": i, "to": j, "transfer": plan[day, i, j]})


def _of_solution(solution: Result, made: pd.DataFrame) -> pd.DataFrame:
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
            | {name: getattr(grade, name, None) for name in _RUN_FIGURES}
            | {"decisions": record.decisions if record else 0, "seconds": record.seconds if record else 0.0}
            | {"tokens": record.tokens.input + record.tokens.output if record else 0}
            | {"data": task_set.provenance[task.provenance].label}
            | {"releases": ", ".join(each.label for each in settings.agent_provenance) or None}
        )
    return pd.DataFrame(rows).astype(dict.fromkeys(_RUN_FIGURES, float))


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


class _Frames(NamedTuple):
    """How one kind of task becomes frames."""

    weather: Callable[[Any], pd.DataFrame]
    outcome: Callable[[Any, Mapping[str, Any]], pd.DataFrame]


_FRAMES = {
    "flood": _Frames(lambda task: _flows(task, task.truth, 0, task.steps), _flood_outcome),
    "supply": _Frames(lambda task: _weather(task, task.horizon), _supply_outcome),
}
