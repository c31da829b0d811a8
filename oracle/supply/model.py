"""The supply LP in Pyomo: the only statement of it.

`define_day` is one day. `hindsight_model` chains days into the bound, or into the MILP.
`oracle.supply.compiled` turns `template_model` into matrices once, and chains those without Pyomo.
"""

from __future__ import annotations

from itertools import permutations
from typing import Any

import numpy as np
import pyomo.core as pyo

from sim.schema import Array
from sim.supply.physics import SupplyNetwork
from sim.supply.weather import DEMAND, RAIN, withdrawals

GIVEN = "before", "rain", "demand", "width"
"""The variables of `template_model` that stand for a day's data. Every other one is a decision."""


def inflows_and_withdrawals(weather: Array) -> Array:
    """The weather as the LP takes it, with any negative rain counted as demand."""
    rain, demand = weather[:, RAIN], weather[:, DEMAND]
    return np.stack([np.maximum(rain, 0), withdrawals(rain, demand)], axis=1)


def define_day(day: pyo.Block, network: SupplyNetwork, before: Any, rain: Any, demand: Any) -> Any:
    """Add a day that starts with the storage `before`, and return its cost.

    storage = before − sent + received + rain − (demand − shortage) − overflow

    Shortage and overflow are free, so the LP may ration or spill sooner than the simulator would.
    """
    places, capacity = range(network.size), network.capacity.tolist()
    pairs = list(permutations(places, 2))
    day.transfer = pyo.Var(pairs, bounds=lambda _, i, j: (0, network.transfer_limit.item(i, j)))
    day.storage = pyo.Var(places, bounds=lambda _, i: (0, capacity[i]))
    day.shortage = pyo.Var(places, bounds=(0, None))
    day.overflow = pyo.Var(places, bounds=(0, None))
    sent = [sum(day.transfer[i, j] for j in places if j != i) for i in places]
    received = [sum(day.transfer[j, i] for j in places if j != i) for i in places]

    def balance(_: Any, i: int) -> Any:
        served = demand[i] - day.shortage[i]
        return day.storage[i] == before[i] - sent[i] + received[i] + rain[i] - served - day.overflow[i]

    day.balance = pyo.Constraint(places, rule=balance)
    day.unmet = pyo.Constraint(places, rule=lambda _, i: day.shortage[i] <= demand[i])
    if pairs:
        day.supply = pyo.Constraint(places, rule=lambda _, i: sent[i] <= before[i])
        day.room = pyo.Constraint(places, rule=lambda _, i: received[i] <= capacity[i] - before[i])
    return sum(network.transfer_price.item(pair) * day.transfer[pair] for pair in pairs) + sum(
        network.shortage_price.item(i) * day.shortage[i] + network.overflow_price.item(i) * day.overflow[i]
        for i in places
    )


def define_exactness(day: pyo.Block, network: SupplyNetwork, gains: list[float]) -> None:
    """Let a reservoir fall short only once it is empty, and overflow only once it is full.

    Transfers leave it between the two, so the sign of its rain less its demand tells which can happen.
    """
    day.at_limit = pyo.Var(range(network.size), domain=pyo.Binary)
    day.exactness = pyo.ConstraintList()
    for i, (gain, capacity) in enumerate(zip(gains, network.capacity.tolist(), strict=True)):
        at_limit, storage = day.at_limit[i], day.storage[i]
        day.exactness.add(day.overflow[i] <= max(0.0, gain) * at_limit)
        day.exactness.add(day.shortage[i] <= max(0.0, -gain) * at_limit)
        day.exactness.add(
            storage >= capacity * at_limit if gain > 0 else storage <= capacity * (1 - at_limit)
        )


def define_bands(day: pyo.Block, prices: Array, widths: Any) -> Any:
    """Split each storage into bands, `(reservoir, band)`, and return what filling them costs."""
    places, bands = map(range, prices.shape)
    day.band = pyo.Var(places, bands, bounds=(0, None))
    day.within = pyo.Constraint(places, bands, rule=lambda _, i, k: day.band[i, k] <= widths[i, k])
    day.filled = pyo.Constraint(
        places, rule=lambda _, i: day.storage[i] == sum(day.band[i, k] for k in bands)
    )
    return sum(prices.item(index) * band for index, band in day.band.items())


def hindsight_model(network: SupplyNetwork, storage: Array, weather: Array, *, exact: bool = False) -> Any:
    """The LP of a known weather or, if `exact`, the MILP, whose plans the simulator follows to the letter."""
    model = pyo.ConcreteModel()
    model.day = pyo.Block(range(len(weather)))
    before, costs = storage.tolist(), []
    for day, (rain, demand) in zip(model.day.values(), inflows_and_withdrawals(weather), strict=True):
        costs.append(define_day(day, network, before, rain.tolist(), demand.tolist()))
        if exact:
            define_exactness(day, network, (rain - demand).tolist())
        before = day.storage
    model.cost = pyo.Objective(expr=sum(costs))
    return model


def template_model(network: SupplyNetwork, band_prices: Array | None) -> Any:
    """One day's LP, with the data that differs between days as the variables in `GIVEN`."""
    model, places = pyo.ConcreteModel(), range(network.size)
    model.before, model.rain, model.demand = (pyo.Var(places) for _ in range(3))
    cost = define_day(model, network, model.before, model.rain, model.demand)
    if band_prices is not None:
        model.width = pyo.Var(*map(range, band_prices.shape))
        cost += define_bands(model, band_prices, model.width)
    model.cost = pyo.Objective(expr=cost)
    return model
