"""The textbook way: FloodGate's own Pyomo model, built anew for each LP.

`python -m benchmarks.textbook TASKS` prints the optimum of each flood task's plan.
"""

from __future__ import annotations

import sys

import pyomo.environ as pyo

from oracle.flood.model import two_stage_model
from sim.flood.observation import Observation, decisions, observe
from sim.flood.task import FloodTask
from sim.schema import Array
from sim.tasks import load_tasks


def optimum_of(model: pyo.ConcreteModel) -> float:
    pyo.assert_optimal_termination(pyo.SolverFactory("highs").solve(model))
    return pyo.value(model.cost)


def textbook_value(observation: Observation, commit: Array | None = None) -> float:
    return optimum_of(two_stage_model(observation, commit))


def textbook_regrets(task: FloodTask, releases: Array) -> list[float]:
    made = decisions(task, releases)
    return [max(0.0, textbook_value(seen, commit) - textbook_value(seen)) for seen, commit in made]


if __name__ == "__main__":
    print([textbook_value(observe(task, "plan", task.initial_state)) for task in load_tasks(sys.argv[1])])
