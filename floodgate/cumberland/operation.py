"""How the Corps ran the dams, read from the record: travel times, guides, limits and control flows.

Only odd water years count, so that even ones can test the result. Rules are the exception: they come from the
whole record, as every release that was made must be legal.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.optimize import linprog, nnls

from floodgate.basins import Basin
from floodgate.basins.sites import BasinDam, BasinGauge
from floodgate.records.cumberland import REPAIRS, cumberland_record
from floodgate.sets import water_year
from sim.schema import Array

DRY_CFS = 3000  # while the two small lakes' inflows stay under this, rain hides no release
LONGEST_LAG_DAYS = 3
ABOVE_BURKESVILLE = 34 / 80  # of the river miles from Wolf Creek to Celina
CROP_MONTHS = range(5, 12)
IN_EARNEST = 0.05  # a lake with this much of its flood pool full is being emptied as fast as is allowed
DRIFT = 0.01  # of its storage, a lake in a task may lie this far under the recorded one


def with_recorded_operation(basin: Basin, dams: Mapping[str, pd.DataFrame]) -> Basin:
    """Replace the basin's assumed figures, other than its prices, by those that the six dams' files show."""
    hours = _travel_hours(basin, dams)
    basin = basin.with_places(basin.places[p].model_copy(update={"travel_hours": hours[p]}) for p in hours)
    record = cumberland_record(dams, basin)
    days = pd.DataFrame(dict(record.columns), pd.DatetimeIndex([*record.times]))
    odd = odd_years(days)
    # Priest is left out, as it lies below three of the gauges.
    emptying = np.any([_in_earnest(dam, odd) for dam in basin.dams[:-1]], axis=0)
    basin = basin.with_places(_operated(_with_rules(dam, days), odd) for dam in basin.dams)
    return basin.with_places(_with_control_flow(gauge, odd[emptying]) for gauge in basin.gauges)


def odd_years(days: pd.DataFrame) -> pd.DataFrame:
    return days[days.index.map(water_year) % 2 == 1]


def levels_ft(dam: BasinDam, days: pd.DataFrame) -> pd.Series:
    feet, storage = np.array(dam.elevation_ft_af).T
    return pd.Series(np.interp(days[f"{dam.id}_storage_af"], storage, feet), days.index)


def _travel_hours(basin: Basin, dams: Mapping[str, pd.DataFrame]) -> dict[str, float]:
    """The two short reaches, below Dale Hollow and Priest, cannot be told from daily flows, and stay."""
    wolf_creek, dale_hollow = _lags(dams, "cordell_hull", "wolf_creek", "dale_hollow")
    cordell_hull, center_hill = _lags(dams, "old_hickory", "cordell_hull", "center_hill")
    celina = dale_hollow - basin.places["dale_hollow"].travel_hours
    to_burkesville = round(ABOVE_BURKESVILLE * (wolf_creek - celina))
    return {
        "wolf_creek": to_burkesville,
        "burkesville": wolf_creek - celina - to_burkesville,
        "celina": celina,
        "center_hill": center_hill - cordell_hull,
        "carthage": cordell_hull,
    }


def _lags(dams: Mapping[str, pd.DataFrame], below: str, *above: str) -> list[int]:
    """The mean hours after which a change in each dam's release shows in that of the dam below."""
    lags = np.arange(LONGEST_LAG_DAYS + 1)
    changes = [dams[dam]["release_cfs"].diff().shift(lag) for dam in above for lag in lags.tolist()]
    table = pd.concat([*changes, dams[below]["release_cfs"].diff()], axis=1)
    wettest = np.fmax(dams["dale_hollow"]["inflow_cfs"], dams["percy_priest"]["inflow_cfs"])
    dry = odd_years(table[pd.Series(wettest).rolling(5, center=True).max() < DRY_CFS]).dropna().to_numpy()
    shares = nnls(dry[:, :-1], dry[:, -1])[0].reshape(len(above), -1)
    return [round(24 * np.average(lags, weights=each)) for each in shares]


def _with_rules(dam: BasinDam, days: pd.DataFrame) -> BasinDam:
    made = days[[f"{dam.id}_storage_af", f"{dam.id}_release_cfs"]].dropna()
    storage, release = made.to_numpy().T
    largest = max(dam.largest_release, math.ceil(release.max() / 1000) * 1000)
    outlets = _outlets(dam, storage * (1 - DRIFT), release, largest)
    return dam.model_copy(
        update={"release_min_cfs": 0, "release_max_cfs": largest, "outlets_af_cfs": outlets}
    )


def _outlets(dam: BasinDam, storage: Array, release: Array, largest: float) -> list[tuple[float, float]]:
    """The lowest concave table of up to four points that passes every release that was made."""
    low, bottom, top = (dam.pools[name] for name in ("min", "flood_bottom", "flood_top"))
    knots = np.array([low, low + (bottom - low) / 4, (bottom + top) / 2, top]).round(-3)
    shares = np.column_stack([np.interp(storage, knots, each) for each in np.eye(len(knots))])
    bends = np.diff(np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None], axis=0) * (top - low)
    flows = linprog(
        np.trapezoid(np.eye(len(knots)), knots),
        np.vstack([-shares, bends]),
        np.append(-release, np.zeros(len(bends))),
        # No lake was ever quite at its floor, where it is taken to pass its mean release.
        bounds=[(release.mean(), largest)] * (len(knots) - 1) + [(largest, largest)],
    ).x
    assert flows is not None  # a table that is flat at the largest release always fits
    table = list(zip(knots.tolist(), (np.ceil(flows.round() / 100) * 100).tolist(), strict=True))
    # Rounding can bend a straight stretch the wrong way, which would make every plan a MILP.
    while True:
        slopes = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(table)]
        if not len(kinks := np.flatnonzero(np.diff(slopes) >= 0)):
            return table
        del table[kinks[0] + 1]


def _in_earnest(dam: BasinDam, days: pd.DataFrame) -> pd.Series:
    return days[f"{dam.id}_storage_af"] > dam.flood_pool(IN_EARNEST, []).item()


def _operated(dam: BasinDam, odd: pd.DataFrame) -> BasinDam:
    """The guide is the median level of each month, and the operating limits are what was seldom passed."""
    repairs = [year for repair in REPAIRS if repair.dam == dam.id for year in repair.years]
    levels = levels_ft(dam, odd[~pd.DatetimeIndex(odd.index).year.isin(repairs)])
    medians = levels.groupby(pd.DatetimeIndex(levels.index).month).median()
    release = odd[f"{dam.id}_release_cfs"]
    change = release.asfreq("D").diff() / 24
    operating = {
        "release_min_cfs": round(release.quantile(0.01), -1) or None,
        "release_max_cfs": round(release[_in_earnest(dam, odd)].median(), -2),
        "ramp_up_cfs_per_hour": round(change.quantile(0.99), -1),
        "ramp_down_cfs_per_hour": round(-change.quantile(0.01), -1),
    }
    guide = {f"{month:02}-15": round(feet, 1) for month, feet in medians.items()}
    return dam.model_copy(update={"rule_curve_ft": guide, "operating": operating})


def _with_control_flow(gauge: BasinGauge, emptying: pd.DataFrame) -> BasinGauge:
    """While lakes are being emptied and supply most of the flow, it stays under this on nine days in ten."""
    flow = emptying[f"{gauge.id}_flow_cfs"]
    flow = flow[emptying[f"{gauge.id}_local_cfs"] < flow / 2]
    in_crops = pd.DatetimeIndex(flow.index).month.isin(CROP_MONTHS)
    winter, summer = (round(flow[season].quantile(0.9), -3) for season in (~in_crops, in_crops))
    control = {"04-15": winter, "05-01": summer, "11-30": summer, "12-15": winter}
    return gauge.model_copy(update={"control_cfs": control})
