"""A supply task, played day by day."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np

from floodgate.episodes.answers import read_transfers
from floodgate.episodes.base import Episode
from scoring.reward import Grade
from scoring.supply import grade_played
from sim.supply.config import MonthlyParams
from sim.supply.episode import SupplySimulation
from sim.supply.observation import Observation
from sim.supply.physics import costs, step
from sim.supply.task import SupplyTask
from sim.supply.weather import DEMAND, RAIN, month_of


class SupplyEpisode(Episode):
    answer_field = "transfers"
    _simulate_help = "Try today's transfers on the mean rain and demand. Returns storage, losses and costs."
    task: SupplyTask

    def __init__(self, task: SupplyTask, simulations: int) -> None:
        super().__init__(task, "live", task.horizon, simulations)
        self._days = SupplySimulation(task)
        self.config = self._days.config
        """Without the seed, so an agent may have it."""

    def observe(self) -> Observation:
        """The start of the day at hand, as the supply agents take it."""
        return self._days.observe()

    def instructions(self) -> str:
        config, size = self.config, self.config.n_reservoirs
        lines = [
            f"Run {size} reservoirs, numbered from 0, for {self.decisions} days at least cost. Each morning, "
            f"choose the transfers between them, at most {config.max_transfer_per_pair:g} for each pair. "
            "They are scaled down to what the sender holds and the receiver has room for. Then rain falls, "
            "demand is served, and what exceeds a capacity overflows.",
            f"Capacities: {_numbers(config.capacities)}",
            f"Cost of each unit short: {_numbers(config.penalty_shortage)}",
            f"Cost of each unit that overflows: {_numbers(config.penalty_overflow)}",
            "Cost of each unit moved, a row for each sender:",
            *map(_numbers, config.transfer_cost_matrix),
            *self._climate("rain", config.rain_monthly_params),
            *self._climate("demand", config.demand_monthly_params),
        ]
        if config.drought_start_day:
            lines.append(
                f"Drought on days {config.drought_start_day}-{config.drought_end_day}: rain "
                f"×{config.drought_rain_scale:g}, demand ×{config.drought_demand_scale:g}."
            )
        form = f'{{"transfers": [...]}}, with {size} rows (from) of {size} numbers (to)'
        return "\n".join([*lines, f"Day 1 is 1 January. Answer in JSON: {form}."])

    def _climate(self, name: str, table: MonthlyParams) -> Iterable[str]:
        yield f"Daily {name} at each reservoir, as the mean±SD of a normal draw that is cut off at 0:"
        months = range(1, int(month_of(np.arange(1, self.decisions + 1)).max()) + 1)
        for params, alike in groupby(months, table.__getitem__):
            first, *others = alike
            when = f"months {first}-{others[-1]}" if others else f"month {first}"
            yield f"{when}: {' '.join(f'{mu:.3g}±{sigma:.3g}' for mu, sigma in params)}"

    def _situation(self) -> str:
        return self.observe().to_prompt()

    def _observation(self) -> dict[str, Any]:
        fields = vars(self.observe()) | {"cost_so_far": self._days.cost}
        # The config is several times the size of the rest and never changes, so it comes once.
        return (
            fields
            if self.decision
            else fields | {"config": self.config.model_dump(mode="json", exclude={"seed"})}
        )

    def _commit(self, answer: Any) -> None:
        self._days.step(read_transfers(answer, self.config.n_reservoirs))

    def _simulate(self, answer: Any) -> dict[str, Any]:
        """Today, if rain and demand were their means."""
        network, mean = self.config.network, self.task.climate.mu[self.decision]
        transfers = read_transfers(answer, network.size)
        day = step(network, self._days.last.storage, transfers, mean[RAIN], mean[DEMAND])
        paid = zip(("transfer_cost", "shortage_cost", "overflow_cost"), costs(network, day), strict=True)
        return {name: values.round(6).tolist() for name, values in (*day._asdict().items(), *paid)}

    def _grade(self) -> Grade:
        return grade_played(self.task, self._days.outcome()) if self._days.done else super()._grade()

    def _made(self) -> Any:
        return self._days.submission()["transfers"]


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:g}" for value in values)
