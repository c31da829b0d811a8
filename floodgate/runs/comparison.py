"""The figures of a board. Tasks of one storm are not independent, so the storm is the unit of evidence."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean, median
from typing import Any, Protocol, TypeVar

from sim.errors import InputError, unknown
from sim.runs import (
    EpisodeRecord,
    Measure,
    Provenance,
    RunIndex,
    RunTask,
    Settings,
    Tokens,
    has_outcome,
)

MIN_STORMS = 10
"""An interval over fewer storms than this would look surer than it is."""


_MEASURES: dict[Measure, Callable[[EpisodeRecord], float | None]] = {
    "reward": lambda record: record.grade.reward if record.grade else None,
    "outcome": lambda record: record.grade.outcome_reward if record.grade else None,
}


class RunLike(Protocol):
    """What a comparison reads of a run."""

    @property
    def folder(self) -> Path: ...
    @property
    def index(self) -> RunIndex: ...
    @property
    def episodes(self) -> list[EpisodeRecord]: ...


SomeRun = TypeVar("SomeRun", bound=RunLike)


@dataclass(frozen=True)
class Estimate:
    """A mean over tasks, each task's repeats being averaged first."""

    mean: float | None
    tasks: int
    interval: tuple[float, float] | None
    """The 95% confidence interval, over storms."""
    by_storm: dict[str, float]
    """Each storm's mean. It is given in place of the interval when there are too few storms."""


@dataclass(frozen=True)
class Standing:
    """One run's row on a board."""

    run: str
    reward: Estimate
    outcome: Estimate
    """Of the live grades' `outcome_reward`. Plans, supply tasks and runs from before it have none."""
    median_rho: float | None
    """An illegal episode counts as worse than any other. It is None if those make up half or more."""
    by_tier: dict[str, float]
    """Each tier's mean of the measure that the board is ranked by."""
    score: float | None
    """The mean of the supply graders' scores, an unfinished episode counting as 0."""
    completed: int
    total: int
    refused: int
    """Completed episodes that three refusals ended."""
    failures: dict[str, int]
    floor: float
    """What the run is ranked by: its mean if every episode without a grade scored 0."""
    tokens: int
    """Input and output together."""
    usage: Tokens
    """The same by kind, with the cost. Episodes without a grade count too."""


@dataclass(frozen=True)
class Difference:
    """One run's figures minus another's, on the tasks that both completed."""

    run: str
    minus: str
    reward: Estimate
    outcome: Estimate


@dataclass(frozen=True)
class Section:
    """A comparison of runs on exactly the same tasks."""

    tasks: int
    storms: int
    standings: list[Standing]
    differences: list[Difference]


@dataclass(frozen=True)
class Board:
    task_set: str
    digest: str
    kind: str
    mode: str
    provenance: list[tuple[Provenance, int]]
    """Each source of data, with the number of tasks that come from it."""
    forecast_provenance: list[tuple[Provenance, int]]
    credit: tuple[str, ...]
    yardsticks: dict[str, int]
    """How many tasks have each yardstick."""
    inflated: list[str]
    """The ids of the tasks whose yardstick is inflated."""
    ranked_by: Measure
    """The set's own measure, unless a run is on the code track: code can bring any regret to 0."""
    settings: dict[str, Settings]
    sections: list[Section]
    """The first covers all the tasks. Each smaller set of tasks that some run played has one too."""

    def ranked(self, row: Standing | Difference) -> Estimate:
        """The row's figures in the measure that this board is ranked by."""
        return row.outcome if self.ranked_by == "outcome" else row.reward


def compare(runs: Sequence[RunLike], against: str | None = None) -> Board:
    """Differences are between all pairs, or from the run named `against`. Refuses runs that are unlike."""
    named = by_name(runs)
    _check_known(against, named)
    if refusal := _unlikeness(named):
        raise InputError(refusal)
    index, sections = max(runs, key=_width).index, []
    task_set = index.task_set
    with_code = any(run.index.settings.sandbox for run in runs)
    by_outcome = with_code and has_outcome(task_set.kind, index.settings.mode)
    ranked_by: Measure = "outcome" if by_outcome else task_set.ranked_by
    covered = {name: frozenset(task.id for task in run.index.task_set.tasks) for name, run in named.items()}
    for ids in sorted(dict.fromkeys(covered.values()), key=len, reverse=True):
        tasks = {task.id: task for task in task_set.tasks if task.id in ids}
        present = {name: run for name, run in named.items() if ids <= covered[name]}
        played_only_these = {name for name in present if covered[name] == ids}
        sections.append(_section(tasks, present, played_only_these, against, ranked_by))
    counts = Counter(task_set.provenance[task.provenance] for task in task_set.tasks)
    forecasts = Counter(task.forecast_provenance for task in task_set.tasks)
    inflated = {task.id for run in runs for task in run.index.task_set.tasks if task.inflated}
    return Board(
        task_set=task_set.name,
        digest=task_set.digest,
        kind=task_set.kind,
        mode=index.settings.mode,
        provenance=list(counts.items()),
        forecast_provenance=[(each, forecasts[n]) for n, each in enumerate(task_set.forecast_provenance)],
        credit=task_set.credit,
        yardsticks=dict(Counter(task.yardstick for task in task_set.tasks)),
        inflated=[task.id for task in task_set.tasks if task.id in inflated],
        ranked_by=ranked_by,
        settings={name: run.index.settings for name, run in named.items()},
        sections=sections,
    )


def compare_alike(runs: Sequence[RunLike], against: str | None = None) -> list[Board]:
    """A board for each group of runs that can share one, as a folder may hold runs on several sets."""
    _check_known(against, by_name(runs))
    return [compare(group, against if against in by_name(group) else None) for group in alike(runs)]


def alike(runs: Sequence[SomeRun]) -> list[list[SomeRun]]:
    """Sort runs into groups that can share a board, the one with most runs first."""
    groups: list[dict[str, SomeRun]] = []
    for name, run in sorted(by_name(runs).items(), key=lambda named: -_width(named[1])):
        if group := next((each for each in groups if not _unlikeness(each | {name: run})), None):
            group[name] = run
        else:
            groups.append({name: run})
    return sorted((list(group.values()) for group in groups), key=len, reverse=True)


def _width(run: RunLike) -> int:
    return len(run.index.task_set.tasks)


def _check_known(against: str | None, names: Collection[str]) -> None:
    if against is not None and against not in names:
        raise InputError(f"--against: {unknown('run', against, list(names))}")


def by_name(runs: Sequence[SomeRun]) -> dict[str, SomeRun]:
    """Name each run by as much of the end of its path as tells it from the others."""
    by_path = {run.folder.resolve(): run for run in runs}
    if any(run.index != by_path[run.folder.resolve()].index for run in runs):
        raise InputError("two different runs lie in one folder; give each a folder of its own")
    depth = 1
    while len({path.parts[-depth:] for path in by_path}) < len(by_path):
        depth += 1
    return {Path(*path.parts[-depth:]).as_posix(): run for path, run in by_path.items()}


def _unlikeness(runs: Mapping[str, RunLike]) -> str | None:
    """Why the runs cannot share a board, if they cannot."""
    widest = max(runs, key=lambda name: _width(runs[name]))
    index = runs[widest].index
    digests = {task.id: task.digest for task in index.task_set.tasks}
    prompts = {
        run.index.settings.prompt_version: name for name, run in runs.items() if run.index.settings.model
    }
    if len(prompts) > 1:
        read = " and ".join(f"{name} read version {version}" for version, name in prompts.items())
        return f"models that read different prompts cannot share a board: {read}"
    for name, run in runs.items():
        refusal = f"{name} and {widest} cannot share a board"
        if (mode := run.index.settings.mode) != index.settings.mode:
            return f"{refusal}: their modes are {mode} and {index.settings.mode}"
        for task in run.index.task_set.tasks:
            if task.id not in digests:
                return f"{refusal}: only {name} has the task {task.id!r}"
            if task.digest != digests[task.id]:
                return f"{refusal}: they played versions of {task.id!r} with different digests"
    return None


def _section(
    tasks: Mapping[str, RunTask],
    runs: Mapping[str, RunLike],
    played_only_these: set[str],
    against: str | None,
    ranked_by: Measure,
) -> Section:
    records = {name: [e for e in run.episodes if e.task_id in tasks] for name, run in runs.items()}
    standings = [_standing(name, records[name], tasks, run.index, ranked_by) for name, run in runs.items()]
    # Leaving out episodes must not be a way to the top.
    standings.sort(key=lambda standing: (-standing.floor, standing.run))
    ranked = [standing.run for standing in standings]
    pairs = [(name, against) for name in ranked if name != against] if against else combinations(ranked, 2)
    means = {
        measure: {name: _by_task(records[name], read) for name in runs} for measure, read in _MEASURES.items()
    }

    def paired(run: str, minus: str, measure: Measure) -> Estimate:
        ours, theirs = means[measure][run], means[measure][minus]
        return estimate(
            {task: ours[task] - theirs[task] for task in ours if task in theirs}, _storm_lookup(tasks)
        )

    differences = [
        Difference(run, minus, paired(run, minus, "reward"), paired(run, minus, "outcome"))
        for run, minus in pairs
        if minus in runs and {run, minus} & played_only_these
    ]
    return Section(len(tasks), len(set(map(_storm_lookup(tasks), tasks))), standings, differences)


def _standing(
    name: str,
    records: list[EpisodeRecord],
    tasks: Mapping[str, RunTask],
    index: RunIndex,
    ranked_by: Measure,
) -> Standing:
    repeats = index.settings.repeats
    grades = [record.grade for record in records if record.grade]
    scores = _by_task(records, _score) if index.task_set.kind == "supply" else {}
    means = {measure: _by_task(records, read) for measure, read in _MEASURES.items()}
    tiers = _grouped(means[ranked_by], lambda task_id: tasks[task_id].tier)
    counted = [value for value in map(_MEASURES[ranked_by], records) if value is not None]
    ungraded = len(tasks) * repeats - len(grades)
    rho = median([math.inf if grade.rho is None else grade.rho for grade in grades] or [math.inf])
    usage = Tokens.total([record.tokens for record in records])
    return Standing(
        run=name,
        reward=estimate(means["reward"], _storm_lookup(tasks)),
        outcome=estimate(means["outcome"], _storm_lookup(tasks)),
        median_rho=rho if math.isfinite(rho) else None,
        by_tier={tier: fmean(values) for tier, values in tiers.items()},
        score=fmean(scores.values()) if scores else None,
        completed=len(grades),
        total=len(tasks) * repeats,
        refused=sum(record.ending == "refused" for record in records),
        failures=dict(Counter(record.reason or "" for record in records if record.ending == "failed")),
        floor=sum(counted) / max(1, len(counted) + ungraded),
        tokens=usage.input + usage.output,
        usage=usage,
    )


def _score(record: EpisodeRecord) -> float | None:
    if record.ending == "refused":
        return 0.0
    return record.grade.score if record.grade else None


def _by_task(records: list[EpisodeRecord], value: Callable[[EpisodeRecord], object]) -> dict[str, float]:
    values = defaultdict(list)
    for record in records:
        if isinstance(each := value(record), float):
            values[record.task_id].append(each)
    return {task_id: fmean(each) for task_id, each in values.items()}


def _grouped(values: Mapping[str, float], group: Callable[[str], str | None]) -> dict[str, list[float]]:
    groups = defaultdict(list)
    for task_id, value in values.items():
        if (name := group(task_id)) is not None:
            groups[name].append(value)
    return groups


def _storm_lookup(tasks: Mapping[str, RunTask]) -> Callable[[str], str]:
    return lambda task_id: tasks[task_id].storm or task_id


def estimate(values: Mapping[str, float], storm_of: Callable[[str], str]) -> Estimate:
    """The interval is Student's, on a jackknife that leaves out a storm at a time.

    With storms of one size, that is the usual t interval on their means. With unequal ones, it allows for
    the weight of the large.
    """
    if not values:
        return Estimate(None, 0, None, {})
    mean, storms = fmean(values.values()), _grouped(values, storm_of)
    if len(storms) < MIN_STORMS:
        return Estimate(mean, len(values), None, {storm: fmean(each) for storm, each in storms.items()})

    from scipy.special import stdtrit

    total, freedom = sum(values.values()), len(storms) - 1
    without = [(total - sum(each)) / (len(values) - len(each)) for each in storms.values()]
    variance = freedom * fmean((each - mean) ** 2 for each in without)
    margin = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return Estimate(mean, len(values), (mean - margin, mean + margin), {})


def summary(run: RunLike) -> dict[str, Any]:
    """A run in a few facts, with the figures of its board."""
    settings, task_set = run.index.settings, run.index.task_set
    [standing] = compare([run]).sections[0].standings
    return {
        "player": settings.model or settings.agent,
        "code track": settings.sandbox and settings.sandbox + ", not isolated" * settings.unisolated,
        "releases": {source.label: source.note for source in settings.agent_provenance} or None,
        "tasks": f"{task_set.name}, {settings.mode} mode",
        "data": {source.label: source.note for source in task_set.provenance},
        "graded": f"{standing.completed} of {standing.total}",
        "mean reward": standing.reward.mean,
        "95% interval": standing.reward.interval,
        "mean outcome": standing.outcome.mean,
        "median ρ": standing.median_rho,
        "by storm": standing.reward.by_storm or None,
    }
