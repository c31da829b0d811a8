"""Operate reservoirs, and be graded against linear programs. Importing this loads no solver."""

from floodgate import _shadowing  # noqa: F401  # isort: split
from oracle.errors import SolverError
from oracle.solution import Solution, solve, with_reference
from scoring.explanation import explain, explain_task
from scoring.grading import grade, grade_each
from scoring.reward import Grade
from scoring.verification import verify
from sim.errors import InputError
from sim.flood.observation import Observation, play
from sim.flood.task import FloodTask
from sim.supply.task import SupplyTask
from sim.tasks import Task, load_task, load_tasks, write_tasks

__all__ = [
    "FloodTask",
    "Grade",
    "InputError",
    "Observation",
    "Solution",
    "SolverError",
    "SupplyTask",
    "Task",
    "explain",
    "explain_task",
    "grade",
    "grade_each",
    "load_task",
    "load_tasks",
    "play",
    "solve",
    "verify",
    "with_reference",
    "write_tasks",
]
