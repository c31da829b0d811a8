"""A dam's days as a task can use them: its levels start each day, and its water balances.

Whatever is doubtful becomes a gap, so no figure is derived from it and no task is cut across it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from floodgate.dams.slips import SERIES, in_right_units, unbalanced_years
from floodgate.records.balance import end_shares
from floodgate.records.codes import are_codes
from sim.errors import InputError, counted
from sim.io.tables.headers import AF_PER_CFS_DAY
from sim.schema import Flags
from sim.units import CUBIC_METRE, CUBIC_METRE_AF

MIN_YEARS, MAX_YEARS = 10, 30  # older years mostly show other rules, or the lake's first filling
YEAR_DAYS = 180  # that a year must have, since some dams are read only in season
FILL_DAYS = 2
MAX_DOUBTFUL = 0.4  # of the days; beyond that, the rest are not trusted either
_TELLING_DAYS = 6  # that it takes to show at what hour levels were read


def mended(days: pd.DataFrame, note: Callable[[str], None]) -> pd.DataFrame:
    """The latest years of `read_resops`' days, in whole cfs and acre-feet. `note` hears of each change.

    It adds the flags `derived`, where the inflow comes from the balance, and `filled`.
    """
    days = _without_codes(days[SERIES])
    for name, said in ("storage_af", "storages"), ("release_cfs", "releases"):
        if not (days[name] > 0).any():
            raise InputError(f"its record has no {said}, so it does not show how the dam was run")
    _require_years(days, "daily storages and releases", FILL_DAYS)
    days, dwarfed = _without_false_inflows(_with_short_gaps_filled(in_right_units(days, note)))
    days["storage_af"] = _at_starts(days, note)
    days["derived"] = days.inflow_cfs.isna()
    days["inflow_cfs"] = days.inflow_cfs.fillna(_rise_cfs(days) + days.release_cfs)
    # Rounding twice keeps a value that ends in one half from depending on a library's last digit.
    days[SERIES] = days[SERIES].round(4).round() + 0.0
    doubtful = (_is_doubtful(days) | dwarfed) & days[SERIES].notna().any(axis=1)
    if (share := doubtful[days.inflow_cfs.notna()].mean()) > MAX_DOUBTFUL:
        raise InputError(f"its flows and storages disagree on {share:.0%} of its days")
    days.loc[doubtful, SERIES] = np.nan
    years = _require_years(days, "days on which the water balances")
    whole = days.loc[str(max(years[0], min(years[-1] - MAX_YEARS + 1, years[-MIN_YEARS]))) :].dropna()
    days = days.loc[whole.index[0] : whole.index[-1]].copy()
    days[["derived", "filled"]] &= days[SERIES].notna().all(axis=1).to_numpy()[:, None]
    for count, what in (
        (days.derived.sum(), "have an inflow derived from the storages and releases"),
        (days.filled.sum(), f"lie in gaps of up to {FILL_DAYS} days, which were filled"),
        (doubtful[days.index].sum(), "were left out, as their flows and storages cannot both be true"),
    ):
        if count:
            note(f"{count:,} of {len(days):,} days {what}")
    return days


def by_year(days: pd.Series) -> pd.api.typing.SeriesGroupBy[Any, Any]:
    return days.groupby(pd.DatetimeIndex(days.index).year)


def yearly_largest(days: pd.Series) -> pd.Series:
    """The largest value of each year that is known well enough."""
    years = by_year(days)
    return years.max()[years.count() >= min(YEAR_DAYS, years.count().max())]


def _require_years(days: pd.DataFrame, what: str, gap_days: int = 0) -> list[int]:
    known = days[["storage_af", "release_cfs"]].notna().rolling(gap_days + 1).max().eq(1).all(axis=1)
    counts = by_year(known).sum()
    years: list[int] = counts.index[counts >= YEAR_DAYS].tolist()
    if len(years) < MIN_YEARS:
        raise InputError(
            f"its record has {counted(len(years), 'year')} of {what}, and it takes {MIN_YEARS} to show how "
            "it was run"
        )
    return years


def _without_codes(days: pd.DataFrame) -> pd.DataFrame:
    days = days.copy()
    # Codes are known by their digits, which are those of the file's unit or of the agency's.
    for name, size in zip(SERIES, (CUBIC_METRE, CUBIC_METRE, 1e6 * CUBIC_METRE_AF), strict=True):
        for unit in size, 1:
            known = days[name].dropna()
            days.loc[known.index[are_codes((known / unit).round(2).to_numpy(), unit, name)], name] = np.nan
    never_negative = ["release_cfs", "storage_af"]
    days[never_negative] = days[never_negative].where(days[never_negative] >= 0)
    return days


def _with_short_gaps_filled(days: pd.DataFrame) -> pd.DataFrame:
    """Inflows are left to the balance, since a straight line would cut the crest off a flood."""
    days = days.assign(filled=False)
    for name in "release_cfs", "storage_af":
        gap = days[name].isna()
        short = gap & (gap.groupby((~gap).cumsum()).transform("sum") <= FILL_DAYS)
        days[name] = days[name].mask(short, days[name].interpolate(limit_area="inside"))
        days["filled"] |= short & days[name].notna()
    return days


def _without_false_inflows(days: pd.DataFrame) -> tuple[pd.DataFrame, Flags]:
    """Drop the inflows of years in which they are not what filled the lake, at whatever hour it was read.

    Also flags the days whose flows dwarf the lake's rises, as their storages or releases may be wrong too.
    """
    rise = days.storage_af.diff().shift(-1)
    tried = [unbalanced_years(days.assign(storage_af=days.storage_af + part * rise)) for part in (0, 0.5, 1)]
    years = pd.DatetimeIndex(days.index).year
    unbalanced, dwarfed = (years.isin(set.intersection(*map(set, each))) for each in zip(*tried, strict=True))
    return days.assign(inflow_cfs=days.inflow_cfs.mask(unbalanced)), dwarfed


def _at_starts(days: pd.DataFrame, note: Callable[[str], None]) -> pd.Series:
    """The storage at each day's start. An agency can change its hour of reading, so each year is judged."""
    usual = _hour_of_reading(days, otherwise=_hour_by_releases(days))
    years = pd.DatetimeIndex(days.index).year
    shares = {year: _hour_of_reading(each, otherwise=usual) for year, each in days.groupby(years)}
    share = years.map(shares).to_numpy()
    if usual:
        when = "each day's end" if usual == 1 else f"about {24 * usual:.0f}:00"
        note(f"levels are taken for those of {when}, and were moved to the day's start")
    storage = days.storage_af
    return storage.mask(share > 0, storage - share * storage.diff()).mask(share == 1, storage.shift())


def _hour_of_reading(days: pd.DataFrame, otherwise: float) -> float:
    """As a share of the day, to the nearest quarter, if the water balance shows it."""
    inflow, release, storage = (days[name].to_numpy() for name in SERIES)
    shares = end_shares(storage, ((inflow - release) * AF_PER_CFS_DAY).round(2), np.ones(len(days), bool))
    if len(shares) < _TELLING_DAYS:
        return otherwise
    return float(np.clip(np.round(4 * np.median(shares).round(6)) / 4, 0, 1))


def _hour_by_releases(days: pd.DataFrame) -> float:
    """A river knows nothing of the gates. With levels a day out, each move of them would jolt its flow.

    The sign is faint, so unless it is clear, levels are taken to end their days, as most do.
    """
    rise = _rise_cfs(days)
    start, end = ((each + days.release_cfs).diff().abs().mean() for each in (rise, rise.shift()))
    return 0.0 if start < 0.97 * end else 1.0


def _rise_cfs(days: pd.DataFrame) -> pd.Series:
    return days.storage_af.diff().shift(-1) / AF_PER_CFS_DAY


def _is_doubtful(days: pd.DataFrame) -> pd.Series:
    """The days around a value that cannot be true."""
    inflow, release, rise = days.inflow_cfs, days.release_cfs, _rise_cfs(days)
    flood = yearly_largest(inflow.rolling(3).median()).median()  # that of a usual year
    # A false storage gives a false inflow, whether derived here or by the agency. It sinks or stands alone.
    around = pd.concat([inflow.shift(1), inflow.shift(-1)], axis=1).abs().max(axis=1)
    wrong = (inflow < -flood) | ((inflow > 2 * flood) & (inflow > 20 * around))
    miss = (inflow - release - rise).rolling(5, center=True, min_periods=1).sum().abs()
    moved = (
        pd.concat([inflow, release], axis=1).abs().max(axis=1).rolling(5, center=True, min_periods=1).sum()
    )
    wrong |= (miss > flood) & (miss > moved / 2)
    if (vouched := release[~days.derived]).count() > release.count() / 3:
        wrong |= release > 3 * vouched.max()  # a derived inflow balances any release
    near = wrong.rolling(5, center=True, min_periods=1).max() > 0
    return near | _has_swollen_releases(days, rise)


def _has_swollen_releases(days: pd.DataFrame, rise: pd.Series) -> pd.Series:
    """With no inflow to go by, releases in a wrong unit show only in dwarfing the lake's rise and fall."""
    release = days.release_cfs.where(rise.notna())
    ratio = by_year(release).sum() / by_year(rise.abs()).sum().clip(lower=1)
    swollen = ratio.index[ratio > 8 * max(float(ratio[ratio > 0].quantile(0.25)), 0.5)].to_numpy()
    # Such a stretch begins and ends within a year, so its neighbours go too.
    years = pd.DatetimeIndex(days.index).year
    return days.derived & years.isin([*swollen - 1, *swollen, *swollen + 1])
