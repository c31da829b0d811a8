"""A supply task, played day by day."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from itertools import groupby
from typing import Any, Self

from floodgate.episodes.answers import read_transfers
from floodgate.episodes.base import Episode
from oracle.supply.limits import check_solvable
from scoring.reward import Grade
from scoring.supply import grade_played
from sim.errors import InputError
from sim.schema import Array, Mode
from sim.supply.config import MonthlyParams
from sim.supply.episode import SupplySimulation
from sim.supply.observation import Observation
from sim.supply.physics import costs, step
from sim.supply.task import SupplyTask
from sim.supply.weather import DEMAND, RAIN

_MAX_QUICK_RESERVOIRS = 16


class SupplyEpisode(Episode):
    answer_field = "transfers"
    _simulate_help = "Try today's transfers on the mean rain and demand. Returns storage, losses and costs."
    task: SupplyTask

    def __init__(self, task: SupplyTask, simulations: int) -> None:
        super().__init__(task, "live", task.horizon, simulations)
        if not task.fresh_reference:  # refuse now, and not once the episode has been played
            check_solvable(task.network.size, task.horizon)
        self._simulation = SupplySimulation(task)
        self.config = self._simulation.config
        """The task's config without its seed, so an agent may have it."""

    @classmethod
    def start(cls, task: SupplyTask, mode: Mode | None, simulations: int) -> Self:
        if mode not in (None, "live"):
            raise InputError(f"mode: a supply task is played day by day, so its mode is 'live', not {mode!r}")
        return cls(task, simulations)

    def is_quick_to_commit(self, answer: Any) -> bool:
        is_matrix = isinstance(answer, dict) and isinstance(answer.get(self.answer_field), list)
        return is_matrix and self.config.n_reservoirs <= _MAX_QUICK_RESERVOIRS

    def ask(self, agent: Callable[..., Any]) -> Any:
        return agent(self.observe(), self.config)

    def observe(self) -> Observation:
        """The start of the day at hand, as the supply agents take it."""
        return self._simulation.observe()

    def expected_weather(self, days: int) -> Array:
        """The mean weather of the next `days` days, as far as an agent can know it."""
        return self._simulation.expected_weather(days)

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
        if self.task.format > 1:
            lines.append(
                "Rain is the net inflow. If it is negative, it draws on the reservoir as demand does."
            )
        start = date(2001, 1, 1) + timedelta((config.start_day_of_year or 1) - 1)  # any year of 365 days
        form = f'{{"transfers": [...]}}, with {size} rows (from) of {size} numbers (to)'
        return "\n".join([*lines, f"Day 1 is {start.day} {start:%B}. Answer in JSON: {form}."])

    def _climate(self, name: str, table: MonthlyParams | None) -> Iterable[str]:
        if table is None:
            yield f"Daily {name} has no forecast, so today's is expected to repeat yesterday's."
            return
        yield f"Daily {name} at each reservoir, as the mean±SD of a normal draw that is cut off at 0:"
        months = dict.fromkeys(self.task.climate.month.tolist())  # each once, in the order that they come
        for params, alike in groupby(months, table.__getitem__):
            first, *others = alike
            when = f"months {first}-{others[-1]}" if others else f"month {first}"
            yield f"{when}: {' '.join(f'{mu:.3g}±{sigma:.3g}' for mu, sigma in params)}"

    def _situation(self) -> str:
        return self.observe().to_prompt()

    def _observation(self) -> dict[str, Any]:
        fields = vars(self.observe()) | {"cost_so_far": self._simulation.cost}
        # The config is several times the size of the rest and never changes, so it comes once.
        return (
            fields
            if self.decision
            else fields | {"config": self.config.model_dump(mode="json", exclude={"seed"})}
        )

    def _commit(self, answer: Any) -> None:
        self._simulation.step(read_transfers(answer, self.config.n_reservoirs))

    def _simulate(self, answer: Any) -> dict[str, Any]:
        """Today, if rain and demand were their means."""
        network, mean = self.config.network, self.expected_weather(1)[0]
        transfers = read_transfers(answer, network.size)
        day = step(network, self._simulation.last.storage, transfers, mean[RAIN], mean[DEMAND])
        decimals = 6 + max(0, -math.floor(math.log10(network.capacity.max())))  # tiny volumes need more
        results = day._asdict() | costs(network, day).by_name()
        return {name: values.round(decimals).tolist() for name, values in results.items()}

    def _grade(self) -> Grade:
        return (
            grade_played(self.task, self._simulation.outcome()) if self._simulation.done else super()._grade()
        )

    def _made(self) -> Any:
        return self._simulation.submission()["transfers"]


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:g}" for value in values)
