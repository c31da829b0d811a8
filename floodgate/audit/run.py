"""An audit: fit the flow-blind policies on some tasks, and then try everything on each task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from floodgate.agents.baselines import played_rewards, stored_rewards
from floodgate.audit.blind import Policy, search
from floodgate.audit.findings import ORDERS, Audit, Probe, summarise
from floodgate.audit.ranks import rank_shares
from floodgate.audit.tricks import Grader, gains
from floodgate.episodes.scoring_terms import yardstick_name
from oracle.cli.batch import Workers, run_jobs
from oracle.solution import with_reference
from sim.errors import InputError, located
from sim.flood.task import FloodTask
from sim.io.files import PathLike
from sim.kinds import require_kind
from sim.schema import MODES, Mode
from sim.tasks import Task, TaskFile, parse_task

FEWEST_TASKS = 4
MAX_FITTED = 120
FINALIST_TASKS = 24  # live grades on this many tasks choose among the policies that the search found

Policies = dict[Mode, dict[str, Policy]]


class Tasks(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Task: ...


class FileTasks:
    """A file's tasks, each validated when it is asked for and not kept."""

    def __init__(self, name_or_path: PathLike) -> None:
        self._file = TaskFile(name_or_path)

    def __len__(self) -> int:
        return len(self._file.documents)

    def __getitem__(self, index: int, /) -> Task:
        return parse_task(self._file.documents[index])


class _Job(NamedTuple):
    task: FloodTask
    fitted: bool
    policies: Policies
    thorough: tuple[Mode, ...] = ()
    """The modes in which to play the tricks and baselines too."""


def audit(
    tasks: Tasks,
    *,
    live: int = 100,
    rounds: int = 25,
    jobs: Workers = 1,
    advance: Callable[[], None] = lambda: None,
) -> Audit:
    """Audit flood tasks. Live grades are slow, so live tricks are played on only `live` of them.

    `tasks` may be lazy: only those that are fitted on are kept. `advance` is called for each task done.
    """
    if len(tasks) < FEWEST_TASKS:
        raise InputError(f"an audit needs at least {FEWEST_TASKS} tasks, to fit on some and test on others")
    fitted, storms, same_dams = _to_fit(tasks)
    training = list(run_jobs(_solved, fitted.values(), jobs))
    policies: Policies = {}
    for mode in MODES if live else ("plan",):
        if playable := [task for task in training if mode in _modes(task)]:
            policies[mode] = search(playable, mode, rounds, same_dams=same_dams)
    if "live" in policies:
        policies["live"] = _finalist(training, policies, min(live, FINALIST_TASKS), jobs)
    fitted = dict(zip(fitted, training, strict=True))
    spread = set(np.linspace(0, len(tasks) - 1, min(live, len(tasks))).round().astype(int).tolist())

    def job(index: int) -> _Job:
        task = fitted.get(index) or _flood(tasks[index])
        seen = index in fitted or _storm(task) in storms
        tried = {mode: each for mode, each in policies.items() if mode == "plan" or not seen}
        return _Job(task, seen, tried, MODES if index in spread else ("plan",))

    probes = []
    for probe in run_jobs(_probe, map(job, range(len(tasks))), jobs):
        probes.append(probe)
        advance()
    return summarise(probes)


def _to_fit(tasks: Tasks) -> tuple[dict[int, FloodTask], set[str], bool]:
    """Choose the tasks of every other storm, and name those storms. Of one storm, take every other task.

    Also say whether both halves have the same dams, as only then can a policy for each dam be tested.
    """
    shapes = set()
    fitted: dict[int, FloodTask] = {}
    order: dict[str, int] = {}
    for index in range(len(tasks)):
        task = _flood(tasks[index])
        shapes.add((*task.network.dam_ids, task.steps))
        if order.setdefault(_storm(task), len(order)) % 2 == 0 and len(fitted) < MAX_FITTED:
            fitted[index] = task
        if len(fitted) == MAX_FITTED and len(order) > 1:
            break
    if len(order) == 1:
        return dict(list(fitted.items())[::2]), set(), len(shapes) == 1
    return fitted, set(map(_storm, fitted.values())), len(shapes) == 1


def _finalist(training: list[FloodTask], policies: Policies, count: int, jobs: Workers) -> dict[str, Policy]:
    """The best by true live grades, among the policies found for either mode."""
    finalists: dict[str, Policy] = {}
    for mode, found in policies.items():
        for family, policy in found.items():
            if not any(all(map(np.array_equal, policy, other)) for other in finalists.values()):
                finalists[family if mode == "live" else f"{family}, fitted to plans"] = policy
    tasks = [task for task in training if "live" in _modes(task)]
    chosen = tasks[:: max(1, len(tasks) // count)][:count]
    totals: Counter[str] = Counter()
    for probe in run_jobs(_probe, (_Job(task, True, {"live": finalists}) for task in chosen), jobs):
        totals.update(probe.blind["live"])
    [(winner, _)] = totals.most_common(1)
    return {winner: finalists[winner]}


def _probe(job: _Job) -> Probe:
    task = _solved(job.task)
    probe = Probe(task.id, job.fitted, rank_shares(task) if task.live else None)
    probe.against_solvers = yardstick_name(task, "live") == "solver"
    for mode in _modes(task):
        reward = Grader(task, mode)
        probe.blind[mode] = {
            name: reward(policy.releases(task))
            for name, policy in job.policies.get(mode, {}).items()
            if policy.shares.shape[0] in (1, len(task.dams))
        }
        if mode in job.thorough:
            probe.tricks[mode] = gains(task, mode)
        stored = stored_rewards(task, mode)
        if mode in job.thorough:
            probe.baselines[mode] = played_rewards(task, mode, stored)
        elif all(name in stored for order in ORDERS[mode] for name in order):
            probe.baselines[mode] = stored
    return probe


def _solved(task: FloodTask) -> FloodTask:
    if task.fresh_reference:
        return task
    with located(task.id):
        solved = with_reference(task)
    return solved.model_copy(update={"meta": (task.meta or {}) | {"baselines": None}})  # they may be stale


def _modes(task: FloodTask) -> list[Mode]:
    assert task.reference
    answers = task.reference.optimum, task.reference.lazy_regret
    return [mode for mode, answer in zip(MODES, answers, strict=True) if answer is not None]


def _storm(task: FloodTask) -> str:
    return str((task.meta or {}).get("storm", task.id))


def _flood(task: Task) -> FloodTask:
    return require_kind(FloodTask, task, "an audit")
