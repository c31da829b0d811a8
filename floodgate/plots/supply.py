"""A supply episode: each reservoir's storage and losses, and the cost so far."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes

from floodgate.plots.axes import amount_axis, day_axis, name_levels
from floodgate.plots.flood import MEAN
from floodgate.plots.panels import GREY, ORANGE, RED, Mark, Panel, marks
from floodgate.review.traces import supply_trace
from sim.supply.physics import WaterBalance, costs
from sim.supply.task import SupplyTask

AHEAD = MEAN._replace(label="ahead, in mean weather")
OVERFLOW = Mark("overflow ▲", ORANGE, width=0)
SHORTAGE = Mark("shortage ▼", RED, width=0)
DROUGHT = Mark("drought", "#f3ead8", width=0)


@dataclass(frozen=True)
class SupplyScene:
    task: SupplyTask
    traces: Sequence[tuple[Mark, WaterBalance]]
    """The losses that are marked are the first one's."""
    ahead: WaterBalance | None = None
    """The days after the first trace's."""
    panel_inches: ClassVar[float] = 3.3

    @classmethod
    def of(cls, task: SupplyTask, named: Sequence[tuple[str, Mapping[str, Any]]]) -> SupplyScene:
        traces = (supply_trace(task, submission) for _, submission in named)
        return cls(task, list(zip(marks(name for name, _ in named), traces, strict=True)))

    @staticmethod
    def step_days(task: SupplyTask) -> float:
        return 1.0

    @staticmethod
    def time_axis(task: SupplyTask, axes: Axes) -> None:
        day_axis(axes, task.horizon)

    @staticmethod
    def time_zone(task: SupplyTask) -> str | None:
        return None

    @staticmethod
    def time_note(task: SupplyTask) -> str:
        return ""

    @property
    def legend(self) -> list[Mark]:
        drought = [DROUGHT] * bool(self.task.climate.drought.any())
        return [*(mark for mark, _ in self.traces), *[AHEAD] * bool(self.ahead), OVERFLOW, SHORTAGE, *drought]

    def groups(self) -> dict[str, list[Panel]]:
        """The panels, by heading."""
        size = self.task.network.size
        reservoirs = [Panel(f"Reservoir {i}", partial(self._reservoir, i), "storage") for i in range(size)]
        return {"Reservoirs": [*reservoirs, Panel("Cost so far", self._cost, "pumping, losses")]}

    def _reservoir(self, index: int, axes: Axes) -> None:
        capacity, start = self.task.network.capacity[index], self.task.initial_storage[index]
        for mark, days in self.traces:
            axes.plot(np.append(start, days.storage[:, index]), **mark.line)
        played = self.traces[0][1]
        if self.ahead:
            level = np.append(np.append(start, played.storage[:, index])[-1], self.ahead.storage[:, index])
            axes.plot(len(played.storage) + np.arange(len(level)), level, **AHEAD.line)
        for lost, height, marker, mark in (
            (played.overflow, 1.05, "^", OVERFLOW),
            (played.shortage, -0.05, "v", SHORTAGE),
        ):
            [when] = np.nonzero(lost[:, index] > self.task.network.noticeable[index])
            axes.plot(
                when + 1, np.full(len(when), height * capacity), marker, color=mark.colour, markersize=3.5
            )
        for limit in 0, capacity:
            axes.axhline(limit, color=GREY, linewidth=0.4, zorder=1)
        amount_axis(axes, [-0.03 * capacity, 1.03 * capacity])
        name_levels(axes, {"capacity": capacity})
        self._days(axes)

    def _cost(self, axes: Axes) -> None:
        totals = [np.append(0, costs(self.task.network, days).total.cumsum()) for _, days in self.traces]
        for (mark, _), total in zip(self.traces, totals, strict=True):
            axes.plot(total, **mark.line)
        amount_axis(axes, totals if any(total[-1] for total in totals) else [0.0, 1.0])
        self._days(axes)

    def _days(self, axes: Axes) -> None:
        [dry] = np.nonzero(self.task.climate.drought)
        if len(dry):
            axes.axvspan(dry[0], dry[-1] + 1, color=DROUGHT.colour, linewidth=0, zorder=0)
        if self.ahead:
            axes.axvline(len(self.traces[0][1].storage), color=GREY, linewidth=0.7)
        day_axis(axes, self.task.horizon)
