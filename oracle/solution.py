"""Solving a task of any kind, and the answers stored with it."""

from __future__ import annotations

from typing import TypeAlias

from oracle.flood.answers import FloodSolution, flood_reference, solve_flood
from sim.schema import Mode
from sim.tasks import Task

Solution: TypeAlias = FloodSolution


def solve(task: Task, mode: Mode = "plan") -> Solution:
    """Solve a task afresh, whatever its reference says. The solution is also a submission."""
    return solve_flood(task, mode)


def with_reference(task: Task, solved: Solution | None = None) -> Task:
    """The task with its answers stored, for every mode that it has. `solved` saves solving one again."""
    return task.model_copy(update={"reference": flood_reference(task, solved)})
