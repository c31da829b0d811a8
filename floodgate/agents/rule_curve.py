"""An operator's rules, with no optimisation.

In rising order of priority: bring each lake back to its guide storage; keep the gauges under their control
flows; keep to the operating limits on releases; spread over time what the lake cannot hold under those; keep
to the operating ramps; keep each lake within its storage limits; release no more than the outlets pass.
Where moving a gate is dear, one steady release stands in for the first three.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from floodgate.agents.levels import control_flow, flood_pool_top, guide_storage, operating_limits, over_steps
from floodgate.agents.safeguards import Safeguards, mend, nearest_legal
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.physics import hold
from sim.flood.rules import make_legal, ramp_origin
from sim.flood.terms import DamTerms
from sim.schema import Array

DRAWDOWN_HOURS = 72  # over which a lake is brought back to its guide
STEADY_HOURS = 24  # gates are set for the worst of this long, not moved for every ripple
DEAR_GATE = 0.1  # of the price of a day's flooding, for each cfs
DEADBAND = 0.2  # of the largest release, by which a dear gate may be off before it is moved


def rule_curve(observation: Observation) -> Array:
    """Plan each dam in turn on the mean forecast, in the channel room that the others have left."""
    network, state = observation.network, observation.state
    river = River(observation)
    plan = np.zeros((len(network.dams), river.steps))
    for dam in river.order:
        operate = partial(_operate, observation, dam, river.inflow(dam), river.room(dam))
        plan[dam] = operate()
        if _is_dear(network, network.dams[dam]):
            band, usual = DEADBAND * network.dams[dam].release_max_cfs, plan[dam].mean()
            plan[dam] = operate(steady=np.clip(state.last_release_cfs[dam, 0], usual - band, usual + band))
        river.release(dam, plan[dam])
    if observation.mode == "plan":
        plan = mend(observation, plan)
    return make_legal(network, state.last_release_cfs, plan[:, : observation.commit_steps])


def _is_dear(network: Network, dam: DamTerms) -> bool:
    flooding = max((hinge.rate for gauge in network.gauges for hinge in gauge.flow_cost), default=0)
    moving = sum(hinge.rate for hinge in dam.change_cost if hinge.level == 0) / 2
    return moving >= DEAR_GATE * flooding * 24 / network.step_hours > 0


class River:
    """The forecast flow at every dam and gauge, to which the dams' plans are added one by one."""

    def __init__(self, observation: Observation) -> None:
        self.network = network = observation.network
        state, scenarios = observation.state, observation.scenarios
        self.steps = network.steps - state.step
        self.dams = len(network.dams)
        self.steady = max(1, round(STEADY_HOURS / network.step_hours))

        # Long enough to look down a chain of dams from the last step.
        length = self.steps + self.steady + sum(route.lag for route in network.routes)
        series = [*scenarios.expected(scenarios.inflow_cfs)]
        for gauge, steps in enumerate(network.gauge_steps):
            series.append(scenarios.expected(scenarios.local_cfs[:, gauge, : steps - state.step]))
        self.flow = np.array([hold(each, length) for each in series])
        left = range(state.step, network.steps)
        usual = [hold(operating_limits(dam, left, network.af_per_cfs).most, length) for dam in network.dams]
        self.largest_release = np.minimum(network.limits["release_max_cfs"], usual)
        self.control_flow = {
            network.place[gauge.id]: hold(over_steps(control_flow, gauge, range(state.step, steps)), length)
            for gauge, steps in zip(network.gauges, network.gauge_steps, strict=True)
        }

        self.routes: list[list[tuple[int, Array]]] = [[] for _ in network.dams]
        for route in network.routes:
            if any(route.weights):
                source, to = network.place[route.source], network.place[route.to]
                weights = np.array(route.weights[: route.lag + 1])
                self.routes[source].append((to, weights))
                on_its_way = np.convolve(state.past_releases_cfs[source], weights)[network.memory :]
                self.flow[to, : len(on_its_way)] += on_its_way

        # A dam's claim on the channel is the steady release that would bring it to its guide in time.
        excess = state.storage_af - [guide_storage(dam, network.steps - 1) for dam in network.dams]
        need = excess / network.af_per_cfs / self.steps + self.flow[: self.dams, : self.steps].mean(axis=1)
        self.claim = np.clip(need, 1e-9, np.maximum(1e-9, self.largest_release.max(axis=1)))
        self.claims = np.zeros(len(self.flow))
        for dam, routes in enumerate(self.routes):
            for to, _ in routes:
                self.claims[to] += self.claim[dam]

        # Upstream first, and small claims before large ones, which take up what is left over.
        depth: dict[int, int] = {}
        for name in network.upstream_first:
            above = [depth[network.place[route.source]] for route in network.routes_to[name]]
            depth[network.place[name]] = max(above, default=-1) + 1
        self.order = sorted(depth, key=lambda dam: (depth[dam], self.claim[dam]))

    def inflow(self, dam: int) -> Array:
        return self.flow[dam, : self.steps]

    def room(self, dam: int) -> Array:
        """The most that the dam can release in each step within its share of the channels below."""
        room: Array = self.largest_release[dam]
        for to, weights in self.routes[dam]:
            free = (self.room(to) if to < self.dams else self.control_flow[to]) - self.flow[to]
            share = free * min(1.0, self.claim[dam] / max(self.claims[to], 1e-9)) / weights.sum()
            first = int(np.argmax(weights > 0))
            for lag in range(first, max(len(weights), first + self.steady)):
                room = np.minimum(room, hold(share[lag:], len(room)))
        return room

    def release(self, dam: int, plan: Array) -> None:
        """Add the dam's plan to the flows below it, and withdraw its claim on them."""
        length = self.flow.shape[1]
        for to, weights in self.routes[dam]:
            self.flow[to] += np.convolve(hold(plan, length), weights)[:length]
            self.claims[to] -= self.claim[dam]


def _operate(
    observation: Observation, index: int, inflow: Array, room: Array, steady: float | None = None
) -> Array:
    """One dam's releases to the end of the horizon. Volumes here are in cfs-steps."""
    network, state = observation.network, observation.state
    dam, steps = network.dams[index], range(state.step, network.steps)
    guide = over_steps(guide_storage, dam, steps) / network.af_per_cfs
    top = over_steps(flood_pool_top, dam, steps) / network.af_per_cfs
    ceiling = dam.storage_max_af / network.af_per_cfs
    brim = (top + ceiling) / 2  # half the surcharge may be used; the rest is for what nobody foresaw
    safeguards = Safeguards(network, dam, inflow, brim.min() * network.af_per_cfs)
    limits = operating_limits(dam, steps, network.af_per_cfs)
    room = np.clip(np.maximum(room[: len(steps)], limits.least), 0.0, safeguards.largest_release)
    for step in reversed(range(len(steps) - 1)):  # the gates begin to close in time for a crest
        room[step] = min(room[step], room[step + 1] + limits.ramp_down)
    ahead = max(1, round(DRAWDOWN_HOURS / network.step_hours))

    storage = state.storage_af[index] / network.af_per_cfs
    last = ramp_origin(network, state.last_release_cfs)[index, 0]
    plan = np.zeros(len(steps))
    for step in range(len(steps)):
        soon = slice(step, step + ahead)
        wanted = min(room[step], (storage - guide[soon][-1]) / ahead + inflow[soon].mean())
        wanted = max(wanted, limits.least[step]) if steady is None else steady
        overflow = np.minimum(0.0, storage - brim[step:]) + np.cumsum(inflow[step:] - room[step:])
        if (extra := np.max(overflow / np.arange(1, len(overflow) + 1))) > 0:
            wanted = room[step] + extra
        wanted = limits.within_ramps(last, wanted)
        plan[step] = last = nearest_legal(dam, last, safeguards.override(step, storage, wanted, ceiling))
        storage += inflow[step] - last
    return plan
