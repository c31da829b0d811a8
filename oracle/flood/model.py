"""The flood LP in Pyomo: the only statement of it.

`define_scenario` is one scenario's physics, as rows over named quantities. `two_stage_model` gives each
quantity its limits and its cost curve, and ties the scenarios together through the commit. With one scenario
it is the deterministic LP. `oracle.flood.fast` compiles the same rows once, and reaches the same LPs without
Pyomo. For that, each row is indexed by a place and a step, and uses no variable but what `value` gives.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import mul
from typing import Any, TypeAlias

import numpy as np
import pyomo.core as pyo

from oracle.flood.layout import BINARY, FIRST_STAGE, WEATHER, Layout
from oracle.flood.limits import limits, weather
from oracle.flood.segments import parts
from oracle.flood.structure import Ceiling, Structure
from sim.flood.observation import Observation
from sim.schema import Array

Value: TypeAlias = Callable[[str, int, int], Any]
"""Gives a quantity as an expression, from its name, the index of its place, and its step."""


def define_scenario(
    block: pyo.Block, structure: Structure, steps: range, committed: range, value: Value, shared: bool = False
) -> None:
    """Add the rows of `steps`. If the commit is `shared`, another scenario defines its changes."""
    dams, volume, last = range(structure.dams), structure.af_per_cfs, steps[-1]
    dam_steps = [(d, t) for d in dams for t in steps]
    gauge_steps = [
        (g, t) for g, tail in enumerate(structure.tails) for t in range(steps.start, steps.stop + tail)
    ]

    def arriving(place: int, t: int) -> Any:
        """The last release is held past the end of the horizon."""
        return sum(w * value("release", d, min(t - lag, last)) for d, lag, w in structure.feeders[place])

    def balance(_: Any, d: int, t: int) -> Any:
        gain = value("inflow", d, t) + arriving(d, t) - value("release", d, t)
        return value("storage", d, t) == value("storage", d, t - 1) + volume * gain

    def change(_: Any, d: int, t: int) -> Any:
        return value("change", d, t) == value("release", d, t) - value("release", d, t - 1)

    def end_storage(_: Any, d: int, t: int) -> Any:
        upstream = structure.feeders[d]
        in_transit = sum(w * value("release", u, t - age) for u, lag, w in upstream for age in range(lag))
        return value("end_storage", d, t) == value("storage", d, t) + volume * in_transit

    def flow(_: Any, g: int, t: int) -> Any:
        return value("flow", g, t) == value("local", g, t) + arriving(structure.dams + g, t)

    def peak(_: Any, g: int, t: int) -> Any:
        return value("peak", g, last) >= value("flow", g, t)

    block.balance = pyo.Constraint(dam_steps, rule=balance)
    block.change = pyo.Constraint(
        [(d, t) for d, t in dam_steps if not (shared and t in committed)], rule=change
    )
    block.end_storage = pyo.Constraint([(d, last) for d in dams], rule=end_storage)
    block.flow = pyo.Constraint(gauge_steps, rule=flow)
    block.peak = pyo.Constraint([(g, t) for g, t in gauge_steps if g in structure.peaked], rule=peak)
    define_hulls(block, structure, steps, committed, value)
    define_spillways(block, structure, steps, value)


def define_hulls(
    block: pyo.Block, structure: Structure, steps: range, committed: range, value: Value
) -> None:
    """release − excess ≤ each line of the hull and, within the commit, each piece that is not waived."""

    def room_under(ceiling: Ceiling, t: int) -> Any:
        d, line = ceiling
        capacity = line.flow + line.slope * (value("storage", d, t - 1) - line.start)
        return capacity - value("release", d, t) + value("excess", d, t)

    def hull(_: Any, k: int, t: int) -> Any:
        return room_under(structure.hulls[k], t) >= 0

    def at_hand(_: Any, k: int, t: int) -> Any:
        return room_under(structure.at_hand[k], t) + value("waiver", k, t) >= 0

    block.hull = pyo.Constraint(range(len(structure.hulls)), steps, rule=hull)
    block.at_hand = pyo.Constraint(range(len(structure.at_hand)), committed, rule=at_hand)


def define_spillways(block: pyo.Block, structure: Structure, steps: range, value: Value) -> None:
    """The exact capacity of tables that are not concave.

    Storage fills a table's pieces, and each fill adds its slope to the capacity. Within a concave stretch
    the lower pieces are the steeper, so they fill first unasked. A kink's binary, `reached`, opens the
    stretch above it only once the stretch below it is full.
    """
    pieces = structure.pieces
    own = {d: [k for k, piece in enumerate(pieces) if piece.dam == d] for d, _ in structure.kinks}

    def stored(_: Any, d: int, t: int) -> Any:
        filled = sum(value("fill", k, t) for k in own[d])
        return pieces[own[d][0]].line.start + filled <= value("storage", d, t - 1)

    def capacity(_: Any, d: int, t: int) -> Any:
        gained = sum(pieces[k].line.slope * value("fill", k, t) for k in own[d])
        return value("release", d, t) - value("excess", d, t) <= pieces[own[d][0]].line.flow + gained

    def opened(_: Any, k: int, t: int) -> Any:
        if (kink := pieces[k].kink_below) is None:
            return pyo.Constraint.Skip
        return value("fill", k, t) <= pieces[k].most * value("reached", kink, t)

    def full(_: Any, k: int, t: int) -> Any:
        if (kink := pieces[k].kink_above) is None:
            return pyo.Constraint.Skip
        least, most = pieces[k].least, pieces[k].most
        return value("fill", k, t) >= least + (most - least) * value("reached", kink, t)

    block.stored = pyo.Constraint(list(own), steps, rule=stored)
    block.capacity = pyo.Constraint(list(own), steps, rule=capacity)
    block.opened = pyo.Constraint(range(len(pieces)), steps, rule=opened)
    block.full = pyo.Constraint(range(len(pieces)), steps, rule=full)


class Variables:
    """A block's quantities, each made on first use from one variable for each segment of its curve."""

    def __init__(self, block: pyo.Block, layout: Layout, low: Array, high: Array) -> None:
        block.part = pyo.Var(pyo.Any, dense=False)
        self._part, self._layout = block.part, layout
        anchor, floor, owner, start, end, slope = layout.segments
        self._anchor, self._floor, self._slope = anchor.tolist(), floor.tolist(), slope.tolist()
        self._first = np.searchsorted(owner, np.arange(layout.size + 1)).tolist()
        self._bounds = parts(np.array([low, high])[:, owner], anchor[owner], start, end).T.tolist()
        self._values: dict[int, Any] = {}
        self.costs: list[Any] = []

    def get(self, name: str, place: int, step: int) -> Any:
        position = self._layout.position(name, place, step)
        if position not in self._values:
            own = slice(*self._first[position : position + 2])
            variables = [self._part[name, place, step, index] for index in range(own.stop - own.start)]
            for variable, bounds in zip(variables, self._bounds[own], strict=True):
                variable.bounds = bounds
                if name in BINARY:
                    variable.domain = pyo.Integers
            self._values[position] = self._anchor[position] + sum(variables)
            self.costs.append(self._floor[position] + sum(map(mul, self._slope[own], variables)))
        return self._values[position]


def two_stage_model(
    observation: Observation, commit: Array | None = None, *, exact: bool = False
) -> pyo.ConcreteModel:
    """The least expected cost of the whole horizon, over every commit or for the given one."""
    structure, scenarios = Structure.of(observation, exact=exact), observation.scenarios
    layout = Layout(observation, structure)
    low, high = limits(layout, observation, commit)

    model = pyo.ConcreteModel()
    model.scenario = pyo.Block(range(len(scenarios)))
    first_stage = Variables(model, layout, low, high)

    def value(own: Variables, flows: list[float], name: str, place: int, step: int) -> Any:
        if name in WEATHER:
            return flows[layout.position(name, place, step)]
        if step < layout.steps.start:
            return low.item(layout.position(name, place, step))
        return (first_stage if name in FIRST_STAGE and step in layout.committed else own).get(
            name, place, step
        )

    later = []
    for index, flows in enumerate(weather(layout, observation).tolist()):
        block = model.scenario[index]
        own = Variables(block, layout, low, high)
        define_scenario(
            block, structure, layout.steps, layout.committed, partial(value, own, flows), index > 0
        )
        later.append(sum(own.costs))
    expected = sum(map(mul, scenarios.shares.tolist(), later))
    model.cost = pyo.Objective(expr=observation.state.cost + sum(first_stage.costs) + expected)
    return model
