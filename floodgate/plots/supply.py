"""A supply episode: each reservoir's storage and losses, and the cost so far."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from floodgate.plots.charts import Chart, Series, Timeline, Tint
from floodgate.plots.flood import COMMIT, MEAN, NOW
from floodgate.plots.panels import GREY, ORANGE, RED, Mark, marks
from floodgate.review.traces import supply_trace
from sim.supply.physics import WaterBalance, costs
from sim.supply.task import SupplyTask

AHEAD = MEAN._replace(label="ahead, in mean weather")
OVERFLOW = Mark("overflow ▲", ORANGE, width=0)
SHORTAGE = Mark("shortage ▼", RED, width=0)
DROUGHT = Mark("drought", "#ecdfc3", width=0)


@dataclass(frozen=True)
class SupplyScene:
    task: SupplyTask
    traces: Sequence[tuple[Mark, WaterBalance]]
    """The losses that are marked are the first one's."""
    ahead: WaterBalance | None = None
    """The days after the first trace's."""
    decided_days: int = 1
    """How many of those the decision at hand is for."""

    @classmethod
    def of(cls, task: SupplyTask, named: Sequence[tuple[str, Mapping[str, Any]]]) -> SupplyScene:
        traces = (supply_trace(task, submission) for _, submission in named)
        return cls(task, list(zip(marks(name for name, _ in named), traces, strict=True)))

    @staticmethod
    def timeline(task: SupplyTask) -> Timeline:
        return Timeline(0, task.horizon)

    @staticmethod
    def time_zone(task: SupplyTask) -> str | None:
        return None

    @staticmethod
    def time_note(task: SupplyTask) -> str:
        return ""

    @property
    def legend(self) -> list[Mark]:
        drought = [DROUGHT] * bool(self.task.climate.drought.any())
        return [
            *(mark for mark, _ in self.traces),
            *[AHEAD, COMMIT] * bool(self.ahead),
            OVERFLOW,
            SHORTAGE,
            *drought,
        ]

    def charts(self) -> dict[str, list[Chart]]:
        """By heading."""
        return {"Reservoirs": [*map(self._reservoir, range(self.task.network.size)), self._cost()]}

    def _reservoir(self, index: int) -> Chart:
        network, start = self.task.network, self.task.initial_storage[index]
        series = [Series(mark, np.append(start, days.storage[:, index])) for mark, days in self.traces]
        played, capacity = self.traces[0][1], network.capacity[index]
        if self.ahead:
            level = np.append(series[0].values[-1], self.ahead.storage[:, index])
            series.append(Series(AHEAD, level, len(played.storage)))
        for mark, lost, symbol in (OVERFLOW, played.overflow, "^"), (SHORTAGE, played.shortage, "v"):
            noticed = lost[:, index] * (lost[:, index] > network.noticeable[index])
            series.append(Series(mark, noticed, 1, fits=False, symbol=symbol))
        levels = [(capacity, Mark("capacity", GREY, width=0.4)), (0.0, Mark("", GREY, width=0.4))]
        reaches = [-0.03 * capacity, 1.08 * capacity]
        return self._chart(f"Reservoir {index}", "storage", series=series, levels=levels, reaches=reaches)

    def _cost(self) -> Chart:
        network = self.task.network
        series = [
            Series(mark, np.append(0, costs(network, days).total.cumsum())) for mark, days in self.traces
        ]
        reaches = [0.0] if any(each.values[-1] for each in series) else [1.0]
        return self._chart("Cost so far", "points", series=series, reaches=reaches)

    def _chart(self, title: str, quantity: str, **shown: Any) -> Chart:
        [dry], today = np.nonzero(self.task.climate.drought), len(self.traces[0][1].storage)
        spans = [Tint(int(dry[0]), int(dry[-1]) + 1, DROUGHT.colour)] if len(dry) else []
        return Chart(
            title=title,
            quantity=quantity,
            timeline=self.timeline(self.task),
            timing="instant",
            spans=spans + [Tint(today, today + self.decided_days, COMMIT.colour)] * bool(self.ahead),
            moments={today: NOW} if self.ahead else {},
            **shown,
        )
