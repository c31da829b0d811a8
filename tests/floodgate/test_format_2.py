"""Format 2 in every way of playing a task, or of looking at it."""

import numpy as np
import pytest

import floodgate
from floodgate.review.explanations import describe
from floodgate.review.reviews import review_of
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, random_plans, submission, with_additions

FIELDS = with_additions(random_fields(2, dams=3, steps=10), seed=2)
TASK = validate_task(FIELDS)
PLAYED = submission(TASK, random_plans(TASK, 1, 1)[0], "live")
NARROW = one_dam(outlets={"storage_af_cfs": [[0, 60], [10_000, 60]], "rate": 30}) | {"format": 2}


@pytest.mark.slow
def test_an_explanation_adds_up_to_the_grade_in_both_modes():
    explained = floodgate.explain(TASK, PLAYED)
    regrets = [decision["regret"] for decision in explained.decisions]
    assert regrets == pytest.approx(floodgate.grade(TASK, PLAYED).regrets, rel=1e-6)
    for decision in explained.decisions:
        paid = sum(amount for costs in decision["paid"].values() for amount in costs.values())
        assert paid == pytest.approx(decision["regret"], rel=1e-6)
    plan = {"releases_cfs": {"dam": [60.9, 0, 30, 60.9]}}  # beyond the outlets, but within the tolerance
    graded = floodgate.grade(NARROW, plan)
    regrets = [decision["regret"] for decision in floodgate.explain(NARROW, plan).decisions]
    assert not graded.violations and sum(regrets) == pytest.approx(graded.cost - graded.optimum)


def test_an_explanation_names_the_outlets():
    explained = review_of(NARROW, {"mode": "live", "releases_cfs": {"dam": [80, 0, 60, 60]}})
    assert "Paid by dam for release beyond the outlets (600" in describe(explained)


@pytest.mark.slow
def test_verify_checks_hindsight_unless_the_reference_is_older():
    fields = floodgate.with_reference(TASK).model_dump(mode="json")
    assert floodgate.verify(fields) == []
    fields["reference"]["hindsight"] *= 1.001
    [difference] = floodgate.verify(fields)
    assert difference.startswith("reference.hindsight: is ")
    del fields["reference"]["hindsight"]
    assert floodgate.verify(fields) == []


def test_frames_have_the_probabilities_the_look_ahead_the_levels_and_the_outlets():
    frames = pytest.importorskip("floodgate.frames")
    first = frames.forecasts(TASK).query("decision == 0")
    assert first.groupby("scenario")["probability"].first().tolist() == list(TASK.scenarios[0].shares)
    seen = TASK.network.until(TASK.horizon(0))
    ends = dict.fromkeys(seen.dam_ids, seen.steps) | dict(zip(seen.gauge_ids, seen.gauge_steps, strict=True))
    assert (first.groupby("place")["step"].max() + 1).to_dict() == ends
    dam = TASK.dams[0]
    index = next(index for index, hinge in enumerate(dam.storage_cost) if hinge.moves)
    levels = frames.levels(TASK).query(f"place == 'dam0' and curve == 'storage_cost' and hinge == {index}")
    assert tuple(levels["level"]) == dam.storage_cost[index].level
    lake = frames.outcome(TASK, PLAYED).query("place == 'dam0'")
    before = np.append(dam.storage_af, lake["storage_af"])[:-1]
    assert lake["outlet_capacity_cfs"].tolist() == pytest.approx(dam.outlets.capacity(before))


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_plots_show_the_levels_the_outlets_and_the_weighted_mean_to_the_end_of_the_look_ahead():
    plots = pytest.importorskip("floodgate.plots")
    dam = TASK.dams[2]
    lake, releases = plots.forecast(TASK, 0, only=["dam2"]).axes
    drawn = {tuple(line.get_ydata()) for line in lake.lines}
    assert {hinge.level[: TASK.horizon(0)] for hinge in dam.storage_cost if hinge.moves} <= drawn
    gain = TASK.scenarios[0].mean().inflow_cfs[2] - dam.past_releases_cfs[-1]
    assert not TASK.network.routes_to["dam2"] and len(gain) < TASK.steps
    mean = dam.storage_af + np.append(0, gain.cumsum()) * TASK.network.af_per_cfs
    assert lake.lines[0].get_ydata() == pytest.approx(mean)
    [outlets] = (patch for patch in releases.patches if patch.get_label() == "outlet capacity")
    assert outlets.get_data().values[0] == pytest.approx(dam.outlets.capacity(dam.storage_af))
    assert len(outlets.get_data().values) == TASK.horizon(0)
    legend = [text.get_text() for text in plots.episode(TASK, PLAYED).legends[0].get_texts()]
    assert legend[-2:] == ["moving level", "outlet capacity"]


@pytest.mark.slow
@pytest.mark.parametrize("reward", ["regret", "cost"])
def test_gymnasiums_rewards_add_up_to_the_grade(reward):
    gym = pytest.importorskip("floodgate.gym.flood")
    env = gym.FloodEnv(TASK, reward)
    env.action_space.seed(0)
    seen, total, done = [env.reset()[0]], 0.0, False
    while not done:
        observation, gained, done, _, info = env.step(env.action_space.sample())
        seen.append(observation)
        total += gained
    assert all(each in env.observation_space for each in seen)
    graded, lazy = floodgate.grade(TASK, env.submission()), floodgate.with_reference(TASK).reference.lazy
    assert -total == pytest.approx(graded.rho if reward == "regret" else graded.cost / lazy)
    name = "outcome_reward" if reward == "regret" else "cost"
    assert info.get("grade", info)[name] == pytest.approx(graded[name])


def test_gymnasium_shows_the_outlets_and_a_moving_guide_and_mixes_formats():
    gym = pytest.importorskip("floodgate.gym.flood")
    moving = one_dam(end_storage_cost=[{"above": [500, 500, 500, 400], "rate": 1}]) | {"format": 2}
    seen = [gym.FloodEnv(each).reset()[0] for each in (one_dam() | {"format": 2}, NARROW, moving)]
    assert len({each.tobytes() for each in seen}) == 3
    mixed = gym.FloodEnv([one_dam(), NARROW])
    assert all(mixed.reset(seed=seed)[0] in mixed.observation_space for seed in range(6))
