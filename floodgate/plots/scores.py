"""Regret by decision, and boards."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from floodgate.plots.axes import amount_axis
from floodgate.plots.labels import abbreviated, literal
from floodgate.plots.panels import BLUE, GREY, INK, PALE, RED, SMALL, WIDTH, Panel
from floodgate.plots.scenes import scene_class
from floodgate.review.reviews import Span
from floodgate.runs.board import player_label
from floodgate.runs.comparison import Board, Estimate, Standing
from sim.errors import counted
from sim.tasks import Task


def regret_panel(task: Task, spans: Sequence[Span]) -> Panel:
    title = "Regret by decision" if task.kind == "flood" else "Regret by period"
    return Panel(title, partial(_regrets, task, spans), "points")


def _regrets(task: Task, spans: Sequence[Span], axes: Axes) -> None:
    first, end, regret = np.array(spans, float).reshape(-1, 3).T
    timeline = scene_class(task).timeline(task)
    days = timeline.step_days
    colours = [RED if each == regret.max() else BLUE for each in regret]
    axes.bar((first + end) / 2 * days, regret, 0.8 * (end - first) * days, color=colours or None)
    amount_axis(axes, [0.0, regret] if regret.max(initial=0) > 1e-6 else [0.0, 1.0])
    timeline.draw(axes)


def rewards_panel(rewards: Mapping[str, float], player: str) -> Panel:
    """One episode's reward among those of others."""

    def draw(axes: Axes) -> None:
        ranked = sorted(rewards, key=rewards.__getitem__)
        rows = range(len(ranked))
        bars = axes.barh(
            rows, [rewards[n] for n in ranked], color=[BLUE if n == player else PALE for n in ranked]
        )
        axes.bar_label(bars, fmt="%.3f", padding=3, size=SMALL)
        axes.set_yticks(rows, [literal(name) for name in abbreviated(ranked, 26)], color=INK)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])

    return Panel("Reward", draw, "1 is the best", left=1.7)


def words_panel(title: str, sentences: Sequence[str]) -> Panel:
    def draw(axes: Axes) -> None:
        lines: list[str] = []
        for sentence in sentences:
            if len(lines) + len(wrapped := textwrap.wrap(sentence, 60)) <= 12:
                lines += wrapped
        axes.text(0, 1, "\n".join(map(literal, lines)), size=SMALL, va="top", linespacing=1.35)
        axes.set_axis_off()

    return Panel(title, draw, left=0.12)


def board_panels(board: Board) -> list[Panel]:
    """The board's own figures, in the measure that it is ranked by."""
    names, panels = dict(zip(board.settings, abbreviated(list(board.settings), 90), strict=True)), []
    for section in board.sections:
        labels = [_label(player_label(names[s.run], board.settings[s.run]), s) for s in section.standings]
        estimates = [board.ranked(each) for each in section.standings]
        row_height = 0.16 + 0.14 * max(label.count("\n") + 1 for label in labels)
        panels.append(
            Panel(
                f"Mean {board.ranked_by}, {counted(section.tasks, 'task')}",
                partial(_standings, labels, estimates),
                "bars: 95% intervals" if any(each.interval for each in estimates) else "ticks: storms' means",
                2 * WIDTH,
                0.8 + row_height * len(labels),
                left=2.3,
            )
        )
    return panels


def _label(name: str, standing: Standing) -> str:
    lines = textwrap.wrap(name, 34)
    if standing.completed < standing.total:
        failed = sum(standing.failures.values())
        lines.append(f"{standing.completed} of {standing.total} graded" + f", {failed} failed" * bool(failed))
    return "\n".join(map(literal, lines))


def _standings(labels: Sequence[str], estimates: Sequence[Estimate], axes: Axes) -> None:
    for row, each in enumerate(estimates):
        axes.axhline(row, color=PALE, linewidth=0.6, zorder=0)
        axes.plot(list(each.by_storm.values()), [row] * len(each.by_storm), "|", color=GREY, markersize=10)
        if each.interval:
            axes.plot(each.interval, [row, row], color=BLUE, linewidth=2.5)
        if each.mean is not None:
            axes.plot(each.mean, row, "o", color=BLUE, markersize=6)
            axes.text(1.05, row, f"{each.mean:.3f}", size=SMALL, va="center")
    axes.set_yticks(range(len(labels)), labels, color=INK)
    axes.set(xlim=(0, 1.03), xticks=[0, 0.5, 1], ylim=(len(labels) - 0.5, -0.5))
