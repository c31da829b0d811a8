"""Which tasks a run plays, and what it keeps about them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from floodgate.agents.baselines import baseline_names
from floodgate.agents.inflation import inflation
from floodgate.builder.sets import has_recorded_releases
from floodgate.episodes import start_episode
from floodgate.episodes.scoring_terms import is_ranked_by_outcome, yardstick_name
from oracle.cli.batch import Progress
from sim.errors import InputError
from sim.io.documents import Document
from sim.io.files import STANDARD_INPUT
from sim.runs import Provenance, RunTask, TaskSet
from sim.schema import Mode, digest_of
from sim.tasks import Task, TaskFile, parse_task, published_sets, set_name

TASKS_COPY = "played-tasks.jsonl.gz"
"""In a run's folder, unless its set ships."""

_UNSTATED = Provenance(label="unstated", note="The tasks do not say where their data comes from.")


class Operator(NamedTuple):
    """Identifies the releases that the real operator made, where a task holds them."""

    provenance: Provenance
    digest: str


class SelectedTask(NamedTuple):
    """A task is kept as its text, which is a tenth of the size and quick to send to a worker."""

    document: Document
    digest: str
    tier: str | None
    storm: str | None
    provenance: Provenance
    forecast_provenance: Provenance | None
    credit: list[str]
    yardstick: str
    inflated: bool
    ranked_by_outcome: bool
    operator: Operator | None
    baselines: list[str]
    """The built-in agents that can play it."""


@dataclass(frozen=True)
class Selection:
    path: Path
    kind: Any
    mode: Mode
    tasks: dict[str, SelectedTask]
    left_out: list[str]
    """Why each task that has no such mode cannot be played."""

    def with_operator(self) -> Selection:
        return replace(self, tasks={name: task for name, task in self.tasks.items() if task.operator})

    @property
    def shipped_name(self) -> str | None:
        return next((name for name, file in published_sets().items() if file.resolve() == self.path), None)

    @property
    def name(self) -> str:
        return set_name(self.path)

    def describe(self) -> TaskSet:
        """Describe these tasks for the index of a run."""
        tasks = self.tasks.values()
        provenance = distinct(task.provenance for task in tasks)
        forecasts = distinct(task.forecast_provenance for task in tasks if task.forecast_provenance)
        return TaskSet(
            name=self.name,
            file=None if self.shipped_name else TASKS_COPY,
            kind=self.kind,
            digest=digest_of(part for name, task in self.tasks.items() for part in (name, task.digest)),
            provenance=provenance,
            forecast_provenance=forecasts,
            credit=tuple(dict.fromkeys(line for task in tasks for line in task.credit)),
            ranked_by="outcome" if all(task.ranked_by_outcome for task in tasks) else "reward",
            tasks=tuple(
                RunTask(
                    id=name,
                    digest=task.digest,
                    tier=task.tier,
                    storm=task.storm,
                    provenance=provenance.index(task.provenance),
                    forecast_provenance=forecasts.index(task.forecast_provenance)
                    if task.forecast_provenance
                    else None,
                    yardstick=task.yardstick,
                    inflated=task.inflated,
                )
                for name, task in self.tasks.items()
            ),
        )


def distinct(provenances: Iterable[Provenance]) -> tuple[Provenance, ...]:
    return tuple(dict.fromkeys(provenances))


def select(source: str, mode: Mode | None, ids: Sequence[str] = (), limit: int | None = None) -> Selection:
    """Select the tasks that can be played in `mode`, which defaults to the first task's own mode."""
    if source == STANDARD_INPUT:
        raise InputError("a run needs its tasks in a file, to resume and regrade it")
    file = TaskFile(source)
    documents = [file.find(task_id) for task_id in dict.fromkeys(ids)] or file.documents
    kinds, tasks, left_out = set(), {}, []
    with Progress("tasks", lambda: len(documents)) as progress:
        for document in documents:
            task = parse_task(document)
            try:
                mode = start_episode(task, mode).mode
            except InputError as fault:
                left_out.append(f"{document}: {fault}")
                continue
            kinds.add(task.kind)
            tasks[task.id] = _selected(document, task, mode)
            progress.advance()
            if len(tasks) == limit:
                break
    if not tasks or mode is None:
        raise InputError(left_out[0] if left_out else f"{source}: holds no task")
    if len(kinds) > 1:
        raise InputError(f"{source}: holds flood and supply tasks, which cannot share a run")
    return Selection(Path(file.path).resolve(), kinds.pop(), mode, tasks, left_out)


def _selected(document: Document, task: Task, mode: Mode) -> SelectedTask:
    meta = task.meta or {}
    tier, storm = (None if meta.get(name) is None else str(meta[name]) for name in ("tier", "storm"))
    forecasts = meta.get("forecast_provenance") if mode == "live" else None
    credit = meta.get("credit") or []
    return SelectedTask(
        document=document,
        digest=task.digest,
        tier=tier,
        storm=storm,
        provenance=read_provenance(meta.get("provenance")),
        forecast_provenance=read_provenance(forecasts) if forecasts else None,
        credit=[str(line) for line in (credit if isinstance(credit, list) else [credit])],
        yardstick=yardstick_name(task, mode),
        inflated=inflation(task, mode) is not None,
        ranked_by_outcome=is_ranked_by_outcome(task, mode),
        operator=_operator(task),
        baselines=baseline_names(task),
    )


def read_provenance(stated: Any) -> Provenance:
    """Read a provenance from a task's `meta`, which may hold anything."""
    if isinstance(stated, dict) and stated.get("label"):
        return Provenance(label=str(stated["label"]), note=str(stated.get("note") or ""))
    return Provenance(label=stated, note="") if stated and isinstance(stated, str) else _UNSTATED


def _operator(task: Task) -> Operator | None:
    if task.kind != "flood" or not has_recorded_releases(task):
        return None
    stated = (task.meta or {})["operator"]
    return Operator(read_provenance(stated), digest_of([repr(stated.get("releases_cfs"))]))
