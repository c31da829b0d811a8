"""The flood LP in Pyomo: the only statement of it.

`define_scenario` is one scenario's physics. `two_stage_model` ties scenarios together through the
commit, and is the deterministic LP when there is one scenario. `oracle.flood.fast.compiled` turns
`template_model` into matrices once, and reaches the same LPs without Pyomo.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from operator import mul
from typing import Any, TypeAlias

import pyomo.core as pyo

from oracle.flood.limits import FIRST_STAGE, WEATHER, Layout, limits, weather
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.schema import Array

Key: TypeAlias = tuple[str, int, int]
"""A quantity's name, the index of its dam or gauge, and its step."""
Value: TypeAlias = Callable[[str, int, int], Any]


def define_scenario(block: pyo.Block, network: Network, start: int, value: Value, shared: range) -> None:
    """Add the rows of every step from `start` on, each indexed by place and step.

    `value` gives a quantity as an expression. The `shared` steps' changes are defined elsewhere.
    """
    steps, volume = network.steps, network.af_per_cfs
    dams, gauges = range(len(network.dams)), range(len(network.gauges))
    dam_steps = [(d, t) for d in dams for t in range(start, steps)]
    gauge_steps = [(g, t) for g in gauges for t in range(start, network.gauge_steps[g])]

    def feeders(place: str) -> Iterator[tuple[int, int, float]]:
        for route in network.routes_to[place]:
            yield from ((network.place[route.source], lag, w) for lag, w in enumerate(route.weights) if w)

    def arriving(place: str, t: int) -> Any:
        """The last release is held past the end of the horizon."""
        return sum(w * value("release", d, min(t - lag, steps - 1)) for d, lag, w in feeders(place))

    def balance(_: Any, d: int, t: int) -> Any:
        gain = value("inflow", d, t) + arriving(network.dam_ids[d], t) - value("release", d, t)
        return value("storage", d, t) == value("storage", d, t - 1) + volume * gain

    def change(_: Any, d: int, t: int) -> Any:
        return value("change", d, t) == value("release", d, t) - value("release", d, t - 1)

    def end_storage(_: Any, d: int, t: int) -> Any:
        upstream = feeders(network.dam_ids[d])
        in_transit = sum(w * value("release", u, t - age) for u, lag, w in upstream for age in range(lag))
        return value("end_storage", d, t) == value("storage", d, t) + volume * in_transit

    def flow(_: Any, g: int, t: int) -> Any:
        return value("flow", g, t) == value("local", g, t) + arriving(network.gauge_ids[g], t)

    def peak(_: Any, g: int, t: int) -> Any:
        return value("peak", g, steps - 1) >= value("flow", g, t)

    block.balance = pyo.Constraint(dam_steps, rule=balance)
    block.change = pyo.Constraint([(d, t) for d, t in dam_steps if t not in shared], rule=change)
    block.end_storage = pyo.Constraint([(d, steps - 1) for d in dams], rule=end_storage)
    block.flow = pyo.Constraint(gauge_steps, rule=flow)
    block.peak = pyo.Constraint([(g, t) for g, t in gauge_steps if network.gauges[g].peak_cost], rule=peak)


class Variables:
    """A block's quantities, each made on first use from one variable for each segment of its curve."""

    def __init__(self, block: pyo.Block, layout: Layout) -> None:
        block.part = pyo.Var(pyo.Any, dense=False)
        self._part, self._layout = block.part, layout
        self._values: dict[Key, Any] = {}
        self.costs: list[Any] = []

    def get(self, key: Key, low: float = -inf, high: float = inf) -> Any:
        if key not in self._values:
            curve = self._layout.segments[key[0]][key[1]]
            variables = [self._part[*key, index] for index in range(len(curve.slopes))]
            for variable, bounds in zip(variables, curve.bounds(low, high), strict=True):
                variable.bounds = bounds
            self._values[key] = curve.anchor + sum(variables)
            self.costs.append(curve.floor + sum(map(mul, curve.slopes, variables)))
        return self._values[key]


def two_stage_model(observation: Observation, commit: Array | None = None) -> pyo.ConcreteModel:
    """The least mean cost of the whole horizon, over every commit or for the given one."""
    network, start, count = observation.network, observation.state.step, len(observation.scenarios)
    layout = Layout(network)
    low, high = (bound.tolist() for bound in limits(layout, observation, commit))
    committed = range(start, start + observation.commit_steps)

    model = pyo.ConcreteModel()
    model.scenario = pyo.Block(range(count))
    first_stage = Variables(model, layout)

    def value(own: Variables, flows: list[float], name: str, place: int, step: int) -> Any:
        position = layout.position(name, place, step)
        if name in WEATHER:
            return flows[position]
        if step < start:
            return low[position]
        owner = first_stage if name in FIRST_STAGE and step in committed else own
        return owner.get((name, place, step), low[position], high[position])

    later = []
    for index, flows in enumerate(weather(layout, observation).tolist()):
        own = Variables(model.scenario[index], layout)
        shared = committed if index else range(0)
        define_scenario(model.scenario[index], network, start, partial(value, own, flows), shared)
        later += own.costs
    model.cost = pyo.Objective(expr=observation.state.cost + sum(first_stage.costs) + sum(later) / count)
    return model


def template_model(network: Network, layout: Layout) -> pyo.ConcreteModel:
    """One scenario of the whole horizon, without limits, in which the weather and the past vary too."""
    model = pyo.ConcreteModel()
    variables = Variables(model, layout)
    define_scenario(model, network, 0, lambda *key: variables.get(key), shared=range(0))
    model.cost = pyo.Objective(expr=sum(variables.costs))
    return model
