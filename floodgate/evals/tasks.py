"""The tasks of `inspect eval floodgate/NAME`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from statistics import fmean
from typing import Any, TypeVar

from anyio.to_thread import run_sync
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, grouped, mean, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

from floodgate.episodes import PROMPT_VERSION, start_episode
from floodgate.evals.conversation import Conversation
from floodgate.evals.faults import ProviderFault
from floodgate.runs.comparison import estimate
from floodgate.runs.selection import distinct, select
from scoring.grading import grade
from sim.errors import InputError
from sim.schema import Mode
from sim.tasks import Task as FloodGateTask
from sim.tasks import TaskFile, parse_task

FLOOD_SET, SUPPLY_SET = "flood-v1-sample", "supply-v1"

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
def flood_plan(tasks: str = FLOOD_SET, tools: bool = False) -> Task:
    """Submit every release at once, knowing the true inflows."""
    return _task(tasks, "flood", "plan", tools)


@_registered(task)
def flood_live(tasks: str = FLOOD_SET, tools: bool = False) -> Task:
    """Commit releases day by day, on forecasts."""
    return _task(tasks, "flood", "live", tools)


@_registered(task)
def supply(tasks: str = SUPPLY_SET, tools: bool = False) -> Task:
    """Move water between reservoirs day by day."""
    return _task(tasks, "supply", "live", tools)


def _task(source: str, kind: str, mode: Mode, tools: bool) -> Task:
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
    return Task(
        dataset=MemoryDataset(samples, name=selection.name),
        solver=play(source, mode, tools),
        scorer=reward(source),
        metrics=[mean(), by_tier, storms(), outcome()],
        # The other samples go on, but the log ends as an error, so `eval-retry` takes up the failed ones.
        continue_on_fail=True,
        version=PROMPT_VERSION,
        metadata={
            "provenance": [each.model_dump() for each in distinct(t.provenance for t in chosen.values())],
            "left_out": selection.left_out,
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
def play(tasks: str, mode: Mode, tools: bool = False) -> Solver:
    """Play the sample's task. The store gets its `submission` and `turns`."""
    load = _loader(tasks)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        episode = await run_sync(lambda: start_episode(load(state), mode))
        talk = Conversation(episode, get_model(), tools=tools)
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


@_registered(scorer, metrics=[mean()])
def reward(tasks: str) -> Scorer:
    """The grader's reward for the stored submission, with the whole grade as metadata."""
    load = _loader(tasks)

    async def score(state: TaskState, target: Target) -> Score:
        # Inspect asks for a score even if its time limit ran out while the provider was failing.
        if error := state.store.get("provider_error"):
            raise ProviderFault(error)
        submission = state.store.get("submission")
        if submission is None:
            raise InputError("the sample has no submission: its episode never began")
        result = await run_sync(lambda: grade(load(state), submission))
        return Score(value=result.reward, metadata=result.to_dict())

    return score
