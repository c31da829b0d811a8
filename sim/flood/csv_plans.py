"""A plan as a spreadsheet holds it: a row for each step, and a column for each dam."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from sim.errors import InputError, located, unknown
from sim.flood.task import FloodTask
from sim.io.documents import Document
from sim.io.files import PathLike
from sim.io.tables.csv_files import read_csv, write_csv
from sim.io.tables.headers import name_key, split_unit, unit_size
from sim.io.tables.numbers import read_numbers
from sim.io.tables.table import Table
from sim.io.tables.times import in_order, read_times, time_columns
from sim.kinds import HasKind, require_kind
from sim.schema import Mode
from sim.units import UNITS, units_of


def write_plan(path: PathLike, task: HasKind, solution: Mapping[str, Any]) -> None:
    """Write the releases of a solution, or of any other flood submission."""
    flood = _flood(task, path)
    dams, step = flood.network.dam_ids, timedelta(hours=flood.step_hours)
    unit = units_of(flood.meta).flow
    rows = np.transpose([solution["releases_cfs"][dam] for dam in dams]) / unit.size
    rows = rows.round(6 + round(math.log10(unit.size)))  # without the solver's dust
    header = ["time", *(f"{dam}_release_{unit.suffix}" for dam in dams)]
    write_csv(path, [header, *([(flood.start + n * step).isoformat(), *row] for n, row in enumerate(rows))])


def plan_document(path: PathLike, task: HasKind, mode: Mode) -> Document:
    """A CSV plan as the JSON submission that says the same."""
    if str(path).lower().removesuffix(".gz").endswith((".json", ".jsonl", ".xlsx")):
        raise InputError(f"{path}: --task is for a CSV plan: save a workbook as CSV; JSON names its own task")
    flood = _flood(task, path)
    submission = {"task_id": flood.id, "mode": mode, "releases_cfs": read_plan(path, flood)}
    return Document(str(path), 1, json.dumps(submission).encode())


def read_plan(path: PathLike, task: FloodTask) -> dict[str, list[float]]:
    """Releases in cfs, by dam. An empty cell or a skipped step is NaN, which a grade counts as missing."""
    table = read_csv(path)
    dams = _dam_columns(table, task)
    values = read_numbers(table, [column for column, _ in dams.values()])
    times, length = read_times(table, task.start.tzinfo, start=task.start), timedelta(hours=task.step_hours)
    rows = in_order(table, times, values)
    if not rows:
        raise table.fault("has no rows under its header")
    # Midnights written as 24:00 do not make a plan that begins at the task's start a step early.
    said_to_end = times.ending and "end" in table.header[times.column].lower() and not times.whole_days
    ending = said_to_end or (times.ending and times.values[rows[0]] != task.start)
    steps: list[int] = []
    for row in rows:
        place = (times.values[row] - task.start) / length - ending
        step = round(place)
        if abs(place - step) > 1e-6 or not 0 <= step < task.steps or (step and not steps):
            raise InputError(
                f"{table.at(row, times.column)}: {times.values[row].isoformat()} is not "
                f"{'a' if steps else 'the first'} step of {task.id!r}, which has {task.steps} steps of "
                f"{task.step_hours:g} h from {task.start.isoformat()}"
            )
        steps.append(step)
    releases = np.full((len(dams), steps[-1] + 1), np.nan)
    releases[:, steps] = [
        series[rows] * size for series, (_, size) in zip(values, dams.values(), strict=True)
    ]
    return dict(zip(dams, releases.tolist(), strict=True))


def _dam_columns(table: Table, task: FloodTask) -> dict[str, tuple[int, float]]:
    """Each dam's column, and the size of its unit. A column that names none is in the task's units."""
    found: dict[str, tuple[int, float]] = {}
    strangers = []
    times = time_columns(table)
    for column, header in enumerate(table.header):
        if column in times or not header:
            continue
        with located(f"{table.file}:{table.header_line}: column {column + 1}"):
            dams, unit = _dams_named(header, task)
            if len(dams) > 1:
                raise InputError(f"{header!r} could be {' or '.join(map(repr, dams))}")
            if not dams:
                strangers.append(column)
            elif dams[0] in found:
                raise InputError(f"is a second column for {dams[0]!r}")
            else:
                found[dams[0]] = column, unit_size(unit or units_of(task.meta).flow.suffix, "flow")
    absent = [dam for dam in task.network.dam_ids if dam not in found]
    if absent and strangers:
        raise table.fault(f"column {strangers[0] + 1}: {unknown('dam', table.header[strangers[0]], absent)}")
    if not found:
        raise table.fault(f"has no column for any dam ({', '.join(absent)})")
    return found


def _dams_named(header: str, task: FloodTask) -> tuple[Sequence[str], str]:
    """By the exact id first, as a task's ids may differ in nothing but case."""
    ids = task.network.dam_ids
    for unit in "", *(units.flow.suffix for units in UNITS.values()):
        ending = f"_release_{unit}" if unit else ""
        if exact := [dam for dam in ids if header.removeprefix("'") == dam + ending]:
            return exact, unit
    names = [str((dam.meta or {}).get("name", dam.id)) for dam in task.dams]
    for spellings in ids, names:
        for key, unit in (name_key(header), ""), split_unit(header):
            keys = {key, key.removesuffix("_release"), key.removesuffix("_outflow")}
            if dams := [dam for dam, name in zip(ids, spellings, strict=True) if name_key(name) in keys]:
                return dams, unit
    return [], ""


def _flood(task: HasKind, path: PathLike) -> FloodTask:
    with located(str(path)):
        return require_kind(FloodTask, task, "a CSV plan")
