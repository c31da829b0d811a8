"""The prices under which an operator's recorded releases come closest to the best: inverse optimisation.

A plan's cost is linear in the prices, so a plan is known by what it uses of each. Every round solves each
flood at the present prices, and keeps its optimum and its yardstick. The prices then move to where the
operator's regret against all the plans kept is least, held back by the prices that were assumed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from floodgate.agents.yardstick import with_yardstick
from floodgate.basins import Basin
from floodgate.basins.prices import Prices
from floodgate.builder.history import cut_window
from floodgate.builder.tasks import Builder
from floodgate.builder.tiers import TIERS
from floodgate.records.cumberland import basin_in
from floodgate.records.record import Record
from oracle.flood.decision import best_decision
from sim.flood.observation import observe
from sim.flood.physics import simulate
from sim.flood.task import FloodTask
from sim.flood.terms import DAM_CURVES, GAUGE_CURVES
from sim.schema import Array

ROUNDS = 10
LEEWAY = 10  # no price ends more than this many times above or below the assumed one
STRIDE = 2  # nor moves by more than this factor in the first round, as the plans kept say little further off
PULL_TO_ASSUMED = 0.002
PULL_TO_OTHER_PLACES = 0.004
NEAR_ENOUGH = 0.2  # the loss is ln(ρ + this), so that no one flood decides the prices


class Price(NamedTuple):
    """A price that each dam, or each gauge, has its own value of."""

    field: str
    part: str | float | None = None
    """The flow, or the share of the flood pool, from which it is charged."""

    @property
    def at_gauges(self) -> bool:
        return isinstance(self.part, str)


# The flood stages and the surcharge keep their assumed prices. Few floods reach them, and they set the scale.
FITTED = (
    Price("flow_per_cfs_day", "control"),
    Price("peak_per_cfs", "control"),
    *(Price("flood_pool_per_af_day", share) for share in (0, 0.5, 0.75)),
    Price("below_guide_per_af_day"),
    Price("end_above_guide_per_af"),
    Price("end_below_guide_per_af"),
    *(Price("end_flood_pool_per_af", share) for share in (0, 0.25, 0.5, 0.75)),
    Price("change_per_cfs"),
    Price("operating_release_per_cfs_day"),
    Price("operating_ramp_per_cfs"),
)
# The largest operating release is that of the turbines. Spilling wastes power, and harms nobody by itself.
ASSUMED = Prices(
    end_above_guide_per_af=Prices().end_above_guide,
    end_flood_pool_per_af=Prices().end_flood_pool,
    operating_release_per_cfs_day=0.2,
)


def _parts(price: Price) -> dict[Any, float]:
    value = getattr(ASSUMED, price.field)
    return {None: value} if price.part is None else dict(value)


def with_prices(basin: Basin, values: Array) -> Basin:
    """Give each place its own prices. `values` is `(price, place)`: there are as many dams as gauges."""

    def own(index: int, at_gauges: bool) -> dict[str, Any]:
        fields: dict[str, dict[Any, float]] = {}
        for price, value in zip(FITTED, values[:, index].tolist(), strict=True):
            if price.at_gauges == at_gauges:
                fields.setdefault(price.field, _parts(price))[price.part] = value
        return {
            name: parts if at_gauges else parts.get(None, [*parts.items()]) for name, parts in fields.items()
        }

    dams = [dam.model_copy(update={"prices": own(n, False)}) for n, dam in enumerate(basin.dams)]
    gauges = [gauge.model_copy(update={"prices": own(n, True)}) for n, gauge in enumerate(basin.gauges)]
    return basin.with_places([*dams, *gauges])


class Flood:
    """A recorded flood, and the plans that have been tried on it."""

    def __init__(self, basin: Basin, record: Record, start: datetime, steps: int) -> None:
        self.basin, self.steps = basin_in(basin, start.year), steps
        row = record.row_at(start)
        self.window = cut_window(Builder(self.basin, 24, steps, scenarios=0), record, row, TIERS["base"])
        # The first task has no fitted price. Each other has one of them, at 1 in every place.
        ones = np.eye(len(FITTED) + 1)[:, 1:, None].repeat(len(basin.dams), axis=2)
        self._unit_tasks = [self.task(each) for each in ones]
        recorded = [record.series(dam.id, "release_cfs", range(row, row + steps)) for dam in basin.dams]
        self.operator = self._uses(np.array(recorded))
        self.optima: list[Array] = []
        self.yardsticks: list[Array] = []

    def task(self, values: Array) -> FloodTask:
        builder = Builder(with_prices(self.basin, values), 24, self.steps, scenarios=0)
        return builder.plan_task("flood", self.window)

    def solve(self, values: Array) -> float:
        """Keep the optimum and the yardstick at these prices, and return the operator's ρ."""
        task = with_yardstick(self.task(values))
        self.optima.append(self._uses(best_decision(observe(task, "plan", task.initial_state))[1]))
        self.yardsticks.append(self._uses(task.lazy_releases("plan")))
        operator, lazy, best = [self.operator, self.yardsticks[-1], self.optima[-1]] @ np.append(1, values)
        return float((operator - best) / (lazy - best))

    def _uses(self, releases: Array) -> Array:
        """What a plan costs without the fitted prices, and then how much it uses of each, at each place."""
        fixed, *units = (
            simulate(task.network, task.initial_state, task.truth, releases) for task in self._unit_tasks
        )
        uses = [
            sum((unit.costs[name] - fixed.costs[name]).sum(axis=-1) for name in curves)
            for price, unit in zip(FITTED, units, strict=True)
            for curves in [GAUGE_CURVES if price.at_gauges else DAM_CURVES]
        ]
        return np.append(fixed.cost, uses)

    def rho(self, values: Array) -> tuple[float, Array]:
        """The operator's ρ among the plans kept, and its gradient. The 0.1% keeps it finite."""
        prices = np.append(1, values)
        lazy = min(self.yardsticks, key=prices.dot)
        best = min([*self.optima, lazy, self.operator], key=prices.dot)
        scale = prices @ (lazy - best) + 1e-3 * prices @ lazy
        rho = prices @ (self.operator - best) / scale
        return rho, (self.operator - best - rho * (1.001 * lazy - best))[1:] / scale


def standing(floods: Sequence[Flood], values: Array) -> str:
    """Solve the floods at these prices, and say how the operator did."""
    rhos = np.array([flood.solve(values) for flood in floods])
    return f"median ρ {np.median(rhos):.2f}; beats the yardstick on {(rhos < 1).sum()} of {len(rhos)} floods"


def assumed_prices(basin: Basin) -> Array:
    return np.array([[_parts(price)[price.part]] * len(basin.dams) for price in FITTED])


def fit_prices(floods: Sequence[Flood], say: Callable[[str], None], rounds: int = ROUNDS) -> Array:
    """`(price, place)`, to two digits."""
    assumed = assumed_prices(floods[0].basin)

    def loss(flat: Array) -> tuple[float, Array]:
        logs = flat.reshape(assumed.shape)
        values, shared = assumed * np.exp(logs), logs.mean(axis=1, keepdims=True)
        rhos, gradients = map(np.array, zip(*(flood.rho(values) for flood in floods), strict=True))
        pull = PULL_TO_ASSUMED * shared / logs.shape[1] + PULL_TO_OTHER_PLACES * (logs - shared)
        gradient = (gradients / (rhos + NEAR_ENOUGH)[:, None]).mean(axis=0) * values.ravel()
        return np.log(rhos + NEAR_ENOUGH).mean() + (pull * logs).sum(), gradient + 2 * pull.ravel()

    logs, limit = np.zeros(assumed.size), np.log(LEEWAY)
    for stride in np.log(STRIDE) * np.geomspace(1, 0.2, rounds):
        values = assumed * np.exp(logs.reshape(assumed.shape))
        say(standing(floods, values))
        bounds = np.clip(logs[:, None] + [-stride, stride], -limit, limit)
        logs = minimize(loss, logs, jac=True, bounds=bounds, method="L-BFGS-B", options={"maxiter": 60}).x
    return np.array([float(f"{value:.2g}") for value in assumed.ravel() * np.exp(logs)]).reshape(
        assumed.shape
    )
