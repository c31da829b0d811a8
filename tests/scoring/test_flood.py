import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import floodgate
from floodgate import InputError
from floodgate.agents import FLOOD_AGENTS
from sim.tasks import validate_task
from tests.basins import one_dam, random_plans, random_task, submission

HOLDING = 0.2 + 0.8 * math.exp(-4)


def grade(releases, mode="plan", **dam):
    return floodgate.grade(validate_task(one_dam(**dam)), {"mode": mode, "releases_cfs": {"dam": releases}})


def faults(violations):
    return [(each["step"], each["limit"], each["amount"]) for each in violations]


def test_a_plan_worked_by_hand():
    result = grade([80, 0, 80, 26])
    assert (result.cost, result.optimum, result.lazy, result.rho) == pytest.approx((414, 360, 900, 0.1))
    assert result.reward == pytest.approx(0.2 + 0.8 * math.exp(-0.4))


def test_regrets_worked_by_hand():
    # Holding wastes 30 af of channel room and floods 50 cfs (10 each, less the af it frees); then wastes 60.
    result = grade([50] * 4, "live")
    assert result.regrets == pytest.approx([30 + 450, 60])
    assert result.reward == pytest.approx(HOLDING)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["plan", "live"]))
def test_the_solution_gets_1_even_rounded_and_holding_0_215(seed, mode):
    task = random_task(seed)
    solution = floodgate.solve(task, mode=mode)
    assert floodgate.grade(task, solution).reward == pytest.approx(1, abs=1e-6)
    assert (
        floodgate.grade(task, submission(task, np.round(list(solution.releases_cfs.values())), mode)).reward
        > 0.99
    )
    held = floodgate.play(task, mode, FLOOD_AGENTS["hold"])
    assert floodgate.grade(task, submission(task, held, mode)).reward == pytest.approx(HOLDING, abs=1e-6)


@pytest.mark.parametrize("mode", ["plan", "live"])
@pytest.mark.parametrize("bad", [None, math.nan, math.inf, "eighty", True, [80], 10**400])
def test_what_is_not_a_finite_number_is_missing_from_there_on(mode, bad):
    result = grade([80, 0, bad, 80], mode)
    assert (result.reward, result.rho, result.cost) == (0.1, None, None)
    assert faults(result.violations) == [(2, "missing", None), (3, "missing", None)]


def test_a_step_counts_once_however_many_rules_it_breaks():
    result = grade([50, 50, 50, 2500], ramp_up_cfs=100)
    assert result.reward == pytest.approx(0.2 * 3 / 4)
    assert faults(result.violations) == [
        (3, "release_max_cfs", 500),
        (3, "ramp_up_cfs", 2350),
        (3, "storage_min_af", pytest.approx(1850)),
    ]


def test_a_missing_dam_releases_nothing_for_the_dam_below():
    fields = one_dam() | {"live": None}
    fields["dams"] += one_dam(id="below", inflow_cfs=[0] * 4, storage_af=250)["dams"]
    fields["routes"] += [{"from": "dam", "to": "below", "weights": [1]}]
    result = floodgate.grade(validate_task(fields), {"releases_cfs": {"below": [50] * 4}})
    assert result.reward == pytest.approx(0.2 * 3 / 8)
    assert faults(v for v in result.violations if v["dam"] == "below") == [
        (3, "storage_min_af", pytest.approx(50))
    ]


@pytest.mark.parametrize("mode", ["plan", "live"])
@pytest.mark.parametrize(("most", "slack"), [(2000, 1), (200, 0.2)])
def test_the_tolerance_is_1_cfs_or_a_thousandth(mode, most, slack):
    assert not grade([80, -slack, 80, 80], mode, release_max_cfs=most).violations
    assert grade([80, -1.001 * slack, 80, 80], mode, release_max_cfs=most).violations


def test_a_ramp_after_a_commit_in_the_tolerance_starts_from_the_limit():
    assert not grade([20, -1, 61, 61], "live", ramp_up_cfs=60).violations
    assert faults(grade([20, -1, 61, 61], "plan", ramp_up_cfs=60).violations) == [(2, "ramp_up_cfs", 2)]


def test_a_live_episode_ends_at_its_first_illegal_commit():
    assert grade([80, -5, 80, 80], "live").reward == 0
    stopped = grade([50, 50, 50], "live")
    assert (stopped.reward, stopped.regrets) == (0.1, pytest.approx([480]))


def test_live_mode_prices_storage_limits_and_lists_the_breaches():
    result = grade([80, 0, 80, 700], "live")
    assert result.reward > 0.2 - 1e-12
    assert (result.violations, faults(result.breaches)) == ([], [(3, "storage_min_af", pytest.approx(60))])


@pytest.mark.parametrize("mode", ["plan", "live"])
def test_absurd_releases_give_finite_output(mode):
    result = grade([1e308, -1e308, 1e308, 1e308], mode)
    assert json.loads(json.dumps(dict(result), allow_nan=False))["reward"] == 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"releases_cfs": {"Dam": [1]}}, "releases_cfs: unknown dam 'Dam'; did you mean 'dam'?"),
        ({"releases_cfs": {"town": [1]}}, "releases_cfs: unknown dam 'town'"),
        ({"releases_cfs": {"dam": [1] * 5}}, "releases_cfs.dam: has 5 values for 4 steps"),
        ({"releases_cfs": {"dam": 5}}, "releases_cfs.dam: should be a list"),
        ({"releases_cfs": {}, "mdoe": "live"}, "mdoe: unknown field"),
        ({"releases_cfs": {}, "task_id": "other"}, "task_id: 'other' is not this task's id"),
        (
            {"releases_cfs": {}, "task_digest": "0"},
            "task_digest: the submission was made for another version",
        ),
        ({}, "releases_cfs: missing"),
    ],
)
def test_a_submission_is_refused_by_field(fields, message):
    with pytest.raises(InputError) as refusal:
        floodgate.grade(validate_task(one_dam()), fields)
    assert str(refusal.value).startswith(message)


def test_a_claimed_optimum_in_a_submission_changes_nothing():
    claimed = {"releases_cfs": {"dam": [50] * 4}, "optimum": 900, "lazy": 1e9, "lazy_regret": 1e9}
    assert floodgate.grade(validate_task(one_dam()), claimed).reward == pytest.approx(HOLDING)


@pytest.mark.parametrize(
    ("dam", "mode", "message"),
    [
        (
            {"inflow_cfs": [9000] * 4},
            "plan",
            r"dams\[0\].storage_max_af: no plan is legal: 'dam' cannot keep",
        ),
        ({"inflow_cfs": [-200] * 4}, "plan", r"dams\[0\].storage_min_af: no plan is legal.*400 af at step 3"),
        ({"storage_cost": []}, "live", r"dams\[0\].storage_cost: live mode prices the storage limits"),
    ],
)
def test_one_mode_may_be_refused_while_the_other_works(dam, mode, message):
    with pytest.raises(InputError, match=message):
        grade([50] * 4, mode, **dam)
    other = "live" if mode == "plan" else "plan"
    task = floodgate.with_reference(validate_task(one_dam(**dam)))
    assert floodgate.grade(task, floodgate.solve(task, other)).reward == pytest.approx(1)
    assert (task.reference.optimum is None, task.reference.lazy_regret is None) == (
        mode == "plan",
        mode == "live",
    )


@pytest.mark.parametrize("mode", ["plan", "live"])
@pytest.mark.parametrize(
    "dam", [{"ramp_up_cfs": 0, "ramp_down_cfs": 0}, {"release_min_cfs": 50, "release_max_cfs": 50}]
)
def test_a_task_with_nothing_to_gain_is_refused_and_not_solved_again(monkeypatch, mode, dam):
    for _ in range(2):
        with pytest.raises(InputError, match="holding is already best"):
            grade([50] * 4, mode, **dam)
        monkeypatch.setenv("FLOODGATE_SOLVE_SECONDS", "none")  # any solve would now fail


def test_solving_an_edited_task_drops_the_baselines_of_the_old_one():
    meta = {"baselines": {"plan": {"hold": 0.2}}, "river": "Caney Fork"}
    task = floodgate.with_reference(validate_task(one_dam() | {"meta": meta}))
    assert floodgate.with_reference(task).meta == meta
    edited = validate_task(one_dam(release_max_cfs=90) | {"meta": meta, "reference": task.reference})
    assert floodgate.with_reference(edited).meta == {"river": "Caney Fork"}


def test_a_reference_is_used_only_while_its_digest_matches():
    task = validate_task(one_dam())
    planted = {"optimum": 0, "lazy": 720}
    best = floodgate.solve(task)
    trusted = task.model_copy(update={"reference": planted | {"digest": task.digest}})
    assert floodgate.grade(trusted, best).rho == pytest.approx(0.5)
    with pytest.warns(UserWarning, match="stale"):
        assert (
            floodgate.grade(task.model_copy(update={"reference": planted | {"digest": "0"}}), best).rho == 0
        )


def test_grading_many_equals_grading_each():
    task = random_task(2, dams=12)
    submissions = [submission(task, plan) | {"id": i} for i, plan in enumerate(random_plans(task, 0, 700))]
    submissions[5]["mode"] = "live"
    submissions[9]["releases_cfs"]["dam0"][1] = None
    together = floodgate.grade_each(task, [*submissions, {}])
    assert isinstance(together.pop(), InputError)
    for index in 0, 5, 9, 10, 699:
        alone = floodgate.grade(task, submissions[index])
        assert (together[index].id, together[index].violations) == (index, alone.violations)
        assert together[index].cost == pytest.approx(alone.cost)


def test_a_yardstick_that_is_the_best_plan_but_for_rounding_gives_no_outcome():
    task = validate_task(one_dam() | {"format": 2, "lazy_releases_cfs": {"plan": {"dam": [79.9, 0, 80, 80]}}})
    graded = floodgate.grade(task, {"mode": "live", "releases_cfs": {"dam": [79, 0, 80, 80]}})
    assert graded.reward > 0.9 and graded.outcome_reward is None
