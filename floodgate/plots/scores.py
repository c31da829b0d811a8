"""Regret by decision, and boards."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from floodgate.plots.axes import amount_axis
from floodgate.plots.panels import BLUE, GREY, INK, PALE, RED, SMALL, Panel, literal
from floodgate.plots.scenes import scene_class
from floodgate.review.reviews import Span
from floodgate.runs.board import player_label
from floodgate.runs.comparison import Board, Section
from sim.tasks import Task


def regret_panel(task: Task, spans: Sequence[Span]) -> Panel:
    return Panel("Regret by decision", partial(_regrets, task, spans), "cost")


def _regrets(task: Task, spans: Sequence[Span], axes: Axes) -> None:
    first, end, regret = np.array(spans, float).reshape(-1, 3).T
    days = scene_class(task).step_days(task)
    colours = [RED if each == regret.max() else BLUE for each in regret]
    axes.bar((first + end) / 2 * days, regret, 0.8 * (end - first) * days, color=colours or None)
    amount_axis(axes, [0.0, regret] if regret.max(initial=0) > 1e-6 else [0.0, 1.0])
    scene_class(task).time_axis(task, axes)


def rewards_panel(rewards: Mapping[str, float], player: str) -> Panel:
    """One episode's reward among those of others."""

    def draw(axes: Axes) -> None:
        ranked = sorted(rewards, key=rewards.__getitem__)
        rows = range(len(ranked))
        bars = axes.barh(
            rows, [rewards[n] for n in ranked], color=[BLUE if n == player else PALE for n in ranked]
        )
        axes.bar_label(bars, fmt="%.3f", padding=3, size=SMALL)
        axes.set_yticks(rows, [literal(name, 24) for name in ranked], color=INK)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])

    return Panel("Reward", draw, "1 is the best", left=1.55)


def words_panel(title: str, sentences: Sequence[str]) -> Panel:
    def draw(axes: Axes) -> None:
        lines: list[str] = []
        for sentence in sentences:
            if len(lines) + len(wrapped := textwrap.wrap(sentence, 52)) <= 10:
                lines += wrapped
        axes.text(0, 1, "\n".join(map(literal, lines)), size=8, va="top", linespacing=1.45)
        axes.set_axis_off()

    return Panel(title, draw, left=0.12)


def board_panels(board: Board, width: float) -> list[Panel]:
    """The figures are the board's own."""
    labels = {name: player_label(name, settings) for name, settings in board.settings.items()}
    return [
        Panel(
            f"Mean reward, {section.tasks} task{'s' * (section.tasks != 1)}",
            partial(_standings, section, labels),
            "bars: 95% intervals"
            if any(s.reward.interval for s in section.standings)
            else "ticks: storms' means",
            width,
            0.8 + 0.3 * len(section.standings),
            left=1.65,
        )
        for section in board.sections
    ]


def _standings(section: Section, labels: Mapping[str, str], axes: Axes) -> None:
    names = []
    for row, standing in enumerate(section.standings):
        reward, gap = standing.reward, f"\nonly {standing.completed} of {standing.total} played"
        names.append(literal(labels[standing.run], 25) + gap * (standing.completed < standing.total))
        axes.axhline(row, color=PALE, linewidth=0.6, zorder=0)
        axes.plot(
            list(reward.by_storm.values()), [row] * len(reward.by_storm), "|", color=GREY, markersize=10
        )
        if reward.interval:
            axes.plot(reward.interval, [row, row], color=BLUE, linewidth=2.5)
        if reward.mean is not None:
            axes.plot(reward.mean, row, "o", color=BLUE, markersize=6)
            axes.text(1.06, row, f"{reward.mean:.3f}", size=SMALL, va="center")
    axes.set_yticks(range(len(names)), names, color=INK)
    axes.set(xlim=(0, 1.03), xticks=[0, 0.5, 1], ylim=(len(names) - 0.5, -0.5))
