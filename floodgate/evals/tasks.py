"""The tasks of `inspect eval floodgate/NAME`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from anyio.to_thread import run_sync
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, grouped, mean, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import sandbox as current_sandbox

from floodgate.episodes import PROMPT_VERSION, start_episode
from floodgate.evals.conversation import Conversation
from floodgate.evals.faults import ProviderFault
from floodgate.evals.sandboxes import choose_sandbox
from floodgate.evals.workspace import Workspace
from floodgate.runs.comparison import estimate
from floodgate.runs.selection import distinct, select
from scoring.grading import grade
from sim.errors import InputError
from sim.runs import has_outcome
from sim.schema import Mode
from sim.tasks import Task as FloodGateTask
from sim.tasks import TaskFile, parse_task

FLOOD_SET, SUPPLY_SET = "flood-v2-test", "supply-v1"

Factory = TypeVar("Factory", bound=Callable[..., Any])


def _registered(register: Callable[..., Any], **options: Any) -> Callable[[Factory], Factory]:
    """Register as `floodgate/NAME`, however FloodGate is installed.

    Inspect adds that prefix itself to a wheel's modules, but takes an editable install for loose files unless
    the distribution is named as its package is. A function of no module keeps the name that it is given.
    """

    def decorate(factory: Factory) -> Factory:
        factory.__module__ = "floodgate-bench"
        registered: Factory = register(name=f"floodgate/{factory.__name__}", **options)(factory)
        return registered

    return decorate


@_registered(task)
def flood_plan(
    tasks: str = FLOOD_SET, tools: bool = False, sandbox: str | None = None, unisolated: bool = False
) -> Task:
    """Submit every release at once, knowing the true inflows."""
    return _task(tasks, "flood", "plan", tools, sandbox, unisolated)


@_registered(task)
def flood_live(
    tasks: str = FLOOD_SET, tools: bool = False, sandbox: str | None = None, unisolated: bool = False
) -> Task:
    """Commit releases day by day, on forecasts."""
    return _task(tasks, "flood", "live", tools, sandbox, unisolated)


@_registered(task)
def supply(
    tasks: str = SUPPLY_SET, tools: bool = False, sandbox: str | None = None, unisolated: bool = False
) -> Task:
    """Move water between reservoirs day by day."""
    return _task(tasks, "supply", "live", tools, sandbox, unisolated)


def _task(source: str, kind: str, mode: Mode, tools: bool, sandbox: str | None, unisolated: bool) -> Task:
    if not isinstance(unisolated, bool):
        raise InputError(f"unisolated: should be true or false, not {unisolated!r}")
    selection = select(source, mode)
    if selection.kind != kind:
        raise InputError(f"tasks: {source} holds {selection.kind} tasks, and this needs {kind} tasks")
    source, chosen = selection.shipped_name or str(selection.path), selection.tasks
    samples = [
        Sample(
            id=name,
            input=f"Play {name} in {mode} mode.",  # The model is sent briefings, and never this.
            metadata={"digest": each.digest, "tier": each.tier or "none", "storm": each.storm or name},
        )
        for name, each in chosen.items()
    ]
    by_tier = grouped(mean(), "tier", all=False, name_template="tier {group_name}")
    by_outcome = selection.describe().ranked_by == "outcome" or (sandbox and has_outcome(kind, mode))
    return Task(
        dataset=MemoryDataset(samples, name=selection.name),
        solver=play(source, mode, tools, code=bool(sandbox), unisolated=unisolated),
        sandbox=choose_sandbox(sandbox, unisolated=unisolated) if sandbox else None,
        scorer=outcome_reward(source) if by_outcome else reward(source),
        metrics=[mean(), by_tier, storms(), *([] if by_outcome else [outcome()])],
        # The other samples go on, but the log ends as an error, so `eval-retry` takes up the failed ones.
        continue_on_fail=True,
        version=PROMPT_VERSION,
        metadata={
            "provenance": [each.model_dump() for each in distinct(t.provenance for t in chosen.values())],
            "left_out": selection.left_out,
            **({"track": "code", "unisolated": unisolated} if sandbox else {}),
        },
    )


@_registered(metric)
def storms() -> Metric:
    """As on a board: the 95% interval over storms or, below ten of them, each storm's mean."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        rewards = {str(each.sample_id): each.score.as_float() for each in scores}
        storm = {str(each.sample_id): (each.sample_metadata or {})["storm"] for each in scores}
        found = estimate(rewards, storm.__getitem__)
        if found.interval:
            return dict(zip(("95% low", "95% high"), found.interval, strict=True))
        return {f"storm {name}": value for name, value in found.by_storm.items()}

    return compute


@_registered(metric, scores="unreduced")  # a score that is reduced over epochs keeps one epoch's metadata
def outcome() -> Metric:
    """The mean reward for what happened to the river, over the episodes whose grades have one."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        stated = ((each.score.metadata or {}).get("outcome_reward") for each in scores)
        rewards = [each for each in stated if each is not None]
        return {"outcome": fmean(rewards)} if rewards else {}

    return compute


def _loader(source: str) -> Callable[[TaskState], FloodGateTask]:
    file = cache(lambda: TaskFile(source))

    def load(state: TaskState) -> FloodGateTask:
        found = parse_task(file().find(str(state.sample_id)))
        if found.digest != state.metadata["digest"]:
            raise InputError(f"{source}: {found.id!r} has changed since the evaluation began")
        return found

    return load


@_registered(solver)
def play(tasks: str, mode: Mode, tools: bool = False, code: bool = False, unisolated: bool = False) -> Solver:
    """Play the sample's task. The store gets its `submission` and `turns`."""
    load = _loader(tasks)
    task_file = cache(lambda: Path(TaskFile(tasks).path).resolve())

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        episode = await run_sync(lambda: start_episode(load(state), mode))
        workspace = Workspace(episode, task_file(), unisolated=unisolated) if code else None
        if workspace:
            await workspace.prepare()
        else:
            _refuse_idle_sandbox()
        talk = Conversation(episode, get_model(), tools=tools, workspace=workspace)
        state.messages = []
        try:
            while not episode.done:
                await talk.decide()
                state.messages.extend(talk.messages)
        finally:  # A sample that one of Inspect's limits stops is still scored, so it needs its submission.
            if talk.provider_errors:
                state.store.set("provider_error", str(talk.provider_errors[-1]))
            state.store.set("submission", episode.submission())
            state.store.set("turns", [turn.model_dump(mode="json") for turn in talk.turns])
            state.output = talk.output or state.output
        return state

    return solve


def _refuse_idle_sandbox() -> None:
    """Inspect's own `--sandbox` comes after the task is made, too late to choose its image and its score."""
    try:
        current_sandbox()
    except ProcessLookupError:
        return
    raise InputError("--sandbox alone gives the model no code; for the code track, use -T sandbox=TYPE")


@_registered(scorer, metrics=[mean()])
def reward(tasks: str) -> Scorer:
    """The grader's reward for the stored submission, with the whole grade as metadata."""
    return _scorer(tasks, "reward")


@_registered(scorer, metrics=[mean()])
def outcome_reward(tasks: str) -> Scorer:
    """The same for the outcome. A task on which nothing could be gained has none, and is left unscored."""
    return _scorer(tasks, "outcome_reward")


def _scorer(tasks: str, field: str) -> Scorer:
    load = _loader(tasks)

    async def score(state: TaskState, target: Target) -> Score:
        # Inspect asks for a score even if its time limit ran out while the provider was failing.
        if error := state.store.get("provider_error"):
            raise ProviderFault(error)
        submission = state.store.get("submission")
        if submission is None:
            raise InputError("the sample has no submission: its episode never began")
        result = (await run_sync(lambda: grade(load(state), submission))).to_dict()
        if result[field] is None:
            return Score.unscored(metadata=result)
        return Score(value=result[field], metadata=result)

    return score
