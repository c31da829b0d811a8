"""The compiled form follows an edit of the Pyomo model, or refuses it. It never gives another number."""

import pyomo.environ as pyo
import pytest

from oracle.flood import model
from oracle.flood.decision import best_decision
from oracle.flood.fast.stage import STAGES
from oracle.flood.fast.template import TEMPLATES
from sim.flood.observation import decisions
from tests.basins import random_plans, random_task
from tests.oracle.flood.peers import fresh_pyomo

TASK = random_task(1, dams=2, steps=8)
SEEN = [observation for observation, _ in decisions(TASK, random_plans(TASK, 0, 1)[0])]


@pytest.fixture
def edit(monkeypatch):
    def add(more):
        def define_scenario(block, structure, steps, committed, value, shared=False):
            usual(block, structure, steps, committed, value, shared)
            more(block, steps, value)

        monkeypatch.setattr(model, "define_scenario", define_scenario)
        forget()

    def forget():
        STAGES.clear()
        TEMPLATES.clear()

    usual = model.define_scenario
    yield add
    forget()


def test_a_new_row_is_followed_even_if_holding_breaks_it(edit):
    before = best_decision(SEEN[0]).value

    def more(block, steps, value):
        block.more = pyo.Constraint([0], steps, rule=lambda _, d, t: value("change", d, t) <= -10)

    edit(more)
    assert best_decision(SEEN[0]).value > before * 1.0001
    for observation, _ in decisions(TASK, TASK.lazy_releases("live")):
        assert best_decision(observation).value == pytest.approx(fresh_pyomo(observation), 1e-9)


def new_variable(block, steps, value):
    block.spill = pyo.Var()
    block.more = pyo.Constraint([0], steps, rule=lambda _, d, t: value("release", d, t) >= block.spill)


def new_cost(block, steps, value):
    block.more = pyo.Objective(expr=value("release", 0, steps[-1]))


def row_without_a_step(block, steps, value):
    block.more = pyo.Constraint(expr=value("storage", 0, steps[-1]) >= 0)


def past_that_is_not_kept(block, steps, value):
    block.more = pyo.Constraint([0], steps[-1:], rule=lambda _, d, t: value("change", d, t - 4) <= 1e9)


def row_of_the_first_step(block, steps, value):
    block.more = pyo.Constraint([0], steps[:1], rule=lambda _, d, t: value("change", d, t) <= 0)


def row_that_moves(block, steps, value):
    block.more = pyo.Constraint([0], steps, rule=lambda _, d, t: value("change", d, t) <= t)


def unknown_quantity(block, steps, value):
    block.more = pyo.Constraint([0], steps, rule=lambda _, d, t: value("spill", d, t) >= 0)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (new_variable, "spill should be one of `quantities`"),
        (new_cost, "every cost must come from COST_TERMS"),
        (row_without_a_step, "more needs a place and a step"),
        (past_that_is_not_kept, "reads past change, which is not kept"),
        (row_of_the_first_step, "more should be the same at every step"),
        (row_that_moves, "more should be the same at every step"),
        (unknown_quantity, "which `quantities` lacks"),
    ],
)
def test_what_cannot_be_followed_is_refused(edit, more, cause):
    edit(more)
    with pytest.raises(AssertionError, match=cause):
        for observation in SEEN:
            best_decision(observation)
