"""Whole figures. Each carries the label of its data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import matplotlib.figure

from floodgate.agents.flood import hold
from floodgate.plots import flood
from floodgate.plots.panels import Figure, Panel, render, sheet
from floodgate.plots.river import river_panel
from floodgate.plots.scenes import Scene, scene_class, scene_of
from floodgate.plots.scores import board_panels, regret_panel, rewards_panel, words_panel
from floodgate.review import places
from floodgate.review.explanations import describe_faults, describe_worst
from floodgate.review.reviews import Review, review_of
from floodgate.review.traces import read_releases
from floodgate.runs import Run
from floodgate.runs.comparison import Board, compare_alike
from sim.errors import InputError
from sim.flood.observation import advance_on_true_flows, decisions, observe, play
from sim.flood.task import FloodTask
from sim.io.files import PathLike, writing
from sim.kinds import require_kind
from sim.schema import Mode
from sim.tasks import Task, as_task

Submission = Mapping[str, Any]

FORMATS = ("png", "svg", "pdf")

_MAX_FULL_PANELS = 40  # More are drawn smaller, with fewer ticks, which is quicker to draw and to look over.


def network(task: FloodTask) -> Figure:
    """The dams and gauges, from the headwaters down, with the travel times between them."""
    task = require_kind(FloodTask, as_task(task), "a plot of the river")
    return sheet(task.id, _caption(task), [[river_panel(task)]])


def forecast(
    task: FloodTask, decision: int = 0, submission: Submission | None = None, *, only: Sequence[str] = ()
) -> Figure:
    """What is known at a decision, counted from 0: the past, and the fan of forecasts.

    The releases are the submission's, or else the gates stay as they were. The commit's last release is held.
    """
    task = require_kind(FloodTask, as_task(task), "a plot of forecasts")
    mode: Mode = "live" if task.live else "plan"
    length = task.commit_steps(mode)
    if not 0 <= decision * length < task.steps:
        raise InputError(f"decision: should be from 0 to {(task.steps - 1) // length}, not {decision}")
    made = play(task, mode, hold) if submission is None else read_releases(task, submission)
    if made.shape[1] < decision * length:
        raise InputError(f"decision: the submission stops before decision {decision}")
    past, commit = made[:, : decision * length], made[:, decision * length :][:, :length]
    state = task.initial_state
    for _, earlier in decisions(task, past, mode):
        state = advance_on_true_flows(task, state, earlier)
    observation = observe(task, mode, state)
    ahead = flood.outlook(observation, commit if commit.size else hold(observation))
    scene = flood.FloodScene.of_decision(task, past, ahead)
    title = f"{task.id}: the outlook on {places.time_label(task, state.step, year=True)}"
    caption = f"{_caption(task)} After this decision, its last releases are held."
    return sheet(title, caption, _groups(scene, only), scene.legend)


def episode(
    task: Task,
    submission: Submission,
    *,
    name: str = "agent",
    beside: Mapping[str, Submission] | None = None,
    only: Sequence[str] = (),
    thorough: bool = False,
    notes: Sequence[str] = (),
) -> Figure:
    """A graded episode or plan, `beside` others by name: by default the oracle's and the operator's.

    `only` names the dams and gauges to show. `thorough` lets the oracle and the baselines play even a large
    task. `notes` go before the words on what was lost.
    """
    review = review_of(task := as_task(task), submission)
    label, rewards, _, others = review.comparison(name, thorough=thorough, others=beside)
    scene = scene_of(task, [(label, submission), *others.items()])
    groups = _groups(scene, only)
    words = [*notes, *describe_faults(task, review.grade.violations)[:2], *describe_worst(review)]
    scores = [
        regret_panel(task, review.spans),
        rewards_panel(rewards, label),
        words_panel("What was lost", words),
    ]
    return sheet(_title(review, name), _caption(task), [*groups, scores], scene.legend)


def hydrographs(task: Task, submissions: Mapping[str, Submission], *, only: Sequence[str] = ()) -> Figure:
    """What several submissions lead to, by name. Nothing is solved or graded."""
    if not submissions:
        raise InputError("submissions: there are none to plot")
    scene = scene_of(task := as_task(task), submissions.items())
    return sheet(task.id, _caption(task), _groups(scene, only), scene.legend)


def regrets(task: Task, submission: Submission, *, name: str = "agent") -> Figure:
    """What each decision lost. The worst stands out."""
    review = review_of(task, submission)
    return sheet(_title(review, name), _caption(review.task), [[regret_panel(review.task, review.spans)]])


def board(runs: Board | Sequence[Run]) -> Figure:
    """Each run's mean with its 95% interval or, below ten storms, with each storm's mean.

    Runs that cannot share a board get a panel for each.
    """
    boards = [runs] if isinstance(runs, Board) else compare_alike(runs)
    titles = [f"{each.task_set}, {each.mode} mode" for each in boards]
    sources = dict.fromkeys(told for each in boards for told, _ in each.provenance)
    caption = " ".join(f"Data: {told.label}. {told.note}" for told in sources)
    if len(boards) == 1:
        return sheet(titles[0], caption, [[panel] for panel in board_panels(boards[0])])
    groups = [
        [panel._replace(title=f"{title}. {panel.title}")]
        for each, title in zip(boards, titles, strict=True)
        for panel in board_panels(each)
    ]
    return sheet(f"{len(boards)} boards", caption, groups)


def save(figure: matplotlib.figure.Figure, path: PathLike) -> None:
    """Write a PNG, SVG or PDF file, atomically."""
    image = render(figure, format_of(path))
    with writing(path) as file:
        file.write(image)


def format_of(path: PathLike) -> str:
    if (kind := Path(path).suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"{path}: a picture's name should end in .png, .svg or .pdf")
    return kind


def _groups(scene: Scene, only: Sequence[str]) -> list[list[Panel]]:
    if only:
        require_kind(FloodTask, scene.task, "choosing dams and gauges")
        scene = replace(cast(flood.FloodScene, scene), only=[only] if isinstance(only, str) else only)
    groups = [[chart.panel() for chart in group] for group in scene.charts().values()]
    if (count := sum(map(len, groups))) > _MAX_FULL_PANELS:
        return [[panel._replace(width=2.4, height=1.45) for panel in group] for group in groups]
    return groups if count > 4 else [[panel for group in groups for panel in group]]


def _title(review: Review, name: str) -> str:
    graded = review.grade
    broken = f", as it {review.flaw}" if review.flaw else ""
    return f"{graded.task_id}, {graded.mode} mode: {name} scores {graded.reward:.3f}{broken}"


def _caption(task: Task) -> str:
    told = places.provenance(task)
    return f"Data: {told.label}. {told.note} {scene_class(task).time_note(task)}".rstrip()
