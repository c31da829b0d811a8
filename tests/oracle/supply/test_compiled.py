"""An edit to the Pyomo model reaches the compiled form, or is refused. It is never dropped."""

import pyomo.environ as pyo
import pytest

from oracle.supply import compiled, model, plans
from tests.reservoirs import random_task


@pytest.fixture(autouse=True)
def nothing_cached(monkeypatch):
    """Give each test keys of its own, so that no edited LP is found by another."""
    mark = object()
    monkeypatch.setattr(
        "sim.supply.physics.SupplyNetwork.key", property(lambda network: (mark, network.digest))
    )
    compiled._check_days_are_chained.cache_clear()


def edit(monkeypatch, addition):
    """Add to each day. `addition` returns its cost."""
    define_day = model.define_day

    def edited(day, network, before, rain, demand):
        return define_day(day, network, before, rain, demand) + addition(day, before, rain, demand)

    monkeypatch.setattr(model, "define_day", edited)


def purchases(day, before, rain, demand):
    day.bought = pyo.Var(bounds=(0, 1))
    day.covered = pyo.Constraint(expr=day.bought <= day.shortage[0])
    day.on_offer = pyo.Constraint(expr=day.bought <= 0.1 + 0.2 * demand[1])
    day.delivered = pyo.Constraint(expr=2 * day.bought <= 0.7)
    return -0.4 * day.bought


def a_tighter_cap(day, before, rain, demand):
    day.cap = pyo.Constraint(expr=day.transfer[1, 0] <= 0.01 * rain[0])
    day.loose_cap = pyo.Constraint(expr=day.transfer[0, 1] <= 100 + rain[0])
    return 0


def a_price_on_drawdown(day, before, rain, demand):
    day.drawdown = pyo.Var(bounds=(0, None))
    day.drawn = pyo.Constraint(expr=day.drawdown >= before[0] - day.storage[0])
    return 0.3 * day.drawdown


def a_transfer_that_is_owed(day, before, rain, demand):
    day.owed = pyo.Constraint(expr=day.transfer[0, 1] + day.transfer[1, 0] >= 0.01)
    return 0


@pytest.mark.parametrize("sift_above", [0, 200])
@pytest.mark.parametrize("addition", [purchases, a_tighter_cap, a_price_on_drawdown, a_transfer_that_is_owed])
def test_an_addition_is_compiled(monkeypatch, addition, sift_above):
    task = random_task(2, size=2)
    known = task.network, task.initial_storage, task.weather

    def by_pyomo():
        stated = model.hindsight_model(*known)
        pyo.assert_optimal_termination(pyo.SolverFactory("highs").solve(stated))
        return pyo.value(stated.cost)

    unedited = by_pyomo()
    edit(monkeypatch, addition)
    monkeypatch.setattr(plans, "SIFT_ABOVE", sift_above)
    assert plans.best_plan(*known).cost == pytest.approx(by_pyomo()) != unedited


def a_switch(day, *_):
    day.on = pyo.Var(domain=pyo.Binary)
    return day.on


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        (a_switch, "on is not continuous"),
        (lambda day, before, rain, demand: 0.1 * before[0], r"before\[0\] is data, but has a cost"),
        (lambda *_: 3, "no fixed cost"),
    ],
)
def test_what_cannot_be_compiled_is_refused(monkeypatch, addition, cause):
    task = random_task(2, size=2)
    edit(monkeypatch, addition)
    with pytest.raises(NotImplementedError, match=cause):
        plans.best_plan(task.network, task.initial_storage, task.weather)


def test_a_row_outside_the_days_is_refused(monkeypatch):
    def with_a_reserve(*known):
        stated = model.hindsight_model(*known)
        stated.reserve = pyo.Constraint(expr=stated.day[len(stated.day) - 1].storage[0] >= 1)
        return stated

    task = random_task(2, size=2)
    monkeypatch.setattr(compiled, "hindsight_model", with_a_reserve)
    with pytest.raises(NotImplementedError, match="outside define_day"):
        plans.best_plan(task.network, task.initial_storage, task.weather)
