import numpy as np
import pytest

from floodgate.dams.catalog import ListedDam
from floodgate.dams.mending import mended
from floodgate.dams.operation import derive
from floodgate.dams.trial import fair_floods
from sim.errors import InputError
from sim.io.tables.headers import AF_PER_CFS_DAY


def derived(days):
    return derive(ListedDam(1, "O'Creek Dam", "Ohio"), mended(days, lambda _: None))


def run_by(days, rule):
    """The same inflows, with a release that follows from the storage and the inflow."""
    storage, release = [100_000.0], []
    for flow in days.inflow_cfs:
        release.append(rule(storage[-1], flow))
        storage.append(storage[-1] + (flow - release[-1]) * AF_PER_CFS_DAY)
    return days.assign(release_cfs=release, storage_af=storage[1:])


def test_the_rules_that_a_dam_was_run_by_are_found_again(days):
    basin, record = derived(days)
    [dam], [channel] = basin.dams, basin.gauges
    assert channel.control_cfs == 3000
    assert dam.rule_curve["02-15"] == pytest.approx(100_000, rel=0.02)
    assert dam.rule_curve["08-15"] == pytest.approx(150_000, rel=0.02)
    assert dam.pools["flood_top"] == pytest.approx(days.storage_af.max(), rel=0.01)
    assert dam.operating.release_min_cfs["05-15"] == 50
    share = record.columns["channel_local_cfs"] / record.columns["o_creek_dam_inflow_cfs"]
    assert share == pytest.approx(0.2, abs=0.021)


def test_every_figure_is_labelled(days):
    for place in derived(days)[0].places.values():
        stated = place.model_dump(exclude_defaults=True).keys() - {"id", "name", "flows_into", "origins"}
        assert stated and all(place.origins[field].startswith(("derived", "assumed")) for field in stated)


def test_a_library_s_last_digits_change_nothing(days):
    basin, record = derived(days)
    again, other = derived(days * (1 + 1e-13 * np.random.default_rng(0).normal(size=days.shape)))
    assert again == basin
    np.testing.assert_equal(other.columns, record.columns)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda days: days / 100, "hardly releases water"),
        (lambda days: run_by(days, lambda af, cfs: 0.9 * cfs + (af - 100_000) / 4), "only pass floods on"),
        (lambda days: run_by(days, lambda af, _: max(0, af - 90_000) / 20), "as over a weir"),
        (lambda days: days.assign(inflow_cfs=np.nan, release_cfs=days.release_cfs / 30), "loses far more"),
        (lambda days: days.assign(inflow_cfs=np.nan, release_cfs=days.release_cfs * 35), "only copy"),
    ],
)
def test_a_dam_that_leaves_no_choices_is_refused(days, spoil, reason):
    with pytest.raises(InputError, match=reason):
        derived(spoil(days))


def test_floods_are_unfair_where_the_levels_do_not_follow_the_releases(days):
    basin, record = derived(days)
    record.columns["o_creek_dam_inflow_cfs"] = 1.5 * record.columns["o_creek_dam_inflow_cfs"]
    with pytest.raises(InputError, match=r"only 0 of its 20 .* in 20, the recorded releases do not give"):
        fair_floods(basin, record)


def test_floods_are_unfair_where_a_blind_operator_is_as_good_as_any(days):
    basin, record = derived(days)
    # If only the channel has a price, a shut gate is the best plan.
    pools = basin.dams[0].pools | {"flood_top": 1e7, "max": 1e7}
    dam = basin.dams[0].model_copy(update={"pools_af": pools, "operating": {}})
    free = dict.fromkeys(("below_guide_per_af_day", "end_above_guide_per_af", "end_below_guide_per_af"), 0)
    free |= {"change_per_cfs": 0, "flood_pool_per_af_day": [], "end_flood_pool_per_af": []}
    with pytest.raises(InputError, match="in 20, an operator who reads no forecast does about as well"):
        fair_floods(basin.model_copy(update={"dams": [dam], "prices": free}), record)
