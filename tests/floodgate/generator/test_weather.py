import numpy as np
import pytest
from scipy import stats

from floodgate.builder.calibration import read_ensembles
from floodgate.generator import fitting, random_basin
from floodgate.generator.climate import fitted_climate
from floodgate.generator.seeds import Key
from floodgate.generator.weather import WARM_UP_STEPS, Faults, Weather
from floodgate.records.cumberland import record_basin

BASIN, CLIMATE = record_basin(), fitted_climate()
WEATHER = Weather(BASIN, CLIMATE)


def storms(count, weather=WEATHER, **options):
    return [weather.storm(Key(str(index)), range(0, 16, 8), 16, 7, **options) for index in range(count)]


def ranks(drawn, decision):
    """Of the last place's volume over the days that remain."""
    step = 8 * decision
    below = [(s.forecasts[decision][:, -1].sum(axis=1) < s.flows[-1, step:].sum()).sum() for s in drawn]
    return np.bincount(below, minlength=8)


@pytest.fixture(scope="module")
def honest():
    return storms(300)


@pytest.mark.slow
@pytest.mark.parametrize("decision", [0, 1])
def test_the_truth_is_one_more_scenario(honest, decision):
    assert stats.chisquare(ranks(honest, decision)).pvalue > 0.01


def test_raw_forecasts_are_too_narrow_and_too_low():
    counts = ranks(storms(100, faults=Faults(spread=0.5, heavy_rain=0.5)), 0)
    assert counts[-1] > 40 and counts[0] < counts[-1] / 3


def test_storms_come_at_any_time_and_some_are_missed_or_false_alarms(honest):
    flows = np.array([storm.flows[0] for storm in honest])
    assert np.bincount(flows.argmax(axis=1) // 4).min() > 35
    ratios = flows.max(axis=1) / [np.median(storm.forecasts[0][:, 0].max(axis=1)) for storm in honest]
    assert (ratios > 2).mean() > 0.05 and (ratios < 0.5).mean() > 0.05


def test_the_error_setting_widens_forecasts_from_perfect():
    def error(setting):
        return np.mean([np.abs(np.log(s.forecasts[0] / s.flows)).mean() for s in storms(20, error=setting)])

    assert error(0) < 1e-9 and 0.05 < error(0.5) < 0.8 * error(1)


def test_no_rain_brings_nashville_to_400_000_cfs():
    deluge = np.full((WARM_UP_STEPS + 20, WEATHER.places), 50.0)
    assert 200_000 < WEATHER.flows(deluge)[-1].max() < 400_000


def test_near_places_share_more_of_their_weather():
    weather = Weather(random_basin(12), CLIMATE)
    moisture = weather.moisture(np.random.default_rng(0).standard_normal((4000, weather.places)))
    assert moisture.std(axis=0) == pytest.approx(1, abs=0.06)
    apart = np.corrcoef(moisture.T)[np.triu_indices(weather.places, 1)]
    assert 0.6 < apart.min() < apart.max() - 0.05


@pytest.mark.slow
def test_crests_and_volumes_are_those_of_the_winters_not_fitted(shared):
    _, recorded = fitting.recorded_winters(BASIN)
    winters, tasks = fitting.drawn_winters(WEATHER, 200, seed=2), fitting.drawn_floods(WEATHER, 300, seed=2)
    for days in 1, 10:
        drawn, real = fitting.highest(winters, days), fitting.highest(recorded, days)
        assert stats.ks_2samp(drawn, real).pvalue.min() > 0.01
        floods = fitting.highest(fitting.largest_floods(recorded), days)
        assert fitting.highest(tasks, days).mean(axis=0) == pytest.approx(floods.mean(axis=0), rel=0.25)


def test_forecasts_err_as_folsoms_did_in_the_winters_not_fitted(shared):
    real = read_ensembles(shared / "data/folsom-hefs")[1].error.std(axis=0)[:10]
    drawn = fitting.drawn_ensembles(BASIN, CLIMATE, 200, seed=2).error.std(axis=0)
    assert drawn == pytest.approx(real, abs=0.2) and drawn[0] < 0.7 * drawn[-1]
