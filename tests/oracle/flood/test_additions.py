"""Format 2's additions, alone and together, against the simulator, Pyomo and the plain formulation."""

import numpy as np
import pytest

import floodgate
from oracle.errors import InfeasibleError
from oracle.flood.answers import regrets, solve_hindsight
from oracle.flood.decision import best_decision, value_commit
from oracle.flood.fast import spillways
from sim.flood.observation import decisions, observe
from sim.flood.physics import simulate
from sim.flood.rules import breaches
from sim.tasks import validate_task
from tests.basins import ADDITIONS, random_fields, random_plans, submission, with_additions
from tests.oracle.flood.peers import fresh_pyomo
from tests.oracle.flood.plain_lp import plain_optimum, plain_value

pytestmark = pytest.mark.slow

each_and_all = pytest.mark.parametrize(
    "additions", [*([each] for each in ADDITIONS), ADDITIONS], ids="+".join
)
seeds = pytest.mark.parametrize("seed", range(3))


def made(seed, additions):
    fields = with_additions(random_fields(seed, dams=1 + seed % 3, steps=7, scenarios=2), additions, seed)
    return fields, validate_task(fields)


@each_and_all
@seeds
def test_live_values_agree(seed, additions):
    fields, task = made(seed, additions)
    first, releases = random_plans(task, seed, 2)
    regrets(task, first)  # so that the next episode starts warm
    for index, (observation, commit) in enumerate(decisions(task, releases)):
        start = observation.state.step
        plain = [plain_value(fields, releases[:, :end], index) for end in (start + commit.shape[1], start)]
        assert value_commit(observation, commit) == pytest.approx(plain, 1e-8)
        assert value_commit(observation, commit, warm=False) == pytest.approx(plain, 1e-8)
        assert [fresh_pyomo(observation, commit), fresh_pyomo(observation)] == pytest.approx(plain, 1e-8)


@each_and_all
@seeds
def test_the_plan_and_hindsight_agree_and_replay(seed, additions):
    fields, task = made(seed, additions)
    assert solve_hindsight(task) == pytest.approx(plain_optimum(fields, "hindsight"), 1e-7)
    observation, plain = observe(task, "plan", task.initial_state), plain_optimum(fields, "plan")
    if plain is None:
        with pytest.raises(InfeasibleError):
            best_decision(observation)
        return
    optimum, plan = best_decision(observation)
    outcome = simulate(task.network, task.initial_state, task.truth, plan)
    assert [optimum, outcome.cost, fresh_pyomo(observation)] == pytest.approx([plain] * 3, 1e-7)
    assert not np.any(list(breaches(task.network, outcome).values()))


def test_the_random_spillways_are_not_their_hulls():
    gaps = []
    for seed in range(3):
        fields, task = made(seed, ["spillways"])
        for dam, terms in zip(fields["dams"], task.dams, strict=True):
            dam["outlets"]["storage_af_cfs"] = [[line.start, line.flow] for line in terms.outlets.hull]
        gaps.append(solve_hindsight(task) / solve_hindsight(validate_task(fields)))
    assert max(gaps) > 1.001


def test_a_search_that_is_cut_short_refuses_plan_mode_and_bounds_hindsight(monkeypatch):
    task = validate_task(with_additions(random_fields(1, dams=3, steps=12), ["spillways"]))
    proven = solve_hindsight(task)
    monkeypatch.setattr(spillways, "MAX_WORK", 0)
    assert 0.8 * proven < solve_hindsight(task) < proven * (1 - 1e-9)
    with pytest.raises(floodgate.InputError, match="too many choices"):
        floodgate.solve(task)
    assert floodgate.with_reference(task).reference.lazy_regret > 0


@each_and_all
def test_the_yardstick_gets_rho_1_and_the_oracle_0(additions):
    task = floodgate.with_reference(made(1, additions)[1])
    for mode in "plan", "live":
        assert floodgate.grade(task, floodgate.solve(task, mode)).rho == pytest.approx(0, abs=1e-8)
    assert floodgate.grade(task, submission(task, task.lazy_releases("live"), "live")).rho == pytest.approx(1)
    lazy = floodgate.grade(task, submission(task, task.lazy_releases("plan"), "live"))
    assert lazy.outcome_rho == pytest.approx(1)
    assert floodgate.verify(task) == []


def scaled(value, factor, name=""):
    """A task's fields in another unit of flow and volume, at prices that keep every cost."""
    if isinstance(value, dict):
        ids = name.endswith("_cfs") or (name in ("plan", "live") and "forecasts" not in value)
        return {key: scaled(item, factor, "x_cfs" if ids else key) for key, item in value.items()}
    if isinstance(value, list):
        return [scaled(item, factor, name) for item in value]
    if name.endswith(("_cfs", "_af")) or name in ("above", "below"):
        return value * factor
    return value / factor if name == "rate" else value


@pytest.mark.parametrize("factor", [1e-10, 1e-8, 1e-4, 1e4])
@pytest.mark.parametrize("additions", [(), ADDITIONS], ids=["format 1", "format 2"])
def test_rewards_do_not_depend_on_the_unit_of_flow(additions, factor):
    fields, task = made(1, additions)
    other = validate_task(scaled(fields, factor))
    for releases in random_plans(task, 0, 4):
        right = floodgate.grade(task, submission(task, releases, "live"))
        found = floodgate.grade(other, submission(other, releases * factor, "live"))
        assert [found.rho, found.hindsight] == pytest.approx([right.rho, right.hindsight], 1e-8)
    assert floodgate.solve(other).optimum == pytest.approx(floodgate.solve(task).optimum, 1e-8)
