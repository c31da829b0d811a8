import numpy as np
import pytest
from scipy.stats import chisquare

from floodgate.basins import Basin
from floodgate.basins.forecast_errors import ForecastErrors
from floodgate.builder.calibration import compare, imitate, read_ensembles
from floodgate.builder.drawn_scenarios import ErrorModel
from floodgate.builder.runoff import Reaches
from sim.schema import digest_of

STEPS = np.arange(40)
DECISIONS = range(0, 40, 4)
CREST = 22
FLOOD = np.array([2000 + 40_000 * np.exp(-(((STEPS - CREST) / 4) ** 2)), 500 + 9000 * np.exp(-STEPS / 8)])


def draw(truth=FLOOD, key="", record=None):
    return ErrorModel(ForecastErrors(), 6, 8).draw(truth, DECISIONS, 40, key, record)


@pytest.fixture(scope="module")
def draws():
    """For each decision, `(draw, scenario, place, step)`."""
    return [np.array(decision) for decision in zip(*(draw(key=str(key)) for key in range(900)), strict=True)]


def centre_error(draws, decision):
    return np.log(np.maximum(draws[decision], 1)).mean(axis=1) - np.log(FLOOD[:, 4 * decision :])


@pytest.mark.slow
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


def test_scenarios_stay_within_twice_the_record_and_do_not_pile_up_there():
    record = np.hstack([FLOOD, np.full((2, 1), np.nan)])
    crests = np.array([draw(key=str(key), record=record)[0][:, 0].max(axis=-1) for key in range(50)])
    shares = crests / FLOOD.max()
    assert 1.8 < shares.max() < 2 and (shares > 1.98).mean() < 0.02


def test_a_flood_scaled_past_twice_the_record_still_has_wetter_scenarios():
    crests = np.array([draw(3 * FLOOD, str(key), FLOOD)[0][:, 0].max(axis=-1) for key in range(50)])
    assert 0.3 < (crests > 3 * FLOOD.max()).mean() < 0.7 and crests.max() < 6 * FLOOD.max()


def test_zero_and_negative_flows_have_errors_too_but_a_place_that_never_flows_has_none():
    truth = np.array([np.where(STEPS < 20, 0.0, 30_000), np.full(40, -800.0), np.zeros(40)])
    first = np.vstack([draw(truth, str(key))[0].round() for key in range(20)])
    assert first[:, 0].min() == 0 and (first[:, 0, :12] > 0).mean() > 0.3
    assert first[:, 1].std(axis=0).min() > 20 and first[:, 1].min() >= -1600
    assert not first[:, 2].any()


def test_the_draws_cannot_be_repeated_without_the_true_flows():
    nearly = FLOOD.copy()
    nearly[0, -1] += 1
    np.testing.assert_array_equal(draw()[0], draw()[0])
    assert np.abs(np.log(draw(nearly)[0] / draw()[0])).mean() > 0.2


@pytest.mark.slow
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


@pytest.fixture(scope="module")
def river():
    """A lake below three gauges in a row, which are 12 hours apart: its true flows, and a way to draw."""
    pools = {"min": 0, "guide": 1, "flood_top": 2}
    lake = {"id": "lake", "flows_into": "below", "pools_af": pools, "release_max_cfs": 1}
    reaches = [("top", "middle"), ("middle", "foot"), ("foot", "lake")]
    gauges = [{"id": name, "flows_into": to, "travel_hours": 12, "control_cfs": 1} for name, to in reaches]
    basin = Basin(id="river", dams=[lake], gauges=[*gauges, {"id": "below", "control_cfs": 1}])
    model = ErrorModel(ForecastErrors(), 6, 8, Reaches(basin, 6))
    truth = model.reaches.flows(np.outer([1, 1, 0.5, 1, 0.1], FLOOD[0])).round()
    return truth, lambda key, record=truth, at=DECISIONS: model.draw(truth, at, 40, str(key), record)


@pytest.mark.parametrize("has_record", [True, False])
def test_no_water_vanishes_between_places_or_passes_a_dam(river, has_record):
    truth, draw_river = river
    for key in range(20):
        for decision, flows in enumerate(draw_river(key, truth if has_record else None)[1:], start=1):
            past = np.broadcast_to(truth[:, 4 * decision - 2 : 4 * decision], (8, 5, 2))
            two_steps_before = np.concatenate([past, flows[..., :-2]], axis=-1)
            assert (flows[:, [2, 3, 0]] > two_steps_before[:, [1, 2, 3]]).all()
            assert (flows < (2 if has_record else 6) * truth.max(axis=1, keepdims=True) + 1).all()
    np.testing.assert_allclose(truth[4], FLOOD[0] / 10, atol=0.5)


@pytest.mark.slow
def test_the_truths_rank_is_flat_below_other_gauges_too(river):
    truth, draw_river = river
    first = np.array([draw_river(key, at=[0])[0] for key in range(600)])
    drier = (first[:, :, [3, 0]] < truth[[3, 0]]).sum(axis=1)
    assert drier.mean() / 8 == pytest.approx(0.5, abs=0.02)
    assert chisquare(np.bincount(drier[np.arange(600), 0, np.arange(600) % 40])).pvalue > 0.001


def test_the_draws_are_the_same_on_every_numpy_and_machine(river):
    """Sets pin their digests, so whatever changes this one needs new names for them."""
    assert digest_of(flows.round() for flows in river[1]("pinned")) == "617f441909fc5e5865aefe36ea987b5d"
