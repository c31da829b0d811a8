"""The best transfers for a known weather. Each solve starts cold, so ties always fall the same way."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from oracle.errors import InfeasibleError
from oracle.highs import Bounds, Program, minimise, search_integer
from oracle.matrices import load_pyomo, matrices_of
from oracle.supply.limits import check_solvable
from oracle.supply.sifting import sift
from sim.schema import Array
from sim.supply.physics import SupplyNetwork

SIFT_ABOVE = 10  # reservoirs; with fewer, one solve of the whole LP is about as quick


class Plan(NamedTuple):
    cost: float
    """The solver's bound: no plan costs less. These transfers may cost more in the simulator."""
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
    load_pyomo()
    from oracle.supply.compiled import chain_of

    check_solvable(network.size, len(weather))
    prices, widths = bands or (None, None)
    chain, unit = chain_of(network, prices, len(weather)), _volume_unit(network, weather)
    bounds = Bounds(*(bound / unit for bound in chain.bounds(storage, weather, widths)))
    if network.size > SIFT_ABOVE:
        with suppress(InfeasibleError):  # sifting starts without transfers, which a model might rule out
            cost, values = sift(chain.program, bounds, chain.is_transfer() & (bounds.column_low == 0))
            return _plan(network, unit, cost, chain.transfers(values, network.size))
    optimum = minimise(chain.program, bounds)
    return _plan(network, unit, optimum.objective, chain.transfers(optimum.values, network.size))


def exact_plan(network: SupplyNetwork, storage: Array, weather: Array, max_nodes: int | None = None) -> Plan:
    """The MILP's optimum, which is the least that any plan costs in the simulator.

    If the search stops at `max_nodes`, it gives the bound that it has proved, and the best plan found.
    """
    load_pyomo()
    from oracle.supply.model import hindsight_model

    model = hindsight_model(network, storage, weather, exact=True)
    form, unit = matrices_of(model), _volume_unit(network, weather)
    # Count every row and every column but the binaries in that unit.
    integer = np.array([variable.is_integer() for variable in form.columns])
    scale, (low, high, row_low, row_high) = np.where(integer, 1.0, unit), form.bounds
    program = Program(form.matrix @ sparse.diags_array(scale / unit), form.cost * scale / unit, integer)
    found = search_integer(
        program, Bounds(low / scale, high / scale, row_low / unit, row_high / unit), max_nodes
    )
    transfers = np.zeros((len(weather), network.size, network.size))
    if found.values is not None:
        value_of = {id(variable): value for variable, value in zip(form.columns, found.values, strict=True)}
        for day, block in model.day.items():
            for pair, variable in block.transfer.items():
                transfers[day, *pair] = value_of[id(variable)]
    return _plan(network, unit, found.bound, transfers)


def _volume_unit(network: SupplyNetwork, weather: Array) -> float:
    """HiGHS's tolerances are absolute, so count water in about a day's weather, by a power of two."""
    return float(2.0 ** np.round(np.log2(max(np.abs(weather).mean(), 1e-6 * network.capacity.max()))))


def _plan(network: SupplyNetwork, unit: float, cost: float, transfers: Array) -> Plan:
    """Convert back to the task's unit, and clip transfers that rounding took past their limits."""
    return Plan(cost * unit + 0.0, np.clip(transfers * unit, 0, network.transfer_limit) + 0.0)
