"""Finding out what kind of file one is, and reading it as the command that uses it would."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from floodgate.agents.inflation import inflation
from floodgate.basins import Basin, load_basin
from floodgate.basins.network import build_network
from floodgate.cli.checks.records import doubts
from floodgate.records.curation.curate import STEP_HOURS
from floodgate.records.issued import Forecasts, holds_forecasts
from floodgate.records.record import record_of
from floodgate.records.spreadsheets import OTHER_WORKBOOKS, WORKBOOKS, read_table
from oracle.cli.batch import FAULTS
from oracle.solution import solve
from scoring.grading import grade_each, stale_reference
from scoring.inputs import open_submissions
from sim.errors import InputError, counted, located
from sim.flood.csv_plans import plan_document
from sim.flood.task import FloodTask
from sim.io.documents import Document, read_documents
from sim.kinds import for_kind
from sim.schema import MODES, Mode
from sim.tasks import ShippedTasks, Task, TaskFile, known_tasks, parse_task
from sim.units import UNITS, units_of

Finding = tuple[Literal["ok", "note", "error"], str]

_TABLES = (".csv", ".tsv", ".txt", ".rdb", ".dss", *WORKBOOKS, *OTHER_WORKBOOKS)
_TASK_FIELDS = {"kind", "steps", "step_hours", "routes", "horizon", "config"}
_SUBMISSION_FIELDS = {"task_id", "releases_cfs", "transfers"}
_WHERE = {"flood": "{dam} at step {step}", "supply": "day {day}"}
_VIOLATIONS_SHOWN = 5


class Context(NamedTuple):
    """The command's options, which give what a file does not say about itself."""

    basin: str | None
    tasks: str | None
    task_id: str | None
    mode: Mode

    def known_tasks(self) -> TaskFile | ShippedTasks:
        return known_tasks(self.tasks or None)


def check_file(file: str, context: Context) -> Iterator[Finding]:
    try:
        yield from (
            _table(file, context)
            if file.lower().removesuffix(".gz").endswith(_TABLES)
            else _json(file, context)
        )
    except FAULTS as fault:
        yield "error", str(fault)


def _table(file: str, context: Context) -> Iterator[Finding]:
    if context.task_id:
        tasks = context.known_tasks()
        task = parse_task(tasks.find(context.task_id))
        yield from _submission(plan_document(file, task, context.mode), tasks)
        return
    table = read_table(file)
    beside = Path(file).with_name("basin.json")
    if not context.basin and not beside.exists():
        raise InputError(f"{file}: needs --basin if it is a record or forecasts, or --task if it is a plan")
    basin = load_basin(context.basin or beside)
    if holds_forecasts(table):
        forecasts = Forecasts(table, basin)
        yield "ok", f"{file}: forecasts for {', '.join(forecasts.places)}; members: {forecasts.members}"
        return
    record = record_of(table, basin)
    yield from (("note", doubt) for doubt in doubts(record, basin))
    period = f"{record.step_hours:g} h from {record.times[0].isoformat()} to {record.times[-1].isoformat()}"
    label = record.label(range(len(record.times)))
    yield "ok", f"{file}: a record of {len(record.times):,} steps of {period}, labelled {label}"


def _json(file: str, context: Context) -> Iterator[Finding]:
    """The first object that can be read says what the file is."""
    documents = read_documents(file)
    for document in documents:
        try:
            fields = document.parse().keys()
        except InputError as fault:
            yield "error", f"{document}: {fault}"
            continue
        if "task_set" in fields:  # the index of a run
            entries, tasks = open_submissions(file, context.tasks)
            for entry in entries:
                yield from _fault_as_finding(_submission(entry.document, tasks))
        elif fields & _SUBMISSION_FIELDS:
            tasks = context.known_tasks()
            for each in chain([document], documents):
                yield from _fault_as_finding(_submission(each, tasks))
        elif fields & _TASK_FIELDS:
            for each in TaskFile(file).documents:
                if each.line >= document.line:
                    yield from _fault_as_finding(_task(each))
        elif fields & Basin.model_fields.keys():
            yield from _basin(file)
        else:
            yield "error", f"{document}: is not a basin (with dams), a task (kind) or a submission (task_id)"
        return


def _fault_as_finding(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except FAULTS as fault:
        yield "error", str(fault)


def _basin(file: str) -> Iterator[Finding]:
    basin = load_basin(file)
    reached = {place for dam in basin.dams for place, _, _ in basin.travel(dam)}
    for gauge in basin.gauges:
        if gauge.id not in reached:
            yield "note", f"{file}: no dam's water reaches {gauge.id}, so no plan can change its cost"
    for dam in basin.dams:
        if dam.largest_release < dam.release_max_cfs:
            most = UNITS[basin.units].flow.text(dam.largest_release)
            yield "note", f"{file}: {dam.id}'s outlets pass at most {most}, its limit in tasks"
    try:
        build_network(basin, STEP_HOURS, 1)
    except InputError as reason:
        yield "note", f"{file}: {reason}"
    names = (", ".join(place.id for place in places) for places in (basin.dams, basin.gauges))
    yield "ok", "{}: a basin; dams: {}; gauges: {}".format(file, *names)


def _task(document: Document) -> Iterator[Finding]:
    task = parse_task(document)
    if stale := stale_reference(task):
        yield "note", f"{document}: {stale}"
    refusals = {mode: reason for mode in MODES if (reason := _refusal(task, mode))}
    for mode, reason in refusals.items():
        yield "error" if len(refusals) == len(MODES) else "note", f"{document}: has no {mode} mode: {reason}"
    for mode in MODES:
        if sign := inflation(task, mode):
            advice = "build or generate it again with --yardstick blind"
            yield "note", f"{document}: its {mode} yardstick is inflated, as {sign}: {advice}"
    if modes := [mode for mode in MODES if mode not in refusals]:
        yield "ok", f"{document}: a {task.kind} task, {task.id}, for {' and '.join(modes)} mode"


def _refusal(task: Task, mode: Mode) -> str | None:
    if not isinstance(task, FloodTask):
        return None
    answered = task.reference and (task.reference.optimum if mode == "plan" else task.reference.lazy_regret)
    try:
        if answered is None or stale_reference(task):
            solve(task, mode)
    except FAULTS as reason:
        return str(reason)
    return None


def _submission(document: Document, tasks: TaskFile | ShippedTasks) -> Iterator[Finding]:
    with located(document):
        fields = document.parse()
        if not isinstance(task_id := fields.get("task_id"), str):
            raise InputError("task_id: should be the id of a task")
        task = parse_task(tasks.find(task_id))
        [grade] = grade_each(task, [fields])
        if isinstance(grade, Exception):
            raise grade
    violations = grade["violations"]
    for each in violations[:_VIOLATIONS_SHOWN]:
        where, what = for_kind(_WHERE, task, "a check").format_map(each), "has no value"
        if each["limit"] != "missing":
            limit, amount = units_of(task.meta).excess(each["limit"], each["amount"])
            what = f"breaks {limit} by {round(amount, 4):,}"
        yield "error", f"{document}: {where}: {what}"
    if len(violations) > _VIOLATIONS_SHOWN:
        yield "error", f"{document}: and {counted(len(violations) - _VIOLATIONS_SHOWN, 'more violation')}"
    if not violations:
        yield "ok", f"{document}: a legal submission to {task_id}, with the reward {grade['reward']:.3f}"
