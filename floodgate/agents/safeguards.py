"""Overriding an operator's releases in time to keep a lake within its pools and its outlets.

Volumes here are in cfs-steps, so that a flow adds to a storage as it is.
"""

from __future__ import annotations

import numpy as np

from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.physics import simulate
from sim.flood.rules import ramp_origin, tolerance_af
from sim.flood.terms import DamTerms
from sim.schema import Array

MAX_MENDED = 1_000  # releases in a plan; mending takes memory by their square
MENDING_ROUNDS = 200


class Safeguards:
    """The limits of one dam that expects `inflow`, shaped `(..., step)`. Leading axes are a batch."""

    def __init__(self, network: Network, dam: DamTerms, inflow: Array, high_water_af: float) -> None:
        """In a flood, the outlets are counted on for what they pass at `high_water_af`."""
        self.dam, self.inflow, self.af_per_cfs = dam, inflow, network.af_per_cfs
        self.largest_release = dam.release_max_cfs
        if dam.outlets:
            self.largest_release = min(
                dam.release_max_cfs, float(dam.outlets.capacity(np.array(high_water_af)))
            )
        self._ceiling = _Ramp(inflow, dam.release_min_cfs, self.largest_release, dam.ramp_up_cfs)
        self._floor = _Ramp(-inflow, -dam.release_max_cfs, -dam.release_min_cfs, dam.ramp_down_cfs)

    def override(self, step: int, storage: Array, wanted: Array, ceiling: Array | float) -> Array:
        """The nearest release to `wanted` that keeps the lake over its floor and under `ceiling`."""
        floor = self.dam.storage_min_af / self.af_per_cfs
        wanted = np.minimum(wanted, -self._floor.least_release(step, floor - storage))
        wanted = np.maximum(wanted, self._ceiling.least_release(step, storage - ceiling))
        return self._within_outlets(step, storage, wanted)

    def _within_outlets(self, step: int, storage: Array, wanted: Array) -> Array:
        """A falling lake passes ever less, so the gates must also be able to close as fast as that."""
        if not (outlets := self.dam.outlets):
            return wanted
        inflow = self.inflow[..., step : step + len(self._floor.durations)]
        closing = self.dam.ramp_down_cfs * np.arange(inflow.shape[-1])
        wanted = np.minimum(wanted, outlets.capacity(storage * self.af_per_cfs))
        gain = inflow - np.maximum(wanted[..., None] - closing, self.dam.release_min_cfs)
        before = storage[..., None] + np.cumsum(gain, axis=-1) - gain
        return np.minimum(wanted, (outlets.capacity(before * self.af_per_cfs) + closing).min(axis=-1))


def nearest_legal(dam: DamTerms, last: Array, wanted: Array) -> Array:
    """The nearest release to `wanted` that the release and ramp limits allow after `last`."""
    lowest = np.maximum(dam.release_min_cfs, last - dam.ramp_down_cfs)
    return np.minimum(np.maximum(wanted, lowest), np.minimum(dam.release_max_cfs, last + dam.ramp_up_cfs))


class _Ramp:
    """Finds the least release from which opening the gates as fast as allowed keeps a lake under a limit.

    With every sign turned, it finds the largest release that keeps the lake over its floor.
    """

    def __init__(self, inflow: Array, lowest: float, highest: float, ramp: float) -> None:
        steps = inflow.shape[-1]
        rise = np.cumsum(inflow - highest, axis=-1)  # with the gates fully open
        self.rise_before = np.concatenate([np.zeros_like(rise[..., :1]), rise], axis=-1)
        self.highest_rise_from = np.maximum.accumulate(rise[..., ::-1], axis=-1)[..., ::-1]
        longest = min(steps, (highest - lowest) / ramp + 2) if ramp else steps
        self.durations = np.arange(1, int(longest) + 1)  # how many steps the gates may take to open
        self.allowance = self.durations * (highest - ramp * (self.durations - 1) / 2)

    def least_release(self, step: int, above_limit: Array) -> Array:
        rise = self.highest_rise_from[..., step : step + len(self.durations)]
        count = rise.shape[-1]
        needed = (above_limit - self.rise_before[..., step])[..., None] + rise + self.allowance[:count]
        least: Array = (needed / self.durations[:count]).max(axis=-1)
        return least


def mend(observation: Observation, plan: Array) -> Array:
    """Nudge a plan until it keeps every limit, with no regard for cost. If that fails, return it as it is.

    The safeguards see one dam and one limit at a time, which can fail a small lake with slow gates or a dam
    above it. Each round takes half of the least-squares step that would clear whatever is broken.
    """
    network = observation.network
    close_enough = tolerance_af(network) / network.af_per_cfs / plan.size / 100
    has_outlets, mended = any(dam.outlets for dam in network.dams), plan
    for round_ in range(MENDING_ROUNDS if plan.size <= MAX_MENDED else 0):
        excess = _over_limits(observation, mended[None])[0]
        if excess.max() <= close_enough:
            return mended
        if round_ == 0 or (has_outlets and round_ % 10 == 0):  # only the outlets' slopes change with the plan
            nudged = mended + np.eye(plan.size).reshape(-1, *plan.shape)
            slopes = (_over_limits(observation, nudged) - excess).T
        step = np.linalg.lstsq(slopes[excess > 0], excess[excess > 0], rcond=1e-6)[0]
        mended = mended - step.reshape(plan.shape) / 2
    return plan


def _over_limits(observation: Observation, plans: Array) -> Array:
    """How far each plan lies over each limit at each step, `(plan, value)`. It is negative within a limit."""
    network, state, limits = observation.network, observation.state, observation.network.limits
    storage = simulate(network, state, observation.scenarios, plans).storage_af
    last = np.broadcast_to(ramp_origin(network, state.last_release_cfs), plans[..., :1].shape)
    change = np.diff(plans, prepend=last)
    over = [
        (storage - limits["storage_max_af"]) / network.af_per_cfs,
        (limits["storage_min_af"] - storage) / network.af_per_cfs,
        plans - limits["release_max_cfs"],
        limits["release_min_cfs"] - plans,
        change - limits["ramp_up_cfs"],
        -change - limits["ramp_down_cfs"],
    ]
    for index, dam in enumerate(network.dams):
        if dam.outlets:
            before = np.insert(storage[:, index, :-1], 0, state.storage_af[index], axis=1)
            over.append(plans[:, index] - dam.outlets.capacity(before))
    return np.hstack([each.reshape(len(plans), -1) for each in over])
