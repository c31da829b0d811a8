"""Supply agents that need no model. Each sees only its observation and the config without the seed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sim.schema import Array
from sim.supply.config import ReservoirConfig
from sim.supply.observation import Action, Agent, Observation
from sim.supply.weather import DEMAND, RAIN, normal_cdf

LOOKAHEAD_DAYS = 45

_PARCELS = 20  # greedy moves a pair's limit in this many pieces
_MARGINS = np.array([0.0, 0.5, 1.0, 1.5, 2.0, 2.75])  # edges of the LP's bands, in sigmas from empty or full


def no_transfers(observation: Observation, config: ReservoirConfig) -> Action:
    return Action.zeros(config.n_reservoirs)


def random_agent(seed: int = 0) -> Agent:
    """An agent that draws every transfer uniformly, up to the limit."""
    rng = np.random.default_rng([seed, 1])  # never the stream of a weather's seed
    return lambda observation, config: Action(
        transfers=rng.uniform(0, config.network.transfer_limit).tolist()
    )


def greedy(observation: Observation, config: ReservoirConfig) -> Action:
    """Make today's expected cost small: move water, a parcel at a time, wherever it saves the most."""
    network, storage = config.network, np.array(observation.storage)
    [weather], [sigma] = _outlook(observation, config, 1)
    evening, room = storage + weather[RAIN] - weather[DEMAND], network.capacity - storage
    sigma = np.maximum(sigma, 1e-9 * network.capacity)
    transfers, parcel = np.zeros_like(network.transfer_limit), min(config.max_transfer_per_pair, sigma.max())
    parcel = max(parcel, min(config.max_transfer_per_pair, np.abs(weather).max())) / _PARCELS

    def price(level: Array) -> Array:
        """What a little more water would add to each reservoir's expected cost."""
        overflowing, empty = normal_cdf(np.array([level - network.capacity, -level]) / sigma)
        return network.overflow_price * overflowing - network.shortage_price * empty

    while True:
        spare = np.minimum(network.transfer_limit - transfers, np.minimum.outer(storage, room))
        saving = price(evening - parcel / 2)[:, None] - price(evening + parcel / 2) - network.transfer_price
        saving[spare <= 1e-6 * parcel] = 0
        i, j = np.unravel_index(saving.argmax(), saving.shape)
        if saving[i, j] <= 0 or not parcel:
            return Action(transfers=transfers.tolist())
        amount = min(parcel, spare[i, j])
        transfers[i, j] += amount
        storage[i], evening[i] = storage[i] - amount, evening[i] - amount
        room[j], evening[j] = room[j] - amount, evening[j] + amount


def rolling_lp(observation: Observation, config: ReservoirConfig) -> Action:
    """Solve the hindsight LP for the mean weather of the coming days, and make its first day's transfers.

    A plan for the mean would run the reservoirs to the brim, so storage within a few sigmas of full or
    empty pays for the chance that a day's weather takes it over.
    """
    from oracle.supply.plans import Bands, best_plan

    network = config.network
    weather, sigma = _outlook(observation, config, LOOKAHEAD_DAYS)
    chances = normal_cdf(-(_MARGINS[:-1] + _MARGINS[1:]) / 2)
    low, high = np.outer(-network.shortage_price, chances), np.outer(network.overflow_price, chances[::-1])
    prices = np.hstack([low, np.zeros((network.size, 1)), high])
    capacity = network.capacity[:, None]
    margins = np.minimum(sigma[..., None] * _MARGINS, capacity / 2)
    widths = np.diff(np.concatenate([margins, capacity - margins[..., ::-1]], axis=-1))
    plan = best_plan(network, np.array(observation.storage), weather, Bands(prices, widths))
    return Action(transfers=plan.transfers[0].tolist())


def _outlook(observation: Observation, config: ReservoirConfig, days: int) -> tuple[Array, Array]:
    """The weather to expect over the coming days, and the standard deviation of rain less demand."""
    climate = config.climate(days, observation.day)
    # Where demand has no table, its forecast is yesterday's demand.
    rain, demand = np.array(observation.recent_rain), np.array(observation.forecast_demand)
    return climate.expected(slice(None), rain, demand), np.sqrt((climate.sd**2).sum(axis=1))


SUPPLY_AGENTS: dict[str, Callable[[], Agent]] = {
    "no-transfers": lambda: no_transfers,
    "random": random_agent,
    "greedy": lambda: greedy,
    "rolling-lp": lambda: rolling_lp,
}
"""Each makes the agent for one episode."""
