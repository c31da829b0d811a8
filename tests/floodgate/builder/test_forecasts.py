from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.stats import chisquare

from floodgate.basins import Basin
from floodgate.basins.forecast_errors import ForecastErrors
from floodgate.builder.calibration import compare, imitate, read_ensembles
from floodgate.builder.forecasts import draw_forecasts, within_design_flood
from floodgate.builder.tasks import Builder, Window
from oracle.flood.answers import solve_lazy_regret

STEPS = np.arange(40)
CREST = 22
FLOOD = np.array([2000 + 40_000 * np.exp(-(((STEPS - CREST) / 4) ** 2)), 500 + 9000 * np.exp(-STEPS / 8)])


def draw(truth=FLOOD, key="", errors=None):
    return draw_forecasts(truth, errors or ForecastErrors(), 6, 4, 40, 8, key)


@pytest.fixture(scope="module")
def draws():
    """For each decision, `(draw, scenario, place, step)`."""
    return [np.array(decision) for decision in zip(*(draw(key=str(key)) for key in range(900)), strict=True)]


def centre_error(draws, decision):
    return np.log(np.maximum(draws[decision], 1)).mean(axis=1) - np.log(FLOOD[:, 4 * decision :])


@pytest.mark.parametrize("lead", [0, 3, 11, None])
def test_the_truths_rank_is_flat(draws, lead):
    rng, ranks = np.random.default_rng(0), []
    for index in range(900):  # one value from each draw, so that they are independent
        decision, place = rng.integers(7), rng.integers(2)
        step = rng.integers(40 - 4 * decision) if lead is None else lead
        ranks.append((draws[decision][index, :, place, step] < FLOOD[place, 4 * decision + step]).sum())
    assert chisquare(np.bincount(ranks, minlength=9)).pvalue > 0.001


def test_errors_grow_with_lead_from_a_first_step_that_is_wrong_too(draws):
    spread = centre_error(draws, 0)[:, 1].std(axis=0)
    assert 0.1 < spread[0] < spread[12] < spread[39] < 0.9


def test_errors_are_shared_between_places_and_neighbouring_steps(draws):
    error = centre_error(draws, 0)
    assert np.corrcoef(error[:, 0, 36], error[:, 1, 36])[0, 1] == pytest.approx(0.7, abs=0.06)
    assert np.corrcoef(error[:, 1, 35], error[:, 1, 36])[0, 1] > 0.9


def test_earlier_forecasts_add_nothing_to_the_latest(draws):
    """The best blend of all forecasts of a step, even fitted in hindsight, is no better than the last."""
    errors = np.array([centre_error(draws, decision)[:, 1, 30 - 4 * decision] for decision in range(8)]).T
    earlier = errors[:, :-1] - errors[:, -1:]
    blended = errors[:, -1] - earlier @ np.linalg.lstsq(earlier, errors[:, -1])[0]
    assert blended.std() > 0.98 * errors[:, -1].std()


def test_the_scenarios_do_not_show_when_the_crest_comes(draws):
    guessed = np.log(np.maximum(draws[0][:, :, 0], 1)).mean(axis=1).argmax(axis=1)
    assert (guessed == CREST).mean() < 0.35
    assert guessed.mean() == pytest.approx(CREST, abs=0.5)


def test_wet_scenarios_stay_within_reason(draws):
    assert np.quantile(draws[0][:, :, 0].max(axis=-1), 0.99) < 6 * FLOOD.max()


def test_zero_and_negative_flows_have_errors_too():
    truth = np.array([np.where(STEPS < 20, 0.0, 30_000), np.full(40, -800.0)])
    first = draw(truth)[0].round()
    assert np.isfinite(first).all()
    assert (first[:, 0, :12] != 0).mean() > 0.8 and first[:, 1].std(axis=0).min() > 20


def test_the_draws_cannot_be_repeated_without_the_true_flows():
    nearly = FLOOD.copy()
    nearly[0, -1] += 1
    np.testing.assert_array_equal(draw()[0], draw()[0])
    assert np.abs(np.log(draw(nearly)[0] / draw()[0])).mean() > 0.2


def test_the_errors_are_those_of_real_forecasts_that_were_not_fitted(shared):
    fitted, checked = read_ensembles(shared / "data" / "folsom-hefs")
    for real, within in (fitted, 0.15), (checked, 0.55):
        model = imitate(real, ForecastErrors(), repeats=3)
        table = compare(real, model)
        np.testing.assert_allclose(table["error model"], table["error real"], rtol=within)
        np.testing.assert_allclose(table["next issue model"][1:], table["next issue real"][1:], atol=0.1)
        assert model.revisions == pytest.approx(real.revisions, abs=0.07)
    np.testing.assert_allclose(table["spread model"], table["spread real"], rtol=0.2)


def test_no_kink_marks_the_steps_of_later_decisions(draws):
    roughness = np.diff(centre_error(draws, 0)[:, 1, 16:]).std(axis=0)
    assert roughness.max() < 1.25 * roughness.min()


def lake_task(crest_cfs, seed):
    """A lake with 60,000 af of room and gates of 3,000 cfs, held at 1,000."""
    pools = {"min": 0, "guide": 40_000, "flood_top": 100_000}
    dam = {"id": "lake", "flows_into": "town", "pools_af": pools, "release_max_cfs": 3000}
    basin = Basin(id="creek", dams=[dam], gauges=[{"id": "town", "control_cfs": 4000}])
    flood = 1000 + crest_cfs * np.exp(-(((STEPS[None] - CREST) / 6) ** 2))
    window = Window(datetime(2025, 1, 1, tzinfo=UTC), flood, flood / 5, np.array([4e4]), np.array([[1000.0]]))
    plain = Builder(basin, 6, scenarios=0).task("flood", window)
    drawn = draw_forecasts(np.vstack([flood, flood / 5]).round(), ForecastErrors(), 6, 4, 40, 8, str(seed))
    forecasts = [
        {"inflow_cfs": {"lake": each[:, 0].round().tolist()}, "local_cfs": {"town": each[:, 1].tolist()}}
        for each in drawn
    ]
    return plain.model_copy(update={"live": {"commit_steps": 4, "forecasts": forecasts}})


@pytest.mark.parametrize("seed", [1, 2])
def test_no_scenario_overtops_a_dam_that_passes_the_true_flood(seed):
    drawn = lake_task(8000, seed)
    task = within_design_flood(drawn)
    assert solve_lazy_regret(task) < solve_lazy_regret(drawn) / 5
    assert within_design_flood(task) is task
    for before, after in zip(drawn.scenarios, task.scenarios, strict=True):
        truth = task.truth.inflow_cfs[:, -after.inflow_cfs.shape[-1] :]
        clear = np.abs(before.inflow_cfs - truth) > 4  # of the rounding
        np.testing.assert_array_equal((after.inflow_cfs > truth)[clear], (before.inflow_cfs > truth)[clear])
        np.testing.assert_array_equal(after.local_cfs, before.local_cfs)


@pytest.mark.parametrize("crest_cfs", [500, 20_000])
def test_forecasts_of_a_small_flood_or_an_overwhelming_one_stay_as_drawn(crest_cfs):
    task = lake_task(crest_cfs, 0)
    assert within_design_flood(task) is task
