"""What water does, and what it costs. Leading axes broadcast, over plans, scenarios or episodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from sim.flood.network import Network
from sim.flood.terms import COST_TERMS
from sim.schema import Array, read_only


@dataclass(frozen=True, eq=False)
class Flows:
    """The water that nobody controls, from some step to the end."""

    inflow_cfs: Array
    """`(..., dam, step)`"""
    local_cfs: Array
    """`(..., gauge, step)`, padded with zeros past the end of a shorter gauge."""
    probabilities: Array | None = None
    """Of the scenarios on the first axis. None if they are equally likely."""

    def __len__(self) -> int:
        return len(self.inflow_cfs)

    def __getitem__(self, scenarios: int | slice | None) -> Flows:
        """One scenario, or some, whose probabilities then sum to 1 again."""
        kept = None if self.probabilities is None or scenarios is None else self.probabilities[scenarios]
        probabilities = kept / kept.sum() if isinstance(kept, np.ndarray) else None
        return Flows(self.inflow_cfs[scenarios], self.local_cfs[scenarios], probabilities)

    @property
    def shares(self) -> Array:
        """Each scenario's probability, whether or not they differ."""
        return np.full(len(self), 1 / len(self)) if self.probabilities is None else self.probabilities

    def mean(self) -> Flows:
        """The mean of the scenarios."""
        return Flows(self.expected(self.inflow_cfs), self.expected(self.local_cfs))

    def expected(self, values: Array) -> Array:
        """The mean of values that have the scenarios on their first axis, weighted by the probabilities."""
        return (
            values.mean(axis=0) if self.probabilities is None else np.tensordot(self.probabilities, values, 1)
        )

    def after(self, steps: int) -> Flows:
        return Flows(self.inflow_cfs[..., steps:], self.local_cfs[..., steps:], self.probabilities)

    def without_last(self, steps: int) -> Flows:
        """The flows of a horizon that is shorter by `steps`."""
        inflow, local = (each[..., : each.shape[-1] - steps] for each in (self.inflow_cfs, self.local_cfs))
        return Flows(inflow, local, self.probabilities)


@dataclass(frozen=True, eq=False)
class State:
    """All that the past leaves to the future, at the start of `step`. Leading axes are episodes."""

    step: int
    storage_af: Array
    """`(..., dam)`"""
    past_releases_cfs: Array
    """`(..., dam, network.memory)`, oldest first."""
    peak_cfs: Array
    """`(..., gauge)`: the largest flow so far, −inf before the first step."""
    cost: Any = 0.0
    """What the past steps cost, without peaks and end storage, which are charged once at the end."""

    @property
    def last_release_cfs(self) -> Array:
        """`(..., dam, 1)`"""
        return self.past_releases_cfs[..., -1:]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a plan leads to, from a state to the end."""

    storage_af: Array
    """`(..., dam, step)`, at the end of each step."""
    flow_cfs: Array
    """`(..., gauge, step)`; `network.costed` says which steps count."""
    excess_cfs: Array
    """`(..., dam, step)`: how far each release lies above what the outlets can pass."""
    costs: dict[str, Array]
    """By curve, `(..., dam or gauge, step)`. Peaks and end storage have a single step."""
    cost: Array
    """`(...)`: the cost of the whole horizon, the state's past included."""


def simulate(network: Network, state: State, flows: Flows, releases: Array) -> Outcome:
    """Run `releases`, shaped `(..., dam, step)`, from `state.step` to the end of the horizon."""
    return _run(network, state, flows, releases, network.steps)


def advance(network: Network, state: State, flows: Flows, commit: Array) -> State:
    """The state after `commit`, shaped `(..., dam, step)`, when `flows` (from `state.step` on) happen."""
    steps = commit.shape[-1]
    end = state.step + steps
    outcome = _run(network, state, flows.without_last(network.steps - end), commit, end)
    paid = (outcome.costs[name][..., :steps] for name, term in COST_TERMS.items() if not term.once)
    cost = state.cost + sum(each.sum(axis=(-2, -1)) for each in paid)
    released = np.concatenate([state.past_releases_cfs, commit], axis=-1)
    return State(
        step=end,
        storage_af=read_only(outcome.storage_af[..., -1]),
        past_releases_cfs=read_only(released[..., -network.memory :]),
        peak_cfs=read_only(np.maximum(state.peak_cfs, outcome.flow_cfs[..., :steps].max(axis=-1))),
        cost=cost if cost.ndim else float(cost),
    )


def _run(network: Network, state: State, flows: Flows, releases: Array, end: int) -> Outcome:
    """Simulate as if the horizon ended after `end` steps."""
    dams, steps = len(network.dams), end - state.step
    costed = network.costed[:, network.steps - steps :]
    history = _history(state, releases, costed.shape[1])
    routed = arriving(network, history)
    gain = flows.inflow_cfs + routed[..., :dams, :steps] - releases
    storage = state.storage_af[..., None] + np.cumsum(gain, axis=-1) * network.af_per_cfs
    flow = flows.local_cfs + routed[..., dams:, :]

    released = history[..., : network.memory + steps]
    quantities = {
        "storage": storage,
        "end_storage": storage[..., -1:] + _in_transit(network, released),
        "release": releases,
        "change": np.diff(released[..., network.memory - 1 :]),
        "excess": _beyond_outlets(network, state, storage, releases),
        "flow": flow,
        "peak": np.maximum(state.peak_cfs, flow.max(axis=-1, where=costed, initial=-np.inf))[..., None],
    }
    costs = {}
    for name, term in COST_TERMS.items():
        costs[name] = network.curves[name](quantities[term.quantity], end - 1 if term.once else state.step)
        if term.at_gauges and not term.once:
            costs[name] *= costed
    total = sum((cost.sum(axis=(-2, -1)) for cost in costs.values()), np.array(state.cost))
    return Outcome(storage, flow, quantities["excess"], costs, total)


def _beyond_outlets(network: Network, state: State, storage: Array, releases: Array) -> Array:
    excess = np.zeros(storage.shape)
    for index, dam in enumerate(network.dams):
        if dam.outlets:
            before = np.roll(storage[..., index, :], 1, axis=-1)
            before[..., 0] = state.storage_af[..., index]
            excess[..., index, :] = np.maximum(0.0, releases[..., index, :] - dam.outlets.capacity(before))
    return excess


def hold(releases: Array, steps: int) -> Array:
    """Lengthen `releases` to `steps` by holding the last one."""
    return releases[..., np.minimum(np.arange(steps), releases.shape[-1] - 1)]


def _history(state: State, releases: Array, steps: int) -> Array:
    """The past releases, then the plan, then its last release held until the gauges end."""
    past = np.broadcast_to(state.past_releases_cfs, (*releases.shape[:-1], state.past_releases_cfs.shape[-1]))
    return np.concatenate([past, hold(releases, steps)], axis=-1)


def arriving(network: Network, history: Array) -> Array:
    """The routed flow at every dam and gauge, `(..., place, step)`.

    `history` has each dam's releases, and begins with `network.memory` past ones. A NaN among them spoils
    only the steps that its water reaches.
    """
    memory, end = network.memory, history.shape[-1]
    routed = np.zeros((*history.shape[:-2], len(network.place), end - memory))
    for route in network.routes:
        released = history[..., network.place[route.source], :]
        shares = (w * released[..., memory - lag : end - lag] for lag, w in enumerate(route.weights) if w)
        routed[..., network.place[route.to], :] += reduce(iadd, shares, 0.0)
    return routed


def _in_transit(network: Network, released: Array) -> Array:
    """The volume still on its way to each dam after the last of `released`, `(..., dam, 1)`."""
    volume = np.zeros((*released.shape[:-1], 1))
    for index, dam in enumerate(network.dam_ids):
        for route in network.routes_to[dam]:
            for lag, weight in enumerate(route.weights[1:], start=1):
                volume[..., index, 0] += weight * released[..., network.place[route.source], -lag:].sum(-1)
    return volume * network.af_per_cfs
