"""The peers of the fast path: the same Pyomo model, solved in the two ways that Pyomo offers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.contrib.solver.solvers.highs import Highs
from pyomo.core.expr import identify_variables

from oracle.flood.layout import FIRST_STAGE, WEATHER, Layout
from oracle.flood.limits import limits, weather
from oracle.flood.model import Variables, define_scenario, two_stage_model
from oracle.flood.segments import parts
from oracle.flood.structure import Structure
from sim.flood.observation import Observation, decisions
from sim.flood.task import FloodTask
from sim.schema import Array


def textbook_value(observation: Observation, commit: Array | None = None) -> float:
    """Build the model anew, from the present step on, and hand it to HiGHS."""
    model = two_stage_model(observation, commit)
    pyo.assert_optimal_termination(pyo.SolverFactory("highs").solve(model))
    return pyo.value(model.cost)


def textbook_regrets(
    task: FloodTask, releases: Array, value: Callable[..., float] = textbook_value
) -> list[float]:
    return [max(0.0, value(seen, commit) - value(seen, None)) for seen, commit in decisions(task, releases)]


class Persistent:
    """Pyomo's persistent interface: a model and a solver kept for each LP of each decision of a network.

    Only the data and bounds that changed are sent, and HiGHS goes on from its last basis.
    """

    def __init__(self) -> None:
        self._kept: dict[Any, _KeptModel] = {}

    def value(self, observation: Observation, commit: Array | None) -> float:
        key = observation.network.digest, observation.state.step, commit is None
        if key not in self._kept:
            self._kept[key] = _KeptModel(observation)
        return self._kept[key].solve(observation, commit)


class _KeptModel:
    def __init__(self, observation: Observation) -> None:
        structure, count = Structure.of(observation), len(observation.scenarios)
        self.layout = layout = Layout(observation, structure)
        self.model = model = pyo.ConcreteModel()
        model.scenario = pyo.Block(range(count))
        model.given = pyo.Param(pyo.Any, mutable=True, within=pyo.Any)
        self.low, self.high = limits(layout, observation)
        first_stage = Variables(model, layout, self.low, self.high)
        self.known = self._known(observation, self.low)
        self.quantities: dict[int, dict[int, Any]] = {}

        def value(s: int, own: Variables, name: str, place: int, step: int) -> Any:
            position = layout.position(name, place, step)
            if name in WEATHER or step < layout.steps.start:
                model.given[s, position] = self.known[s, position]
                return model.given[s, position]
            owner = first_stage if name in FIRST_STAGE and step in layout.committed else own
            return self.quantities.setdefault(position, {}).setdefault(
                id(owner), owner.get(name, place, step)
            )

        owners = [Variables(block, layout, self.low, self.high) for block in model.scenario.values()]
        for s, own in enumerate(owners):
            define_scenario(
                model.scenario[s], structure, layout.steps, layout.committed, partial(value, s, own), s > 0
            )
        model.cost = pyo.Objective(
            expr=sum(first_stage.costs) + sum(sum(own.costs) for own in owners) / count
        )
        self.solver = Highs()
        for check in self.solver.config.auto_updates:
            self.solver.config.auto_updates[check] = False
        self.solver.config.load_solutions = False
        self.solver.config.solver_options["simplex_dual_edge_weight_strategy"] = 1
        self.solver.set_instance(model)

    def _known(self, observation: Observation, low: Array) -> Array:
        return weather(self.layout, observation) + np.where(np.isfinite(low), low, 0.0)

    def solve(self, observation: Observation, commit: Array | None) -> float:
        low, high = limits(self.layout, observation, commit)
        known = self._known(observation, low)
        for index in map(tuple, np.argwhere(known != self.known).tolist()):
            if index in self.model.given:
                self.model.given[index] = known[index]
        anchor, _, owner, start, end, _ = self.layout.segments
        bounds, changed = parts(np.array([low, high])[:, owner], anchor[owner], start, end).T, []
        for position in np.flatnonzero((low != self.low) | (high != self.high)).tolist():
            for quantity in self.quantities.get(position, {}).values():
                variables = list(identify_variables(quantity))
                for variable, own in zip(variables, bounds[owner == position].tolist(), strict=True):
                    variable.bounds = own
                changed += variables
        self.low, self.high, self.known = low, high, known
        self.solver.update_variables(changed)
        self.solver.update_parameters()
        return observation.state.cost + self.solver.solve(self.model).incumbent_objective
