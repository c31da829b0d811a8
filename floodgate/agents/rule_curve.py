"""An operator's rules, with no optimisation.

In rising order of priority: bring each lake back to its guide storage; keep the gauges under their control
flows; spread over time what neither lake nor channel can hold; keep each lake within its storage limits.
"""

from __future__ import annotations

import numpy as np

from sim.flood.network import DamTerms, GaugeTerms, Network
from sim.flood.observation import Observation
from sim.flood.physics import hold, simulate
from sim.flood.rules import make_legal, ramp_origin, tolerance_af
from sim.schema import Array

DRAWDOWN_HOURS = 72  # over which a lake is brought back to its guide
STEADY_HOURS = 24  # gates are set for the worst of this long, not moved for every ripple
DAMAGE_BEGINS = 0.1  # the share of a gauge's steepest price that marks its control flow
MAX_MENDED = 1_000  # releases in a plan; mending takes memory by their square


def rule_curve(observation: Observation) -> Array:
    """Plan each dam in turn on the mean forecast, in the channel room that the others have left."""
    network, state = observation.network, observation.state
    river = _River(observation)
    last = ramp_origin(network, state.last_release_cfs)
    plan = np.zeros((len(network.dams), river.steps))
    for dam in river.order:
        plan[dam] = _operate(
            network,
            network.dams[dam],
            state.storage_af[dam],
            last[dam, 0],
            river.inflow(dam),
            river.room(dam),
        )
        river.release(dam, plan[dam])
    if observation.mode == "plan":
        plan = _mend(observation, plan)
    return make_legal(network, state.last_release_cfs, plan[:, : observation.commit_steps])


def guide_storage(dam: DamTerms) -> float:
    """The lowest storage from which water is charged for, or the highest up to which its lack is."""
    hinges = [h for h in dam.storage_cost + dam.end_storage_cost if h.rate]
    inside = [h for h in hinges if dam.storage_min_af <= h.level < dam.storage_max_af]
    too_low = [h.level for h in inside if h.side < 0 and h.level > dam.storage_min_af]
    too_high = [h.level for h in inside if h.side > 0]
    return min(too_high, default=max(too_low, default=(dam.storage_min_af + dam.storage_max_af) / 2))


def flood_pool_top(dam: DamTerms) -> float:
    """Where storage turns dearest, short of the limit itself, if that is in the pool's upper half."""
    halfway = (guide_storage(dam) + dam.storage_max_af) / 2
    hinges = [h for h in dam.storage_cost if h.side > 0 and halfway <= h.level < dam.storage_max_af]
    hinges = [h for h in hinges if h.rate >= 10 * sum(o.rate for o in hinges if o.level < h.level)]
    return max((h.level for h in hinges), default=dam.storage_max_af)


def control_flow(gauge: GaugeTerms) -> float:
    """The flow from which a gauge's damage starts in earnest; infinite if it has none."""
    for curve in gauge.flow_cost, gauge.peak_cost:
        hinges = sorted((h.level, h.rate) for h in curve if h.side > 0 and h.rate)
        if hinges:
            levels, prices = np.array(hinges)[:, 0], np.cumsum(np.array(hinges)[:, 1])
            return float(levels[np.argmax(prices >= DAMAGE_BEGINS * prices[-1])])
    return np.inf


class _River:
    """The forecast flow at every dam and gauge, to which the dams' plans are added one by one."""

    def __init__(self, observation: Observation) -> None:
        self.network = network = observation.network
        state, scenarios = observation.state, observation.scenarios
        self.steps = network.steps - state.step
        self.dams = len(network.dams)
        self.steady = max(1, round(STEADY_HOURS / network.step_hours))

        # Long enough to look down a chain of dams from the last step.
        length = self.steps + self.steady + sum(route.lag for route in network.routes)
        locals_ = scenarios.local_cfs.mean(axis=0)
        series = [*scenarios.inflow_cfs.mean(axis=0)]
        series += [
            flow[: steps - state.step] for flow, steps in zip(locals_, network.gauge_steps, strict=True)
        ]
        self.flow = np.array([hold(each, length) for each in series])
        self.capacity = [dam.release_max_cfs for dam in network.dams] + [*map(control_flow, network.gauges)]

        self.routes: list[list[tuple[int, Array]]] = [[] for _ in network.dams]
        for route in network.routes:
            if any(route.weights):
                source, to = network.place[route.source], network.place[route.to]
                weights = np.array(route.weights[: route.lag + 1])
                self.routes[source].append((to, weights))
                on_its_way = np.convolve(state.past_releases_cfs[source], weights)[network.memory :]
                self.flow[to, : len(on_its_way)] += on_its_way

        # A dam's claim on the channel is the steady release that would bring it to its guide in time.
        excess = state.storage_af - [guide_storage(dam) for dam in network.dams]
        need = excess / network.af_per_cfs / self.steps + self.flow[: self.dams, : self.steps].mean(axis=1)
        self.claim = np.clip(need, 1e-9, np.maximum(1e-9, self.capacity[: self.dams]))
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
        room = np.full(self.flow.shape[1], self.capacity[dam])
        for to, weights in self.routes[dam]:
            free = (self.room(to) if to < self.dams else self.capacity[to]) - self.flow[to]
            share = free * min(1.0, self.claim[dam] / max(self.claims[to], 1e-9)) / weights.sum()
            first = int(np.argmax(weights > 0))
            for lag in range(first, max(len(weights), first + self.steady)):
                room = np.minimum(room, hold(share[lag:], len(room)))
        return room

    def release(self, dam: int, plan: Array) -> None:
        length = self.flow.shape[1]
        for to, weights in self.routes[dam]:
            self.flow[to] += np.convolve(hold(plan, length), weights)[:length]
            self.claims[to] -= self.claim[dam]


def _operate(
    network: Network, dam: DamTerms, storage: float, last: float, inflow: Array, room: Array
) -> Array:
    """One dam's releases. Volumes here are in cfs-steps."""
    guide, top, floor, ceiling, storage = (
        af / network.af_per_cfs
        for af in (guide_storage(dam), flood_pool_top(dam), dam.storage_min_af, dam.storage_max_af, storage)
    )
    brim = (top + ceiling) / 2  # half the surcharge may be used; the rest is for what nobody foresaw
    room = np.maximum(room[: len(inflow)], 0.0)
    ahead = max(1, round(DRAWDOWN_HOURS / network.step_hours))
    to_keep_under = _Safeguard(inflow, dam.release_min_cfs, dam.release_max_cfs, dam.ramp_up_cfs)
    to_keep_over = _Safeguard(-inflow, -dam.release_max_cfs, -dam.release_min_cfs, dam.ramp_down_cfs)
    plan = np.zeros(len(inflow))
    for step in range(len(inflow)):
        wanted = min(room[step], (storage - guide) / ahead + inflow[step : step + ahead].mean())
        overflow = min(0.0, storage - brim) + np.cumsum(inflow[step:] - room[step:])
        if (extra := np.max(overflow / np.arange(1, len(overflow) + 1))) > 0:
            wanted = room[step] + extra
        wanted = min(wanted, -to_keep_over.least(step, floor - storage))
        wanted = max(wanted, to_keep_under.least(step, storage - ceiling))
        lowest = max(dam.release_min_cfs, last - dam.ramp_down_cfs)
        plan[step] = last = min(max(wanted, lowest), dam.release_max_cfs, last + dam.ramp_up_cfs)
        storage += inflow[step] - last
    return plan


def _mend(observation: Observation, plan: Array) -> Array:
    """Nudge a plan that breaks a storage limit until it keeps every limit, with no regard for cost.

    The rules see one dam and one limit at a time, which can fail a small lake with slow gates or a dam above
    it. Each round takes half of the least-squares step that would clear whatever is broken.
    """
    network, state, limits = observation.network, observation.state, observation.network.limits

    def excess(plans: Array) -> Array:
        """Over every limit, in cfs or cfs-steps, `(plan, limit × dam × step)`. It is linear in the plan."""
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
        return np.stack(over, axis=1).reshape(len(plans), -1)

    close_enough = tolerance_af(network) / network.af_per_cfs / plan.size / 100
    over = excess(plan[None])[0]
    if over.max() <= close_enough or plan.size > MAX_MENDED:
        return plan
    slopes = (excess(plan + np.eye(plan.size).reshape(-1, *plan.shape)) - over).T
    nudge = np.zeros(plan.size)
    for _ in range(200):
        left = over + slopes @ nudge
        if left.max() <= close_enough:
            return plan + nudge.reshape(plan.shape)
        nudge -= np.linalg.lstsq(slopes[left > 0], left[left > 0], rcond=1e-6)[0] / 2
    return plan  # no plan is legal


class _Safeguard:
    """The least release from which ramping up as fast as allowed still keeps a lake under a limit.

    With every sign turned, it gives the most that keeps the lake over its floor.
    """

    def __init__(self, inflow: Array, lowest: float, highest: float, ramp: float) -> None:
        self.rise = np.concatenate([[0.0], np.cumsum(inflow - highest)])  # with the gates fully open
        self.worst = np.maximum.accumulate(self.rise[:0:-1])[::-1]  # from each step on
        longest = min(len(inflow), (highest - lowest) / ramp + 2) if ramp else len(inflow)
        self.ramping = np.arange(1, int(longest) + 1)  # how many steps the gates take to open
        self.allowance = self.ramping * (highest - ramp * (self.ramping - 1) / 2)

    def least(self, step: int, above_limit: float) -> float:
        worst = self.worst[step : step + len(self.ramping)]
        needed = above_limit - self.rise[step] + worst + self.allowance[: len(worst)]
        return float(np.max(needed / self.ramping[: len(worst)]))
