"""What a day does to the reservoirs. Leading axes, if any, are a batch."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sim.schema import Array, digest_of

_TINY = 1e-200  # added to a sum that may be 0 before dividing by it
_ZERO = np.zeros(())  # NumPy takes this faster than a Python number
_sum = np.add.reduce


@dataclass(frozen=True, eq=False)
class SupplyNetwork:
    """The reservoirs, their pumps and their prices. Matrices are `(from, to)`, with 0 on the diagonal."""

    capacity: Array
    transfer_limit: Array
    transfer_price: Array
    shortage_price: Array
    overflow_price: Array

    @property
    def size(self) -> int:
        return int(self.capacity.shape[-1])

    @cached_property
    def transfer_floor(self) -> Array:
        return np.zeros_like(self.transfer_limit)

    @cached_property
    def noticeable(self) -> Array:
        return noticeable_loss(self.capacity)

    @cached_property
    def cost_floor(self) -> float:
        """The least cost to measure regret against: 1, unless the task's units make all its costs smaller."""
        dearest = max(p.max() for p in (self.transfer_price, self.shortage_price, self.overflow_price))
        return min(1.0, float(dearest * self.capacity.max())) or 1.0

    def repeated(self, count: int) -> SupplyNetwork:
        """Copy the network for each of a batch. NumPy is several times faster when it need not broadcast."""
        return SupplyNetwork(*(repeat(getattr(self, field.name), count) for field in fields(self)))

    @cached_property
    def digest(self) -> str:
        return digest_of(self._values())

    @cached_property
    def key(self) -> str:
        """A key for caches. Unlike `digest`, it does not round the numbers."""
        return digest_of(self._values(), exact=True)

    def _values(self) -> tuple[Array, ...]:
        return (
            self.capacity,
            self.transfer_limit,
            self.transfer_price,
            self.shortage_price,
            self.overflow_price,
        )


def noticeable_loss(capacity: Array) -> Array:
    """For each reservoir, the shortage or overflow up to which a loss is rounding, and is not counted.

    It is 1e-9, except in units so small that real losses are less, or so large that rounding is more.
    """
    return np.maximum(1e-9 * min(1.0, capacity.max()), 1e-14 * capacity)


def repeat(values: Array, count: int) -> Array:
    """A batch of `count` copies, in Fortran order."""
    return np.asfortranarray(np.broadcast_to(values, (count, *values.shape)))


class WaterBalance(NamedTuple):
    """What happened in a day or, with an axis of days before the reservoirs', in several."""

    transfers: Array
    """What was really moved, `(..., from, to)`."""
    storage: Array
    """At the end of the day, `(..., reservoir)`."""
    shortage: Array
    overflow: Array


class Costs(NamedTuple):
    """What is paid, by kind of cost. Each is a number for one day, and an array for several."""

    transfer: Any
    shortage: Any
    overflow: Any

    @property
    def total(self) -> Any:
        return self.transfer + self.shortage + self.overflow

    def by_name(self) -> dict[str, Any]:
        """The costs under the names that users see, such as `transfer_cost`."""
        return {f"{kind}_cost": cost for kind, cost in self._asdict().items()}


def step(
    network: SupplyNetwork, storage: Array, transfers: Array, rain: Array, demand: Array
) -> WaterBalance:
    """One day: clip the transfers, move the water, add the rain, serve the demand, and spill.

    Rain is the net inflow, and may be negative. What a reservoir then cannot supply is shortage too.

    A large batch runs several times faster in Fortran order, in which NumPy's inner loop is the batch.
    """
    moved = np.maximum(transfers, network.transfer_floor)
    np.minimum(moved, network.transfer_limit, out=moved)
    moved *= (storage / np.maximum(_sum(moved, -1, initial=_TINY), storage))[..., None]
    room, offered = network.capacity - storage, _sum(moved, -2, initial=_TINY)
    received = np.minimum(offered, room)
    moved *= (received / offered)[..., None, :]
    # Rounding may leave a hair below empty or above full, which in large units would count as a loss.
    level = np.minimum(np.maximum(storage - _sum(moved, -1), _ZERO) + received, network.capacity)
    water = level + (rain - demand)
    left = np.maximum(water, _ZERO)
    kept = np.minimum(left, network.capacity)
    return WaterBalance(moved, kept, left - water, left - kept)


def costs_by_reservoir(network: SupplyNetwork, outcome: WaterBalance) -> Costs:
    """What each reservoir pays on each day. The sender pays for a transfer."""
    return Costs(
        _sum(outcome.transfers * network.transfer_price, -1),
        outcome.shortage * network.shortage_price,
        outcome.overflow * network.overflow_price,
    )


def costs(network: SupplyNetwork, outcome: WaterBalance) -> Costs:
    """What each day costs. Plain sums, unlike BLAS, add in the same order alone as in a batch."""
    transfer, shortage, overflow = costs_by_reservoir(network, outcome)
    return Costs(_sum(transfer, -1), _sum(shortage, -1), _sum(overflow, -1))


def total_cost(network: SupplyNetwork, days: WaterBalance) -> Array:
    """The cost of all the days together."""
    return costs(network, days).total.sum(axis=-1)


def simulate(network: SupplyNetwork, storage: Array, transfers: Array, weather: Array) -> WaterBalance:
    """Run plans, `(..., day, from, to)`, from one `storage` through the first days of one `weather`."""
    levels = transfers.shape[:-1]
    days = WaterBalance(np.empty(transfers.shape), np.empty(levels), np.empty(levels), np.empty(levels))
    for day, (rain, demand) in enumerate(weather[: transfers.shape[-3]]):
        today = step(network, storage, transfers[..., day, :, :], rain, demand)
        days.transfers[..., day, :, :], storage = today.transfers, today.storage
        for series, values in zip(days[1:], today[1:], strict=True):
            series[..., day, :] = values
    return days
