"""Numbers at the edges, and company: each must give the cold solve's reward."""

import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import highspy
import pyomo.environ as pyo
import pytest

import floodgate
from oracle.cli.batch import run_jobs
from oracle.flood.answers import regrets
from oracle.flood.decision import best_decision
from sim.flood.observation import observe
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, random_plans, random_task, submission
from tests.commands import run, write_lines


def first_dam(**changes):
    def change(fields):
        fields["dams"][0] |= {name: value(fields["dams"][0]) for name, value in changes.items()}

    return change


def at_floor(by):
    def change(fields):
        dam = fields["dams"][0]
        dam["storage_af"], dam["past_releases_cfs"] = (
            dam["storage_min_af"] * (1 + by),
            [dam["release_min_cfs"]],
        )
        dam["inflow_cfs"] = [dam["release_min_cfs"]] * fields["steps"]
        fields["routes"] = [route for route in fields["routes"] if route["to"] != dam["id"]]

    return change


def at_brim(by):
    def change(fields):
        at_floor(0)(fields)
        fields["dams"][0]["storage_af"] = fields["dams"][0]["storage_max_af"] * (1 + by)

    return change


def last(dam):
    return dam["past_releases_cfs"][-1]


HARD = {
    "just under the floor": at_floor(-1e-12),
    "just over the floor": at_floor(1e-12),
    "just under the brim": at_brim(-1e-12),
    "just over the brim": at_brim(1e-12),
    "equal release limits": first_dam(release_min_cfs=last, release_max_cfs=last),
    "zero ramps": first_dam(ramp_up_cfs=lambda _: 0, ramp_down_cfs=lambda _: 0),
    "a sealed dam": first_dam(
        release_min_cfs=lambda _: 0, release_max_cfs=lambda _: 0, past_releases_cfs=lambda _: [0]
    ),
    "no limits to speak of": first_dam(release_max_cfs=lambda _: 1e12, ramp_up_cfs=lambda _: 1e12),
    "no gauges": lambda fields: (
        fields.update(gauges=[], routes=[r for r in fields["routes"] if r["to"].startswith("dam")]),
        [forecast.update(local_cfs={}) for forecast in fields["live"]["forecasts"]],
    ),
}


@pytest.mark.parametrize("mode", ["plan", "live"])
@pytest.mark.parametrize("flow", [1, 1e6])
@pytest.mark.parametrize("case", HARD)
def test_the_solution_of_a_hard_task_is_legal_and_gets_1(case, flow, mode):
    fields = random_fields(4, dams=3, flow=flow, rate_orders=3)
    HARD[case](fields)
    task = validate_task(fields)
    grade = floodgate.grade(task, floodgate.solve(task, mode))
    assert (grade.violations, grade.reward) == ([], pytest.approx(1, abs=1e-6))


@pytest.mark.parametrize("seed", range(4))
def test_a_price_as_steep_as_is_allowed_changes_nothing_where_it_is_not_paid(seed):
    fields = random_fields(seed, dams=4)
    usual = floodgate.with_reference(validate_task(fields)).reference
    for dam in fields["dams"]:
        dam["storage_cost"][0]["rate"] = dam["storage_cost"][-1]["rate"] = 9e7
    steep = floodgate.with_reference(validate_task(fields)).reference
    assert (steep.optimum, steep.lazy_regret) == pytest.approx((usual.optimum, usual.lazy_regret), rel=1e-9)


def test_networks_that_differ_in_the_last_digits_do_not_share_an_lp():
    tasks = [one_dam(end_storage_cost=[{"above": -1e12, "rate": 1 + extra}]) for extra in (1e-11, 4e-11)]
    lower, higher = (
        best_decision(observe(t, "plan", t.initial_state)).value for t in map(validate_task, tasks)
    )
    assert higher - lower == pytest.approx(30, abs=0.01)


def users_own_solves(stop):
    while not stop.is_set():
        highs = highspy.Highs()
        highs.silent()
        highs.setOptionValue("threads", 3)
        highs.minimize(highs.addVariable(lb=2))
        model = pyo.ConcreteModel()
        model.x = pyo.Var(bounds=(3, None))
        model.cost = pyo.Objective(expr=model.x)
        pyo.SolverFactory("highs").solve(model)
        assert (highs.getObjectiveValue(), model.x.value) == (2, 3)


@pytest.mark.slow
def test_eight_threads_and_eight_processes_beside_a_users_own_solves():
    task = random_task(77, dams=4, steps=10)
    plans = random_plans(task, 0, 16)
    episodes, grade, stop = (
        [submission(task, plan, "live") for plan in plans],
        partial(floodgate.grade, task),
        threading.Event(),
    )
    with ThreadPoolExecutor(9) as pool:
        user = pool.submit(users_own_solves, stop)
        try:
            threaded = list(pool.map(grade, episodes, timeout=120))
        finally:
            stop.set()
        user.result(timeout=120)
    cold = [sum(regrets(task, plan, warm=False)) / threaded[0].lazy_regret for plan in plans]
    assert [each.rho for each in threaded] == pytest.approx(cold, abs=1e-9)
    assert [each.rho for each in run_jobs(grade, episodes, 8)] == pytest.approx(cold, abs=1e-9)


@pytest.mark.slow
def test_a_task_past_a_limit_is_refused_within_a_gigabyte(tmp_path):
    long = one_dam(inflow_cfs=[1] * 10_000) | {"id": "long", "steps": 10_000, "live": None}
    long["gauges"][0]["local_cfs"], long["routes"][0]["weights"] = [0] * 11_000, [0.001] * 1000
    wide = one_dam() | {"id": "wide", "dams": [one_dam(id=str(i))["dams"][0] for i in range(5000)]}
    junk = one_dam(inflow_cfs=[None] * 3_000_000) | {"id": "junk"}
    file = write_lines(tmp_path / "tasks.jsonl", long, wide, junk, '{"id": "deep", "meta": ' + "[" * 10**6)
    done = run(
        "oracle.solve",
        file,
        "--json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30,) * 2),
    )
    errors = [json.loads(line)["error"] for line in done.stdout.splitlines()]
    causes = (
        "the task is too large",
        "dams: should have at most 200",
        "inflow_cfs[0]: should be a valid",
        "nested",
    )
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 4, errors


@pytest.mark.parametrize("mode", ["plan", "live"])
def test_a_grade_that_runs_out_of_time_is_an_error_and_is_not_remembered(monkeypatch, mode):
    task = random_task(77, dams=3)
    answer = submission(task, random_plans(task, 0, 1)[0], mode)
    with monkeypatch.context() as hurried:
        hurried.setenv("FLOODGATE_SOLVE_SECONDS", "1e-9")
        with pytest.raises(floodgate.SolverError, match="FLOODGATE_SOLVE_SECONDS sets this limit"):
            floodgate.grade(task, answer)
    assert floodgate.grade(task, answer).reward > 0


def test_a_commit_at_its_ramp_limits_is_graded_on_a_huge_river():
    task = random_task(1046, dams=4, steps=29, flow=1e7, rate_orders=6)
    [releases] = random_plans(task, 1046, 1)
    assert regrets(task, releases) == pytest.approx(regrets(task, releases, warm=False))
