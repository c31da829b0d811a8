"""A supply task, played day by day."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from itertools import groupby
from typing import Any, Self

import numpy as np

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
from sim.supply.physics import costs, simulate
from sim.supply.task import SupplyTask

_MAX_QUICK_RESERVOIRS = 16


class SupplyEpisode(Episode):
    answer_field = "transfers"
    _simulate_help = (
        "Try transfers on the mean rain and demand. Returns storage, and any losses and costs, summed over "
        "the days. The transfers are returned only if less would be moved."
    )
    task: SupplyTask

    def __init__(self, task: SupplyTask, simulations: int) -> None:
        super().__init__(task, "live", task.horizon, simulations)
        if not task.fresh_reference:  # refuse now, and not once the episode has been played
            check_solvable(task.network.size, task.horizon)
        self._simulation = SupplySimulation(task)
        self.config = self._simulation.config
        """The task's config without its seed, so an agent may have it."""
        self._last_commit_days = 0

    @classmethod
    def start(cls, task: SupplyTask, mode: Mode | None, simulations: int) -> Self:
        if mode not in (None, "live"):
            raise InputError(f"mode: a supply task is played day by day, so its mode is 'live', not {mode!r}")
        return cls(task, simulations)

    def is_quick_to_commit(self, answer: Any) -> bool:
        is_matrix = isinstance(answer, dict) and isinstance(answer.get(self.answer_field), list)
        return is_matrix and "days" not in answer and self.config.n_reservoirs <= _MAX_QUICK_RESERVOIRS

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
        lasting = 'Add "days": n to make the same transfers on n days, and decide again after them.'
        return "\n".join([*lines, f"Day 1 is {start.day} {start:%B}. Answer in JSON: {form}. {lasting}"])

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

    def _update(self) -> str:
        """Only what the instructions do not give: storage, losses, and weather that has no forecast."""
        simulation, config, today = self._simulation, self.config, self.observe()
        figures = {"Storage": today.storage}
        for name, loss in ("Overflowed", "overflow"), ("Fell short", "shortage"):
            lost = sum(getattr(day, loss) for day in simulation.history[-self._last_commit_days :])
            if (noticed := lost > config.network.noticeable).any():
                figures[name] = (lost * noticed).tolist()
        if config.rain_monthly_params is None:
            figures["Yesterday's rain"] = today.recent_rain
        if config.demand_monthly_params is None:
            figures["Demand expected"] = today.forecast_demand
        told = (f"{name}: {' '.join(f'{each:.4g}' for each in values)}" for name, values in figures.items())
        return f"Day {today.day}, month {today.month}{', drought' * today.drought_active}. {'. '.join(told)}"

    def _observation(self) -> dict[str, Any]:
        fields = vars(self.observe()) | {"cost_so_far": self._simulation.cost}
        # The config is several times the size of the rest and never changes, so it comes once.
        return (
            fields
            if self.decision
            else fields | {"config": self.config.model_dump(mode="json", exclude={"seed"})}
        )

    def _read(self, answer: Any) -> tuple[Array, int]:
        """Days past the end are dropped."""
        transfers, days = read_transfers(answer, self.config.n_reservoirs)
        return transfers, min(days, self.decisions - self.decision)

    def _commit(self, answer: Any) -> int:
        transfers, days = self._read(answer)
        for _ in range(days):
            self._simulation.step(transfers)
        self._last_commit_days = days
        return days

    def _simulate(self, answer: Any) -> dict[str, Any]:
        """The answer's days, if rain and demand were their means."""
        network, (transfers, days) = self.config.network, self._read(answer)
        asked = np.tile(transfers, (days, 1, 1))
        played = simulate(network, self._simulation.last.storage, asked, self.expected_weather(days))
        decimals = 6 + max(0, -math.floor(math.log10(network.capacity.max())))  # tiny volumes need more
        by_day = played._asdict() | costs(network, played).by_name()
        results = {name: values.sum(axis=0) for name, values in by_day.items()} | {
            "storage": played.storage[-1]
        }
        outcome = {name: values.round(decimals).tolist() for name, values in results.items()}
        return outcome | {"as_asked": bool(np.allclose(played.transfers, asked, rtol=1e-9, atol=0))}

    def _shortened(self, outcome: dict[str, Any]) -> dict[str, Any]:
        needless = ("as_asked", "transfers") if outcome["as_asked"] else ("as_asked",)
        return {
            name: _to_four_digits(value)
            for name, value in outcome.items()
            if name not in needless
            and (np.any(value) or name in ("storage", "transfers", "simulations_left"))
        }

    def _grade(self) -> Grade:
        return (
            grade_played(self.task, self._simulation.outcome()) if self._simulation.done else super()._grade()
        )

    def _made(self) -> Any:
        return self._simulation.submission()["transfers"]


def _to_four_digits(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_four_digits(each) for each in value]
    return int(short) if (short := float(f"{value:.4g}")).is_integer() else short


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:g}" for value in values)
