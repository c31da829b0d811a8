"""Flood tasks from the generator's weather, and the reasons to draw one again."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from floodgate.agents.archives import Archive
from floodgate.agents.flood import mean_forecast
from floodgate.agents.yardstick import YardstickName, with_yardstick, yardstick_is_legal
from floodgate.basins import Basin
from floodgate.builder.tasks import Builder, Window
from floodgate.generator.climate import catchments_of, fitted_climate
from floodgate.generator.prices import ALL_TOWNS, COUPLED, with_drawn_prices
from floodgate.generator.redraws import Redraw, require_gain
from floodgate.generator.seeds import Key
from floodgate.generator.weather import HONEST, STEP_HOURS, STEPS_A_DAY, Faults, Storm, Weather
from oracle.flood.answers import lazy_cost, regrets, solve_flood
from oracle.solution import with_reference
from oracle.threshold import is_negligible
from sim.errors import InputError
from sim.flood.observation import play
from sim.flood.rules import holding
from sim.flood.task import FloodTask
from sim.schema import Array

START = datetime(2001, 3, 15, tzinfo=UTC)  # of every task, so that a date says nothing of the storm
MIN_REGRET_SHARE = 0.05  # of holding's; a yardstick with less is so near the best that ρ is mostly noise
# The days of a catchment's `size_cfs`, for each root of a day of horizon, that few tasks' scenarios pass.
DESIGN_FLOOD = 3.5

_TOO_GOOD = "the yardstick has too little regret"
_HONEST = {"label": "assumed", "note": "The forecasts are ensembles of the same random weather."}
_RAW = {
    "label": "assumed",
    "note": "The forecasts are ensembles of the same random weather, with faults like those of real ones.",
}


class Severity(NamedTuple):
    full: tuple[float, float]
    """The share of the lakes' storage from the guide to the top of the flood pool that is in use at first."""
    error: float
    """Multiplies the forecasts' errors."""


SEVERITIES = {
    "easy": Severity(full=(0.15, 0.4), error=0.5),
    "medium": Severity(full=(0.25, 0.55), error=0.75),
    "hard": Severity(full=(0.35, 0.7), error=1.0),
}


@dataclass(frozen=True)
class Floods:
    """How to draw flood tasks on one basin."""

    basin: Basin
    days: int
    forecast_error: float | None
    draw_prices: bool
    yardstick: YardstickName
    faults: Faults = HONEST

    def draw(self, key: Key, difficulty: str, *, solved: bool) -> FloodTask:
        """Draw a task, and raise `Redraw` if it is not worth playing."""
        task = self.unsolved(key, difficulty)
        if self.yardstick == "hold" and not yardstick_is_legal(task):
            raise Redraw("holding is illegal")
        try:
            plan = solve_flood(task, "plan")
        except InputError:
            raise Redraw("no plan is legal, or none is better than holding") from None
        assert plan.optimum is not None and plan.lazy is not None
        if self.yardstick == "hold":
            require_gain(plan.optimum, plan.lazy)
            task = with_yardstick(task, "hold")
            return with_reference(task, plan) if solved else task
        least = MIN_REGRET_SHARE * sum(regrets(task, holding(task.network, task.initial_state, task.steps)))
        # The yardstick has no more regret than its own solver, so this can spare the search.
        if self.yardstick == "solver" and sum(regrets(task, play(task, "live", mean_forecast))) <= least:
            raise Redraw(_TOO_GOOD)
        task = with_yardstick(task, self.yardstick)
        if is_negligible((lazy := lazy_cost(task)) - plan.optimum, lazy):
            raise Redraw("the yardstick's plan is already best")
        # Whether a task is drawn again must not depend on `solved`, so its answers are found either way.
        answered = with_reference(task, replace(plan, lazy=lazy))
        if not answered.reference or (answered.reference.lazy_regret or 0) <= least:
            raise Redraw(_TOO_GOOD)
        return answered if solved else task

    def unsolved(self, key: Key, difficulty: str) -> FloodTask:
        basin = self.basin
        if self.draw_prices:
            basin = with_drawn_prices(
                basin, key.rng("prices"), COUPLED if self.faults == HONEST else ALL_TOWNS
            )
        builder, dams = _builder(basin, self.days), len(basin.dams)
        storm = self.storm(key, difficulty)
        expected = storm.forecasts[0][:, dams:, 0].mean(axis=0)
        storage, past = _lakes(builder, key.rng("lakes"), SEVERITIES[difficulty], expected)
        window = Window(START, storm.flows[:dams], storm.flows[dams:], storage, past[:, None])
        provenance = _HONEST if self.faults == HONEST else _RAW
        task = builder.plan_task("generated", window)
        # Gymnasium shows prices only in format 2, and a draw must look like the task with its yardstick.
        if self.draw_prices or self.yardstick != "hold":
            task = task.unchecked_copy(format=2)
        return builder.forecaster.with_scenarios(task, storm.forecasts, provenance)

    def storm(self, key: Key, difficulty: str) -> Storm:
        builder, weather = _builder(self.basin, self.days), Weather(self.basin, fitted_climate())
        steps, forecaster = builder.network.steps, builder.forecaster
        error = SEVERITIES[difficulty].error if self.forecast_error is None else self.forecast_error
        decisions = range(0, steps, forecaster.commit_steps)
        storm = weather.storm(key, decisions, builder.span, forecaster.scenarios, error, self.faults)
        return Storm(_rounded(storm.flows), list(map(_rounded, storm.forecasts)))

    def archive(self, key: Key, difficulty: str, storms: int) -> Archive:
        """Every other day's forecast in storms of their own, each as long as a task's first."""
        longer, leads = replace(self, days=2 * self.days), _builder(self.basin, self.days).span
        drawn = [longer.storm(key.child(index), difficulty) for index in range(storms)]
        issues = [(storm, day) for storm in drawn for day in range(0, self.days, 2)]
        forecasts = [storm.forecasts[day][..., :leads] for storm, day in issues]
        observed = [storm.flows[:, day * STEPS_A_DAY :][:, :leads] for storm, day in issues]
        return Archive(tuple(self.basin.places), STEP_HOURS, np.array(forecasts), np.array(observed))


@cached(LRUCache(16), key=lambda basin, days: (basin.model_dump_json(), days), lock=threading.Lock())
def _builder(basin: Basin, days: int) -> Builder:
    return Builder(basin, STEP_HOURS, days * STEPS_A_DAY)


def _rounded(flows: Array) -> Array:
    """To three digits, as gauges report flows. It halves a set's size."""
    unit = 10 ** np.maximum(np.floor(np.log10(np.maximum(flows, 1))) - 2, 0)
    return np.asarray((flows / unit).round() * unit)


def _safe_storage(builder: Builder) -> Array:
    """The most that each lake may start with, if it is to pass all but the rarest scenario.

    Floods may fill the flood pool and more. But overtopping is so dear that one scenario with it would be
    the whole scale of the reward, and opening the gates the whole task.
    """
    network = builder.network
    days, limits = network.steps / STEPS_A_DAY, network.limits
    sizes = np.array([each.size_cfs for each in catchments_of(builder.basin, fitted_climate())])
    inflow = DESIGN_FLOOD * days**0.5 * sizes[: len(network.dams)]
    kept = inflow - 0.7 * days * limits["release_max_cfs"][:, 0]  # gates take time to open
    return np.asarray(limits["storage_max_af"][:, 0] - kept * STEPS_A_DAY * network.af_per_cfs)


def _lakes(
    builder: Builder, rng: np.random.Generator, severity: Severity, local_cfs: Array
) -> tuple[Array, Array]:
    """Starting storages, and releases that take up some of the room that the gauges have now."""
    basin, network = builder.basin, builder.network
    pools = [dam.pools_at(START) for dam in basin.dams]
    floor, guide, top = np.array([[each["min"], each["guide"], each["flood_top"]] for each in pools]).T
    full = rng.uniform(*severity.full) + rng.uniform(-0.25, 0.25, len(pools))
    safe = np.maximum((_safe_storage(builder) - guide) / (top - guide), rng.uniform(0.05, 0.25, len(pools)))
    storage = np.maximum(guide + np.minimum(full, safe) * (top - guide), (floor + guide) / 2)

    least, most = (network.limits[name][:, 0] for name in ("release_min_cfs", "release_max_cfs"))
    outlets = [
        dam.outlets.capacity(level) if dam.outlets else np.inf
        for dam, level in zip(network.dams, np.minimum(storage, guide), strict=True)
    ]
    spare = (storage - (floor + guide) / 2) / network.af_per_cfs / network.steps
    past = np.minimum.reduce([rng.uniform(0.2, 0.6, len(pools)) * most, spare, np.array(outlets)])
    for gauge, local in zip(basin.gauges, local_cfs, strict=True):
        above = [network.place[route.source] for route in network.routes_to[gauge.id]]
        room = max(0.0, rng.uniform(0.6, 1) * gauge.control - local)
        past[above] *= min(1.0, room / max(past[above].sum(), 1.0))
    return storage, np.clip(past, least, most)
