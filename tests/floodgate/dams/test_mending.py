import numpy as np
import pytest

from floodgate.dams.mending import mended
from floodgate.dams.slips import FLOWS, SERIES
from sim.errors import InputError

STRETCH, MOST, ALL = slice("2004-03-17", "2006-08-05"), slice("2002-06-01", None), slice(None)


def mend(days):
    notes = []
    return mended(days, notes.append), " ".join(notes)


def assert_true(got, days, lost=0, within=1):
    """Each day that is kept has the true values, with its level at its start."""
    true = days.assign(storage_af=days.storage_af.shift()).dropna()
    kept = got[SERIES].dropna()
    kept = kept[kept.index.isin(true.index)]
    assert len(kept) >= len(true) - lost
    np.testing.assert_allclose(kept, true.loc[kept.index], rtol=1e-4, atol=within)


def test_a_sound_record_has_only_its_levels_moved(days):
    got, notes = mend(days)
    assert_true(got, days)
    assert not got.derived.any() and not got.filled.any()
    assert notes == "levels are taken for those of each day's end, and were moved to the day's start"


@pytest.mark.parametrize(
    ("columns", "rows", "scale"),
    [
        (["storage_af"], STRETCH, 0.001),
        (["storage_af"], STRETCH, 810.713),
        (["storage_af"], MOST, 0.001),
        (["storage_af"], ALL, 1000),
        (FLOWS, ALL, 35.3147),
        (FLOWS, STRETCH, 35.3147),
        (["release_cfs"], STRETCH, 35.3147),
        (["inflow_cfs"], STRETCH, 35.3147),
    ],
)
def test_a_slipped_unit_is_put_right(days, columns, rows, scale):
    spoilt = days.copy()
    spoilt.loc[rows, columns] *= scale
    got, notes = mend(spoilt)
    assert_true(got, days, lost=70)
    assert "put right" in notes or "another unit" in notes


def test_a_slip_is_found_in_a_lake_that_first_filled_from_nothing(days):
    days.iloc[:100, 2] *= np.linspace(0, 1, 100)
    spoilt = days.copy()
    spoilt.loc["2008":, "storage_af"] /= 1000
    assert_true(mend(spoilt)[0]["2001":], days["2000-12-31":])


def test_a_dry_dam_s_floods_are_no_slips(days):
    storage, release = [0.0], []
    for flow in days.inflow_cfs:
        release.append(min(3000, flow + storage[-1] / 1.983471))
        storage.append(max(0, storage[-1] + (flow - release[-1]) * 1.983471))
    days = days.assign(release_cfs=release, storage_af=np.array(storage[1:]) + 5)
    assert_true(mend(days)[0], days, lost=5)


@pytest.mark.parametrize("has_inflow", [True, False])
@pytest.mark.parametrize("at_start", [True, False])
def test_levels_may_start_or_end_the_day_with_or_without_inflows(days, at_start, has_inflow):
    spoilt = days.assign(storage_af=days.storage_af.shift(int(at_start)))
    got, _ = mend(spoilt if has_inflow else spoilt.assign(inflow_cfs=np.nan))
    assert_true(got, days, lost=1)
    assert got.derived.all() != has_inflow


def test_the_hour_of_reading_may_change(days):
    spoilt = days.copy()
    spoilt.loc["2008":, "storage_af"] = days.storage_af.shift()
    assert_true(mend(spoilt)[0], days)


def test_levels_read_at_noon_are_moved_half_a_day(days):
    got, notes = mend(days.assign(storage_af=days.storage_af.rolling(2).mean()))
    assert "about 12:00" in notes
    assert (got.storage_af - days.storage_af.shift()).abs().mean() < days.storage_af.diff().abs().mean() / 5


def test_short_gaps_are_filled_and_long_ones_left(days):
    days.loc["2003-07-01":"2003-07-02", "release_cfs"] = days.loc["2005-07-01":"2005-07-03"] = np.nan
    got, _ = mend(days)
    assert got.index[got.filled].strftime("%F").tolist() == ["2003-07-01", "2003-07-02"]
    assert got.release_cfs["2005-07-01":"2005-07-03"].isna().all()


@pytest.mark.parametrize("column", SERIES)
@pytest.mark.parametrize("code", [-9999, 99999])
def test_a_code_is_no_flood(days, column, code):
    spoilt = days.copy()
    spoilt.loc["2003-07-01", column] = code * (810.713194 if column == "storage_af" else 35.3146667)
    got, _ = mend(spoilt)
    assert got[SERIES].max().tolist() == pytest.approx(days.max().tolist(), abs=1)
    assert got[SERIES].min().min() >= 50


def test_a_false_storage_makes_no_flood(days):
    spoilt = days.assign(inflow_cfs=np.nan)
    spoilt.loc["2003-07-01", "storage_af"] += 123_456
    got, notes = mend(spoilt)
    assert_true(got, days, lost=10)
    assert "left out" in notes


@pytest.mark.parametrize("share", [0.5, 0.03])
def test_an_inflow_from_part_of_the_catchment_gives_way_to_the_balance(days, share):
    got, _ = mend(days.assign(inflow_cfs=days.inflow_cfs * share))
    assert_true(got, days, lost=1)
    assert got.derived.all()


def test_slipped_releases_with_no_inflow_to_mend_them_by_are_left_out(days):
    spoilt = days.assign(inflow_cfs=np.nan)
    spoilt.loc["2011-03-01":, "release_cfs"] *= 35.3147
    assert_true(mend(spoilt)[0], days, lost=732)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda days: days.assign(release_cfs=np.nan), "has no releases"),
        (lambda days: days.assign(storage_af=np.nan), "has no storages"),
        (lambda days: days["2005":], "has 7 years of daily storages and releases"),
        (lambda days: days.assign(storage_af=days.storage_af[::7]), "has 0 years"),
        (lambda days: days.assign(storage_af=days.storage_af / 300), "disagree on 100% of its days"),
        (lambda days: days[:1], "has 0 years"),
    ],
)
def test_a_record_that_shows_too_little_is_refused(days, spoil, reason):
    with pytest.raises(InputError, match=reason):
        mend(spoil(days))
