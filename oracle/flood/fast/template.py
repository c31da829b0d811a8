"""One scenario's rows, compiled by Pyomo once for each structure, and cut to each decision's steps."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from oracle.flood.layout import FIRST_STAGE, WEATHER, Layout, quantities
from oracle.flood.structure import Structure
from oracle.matrices import Matrices, load_pyomo, matrices_of, matrix_cache
from sim.schema import Array, Indices


class Cut(NamedTuple):
    """A decision's rows for one scenario: `low ≤ matrix @ free + given_matrix @ given ≤ high`.

    The first stage's rows and quantities come first.
    """

    matrix: Any
    free: Indices
    given_matrix: Any
    given: Indices
    """The positions of the weather and the past."""
    low: Array
    high: Array
    first_rows: int
    first_free: int
    free_steps: Indices
    row_steps: Indices
    """These two count from the decision."""

    @property
    def nbytes(self) -> int:
        return int(12 * (self.matrix.nnz + self.given_matrix.nnz) + 24 * sum(self.matrix.shape))


class Template:
    """The rows of `steps` steps, with a column for each quantity, the weather and the past included.

    The rows are the same at every step but the last, so its last n steps are any horizon of n steps.
    """

    def __init__(self, structure: Structure, steps: int) -> None:
        load_pyomo()
        import pyomo.core as pyo

        from oracle.flood.model import define_scenario

        self.steps, horizon = steps, range(steps)
        known = quantities(structure, horizon, horizon)
        model = pyo.ConcreteModel()
        model.quantity = pyo.Var(pyo.Any, dense=False)

        @cache
        def value(name: str, place: int, step: int) -> Any:
            if not (name in known and place in range(known[name].places) and step in known[name].steps):
                raise AssertionError(f"the model reads {name}[{place}, {step}], which `quantities` lacks")
            return model.quantity[name, place, step]

        define_scenario(model, structure, horizon, horizon, value)
        assert not [*model.component_objects(pyo.Objective)], "every cost must come from COST_TERMS"
        model.cost = pyo.Objective(expr=0)
        form = matrices_of(model)
        _check(model, form, steps)

        self._names = list(known)
        columns = [(self._names.index(name), *where) for name, *where in (v.index() for v in form.columns)]
        self._name, self._place, self._step = np.array(columns).T
        self._row_step = np.array([row.index()[1] for row in form.rows])
        self._matrix, (_, _, self._low, self._high) = form.matrix, form.bounds
        self.nbytes = 24 * sum(form.matrix.shape) + 12 * form.matrix.nnz

    def cut(self, layout: Layout) -> Cut:
        now, shift = layout.steps.start, layout.steps.stop - self.steps
        step = self._step + shift
        tables = [(layout.at(name), layout.quantities[name].steps) for name in self._names]
        origin, first, stop = np.array(
            [
                (positions.item(0) if positions.size else 0, steps.start, steps.stop)
                for positions, steps in tables
            ]
        )[self._name].T
        position = origin + self._place * (stop - first) + step - first
        weather, first_stage = (np.isin(self._names, names)[self._name] for names in (WEATHER, FIRST_STAGE))
        free = (step >= now) & ~weather
        first_stage &= free & (step < layout.committed.stop)

        # A row goes where one of its quantities has ended, as a waiver does with the commit. It is of the
        # first stage if nothing in it differs between scenarios.
        pattern = abs(self._matrix)
        kept = (self._row_step + shift >= now) & (pattern @ (step >= stop) == 0)
        shared = kept & (pattern @ (weather | (free & ~first_stage)) == 0)
        rows = np.concatenate([np.flatnonzero(shared), np.flatnonzero(kept & ~shared)])
        used = kept @ pattern > 0
        for column in np.flatnonzero(used & (step < first)):
            raise AssertionError(f"the model reads past {self._names[self._name[column]]}, which is not kept")
        columns = np.concatenate([np.flatnonzero(used & each) for each in (first_stage, free & ~first_stage)])
        given, matrix = np.flatnonzero(used & ~free), self._matrix[rows].tocsc()
        return Cut(
            matrix[:, columns],
            position[columns],
            matrix[:, given],
            position[given],
            self._low[rows],
            self._high[rows],
            int(shared.sum()),
            int((used & first_stage).sum()),
            step[columns] - now,
            self._row_step[rows] + shift - now,
        )


def _check(model: Any, form: Matrices, steps: int) -> None:
    """Refuse a model that cutting would turn into another LP."""
    for variable in form.columns:
        assert variable.parent_component() is model.quantity, f"{variable} should be one of `quantities`"
    series: dict[tuple[str, int], list[tuple[int, list[float]]]] = {}
    marks = np.column_stack([form.matrix.sum(axis=1), *form.bounds[2:]]).tolist()
    for row, mark in zip(form.rows, marks, strict=True):
        assert isinstance(row.index(), tuple) and len(row.index()) == 2, f"{row} needs a place and a step"
        place, step = row.index()
        series.setdefault((row.parent_component().local_name, place), []).append((step, mark))
    for (name, _), rows in series.items():
        at, own = zip(*rows, strict=True)
        everywhere = set(at) >= set(range(steps)) or set(at) == {steps - 1}
        alike = np.allclose(own, own[0], rtol=1e-9, atol=1e-12)
        assert everywhere and alike, f"{name} should be the same at every step, or stand at the last alone"


TEMPLATES, _lock = matrix_cache(16 * 2**20), threading.Lock()


def cut_of(layout: Layout) -> Cut:
    """It is the same wherever its steps lie in a task, and any template that is as long gives it."""
    structure, steps = layout.structure, len(layout.steps)
    key = structure, steps, len(layout.committed)
    with _lock:
        cut: Cut | None = TEMPLATES.get(key)
        if cut is None:
            template: Template | None = TEMPLATES.get(structure)
            if template is None or template.steps < steps:
                template = TEMPLATES[structure] = Template(structure, steps)
            cut = TEMPLATES[key] = template.cut(layout)
        return cut
