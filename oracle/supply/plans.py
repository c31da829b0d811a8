"""The best transfers for a known weather. Each solve starts cold, so ties always fall the same way."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oracle.highs import Bounds, Program, minimise, minimise_integer
from oracle.matrices import matrices_of
from oracle.supply.compiled import chain_of
from oracle.supply.model import hindsight_model
from oracle.supply.sifting import sift
from sim.schema import Array
from sim.supply.physics import SupplyNetwork

SIFT_ABOVE = 10  # reservoirs; with fewer, one solve of the whole LP is about as quick


class Plan(NamedTuple):
    cost: float
    transfers: Array
    """`(day, from, to)`"""


class Bands(NamedTuple):
    """A convex price on each evening's storage, with which a planner can keep a margin."""

    prices: Array
    """`(reservoir, band)`, rising from the lowest band to the highest."""
    widths: Array
    """`(day, reservoir, band)`"""


def best_plan(network: SupplyNetwork, storage: Array, weather: Array, bands: Bands | None = None) -> Plan:
    """The LP's optimum. Without `bands`, no policy costs less."""
    prices, widths = bands or (None, None)
    chain, unit = chain_of(network, prices, len(weather)), _volume_unit(network, weather)
    bounds = Bounds(*(bound / unit for bound in chain.bounds(storage, weather, widths)))
    if network.size > SIFT_ABOVE:
        cost, values = sift(chain.program, bounds, chain.is_transfer())
    else:
        optimum = minimise(chain.program, bounds)
        cost, values = optimum.objective, optimum.values
    return _plan(network, unit, cost, chain.transfers(values, network.size))


def exact_plan(network: SupplyNetwork, storage: Array, weather: Array) -> Plan:
    """The MILP's optimum: the least that any plan costs in the simulator."""
    unit = _volume_unit(network, weather)
    scaled = replace(network, capacity=network.capacity / unit, transfer_limit=network.transfer_limit / unit)
    model = hindsight_model(scaled, storage / unit, weather / unit, exact=True)
    form = matrices_of(model)
    program = Program(form.matrix, form.cost, np.array([v.is_integer() for v in form.columns]))
    cost, values = minimise_integer(program, form.bounds)
    transfers = np.zeros((len(weather), network.size, network.size))
    for variable, value in zip(form.columns, values, strict=True):
        if variable.parent_component().local_name == "transfer":
            transfers[variable.parent_block().index(), *variable.index()] = value
    return _plan(network, unit, cost, transfers)


def _volume_unit(network: SupplyNetwork, weather: Array) -> float:
    """HiGHS's tolerances are absolute, so count water in about a day's weather, by a power of two."""
    return float(2.0 ** np.round(np.log2(max(weather.mean(), 1e-6 * network.capacity.max()))))


def _plan(network: SupplyNetwork, unit: float, cost: float, transfers: Array) -> Plan:
    """In the task's own unit, and without the solver's rounding beyond the limits."""
    return Plan(cost * unit + 0.0, np.clip(transfers * unit, 0, network.transfer_limit) + 0.0)
